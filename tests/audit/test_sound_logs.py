"""A sound log is blocked less than once in 100."""

import numpy as np

from tests.audit.logs import audited, over_days

LOGS = 200


def sound_log(rng):
    """Of any size and skew, with or without masks, units, times, episodes and candidates."""
    length, actions = rng.choice([1, 1, 4]), rng.integers(2, 11)
    rows = 12 * rng.choice([10, 50, 250])
    x, level = rng.normal(size=rows), rng.integers(rng.choice([2, 30]), size=rows)
    has_masks, has_units, has_times, has_candidates, is_coarse = rng.random(5) < 0.3
    x = x.round() if is_coarse else x
    causes = np.c_[np.ones(rows), x, rng.normal(size=rows), np.linspace(-1, 1, rows)]
    scores = causes @ (rng.normal(size=(4, actions)) * rng.choice([0, 0.5, 1.5], (4, 1)))
    allowed = rng.random((rows, actions)) < (0.7 if has_masks else 1)
    allowed[np.arange(rows), rng.integers(actions, size=rows)] = True
    chances = np.exp(scores) * allowed
    chances /= chances.sum(1, keepdims=True)
    action = (chances.cumsum(1) > rng.random((rows, 1))).argmax(1)
    mean = 0.5 * x + rng.normal(0, 0.3, actions)[action]
    rewards = [mean + rng.normal(size=rows), rng.random(rows) < 0.1 * np.exp(mean), rng.lognormal(mean, 0.5)]
    log = {
        "x": x,
        "level": level,
        "allowed": allowed,
        "action": action,
        "action_probability": chances[np.arange(rows), action],
        "reward": rewards[rng.integers(3)],
        "household": rng.integers(rng.choice([8, rows // 2]), size=rows),
    }
    log |= {"unit_id": np.arange(rows) // 12} if has_units else {}
    log |= {"timestamp": over_days(rows, 30)} if has_times else {}
    return audited(log, ["x", "level"], length, "parametric" if has_candidates else "discrete")


def test_varied_sound_logs_are_hardly_ever_blocked_or_widened():
    audits = {seed: sound_log(np.random.default_rng(seed)) for seed in range(LOGS)}
    found = {seed: audit.findings for seed, audit in audits.items() if audit.faults}
    assert sum(audit.blocks for audit in audits.values()) <= LOGS // 100, found
    assert len(found) <= LOGS // 20, found
