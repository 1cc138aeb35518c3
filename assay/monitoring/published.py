"""What a version was published with, which is what it is held to."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from assay.core.files.run_files import RESULT_FILE, SETUP_FILE
from assay.core.results.evaluation import Interval
from assay.core.results.output import RLTrainingOutput
from assay.data.dataset import RewardFigures
from assay.data.setup import PreparedLog, SetupData
from assay.registry.damage import reading
from assay.registry.version import Version
from assay.serving.load import LoadedPolicy, load_policy
from assay.serving.options import has_onnx_extra
from assay.validators.policy_improvement import PolicyImprovement


@dataclass(frozen=True)
class Published:
    version: Version

    @cached_property
    def output(self) -> RLTrainingOutput:
        with reading(path := self.version.folder / RESULT_FILE):
            return RLTrainingOutput.load(path)

    @cached_property
    def log(self) -> PreparedLog:
        """The figures of the log that it was trained on. Its rows may be gone."""
        with reading(path := self.version.folder / SETUP_FILE):
            return SetupData.load(path).log

    @property
    def rewards(self) -> RewardFigures:
        rewards = self.log.whole.rewards
        assert rewards is not None
        return rewards

    @property
    def names(self) -> list[str]:
        """As a log may write it. A copy of its file outside the registry goes by its id."""
        return [str(self.version.version), *map(str, self.output.named_model_ids.values())]

    @property
    def time(self) -> float:
        """Its period, which is earlier than its publication where a log is replayed."""
        return datetime.fromisoformat(self.version.period or self.version.created).timestamp()

    @property
    def gates(self) -> list[dict[str, Any]]:
        """The settings of each `PolicyImprovement` that it passed."""
        return [each[name] for each in self.version.validators if (name := PolicyImprovement.__name__) in each]

    def policy(self) -> LoadedPolicy:
        onnx_file = self.version.modules.get("onnx") if has_onnx_extra() else None
        return load_policy(self.version.folder / onnx_file if onnx_file else self.version.policy_path)

    def logger(self, *, sequential: bool) -> Interval | None:
        """The logging policy's value. Where the judged decisions were a random part of the log, all of it tells."""
        if (evaluation := self.output.evaluation) is None:
            return None
        judged = evaluation.logged
        if sequential or self.log.split_rule.by in ("time", "tables", "caller"):
            return judged
        value, shrink = self.rewards.mean, math.sqrt(min(evaluation.rows / self.log.whole.rows, 1))
        return Interval(value, *(value + shrink * (end - judged.value) for end in (judged.lower, judged.upper)))

    @property
    def accepted_loss(self) -> float:
        """Against the logger. A gate may let one pass, as for a cheaper policy that is judged against a baseline."""
        return max(-self.version.lift.lower, 0) if self.gates and self.version.lift else 0.0
