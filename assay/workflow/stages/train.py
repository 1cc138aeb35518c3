"""Training, alone or in a sweep, and the export of what it kept."""

from dataclasses import replace
from pathlib import Path

from assay.core.config.base import dump_redacted
from assay.core.config.yaml_file import write_config_file
from assay.core.console import note, warn
from assay.core.errors import AssayError
from assay.core.files.run_files import BEST_CONFIG_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.evaluation.selection import Selector
from assay.serving.export import export
from assay.training.fit import fit, load_best
from assay.training.plan import TrainingPlan
from assay.training.startup.start import refuse_unusable_controls
from assay.workflow.config import RunConfig
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.evaluate import SAMPLE_ROWS

PROBE_ROWS = 20_000


def train_and_export(config: RunConfig, setup: SetupData, record: RunRecord, folder: Path) -> RLTrainingOutput:
    plan, tuning_result = training_plan(config, setup), None
    refuse_unusable_controls(plan)  # before Ray starts, or the selector's models are fitted
    if config.tuning:
        from assay.tuning.sweep import sweep  # Ray takes seconds to import

        outcome = sweep(plan, config.tuning, folder, lambda: _selector(config, setup))
        plan, report, tuning_result = outcome.plan, outcome.training_report, outcome.tuning_result
        write_config_file(folder / BEST_CONFIG_FILE, dump_redacted(_config_of_winner(config, plan)))
    else:
        report = fit(plan, folder, _selector(config, setup) if _compares_epochs(config, setup) else None)
    return RLTrainingOutput(
        workflow_id=record.workflow_id,
        named_model_ids=record.named_model_ids,
        output_paths=_export(plan, record, folder, config.input_table_spec),
        tuning_result=tuning_result,
        training_report=report,
        run_folder=folder,
        setup_data=setup,
    )


def training_plan(config: RunConfig, setup: SetupData) -> TrainingPlan:
    return TrainingPlan(
        manager=config.model,
        setup=setup,
        num_epochs=config.num_epochs,
        seed=config.seed,
        reader_options=config.reader_options,
        trainer_options=config.trainer_options,
        serving_options=config.serving_options,
        resource_options=config.resource_options,
        use_gpu=config.use_gpu,
        warm_start=Path(config.warmstart_path) if config.warmstart_path else None,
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


def _compares_epochs(config: RunConfig, setup: SetupData) -> bool:
    wanted = config.model.eval_parameters.calc_cpe_in_training
    if wanted and setup.log.eval is None:
        warn("The eval split is empty, so epochs can't be compared and the last is kept.")
    return wanted and setup.log.eval is not None


def _selector(config: RunConfig, setup: SetupData) -> Selector:
    problem, log, seed = setup.problem(), setup.log, config.seed
    assert log.eval is not None
    note("Fitting the estimator that compares epochs on the eval split.")
    held_out, trained_on = log.eval.load(SAMPLE_ROWS, seed), log.train.load(SAMPLE_ROWS, seed)
    return Selector(held_out, problem, config.model.horizon.gamma, seed, trained_on=trained_on)


def _export(plan: TrainingPlan, record: RunRecord, folder: Path, spec: TableSpec) -> dict[str, str]:
    manager, options = plan.manager, plan.serving_options
    modules = manager.build_serving_modules(load_best(plan, folder), plan.setup.problem(), options)
    if set(modules) != set(record.named_model_ids):
        raise AssayError(
            f"{manager.tag} built the serving modules {list(modules)}, "
            f"and its serving_module_names() are {list(record.named_model_ids)}. Make them agree."
        )
    probe = plan.setup.log.train.load(PROBE_ROWS, plan.seed).states
    mask_column = plan.setup.log.summary.mask_column or spec.columns.possible_actions  # that may be "", for none
    ids, missing_words = record.named_model_ids, spec.file_options.missing_words
    paths = export(
        modules, folder, options, probe, ids, manager.named_actions, mask_column, missing_words, spec.action_aliases
    )
    return {name: str(path) for name, path in paths.items()}
