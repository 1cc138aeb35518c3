import numpy as np

from tests.audit.logs import blocking, experiment, findings, over_days, take

WEIGHTED = {"roles": {"sample_weight": "w"}}


def test_rows_that_were_thinned_by_action_match_their_propensities_only_with_weights():
    log = experiment(20_000) | {"timestamp": over_days(20_000, 30)}
    log["w"] = np.where(log["action"], 1, 20)
    thinned = take(log, np.random.default_rng(1).random(20_000) < 1 / log["w"])
    assert not findings(thinned, **WEIGHTED)
    assert blocking(findings(thinned | {"w": np.minimum(thinned["w"], 10)}, **WEIGHTED)) == ["sample_ratio_mismatch"]


def test_a_row_that_outweighs_the_log_blocks():
    log = experiment(500) | {"w": np.where(np.arange(500) == 7, 1e6, 1.0)}
    assert blocking(findings(log, **WEIGHTED)) == ["extreme_weight"]
