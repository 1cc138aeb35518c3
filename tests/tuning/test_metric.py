"""What trials compete on."""

import pytest

from assay import TuningOptions
from assay.tuning.state import SweepState
from assay.tuning.trials.history import HISTORY_FILE, Epoch, TrialHistory

TRIALS = {
    "cautious_value": {"cautious_value": 2.0, "value": 2.4, "standard_error": 0.2},
    "value": {"cautious_value": 1.0, "value": 3.0, "standard_error": 1.0},
    "standard_error": {"cautious_value": 0.8, "value": 1.0, "standard_error": 0.1},
}
"""By the metric that each is best at."""


@pytest.mark.parametrize("metric", TRIALS)
def test_the_metric_chooses_the_winner(tmp_path, metric):
    state, names = SweepState(tmp_path, TuningOptions(metric=metric), epochs=1), {}
    for strength, metrics in TRIALS.items():
        names[strength] = state.add({}, advised=False).name
        history = TrialHistory([Epoch(number=1, params={}, metrics=metrics, seconds=1.0)])
        state.take_checkpoint(names[strength], lambda folder, history=history: history.save(folder / HISTORY_FILE))
        state.end(names[strength])
    assert state.leader() == names[metric]
