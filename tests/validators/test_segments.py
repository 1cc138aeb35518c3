import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.validators.segments import segment_by_condition, segments_by_value

NUMBERS = st.lists(st.floats(width=64), min_size=1, max_size=40).map(np.array)
TEXTS = st.lists(st.text("abc", max_size=4), min_size=1, max_size=80).map(lambda texts: np.array(texts, object))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(NUMBERS | TEXTS)
def test_every_row_is_in_exactly_one_segment(values):
    assert (np.sum(list(segments_by_value("x", values).values()), axis=0) == 1).all()


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (np.array([90000001.0, 90000002.0, np.nan]), ["x = 90000001", "x = 90000002", "x is missing"]),
        (np.arange(100.0), ["x < 25", "25 <= x < 50", "50 <= x < 75", "x >= 75"]),
        (np.arange(12), ["x < 3", "3 <= x < 6", "6 <= x < 9", "x >= 9"]),
        (np.array(["b", "", "a"] * 5, object), ["x = a", "x = b", "x is missing"]),
        (np.array(["b"] * 5 + ["a"] * 4, object), ["x = b", "x has another value"]),
        (np.array(["2025-03-01", "NaT"], "datetime64[D]"), ["x = 2025-03-01", "x is missing"]),
    ],
)
def test_segments_have_names_that_a_person_can_read(values, names):
    assert list(segments_by_value("x", values)) == names


def test_rare_texts_are_pooled():
    towns = np.array([f"town {number}" for number in [*range(20), *range(50)] * 5], object)
    segments = segments_by_value("town", towns)
    assert len(segments) == 21 and segments["town has another value"].sum() == 30 * 5


def test_a_row_where_the_condition_is_null_is_no_member():
    members = segment_by_condition("NOT (spend < 5)", {"spend": np.array([1, 9, np.nan])}, "key")
    assert members.tolist() == [False, True, False]
