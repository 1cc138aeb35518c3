"""`assay evaluate`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, report
from assay.core.errors import REFUSED, ConfigError


def evaluate(
    config: ConfigFile,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="A file that keeps the serving contract.")] = None,
    action: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A constant action. For a continuous one, a number for each of its columns."),
    ] = None,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="SQL", help="An expression over the features that gives the action, as --action does."),
    ] = None,
    split: Annotated[
        Literal["test", "all"], typer.Option(help="Use all only for a policy that never learned from this log.")
    ] = "test",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Estimate and validate a policy file, a constant action or a rule. Nothing is trained or published."""
    if sum(bool(given) for given in (policy, action, rule)) != 1:
        raise ConfigError("Say what to judge with exactly one of --policy FILE, --action NAME and --rule SQL.")

    from assay.commands import evaluate as evaluations
    from assay.reporting.summary import summarize_judgement
    from assay.validators.baselines.rules import constant_action, sql_rule

    run_config, names_model = evaluations.read_config(config, settings or ())
    for_log = partial(constant_action, action) if action else partial(sql_rule, rule or ())
    to_judge = evaluations.GivenPolicy.from_file(policy) if policy else evaluations.GivenPolicy(for_log)
    judgement = evaluations.evaluate(run_config, to_judge, split, names_model=names_model)
    summary = summarize_judgement(judgement.evaluation, judgement.validation_result, judgement.audit)
    report(f"\n{summary}", judgement, as_json)
    if not judgement.validation_result.should_publish:
        raise typer.Exit(REFUSED)
