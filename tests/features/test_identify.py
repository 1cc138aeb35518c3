import numpy as np
import pytest

from assay.core.errors import ConfigError
from assay.features.identify import check_overrides, identify_features
from assay.features.options import PreprocessingOptions

ROWS = 2000
SAMPLES = {
    "BINARY": lambda rng: rng.integers(2, size=ROWS),
    "PROBABILITY": lambda rng: rng.beta(1, 5, ROWS),
    "ENUM": lambda rng: rng.choice([3, 7, 90000001], ROWS),
    "CONTINUOUS": lambda rng: rng.normal(5, 2, ROWS),
    "BOXCOX": lambda rng: rng.lognormal(3, 1, ROWS),
    "QUANTILE": lambda rng: rng.standard_cauchy(ROWS),
}


def identified(values, **options):
    groups = ({}, {"x": values}) if values.dtype == object else ({"x": values.astype(float)}, {})
    return identify_features(*groups, PreprocessingOptions(**options))


def sample(kind):
    return SAMPLES[kind](np.random.default_rng(0)).astype(float)


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_type_is_identified_with_or_without_missing_values(kind):
    values = sample(kind)
    assert identified(values).features["x"].feature_type == kind
    values[::4] = np.nan
    spec = identified(values).features["x"]
    assert (spec.feature_type, spec.missing) == (kind, 0.25)


@pytest.mark.parametrize("kind", ["CONTINUOUS", "BOXCOX", "QUANTILE"])
def test_the_unit_of_a_feature_has_no_say(kind):
    assert {identified(sample(kind) * unit).features["x"].feature_type for unit in (0.1, 1e9)} == {kind}


def test_skipped_types_are_never_chosen():
    values = sample("BOXCOX")
    assert identified(values, skip_box_cox=True).features["x"].feature_type == "QUANTILE"
    assert identified(values, skip_box_cox=True, skip_quantiles=True).features["x"].feature_type == "CONTINUOUS"


def test_an_override_sets_the_type_or_is_refused_by_name():
    assert identified(sample("ENUM"), feature_overrides={"x": "CONTINUOUS"}).features["x"].feature_type == "CONTINUOUS"
    with pytest.raises(ConfigError, match=r"feature_overrides\.x: PROBABILITY takes values from 0 to 1"):
        identified(sample("CONTINUOUS"), feature_overrides={"x": "PROBABILITY"})
    with pytest.raises(ConfigError, match="holds text"):
        identified(np.array(["a", "b"], dtype=object), feature_overrides={"x": "BOXCOX"})
    with pytest.raises(ConfigError, match=r"'xx' is no feature\. Did you mean 'x'"):
        check_overrides(PreprocessingOptions(feature_overrides={"xx": "ENUM"}), [identified(sample("ENUM"))])


def test_many_categories_are_embedded_and_rare_ones_get_no_slot():
    common = [f"town {number:02}" for number in range(30)]
    data = identified(np.array([*common * 10, "hamlet"], dtype=object))
    assert data.features["x"].categories == common
    assert (data.shape.dense, data.shape.vocabularies) == (0, (31,))


def test_a_column_of_ids_is_reported():
    [warning] = identified(np.array([f"u{number}" for number in range(100)], dtype=object)).warnings
    assert "too rare" in warning


def test_earlier_features_are_kept_unless_they_never_varied():
    options = PreprocessingOptions()
    earlier = identify_features({"old": sample("CONTINUOUS"), "flat": np.zeros(ROWS)}, {}, options)
    today = identify_features(dict.fromkeys(["old", "flat", "new"], sample("BOXCOX")), {}, options)
    assert today.keeping(earlier).features == today.features | {"old": earlier.features["old"]}


def test_categories_that_look_alike_stay_apart_and_are_reported():
    data = identified(np.array(["caf\xe9", "cafe\u0301", "bar", "pub", "PUB"] * 5, dtype=object))
    [warning] = data.warnings
    assert len(data.features["x"].categories) == 5
    assert "'PUB' and 'pub' count as different. It has 2 such groups." in warning
