"""Small logs as dictionaries of columns, and their audits."""

import numpy as np
import pyarrow as pa

from assay.audit.auditor import audit
from assay.audit.log import AuditedLog
from assay.commands.check import check
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.states import States
from assay.workflow.config import make_run_config

DAY = 86_400
NEW_YEAR = 1_735_689_600


def experiment(rows=3000, chance=0.5, seed=0):
    """A sound log, in which action 1 is drawn with a `chance` (a number, or one for each row) and adds 0.5."""
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=rows), (rng.random(rows) < chance).astype(int)
    return {
        "x": x,
        "colour": rng.choice(["red", "green"], rows),
        "action": action,
        "action_probability": np.where(action, chance, 1 - chance),
        "reward": x + 0.5 * action + rng.normal(size=rows),
    }


def take(log, rows):
    return {name: values[rows] for name, values in log.items()}


def over_days(rows, days):
    return NEW_YEAR + np.linspace(0, days * DAY, rows, endpoint=False)


def findings(log, features=("x", "colour"), roles=None, spec=None, **keys):
    """What `assay check` finds in the table, by name."""
    columns = {"state_features": list(features), **(roles or {})}
    table_spec = {"table_name": pa.table(log), "columns": columns, **(spec or {})}
    config = make_run_config({"input_table_spec": table_spec, "model": "ContextualBandit", **keys})
    return {finding.name: finding for finding in check(config).audit}


def blocking(found):
    return [name for name, finding in found.items() if finding.blocks]


def episodes_in(log, features=("x", "colour"), length=1):
    """Besides the roles, the log may hold `allowed` [N, A], `unit_id` counted from 0, and a `household` of numbers."""
    rows = np.arange(len(log["action"]))
    last, allowed = rows % length == length - 1, log.get("allowed", np.ones((len(rows), log["action"].max() + 1), bool))
    numeric = {name: log[name].astype(float) for name in features if log[name].dtype.kind != "U"}
    text = {name: log[name].astype(object) for name in features if name not in numeric}
    return Episodes(
        states=States(numeric, text, allowed),
        action=log["action"],
        propensity=log["action_probability"],
        reward=log["reward"].astype(float),
        terminal=last,
        next_state=np.where(last, -1, rows + 1),
        elapsed=np.ones(len(rows)),
        episode=rows // length,
        unit=log.get("unit_id", rows // length)[last],
        is_start=np.ones(last.sum(), bool),
        columns={name: log[name] for name in log.keys() & {"timestamp"}},
        groups={name: log[name] for name in log.keys() & {"household"}},
    )


def audited(log, features=("x", "colour"), length=1, kind="discrete"):
    """With no table in between, which takes milliseconds."""
    episodes = episodes_in(log, features, length)
    states = episodes.states
    schema = LogSchema(
        kind=kind,
        actions=[str(action) for action in range(states.allowed.shape[1])],
        numeric=list(states.numeric),
        categorical=list(states.categorical),
        has_propensities=True,
        sequential=length > 1,
    )
    roles = {name: name for name in log.keys() & {"timestamp", "unit_id"}}
    return audit(
        AuditedLog(episodes=episodes, schema=schema, role_columns=roles, unsupported=np.zeros_like(states.allowed))
    )


def faults(log, *arguments, **keywords):
    return {fault.name: fault for fault in audited(log, *arguments, **keywords).faults}
