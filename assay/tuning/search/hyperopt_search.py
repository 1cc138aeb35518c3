"""Ray's HyperOpt searcher, taught to learn from points that it did not propose."""

from typing import Any

import hyperopt
from hyperopt.fmin import generate_trial
from ray.tune.search.hyperopt import HyperOptSearch

from assay.tuning.runtime.ray_internals import hyperopt_trials


class HyperOptWithPoints(HyperOptSearch):
    def add_evaluated_point(self, parameters: dict[str, Any], value: float, error: bool = False) -> None:
        """A choice is given as its index."""
        if error:
            return  # HyperOpt's model leaves failures out
        trials = hyperopt_trials(self)
        trial = generate_trial(trials.new_trial_ids(1)[0], parameters)
        trial.update(state=hyperopt.JOB_STATE_DONE, result={"loss": self.metric_op * value, "status": "ok"})
        trials.insert_trial_doc(trial)
        trials.refresh()
