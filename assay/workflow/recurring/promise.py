"""What a version was published with, against what it then earned."""

import numpy as np

from assay.core.files.run_files import RUN_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.episodes import Episodes
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.evaluator import Evaluator
from assay.registry.history import Promise
from assay.registry.version import Version
from assay.serving.load import load_policy
from assay.workflow.run_folder.run_record import RunRecord

MOST_ROWS = 200_000


def check_promise(version: Version, output: RLTrainingOutput) -> Promise | None:
    """None where the run's log shows too few episodes that the version served."""
    setup = output.setup_data
    assert version.value is not None
    column = setup.log.summary.role_columns["policy_version"]
    record = RunRecord.load(output.run_folder / RUN_FILE)
    # The version is older than the episodes that it served, so it learned from none of them, whatever their split.
    served = _served_by(version, setup.log.whole.load(MOST_ROWS, record.seed), column)
    if len(np.unique(served.unit)) < LEAST_UNITS:
        return None
    # An episode that is cut off is completed, since the promise was for all of its future.
    earned = Evaluator(served, setup.problem(), record.gamma, seed=record.seed).logged()
    return Promise(
        version=version.version,
        promised=version.value,
        earned=earned,
        episodes=served.count,
        sequential=setup.log.schema.sequential,
        fell_short=earned.upper < version.value.lower,
    )


def _served_by(version: Version, episodes: Episodes, column: str) -> Episodes:
    """Those that it served from their start on. A copy of its file outside the registry goes by its id."""
    logged, model_id = episodes.columns[column], load_policy(version.policy_path).description.model_id
    by_others = (logged != str(version.version)) & (logged != model_id)
    return episodes.select(episodes.is_start & (np.bincount(episodes.episode, by_others) == 0))
