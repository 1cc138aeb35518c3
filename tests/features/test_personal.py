import itertools
import uuid

import numpy as np
import pytest

from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions

RNG = np.random.default_rng(0)
GIVEN = ["Ada", "Bo", "Cyd", "Dee", "Éva", "Flo", "Gus", "Hal"]
FAMILY = ["Oak", "Elm", "Ash-Fir", "O'Yew", "de Lime"]
NAMES = [" ".join(parts) for parts in itertools.product(GIVEN, FAMILY)]
ADDRESSES = [f"reader{number}@example.com" for number in range(40)]
UUIDS = [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(40)]
PHONES = RNG.integers(4_915_100_000_000, 4_917_900_000_000, 40)


def identified(name, distinct, units=None, **options):
    """Each value is in 20 rows."""
    is_text = isinstance(distinct[0], str)
    column = {name: np.repeat(np.array(distinct, dtype=object if is_text else float), 20)}
    return identify_features(*(({}, column) if is_text else (column, {})), PreprocessingOptions(**options), units)


@pytest.mark.parametrize(
    ("name", "distinct"),
    [
        ("c7", ADDRESSES),
        ("c7", ADDRESSES[:3]),
        ("product", [f"Reader <{address}>" for address in ADDRESSES]),
        ("c7", NAMES),
        ("fullName", NAMES[:4]),
        ("first_name", [f"{given}{end}" for given in GIVEN for end in "aio"]),
        ("c7", [f"+{phone}" for phone in PHONES[:5]]),
        ("c7", [f"0{phone % 1000} / {phone % 10**7:07}" for phone in PHONES]),
        ("c7", [f"192.0.2.{number + 100}" for number in range(40)]),
        ("c7", [f"{number + 1} Elm Street" for number in range(40)]),
        ("c7", UUIDS),
        ("Customer ID", [f"u{number}x" for number in range(40)]),
        ("context.user", [f"u{number}x" for number in range(40)]),
        ("phone", PHONES),
        ("phone", PHONES[:4]),
        ("c7", PHONES),
    ],
)
def test_no_value_that_stands_for_a_person_is_stored(name, distinct):
    stored = identified(name, distinct).to_json(ensure_ascii=False)
    assert [value for value in distinct if str(value) in stored] == []


@pytest.mark.parametrize(
    ("name", "distinct"),
    [
        ("c7", [f"town {number}" for number in range(40)]),
        ("store_id", [f"S{number:04}" for number in range(40)]),
        ("item_id", UUIDS),
        ("user_feature_0", UUIDS[:8]),
        ("product_name", NAMES),
        ("customer", ["new", "loyal", "lapsed"]),
        ("email", ["opted in", "opted out"]),
        ("email_domain", [f"mail{number}.example.com" for number in range(40)]),
        ("income", ["10000-20000", "20000-50000", "+50000"]),
        ("c7", [90000001, 90000002]),
    ],
)
def test_categories_keep_their_values(name, distinct):
    spec = identified(name, distinct).features[name]
    assert (spec.categories or spec.possible_values) == sorted(distinct)


def test_a_count_that_is_named_after_people_stays_a_number():
    assert identified("orders_per_user", range(40)).features["orders_per_user"].feature_type == "CONTINUOUS"


def test_a_contact_or_a_rare_text_among_categories_is_not_stored():
    values = np.array(["web", "app", ADDRESSES[0]] * 20 + ["Ask for Bo"], dtype=object)
    assert identify_features({}, {"x": values}, PreprocessingOptions()).features["x"].categories == ["app", "web"]


def test_a_text_that_only_one_unit_has_is_not_stored():
    texts = [f"k{number}" for number in range(40)]
    assert identified("c7", texts, np.arange(800) // 20).features["c7"].categories == []
    assert identified("c7", texts, np.arange(800) // 10).features["c7"].categories == sorted(texts)


def test_the_warnings_advice_keeps_the_values():
    [warning] = identified("queue", ADDRESSES).warnings
    assert "feature_overrides" in warning
    declared = identified("queue", ADDRESSES, feature_overrides={"queue": "ENUM"})
    assert (declared.features["queue"].categories, declared.warnings) == (sorted(ADDRESSES), [])


def test_a_warm_start_brings_no_addresses_along():
    earlier = identified("x", ADDRESSES, feature_overrides={"x": "ENUM"})
    for distinct in (ADDRESSES, ["web", "app"]):
        assert "@" not in identified("x", distinct).keeping(earlier).to_json()
