"""The benchmarks reach into the package, and are run too seldom to notice a change there by themselves."""

import re

import numpy as np

from assay.simulators import Offers
from benchmarks import calibration, cross_fit, managers, outcome_feeds, random_monitors


def test_the_managers_benchmark_scores_a_small_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(managers.TASKS, "Offers", (Offers(), 3_000, ("LinUCB",)))
    managers.measure("Offers", 1, tmp_path)
    score = re.search(r"\| Offers \| LinUCB \| (\S+) \|", capsys.readouterr().out)[1]
    assert 0.3 < float(score) < 1.1


def test_the_calibration_study_judges_a_learned_policy_against_the_truth(tmp_path):
    found = calibration.trial(calibration.CASES["protected_segment"], 0, tmp_path / "run")
    assert calibration.table_row("Logs", [found]) == "| Logs | 0 of 1 | 1 of 1 |  | 1 of 1 |"


def test_the_study_of_cross_fitting_drives_the_gate():
    rng = np.random.default_rng(0)
    found = cross_fit.trial(cross_fit.Log.random(cross_fit.KINDS["Two arms"], 2.0, rng), "linear", rng, with_gate=True)
    assert found["The gate"] and found["Its interval held"] and found["The rule"]


def test_the_study_of_feeds_drives_the_audit():
    assert outcome_feeds.has_gap(outcome_feeds.BROKEN["Stopped 9 days ago"], 0)


def test_the_study_of_random_worlds_drives_the_alarm():
    assert random_monitors.rings(np.random.default_rng(1), steps=3, has_holdback=True, collapse=30)
