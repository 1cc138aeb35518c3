"""d3rlpy as a peer. `fit_seconds` runs this file in an environment of d3rlpy's own, which it makes under build/."""

import contextlib
import json
import os
import subprocess
import sys
import time

REQUIREMENTS = ["d3rlpy==2.8.1", "torch==2.13.0"]
FEATURES, ACTIONS, ACTION_SIZE, ROWS, EPISODE_ROWS, BATCH_SIZE = 32, 8, 4, 80_000, 50, 512
WARM_UP_UPDATES = 20


def fit_seconds(algorithm: str, sizes: list[int], updates: int) -> float:
    """The CPU seconds of d3rlpy's `fit` for DoubleDQN or IQL on one thread, without its import or any logging."""
    from benchmarks.peers import python_with  # which the peer's own process can't import

    command = [python_with("d3rlpy", REQUIREMENTS), __file__, json.dumps([algorithm, sizes, updates])]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def _time_fit(algorithm: str, sizes: list[int], updates: int) -> float:
    import d3rlpy
    import numpy as np

    rng = np.random.default_rng(0)
    encoder = d3rlpy.models.VectorEncoderFactory(sizes)
    if algorithm == "DoubleDQN":
        actions = rng.integers(ACTIONS, size=ROWS)
        config = d3rlpy.algos.DoubleDQNConfig(batch_size=BATCH_SIZE, encoder_factory=encoder)
    else:
        actions = rng.uniform(-1, 1, (ROWS, ACTION_SIZE)).astype(np.float32)
        encoders = {f"{role}_encoder_factory": encoder for role in ("actor", "critic", "value")}
        config = d3rlpy.algos.IQLConfig(batch_size=BATCH_SIZE, **encoders)
    states, rewards = rng.normal(size=(ROWS, FEATURES)).astype(np.float32), rng.random(ROWS, np.float32)
    dataset = d3rlpy.dataset.MDPDataset(states, actions, rewards, np.arange(1, ROWS + 1) % EPISODE_ROWS == 0)
    learner = config.create(device="cpu")
    quietly = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(dataset, WARM_UP_UPDATES, WARM_UP_UPDATES, **quietly)
    began = time.process_time()
    learner.fit(dataset, updates, updates, **quietly)
    return time.process_time() - began


if __name__ == "__main__":
    del sys.path[0]  # the other benchmarks' names must not shadow anything that d3rlpy imports
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
        seconds = _time_fit(*json.loads(sys.argv[1]))
    print(seconds)
