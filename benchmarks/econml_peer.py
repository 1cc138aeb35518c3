"""EconML's causal forest as a peer. `fit` runs this file in an environment of EconML's own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

REQUIREMENTS = ["econml==0.17.*"]


def fit(arrays: Path) -> tuple[float, list[int]]:
    """The CPU seconds of one fit on the `.npz` file's log, on one thread, and the best action for its `fresh` rows."""
    from benchmarks.peers import python_with  # which the peer's own process can't import

    command = [python_with("econml", REQUIREMENTS), __file__, str(arrays)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    seconds, actions = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    return seconds, actions


def _fit(arrays: str) -> tuple[float, list[int]]:
    import numpy as np
    from econml.dml import CausalForestDML

    log = np.load(arrays)
    forest = CausalForestDML(discrete_treatment=True, n_estimators=100, min_samples_leaf=200, n_jobs=1, random_state=0)
    began = time.process_time()
    forest.fit(log["reward"], log["action"], X=log["features"])
    seconds = time.process_time() - began
    effects = forest.const_marginal_effect(log["fresh"])  # over the first action
    return seconds, np.c_[np.zeros(len(effects)), effects].argmax(1).tolist()


if __name__ == "__main__":
    del sys.path[0]  # the other benchmarks' names must not shadow anything that EconML imports
    print(json.dumps(_fit(sys.argv[1])))
