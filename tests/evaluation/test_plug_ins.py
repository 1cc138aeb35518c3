"""Estimators that an installed package adds."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.evaluation.cases import episodes_of, evaluator_of, takes_b

SOURCE = """
from assay.evaluation import Estimator

class Own(Estimator):
    name, uses = "own", "weights"
    def terms(self, inputs):
        return inputs.discount * inputs.weight * inputs.reward

class Abstains(Own):
    def terms(self, inputs):
        return None

class Crashes(Own):
    def terms(self, inputs):
        for values in (inputs.reward, inputs.weight, inputs.direct, inputs.episode):
            values[:] = 1
        raise SystemExit("out of order")

class Clashes(Own):
    name = "doubly_robust"

class Spaced(Own):
    name = "my own"

class Short(Own):
    def terms(self, inputs):
        return inputs.reward[1:]

class Infinite(Own):
    def terms(self, inputs):
        return inputs.reward + float("inf")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def with_entry_points(*targets):
        (tmp_path / "own_estimators.py").write_text(SOURCE)
        (info := tmp_path / "own-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: own\nVersion: 1\n")
        lines = [f"entry{i} = {target}" for i, target in enumerate(targets)]
        (info / "entry_points.txt").write_text("\n".join(["[assay.estimators]", *lines]))
        monkeypatch.syspath_prepend(tmp_path)

    yield with_entry_points
    sys.modules.pop("own_estimators", None)


def evaluate(length=1):
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=180)
    episodes = episodes_of(action + rng.normal(size=180), action, length=length)
    return evaluator_of(episodes, gamma=0.9).evaluate(takes_b(0.9))


@pytest.mark.parametrize("length", [1, 3])
def test_a_plug_in_gets_the_interval_of_a_built_in_estimator_with_its_formula(install, length):
    install("own_estimators:Abstains", "own_estimators:Own")
    evaluation = evaluate(length)
    assert list(evaluation.estimates)[-1] == "own"
    assert evaluation.estimates["own"] == evaluation.estimates["ips"]
    assert not any("plug-in" in warning for warning in evaluation.warnings)


def test_faulty_plug_ins_are_named_and_change_nothing_else(install):
    causes = {
        "own_estimators:Crashes": "out of order",
        "own_estimators:Clashes": "'doubly_robust' is taken",
        "own_estimators:Spaced": "letters, digits and underscores",
        "own_estimators:Short": "each of 180 rows",
        "own_estimators:Infinite": "finite",
        "json:JSONDecoder": "subclass of",
        "own_absent:Own": "No module named",
    }
    alone = evaluate()
    install(*causes, "own_estimators:Own")

    evaluation = evaluate()

    for (target, cause), warning in zip(causes.items(), evaluation.warnings[len(alone.warnings) :], strict=True):
        assert target in warning and cause in warning
    assert evaluation.estimates.pop("own") == alone.estimates["ips"]
    assert replace(evaluation, warnings=alone.warnings) == alone
