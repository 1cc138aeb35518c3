import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.features.identify import identify_features
from assay.features.inputs import input_columns
from assay.features.normalization import NormalizationData
from assay.features.options import PreprocessingOptions
from assay.features.preprocessor import Preprocessor
from assay.policy.states import States
from assay.serving import jit
from tests.serving.policies import mixed_states, problem_for


def states_of(**columns):
    arrays = {name: np.array(v, dtype=object if isinstance(v[0], str) else float) for name, v in columns.items()}
    numeric = {name: values for name, values in arrays.items() if values.dtype != object}
    categorical = {name: values for name, values in arrays.items() if values.dtype == object}
    return States(numeric, categorical, np.ones((len(next(iter(arrays.values()))), 2), bool))


def preprocessor_for(states):
    return Preprocessor(identify_features(states.numeric, states.categorical, PreprocessingOptions()))


def test_scaled_inputs_have_mean_0_and_deviation_1():
    states = mixed_states(rows=2000)
    preprocessor = Preprocessor(problem_for(states).normalization["state"])
    encoded, sources = preprocessor.encode(states).numpy(), preprocessor.sources()
    for name in ("normal", "share", "spend", "heavy", "taste[1]"):
        present = ~np.isnan(states.numeric["spend"]) if name == "spend" else slice(None)
        values = encoded[present, sources.index(name)]
        np.testing.assert_allclose([values.mean(), values.std()], [0, 1], atol=1e-3)


@pytest.mark.parametrize("count", [64, 65, 73])
def test_a_frozen_reader_of_many_numbers_outlives_torchs_optimiser(count):
    rng = np.random.default_rng(0)
    states = states_of(**{f"x{number}": rng.normal(size=40) for number in range(count)}, plan=["a", "b"] * 20)
    reader = preprocessor_for(states).reader.eval()
    served = jit.load(jit.freeze(jit.script(reader)).save_to_buffer())
    numeric = {name: torch.tensor(values) for name, values in states.numeric.items()}
    for _ in range(3):  # the second call runs another graph than the first
        assert torch.equal(served(numeric, {"plan": ["a", "b"] * 20}), reader.read(states))


def test_training_serving_and_a_stored_copy_preprocess_alike():
    normalization, states = problem_for(mixed_states()).normalization["state"], mixed_states(seed=1)
    scripted = jit.script(Preprocessor(NormalizationData.from_json(normalization.to_json())))
    numeric = {name: torch.tensor(values) for name, values in states.numeric.items()}
    served = scripted(scripted.reader(numeric, {name: list(texts) for name, texts in states.categorical.items()}))
    assert served.shape == (len(states), normalization.shape.width)
    torch.testing.assert_close(served, Preprocessor(normalization).encode(states), rtol=0, atol=0)


def test_missing_differs_from_the_mean_and_from_an_unseen_category():
    preprocessor = preprocessor_for(states_of(x=[1.5, 2.5, np.nan], c=["a", "b", ""]))
    encoded = preprocessor.encode(states_of(x=[2.0, np.nan, 2.0], c=["new", "new", ""]))
    assert len(encoded.unique(dim=0)) == 3


def test_rare_and_unseen_categories_share_a_slot():
    preprocessor = preprocessor_for(states_of(c=[f"t{number:02}" for number in range(20)] * 5 + ["rare"]))
    assert preprocessor.encode(states_of(c=["t00", "t19", "rare", "unseen"])).flatten().tolist() == [1, 20, 0, 0]


def test_large_numbers_that_differ_little_stay_distinct():
    states = states_of(seconds=1.7e9 + 10 * np.arange(100), shop=[90000001, 90000002] * 50)
    encoded = preprocessor_for(states).encode(states)
    assert (encoded[:, 0].diff() > 0).all()
    assert encoded[:2, 1:].tolist() == [[1, 0], [0, 1]]


def test_one_extreme_value_does_not_flatten_the_others():
    states = states_of(x=[*np.linspace(1, 3, 99), 1e30])
    assert preprocessor_for(states).encode(states)[:99].std() > 0.5


NUMBERS = st.lists(st.floats(-1e300, 1e300) | st.just(np.nan) | st.floats(0, 1), min_size=1, max_size=30)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(NUMBERS, NUMBERS)
def test_inputs_are_bounded_whatever_was_seen_and_whatever_is_served(seen, served):
    encoded = preprocessor_for(states_of(x=seen)).encode(states_of(x=[*seen, *served, np.inf, -np.inf]))
    assert (encoded.abs() < 11.52).all()


def assert_numpy_gives_the_same_inputs(normalization, states):
    expected = Preprocessor(normalization).encode(states)
    np.testing.assert_allclose(np.transpose(list(input_columns(normalization, states))), expected, atol=1e-5)


def test_a_table_is_checked_on_the_inputs_that_a_network_gets():
    states = mixed_states(seed=1)
    states.categorical["town"][:2], states.numeric["shop"][:2] = ["", "new"], [np.nan, 1]
    assert_numpy_gives_the_same_inputs(problem_for(mixed_states()).normalization["state"], states)


@pytest.mark.parametrize("feature_type", [None, "BINARY", "PROBABILITY", "ENUM", "CONTINUOUS", "BOXCOX", "QUANTILE"])
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(0, 1).map(lambda x: round(x, 3)) | st.just(np.nan), min_size=1, max_size=30), NUMBERS)
def test_the_two_agree_whatever_was_seen_and_whatever_is_served(feature_type, seen, served):
    options = PreprocessingOptions(feature_overrides={"x": feature_type} if feature_type else {})
    normalization = identify_features(states_of(x=seen).numeric, {}, options)
    assert_numpy_gives_the_same_inputs(normalization, states_of(x=[*seen, *served, 0, np.inf, -np.inf]))
