"""Writing the weights that training kept as the serving files."""

from assay.core.errors import AssayError
from assay.serving.export import export as export_modules
from assay.training.fit import load_best
from assay.training.plan import TrainingPlan
from assay.workflow.run import Run

PROBE_ROWS = 20_000


def export(run: Run, plan: TrainingPlan) -> dict[str, str]:
    """Each file's path, by name."""
    spec, ids = run.config.input_table_spec, run.record.named_model_ids
    manager, options, log = plan.manager, plan.serving_options, plan.setup.log
    modules = manager.build_serving_modules(load_best(plan, run.folder), plan.setup.problem(), options)
    if set(modules) != set(ids):
        raise AssayError(
            f"{manager.tag} built the serving modules {list(modules)}, "
            f"and its serving_module_names() are {list(ids)}. Make them agree."
        )
    probe, missing_words = (
        log.train.load(PROBE_ROWS, plan.seed).representative_states(),
        spec.file_options.missing_words,
    )
    mask_column = log.summary.mask_column or spec.columns.possible_actions  # that may be "", for none
    paths = export_modules(
        modules, run.folder, options, probe, ids, manager.named_actions, mask_column, missing_words, spec.action_aliases
    )
    return {name: str(path) for name, path in paths.items()}
