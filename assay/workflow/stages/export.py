"""Writing the weights that training kept as the serving files."""

from collections.abc import Sequence
from dataclasses import replace

from assay.core.console import warn
from assay.core.errors import AssayError
from assay.core.files.run_files import DEFAULT_MODEL, SQL_FILES
from assay.data.setup import SetupData
from assay.rules.sql import SqlWriter
from assay.serving.export import export as export_modules
from assay.serving.export import write_file
from assay.serving.kinds.mixture import mixture_of
from assay.serving.kinds.rule import RulePolicy
from assay.serving.modules import ServingModule
from assay.training.budget.pricing import ROWS_FOR_A_FILE, mark_if_drawn, pricer_for
from assay.training.fit import load_best
from assay.workflow.run import Run
from assay.workflow.stages.train import Trained

PROBE_ROWS = 20_000


def export(run: Run, setup: SetupData, trained: Sequence[Trained]) -> dict[str, str]:
    """Each file's path, by name. Under `cross_fit` a file holds the mixture of what the folds `trained`."""
    spec, ids = run.config.input_table_spec, run.record.named_model_ids
    plan, log = trained[0].plan, setup.log
    manager, options = plan.manager, plan.serving_options
    built = [_modules(each, list(ids)) for each in trained]
    modules = built[0]
    if log.split_rule.is_cross_fit:
        problems = [each.plan.setup.problem() for each in trained]
        modules = {
            name: mixture_of([own[name] for own in built], problems, options, log.split_rule) for name in modules
        }
    probe, missing_words = (
        log.train.load(PROBE_ROWS, plan.seed).representative_states(),
        spec.file_options.missing_words,
    )
    if setup.budget and not manager.has_sql:
        mark_if_drawn(modules[DEFAULT_MODEL], setup.budget, probe)
    mask_column = log.summary.mask_column or spec.columns.possible_actions  # that may be "", for none
    paths = export_modules(
        modules, run.folder, options, probe, ids, manager.named_actions, mask_column, missing_words, spec.action_aliases
    )
    policies = [own.get(DEFAULT_MODEL) for own in built]
    rules = [policy.rule if isinstance(policy, RulePolicy) else None for policy in policies]
    if rules[0] and all(rule and rule.decides_as(rules[0]) for rule in rules):
        writer = SqlWriter(rules[0], log.schema, "duckdb", mask_column, spec.action_aliases)
        for name, each in zip(SQL_FILES, (writer, replace(writer, dialect="spark")), strict=True):
            paths[name] = write_file(run.folder / SQL_FILES[name], f"{each.expression()}\n".encode())
    elif any(rules):
        warn("The folds' sweeps chose different rules, and their mixture has no SQL. Name the method under `model`.")
    return {name: str(path) for name, path in paths.items()}


def _modules(trained: Trained, names: list[str]) -> dict[str, ServingModule]:
    plan = trained.plan
    learner = load_best(plan, trained.run.folder)
    modules = plan.manager.build_serving_modules(learner, plan.setup.problem(), plan.serving_options)
    if set(modules) != set(names):
        raise AssayError(
            f"{plan.manager.tag} built the serving modules {list(modules)}, "
            f"and its serving_module_names() are {names}. Make them agree."
        )
    if pricer := pricer_for(plan, ROWS_FOR_A_FILE):
        modules[DEFAULT_MODEL] = pricer.priced(modules[DEFAULT_MODEL])
    return modules
