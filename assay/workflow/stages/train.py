"""Training, alone or in a sweep."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from assay.core.config.base import dump_redacted
from assay.core.config.yaml_file import write_config_file
from assay.core.console import note, warn
from assay.core.errors import DataError
from assay.core.files.run_files import BEST_CONFIG_FILE, FOLDS, RESULT_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.training import TrainingReport
from assay.core.results.tuning import SWEEP_RESULT_FILE, TuningResult
from assay.data.batches.options import ReaderOptions
from assay.data.dataset import Dataset
from assay.data.setup import SetupData
from assay.evaluation.selection import Selector
from assay.training.budget.pricing import ROWS_FOR_A_FILE, Pricer
from assay.training.plan import TrainingPlan
from assay.training.startup.controls import refuse_unusable_controls
from assay.training.together import Job, fit_together
from assay.tuning.options import TuningOptions
from assay.tuning.search.memory import SweepMemory
from assay.validators.held_out import split_rule_of
from assay.workflow.config import RunConfig
from assay.workflow.plan import training_plan
from assay.workflow.run import Run
from assay.workflow.stages.evaluate import SAMPLE_ROWS


@dataclass(frozen=True)
class Trained:
    """A run whose weights are in its folder."""

    run: Run
    plan: TrainingPlan
    """Of a sweep, the winner's."""
    report: TrainingReport
    tuning_result: TuningResult | None = None

    @property
    def output(self) -> RLTrainingOutput:
        """It has no files yet."""
        return RLTrainingOutput(
            workflow_id=self.run.record.workflow_id,
            named_model_ids=self.run.record.named_model_ids,
            output_paths={},
            tuning_result=self.tuning_result,
            training_report=self.report,
            run_folder=self.run.folder,
            setup_data=self.plan.setup,
        )


def train(prepared: Sequence[tuple[Run, SetupData]]) -> list[Trained]:
    """One run, or the folds of one. Each chooses its epoch and its trial on its own eval split."""
    runs, plans = [run for run, _ in prepared], [training_plan(run.config, setup) for run, setup in prepared]
    config = runs[0].config
    refuse_unusable_controls(plans[0])  # before Ray starts, or the selector's models are fitted
    if config.budget and config.budget.column:
        Pricer(plans[0], ROWS_FOR_A_FILE).require_room()
    if config.tuning:
        return list(_sweep(runs, plans, config.tuning))
    if config.model.is_solved:
        note("Fitting the policy." if len(runs) == 1 else f"Fitting the policies of {len(runs)} folds.")
        jobs = [Job(_with_eval_rows(plan), run.folder, lambda: None) for run, plan in zip(runs, plans, strict=True)]
        return list(map(Trained, runs, plans, fit_together(jobs)))
    compares = config.model.eval_parameters.calc_cpe_in_training
    if compares and any(plan.setup.log.eval is None for plan in plans):
        warn("The eval split is empty, so epochs can't be compared and the last is kept.")

    def selector(plan: TrainingPlan) -> Selector | None:
        return _selector(config, plan.setup) if compares and plan.setup.log.eval else None

    jobs = [Job(plan, run.folder, partial(selector, plan)) for run, plan in zip(runs, plans, strict=True)]
    return list(map(Trained, runs, plans, fit_together(jobs)))


def write_best_config(run: Run, winner: TrainingPlan) -> None:
    if run.config.tuning:
        write_config_file(run.folder / BEST_CONFIG_FILE, dump_redacted(_config_of_winner(run.config, winner)))


def _with_eval_rows(plan: TrainingPlan) -> TrainingPlan:
    """With no epoch or trial to choose, those rows teach too, unless the user set them apart as a table."""
    log = plan.setup.log
    if log.eval is None or log.split_rule.by in ("tables", "caller"):
        return plan
    return replace(
        plan, setup=replace(plan.setup, log=replace(log, train=Dataset.union([log.train, log.eval]), eval=None))
    )


def _sweep(runs: Sequence[Run], plans: Sequence[TrainingPlan], options: TuningOptions) -> Iterator[Trained]:
    from assay.tuning.runtime.session import SharedSession  # Ray takes seconds to import
    from assay.tuning.sweep import sweep

    with SharedSession() as session:
        for run, plan in zip(runs, plans, strict=True):
            selector, repeats = partial(_selector, run.config, plan.setup), run.inputs.repeats
            repeated = _stored_sweep(_counterpart(run, repeats)) if repeats else None
            outcome = sweep(plan, options, run.folder, selector, session, _memory(run, plan), repeated)
            write_best_config(run, outcome.plan)
            yield Trained(run, outcome.plan, outcome.training_report, outcome.tuning_result)


def _memory(run: Run, plan: TrainingPlan) -> SweepMemory | None:
    """Of a period. The live version's winner counts only if no row that judges this policy helped to choose it."""
    period, origin, earlier = run.inputs.recurring_period, run.record.origin, None
    if period is None:
        return None
    with suppress(DataError):  # `keep` may have removed it since the period began
        if origin and origin.live_version:
            folder = _counterpart(run, Path(origin.live_version))
            if not plan.setup.log.split_rule.leak_from(split_rule_of(folder)):
                earlier = _stored_sweep(folder)
    return SweepMemory.of(plan.seed, period, earlier)


def _counterpart(run: Run, version: Path) -> Path:
    """For a fold, the version's fold of that name, if it has one."""
    fold = version / FOLDS / run.folder.name
    return fold if run.inputs.fold_log and fold.is_dir() else version


def _stored_sweep(folder: Path) -> TuningResult | None:
    if (folder / RESULT_FILE).exists():
        return RLTrainingOutput.load(folder / RESULT_FILE).tuning_result
    return TuningResult.load(folder / SWEEP_RESULT_FILE) if (folder / SWEEP_RESULT_FILE).exists() else None


def _config_of_winner(config: RunConfig, plan: TrainingPlan) -> RunConfig:
    if not plan.manager.has_updates:  # those settings were for the other methods that the sweep tried
        plan = replace(plan, num_epochs=None, reader_options=ReaderOptions())
    return replace(
        config,
        model=plan.manager,
        num_epochs=plan.num_epochs,
        seed=plan.seed,
        reader_options=plan.reader_options,
        resource_options=plan.resource_options,
        trainer_options=plan.trainer_options,
        tuning=None,
    )


def _selector(config: RunConfig, setup: SetupData) -> Selector:
    problem, log, seed = setup.problem(), setup.log, config.seed
    assert log.eval is not None
    note("Fitting the estimator that compares epochs on the eval split.")
    held_out, trained_on = log.eval.load(SAMPLE_ROWS, seed), log.train.load(SAMPLE_ROWS, seed)
    return Selector(held_out, problem, config.model.horizon.gamma, seed, trained_on=trained_on)
