"""A prepared log with its real evaluator, on which validators are asked about policies."""

from assay.core.results.output import RLTrainingOutput
from assay.evaluation.evaluator import Evaluator
from assay.validators import ValidationContext
from assay.validators.verdict import reach_verdict
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup

NO_OUTPUT = RLTrainingOutput(workflow_id="", named_model_ids={}, output_paths={})


class Hearing:
    def __init__(self, simulator, table, folder, keep=()):
        """Judges on every row. `keep` names columns that validators will read."""
        keys = simulator.config(table)
        keys["input_table_spec"]["table_sample"] = 100.0
        config = make_run_config(keys | {"validator": {"SegmentCheck": {"columns": keep}} if keep else None})
        self.simulator, self.setup = simulator, prepare_setup(config, folder)
        self.evaluator = Evaluator.from_dataset(self.setup.log.whole, self.setup.problem(), simulator.gamma, seed=0)

    def verdict(self, validators, policy, **more):
        evaluator = self.evaluator
        given = {"policy_path": None, "episodes": evaluator.episodes, "evaluator": evaluator, "setup": self.setup}
        return reach_verdict(validators, NO_OUTPUT, ValidationContext(policy=policy, **given | more))

    def ask(self, validator, policy, **more):
        return self.verdict([validator], policy, **more).checks[0]
