"""The limits on categories and buckets."""

import numpy as np
import pytest

from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions

LETTERS = np.array(list("a" * 9 + "b" * 7 + "c" * 5 + "d" * 3), dtype=object)


@pytest.mark.parametrize(
    ("options", "categories", "embedded"),
    [
        ({}, "abc", False),
        ({"min_category_count": 1}, "abcd", False),
        ({"max_unique_enum_values": 2}, "abc", True),
        ({"max_unique_enum_values": 2, "min_category_count": 1}, "abcd", True),
        ({"max_unique_enum_values": 2, "min_category_count": 7}, "ab", False),
        ({"max_categories": 2}, "ab", False),
    ],
)
def test_which_values_get_a_slot_and_whether_they_are_embedded(options, categories, embedded):
    spec = identify_features({}, {"x": LETTERS}, PreprocessingOptions(**options)).features["x"]
    assert (spec.categories, spec.embedded) == (list(categories), embedded)


def test_quantile_size_counts_the_buckets():
    options = PreprocessingOptions(quantile_size=4, feature_overrides={"x": "QUANTILE"})
    assert identify_features({"x": np.arange(101.0)}, {}, options).features["x"].quantiles == [0, 25, 50, 75, 100]
