"""What a version was published with, against what it then earned."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from assay.core.config.base import parse
from assay.core.errors import AssayError
from assay.core.files.run_files import RESULT_FILE, RUN_FILE
from assay.core.results.evaluation import Interval
from assay.core.results.output import RLTrainingOutput
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.evaluation.baselines import AMOUNT_SEPARATOR
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.holdback import holdback_arms
from assay.policy.action_spaces.slates import rankings_of
from assay.policy.blocks import by_block
from assay.registry.health import HoldbackLift, Promise, PromisedLift
from assay.registry.version import Version
from assay.serving.load import LoadedPolicy, load_policy
from assay.validators.baselines.config import BaselineConfig, baseline_on
from assay.validators.policy_improvement import PolicyImprovement
from assay.workflow.run_folder.run_record import RunRecord

MOST_ROWS = 200_000


def check_promise(version: Version, output: RLTrainingOutput) -> Promise | None:
    """None where the run's log shows too few episodes that the version served."""
    setup = output.setup_data
    assert version.value is not None
    roles, policy = setup.log.summary.role_columns, load_policy(version.policy_path)
    record = RunRecord.load(output.run_folder / RUN_FILE)
    # The version is older than the episodes that it served, so it learned from none of them, whatever their split.
    episodes = setup.log.whole.load(MOST_ROWS, record.seed)
    served = _served_by(version, policy, episodes, roles["policy_version"])
    if len(np.unique(served.unit)) < LEAST_UNITS:
        return None
    is_mixed = "holdback_share" in roles and (served.columns[roles["holdback_share"]] > 0).any()
    own = _with_own_propensities(served, policy, setup.log.schema) if is_mixed else served
    # An episode that is cut off is completed, since the promise was for all of its future.
    evaluator = Evaluator(own or served, setup.problem(), record.gamma, seed=record.seed)
    earned, lift = evaluator.logged(), _lift(version, evaluator, setup.log.schema) if own else None
    fell_short = earned.upper < version.value.lower
    if lift:  # a season moves the baseline's value too, so a lift that still shows excuses a lower value
        fell_short = lift.earned.upper < lift.promised.lower or (fell_short and lift.earned.lower <= 0)
    holdback = None
    if arms := holdback_arms(episodes, roles, version.version, record.gamma):
        holdback = HoldbackLift(earned=arms.lift.interval(0.95), held_back=arms.held_back_count, promised=version.lift)
    return Promise(
        version=version.version,
        promised=version.value,
        earned=earned,
        episodes=served.count,
        sequential=setup.log.schema.sequential,
        fell_short=fell_short,
        lift=lift,
        holdback=holdback,
    )


def _lift(version: Version, evaluator: Evaluator, schema: LogSchema) -> PromisedLift | None:
    """Over the baseline that it was judged against, where the rows that it served can value that."""
    gates = (each.get(PolicyImprovement.__name__, {}) for each in version.validators)
    config = next((gate["baseline"] for gate in gates if gate.get("baseline", "logged") != "logged"), None)
    with suppress(AssayError):  # today's log may lack the baseline's action, or a column of its rule
        if config is None or not (evaluation := RLTrainingOutput.load(version.folder / RESULT_FILE).evaluation):
            return None
        if evaluation.baseline and evaluation.baseline.share < 1:  # it was cut down to a budget that may have changed
            return None
        promised = evaluation.lifts["baseline"]
        if config == "best_constant" and (best := evaluation.best_constant_action):
            config = {"action": best.action if schema.action_space.labels else best.action.split(AMOUNT_SEPARATOR)}
        baseline = baseline_on(schema, parse(BaselineConfig, config))
        assert baseline.policy is not None
        if not (comparison := evaluator.compare(baseline.policy)).doubts:
            loss = comparison.lift(evaluation.confidence)  # in these rows the version is the logger
            earned = Interval(-loss.value, -loss.upper, -loss.lower)
            return PromisedLift(baseline=baseline.name, promised=promised, earned=earned)
    return None


def _with_own_propensities(served: Episodes, policy: LoadedPolicy, schema: LogSchema) -> Episodes | None:
    """A holdback logs the mixture's, which don't hold among the rows of one arm."""
    if served.propensity is None:
        return served
    with suppress(AssayError):  # today's log may lack one of its features
        decide, space = policy.for_log(schema), schema.action_space
        states = served.states.take(slice(len(served)))
        own = by_block(lambda rows, some: space.propensity(decide(some), served.action[rows]), states)
        if places := served.places:
            above = by_block(lambda rows, some: rankings_of(decide(some)).given_above(served.action[rows]), states)
            own, above = (np.where(places.filled, each, 1) for each in (own, above))
            served = replace(served, places=replace(places, at_place=own, given_above=above))
        if (own > 0).all():
            return replace(served, propensity=own)
    return None


def _served_by(version: Version, policy: LoadedPolicy, episodes: Episodes, column: str) -> Episodes:
    """Those that it served from their start on. A copy of its file outside the registry goes by its id."""
    logged, model_id = episodes.columns[column], policy.description.model_id
    by_others = (logged != str(version.version)) & (logged != model_id)
    return episodes.select(episodes.is_start & (np.bincount(episodes.episode, by_others) == 0))
