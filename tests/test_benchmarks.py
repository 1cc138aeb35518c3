"""The benchmarks reach into the package, and are run too seldom to notice a change there by themselves."""

import re

from assay.simulators import Offers
from benchmarks import managers


def test_the_managers_benchmark_scores_a_small_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(managers.TASKS, "Offers", (Offers(), 3_000, ("LinUCB",)))
    managers.measure("Offers", 1, tmp_path)
    score = re.search(r"\| Offers \| LinUCB \| (\S+) \|", capsys.readouterr().out)[1]
    assert 0.3 < float(score) < 1.1
