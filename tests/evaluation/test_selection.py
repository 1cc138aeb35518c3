import pickle

import pytest

from assay.evaluation.metrics import METRICS
from assay.evaluation.selection import Selector
from assay.simulators.heating import Heating
from assay.simulators.messages import Messages
from assay.simulators.offers import Offers
from tests.evaluation.cases import problem_of


@pytest.mark.parametrize(("simulator", "count"), [(Offers(), 1000), (Messages(), 120), (Heating(), 40)])
def test_the_better_policy_wins_here_and_in_another_process(simulator, count, monkeypatch):
    trained_on = simulator.episodes(count // 2, seed=1)
    problem = problem_of(trained_on, simulator.schema)
    selector = Selector(simulator.episodes(count), problem, simulator.gamma, 0, trained_on=trained_on)
    shipped = pickle.loads(pickle.dumps(selector))
    monkeypatch.setattr("assay.evaluation.models.ensemble.Ensemble.__init__", None)  # scoring must fit nothing
    poor, good = (shipped.score(simulator.policy(skill)) for skill in (0, 1))
    assert good.keys() == METRICS.keys()
    assert poor["cautious_value"] < good["cautious_value"] <= good["value"]
    assert selector.score(simulator.policy(1)) == good
