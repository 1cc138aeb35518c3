"""Training, alone or in a sweep."""

from dataclasses import replace

from assay.core.config.base import dump_redacted
from assay.core.config.yaml_file import write_config_file
from assay.core.console import note, warn
from assay.core.files.run_files import BEST_CONFIG_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.setup import SetupData
from assay.evaluation.selection import Selector
from assay.training.fit import fit
from assay.training.plan import TrainingPlan
from assay.training.startup.controls import refuse_unusable_controls
from assay.workflow.config import RunConfig
from assay.workflow.plan import training_plan
from assay.workflow.run import Run
from assay.workflow.stages.evaluate import SAMPLE_ROWS


def train(run: Run, setup: SetupData) -> tuple[TrainingPlan, RLTrainingOutput]:
    """Leave the weights in the folder. Of a sweep, the plan is the winner's. The output has no files yet."""
    config, plan, tuning_result = run.config, training_plan(run.config, setup), None
    refuse_unusable_controls(plan)  # before Ray starts, or the selector's models are fitted
    if config.tuning:
        from assay.tuning.sweep import sweep  # Ray takes seconds to import

        outcome = sweep(plan, config.tuning, run.folder, lambda: _selector(config, setup))
        plan, report, tuning_result = outcome.plan, outcome.training_report, outcome.tuning_result
        write_config_file(run.folder / BEST_CONFIG_FILE, dump_redacted(_config_of_winner(config, plan)))
    else:
        compares = config.model.eval_parameters.calc_cpe_in_training
        if compares and setup.log.eval is None:
            warn("The eval split is empty, so epochs can't be compared and the last is kept.")
        report = fit(plan, run.folder, _selector(config, setup) if compares and setup.log.eval else None)
    return plan, RLTrainingOutput(
        workflow_id=run.record.workflow_id,
        named_model_ids=run.record.named_model_ids,
        output_paths={},
        tuning_result=tuning_result,
        training_report=report,
        run_folder=run.folder,
        setup_data=setup,
    )


def _config_of_winner(config: RunConfig, plan: TrainingPlan) -> RunConfig:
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
