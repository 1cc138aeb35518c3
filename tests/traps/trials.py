"""Short ways to a verdict on a log that is a dictionary of columns."""

from functools import partial

import pyarrow as pa

from assay.commands.evaluate import GivenPolicy, evaluate
from assay.validators.baselines.rules import sql_rule
from assay.workflow.config import make_run_config
from tests.logs import spec_for


def judged(log, rule, features=("x", "colour"), roles=None, spec=None, split="all", **keys):
    """What `assay evaluate --rule` says."""
    table_spec = spec_for(pa.table(log), list(features), **(spec or {}))
    table_spec["columns"] |= roles or {}
    config = make_run_config({"input_table_spec": table_spec, "model": "ContextualBandit", **keys})
    return evaluate(config, GivenPolicy(partial(sql_rule, [rule])), split)


def passed(judgement):
    return judgement.validation_result.should_publish


def refusal(judgement):
    return " ".join(check.reason for check in judgement.validation_result.checks if not check.passed)


def causes(judgement):
    return [finding.name for finding in judgement.audit if finding.blocks]


def accepting(*names):
    return {"validator": {"PolicyImprovement": {"accept_findings": list(names)}}}
