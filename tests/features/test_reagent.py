import json
import math

import numpy as np
import pytest

from assay.core.errors import DataError
from assay.features.preprocessor import Preprocessor
from assay.features.reagent import read_reagent_normalization
from assay.policy.states import States


def written(folder, **entries):
    (folder / "norm.json").write_text(json.dumps({name: json.dumps(entry) for name, entry in entries.items()}))
    return folder / "norm.json"


@pytest.mark.parametrize(
    ("kind", "parameters", "value", "expected"),
    [
        ("BINARY", {"mean": 0.0, "quantiles": None}, -3.0, [1]),
        ("PROBABILITY", {}, 0.8, [math.log(4)]),
        ("PROBABILITY", {}, 0.0, [math.log(1e-5 / (1 - 1e-5))]),
        ("CONTINUOUS", {"mean": 1, "stddev": 0.5}, 2.0, [2]),
        ("CONTINUOUS", {"mean": 1, "stddev": 0.5}, 99.0, [11.513]),
        ("CONTINUOUS", {"mean": 1, "stddev": 0.5}, math.nan, [0]),
        ("BOXCOX", {"boxcox_lambda": 0.5, "boxcox_shift": 1, "mean": 1, "stddev": 2}, 8.0, [1.5]),
        ("ENUM", {"possible_values": [2, 5, 9]}, 5.0, [0, 1, 0]),
        ("ENUM", {"possible_values": [2, 5, 9]}, 4.0, [0, 0, 0]),
        ("QUANTILE", {"quantiles": [0, 1, 5]}, 3.0, [0.75]),
        ("CONTINUOUS_ACTION", {"min_value": 2, "max_value": 6}, 5.0, [0.5]),
        ("CLIP_LOG", {}, math.e**2, [2]),
        ("DO_NOT_PREPROCESS", {"mean": 4, "stddev": 2}, 3.0, [3]),
    ],
)
def test_a_feature_is_preprocessed_as_in_reagent(tmp_path, kind, parameters, value, expected):
    data = read_reagent_normalization(written(tmp_path, **{"7": {"feature_type": kind, **parameters}}))
    encoded = Preprocessor(data).encode(States({"7": np.array([value])}, {}, np.ones((1, 2), bool)))
    np.testing.assert_allclose(encoded[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"feature_type": "CONTINUOUS", "mean": 0}, "lacks 'stddev'"),
        ({"feature_type": "QUANTILE", "quantiles": [1, 1]}, "2 or more"),
        ({"feature_type": "FANCY"}, "no feature_type 'FANCY'"),
    ],
)
def test_an_unusable_feature_is_named(tmp_path, entry, cause):
    with pytest.raises(DataError, match=f"Feature 7 in .*{cause}"):
        read_reagent_normalization(written(tmp_path, **{"7": entry}))
