"""What can be tuned, what trials can compete on, and what this machine has to run them with."""

import json
import types
import typing
from dataclasses import dataclass
from typing import Any, get_args, get_origin

import torch
from rich import box
from rich.console import Group
from rich.table import Table

from assay.core.config.base import Member, dump, parse
from assay.core.records import Record
from assay.core.system.limits import usable_cores, usable_memory
from assay.evaluation.metrics import METRICS
from assay.model_managers.base import ModelManager
from assay.model_managers.union import MODEL_MANAGERS, AnyModelManager
from assay.nets.gpus import usable_gpus
from assay.tuning.search.tunables import MODEL, Setting, TrialConfig


@dataclass(frozen=True, kw_only=True)
class TunableInfo(Record):
    path: str
    type: str
    default: Any
    range: dict[str, Any] | None
    """As it would be written in `search_space`. Only tunables with a range are in the default space."""


@dataclass(frozen=True, kw_only=True)
class MetricInfo(Record):
    name: str
    direction: str
    meaning: str


@dataclass(frozen=True, kw_only=True)
class Info(Record):
    """`rich.print` shows it as tables."""

    tunables: dict[str, list[TunableInfo]]
    """By the manager's tag."""
    metrics: list[MetricInfo]
    cores: int
    memory_bytes: int
    gpus: list[str]

    def __rich__(self) -> Group:
        metrics = _table("Metrics", "name", "direction", "meaning")
        for metric in self.metrics:
            metrics.add_row(metric.name, metric.direction, metric.meaning)
        machine = _table("This machine", "cores", "memory", "GPUs")
        machine.add_row(str(self.cores), f"{self.memory_bytes / 2**30:.1f} GiB", ", ".join(self.gpus) or "none")
        models = [_tunables_table(*model) for model in self.tunables.items()]
        return Group(*(models if len(models) == 1 else [self._overview()]), metrics, machine)

    def _overview(self) -> Table:
        table = _table("Managers (`assay info MODEL` lists all of one's tunables)", "manager", "default search space")
        for tag, tunables in self.tunables.items():
            table.add_row(tag, "\n".join(tunable.path for tunable in tunables if tunable.range) or "none")
        return table


def info(model: ModelManager | str | dict[str, Any] | None = None) -> Info:
    """For one manager, given as in a config, or for every manager that is installed."""
    models = list(MODEL_MANAGERS.members) if model is None else [model]
    managers = [parse(AnyModelManager, one, key=MODEL) for one in models]
    return Info(
        tunables={manager.tag: _tunables(manager) for manager in managers},
        metrics=[MetricInfo(name=name, direction=way, meaning=meaning) for name, (way, meaning) in METRICS.items()],
        cores=usable_cores(),
        memory_bytes=usable_memory(),
        gpus=[torch.cuda.get_device_name(index) for index in range(usable_gpus())],
    )


def _tunables(manager: ModelManager) -> list[TunableInfo]:
    return [_describe(path, setting) for path, setting in TrialConfig(manager).settings.items() if setting.tunable]


def _describe(path: str, setting: Setting) -> TunableInfo:
    values = setting.default_range
    return TunableInfo(
        path=path,
        type="tag" if isinstance(setting.value, Member) else _type_name(setting.hint),
        default=setting.value.tag if isinstance(setting.value, Member) else dump(setting.value),
        range={values.kind: dump(getattr(values, values.kind))} if values else None,
    )


def _type_name(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is typing.Annotated:
        return _type_name(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(_type_name, arguments))
    if origin is typing.Literal:
        return " | ".join(map(str, arguments))
    if origin in (tuple, list):
        return f"list of {_type_name(arguments[0])}"
    return "null" if hint is types.NoneType else getattr(hint, "__name__", str(hint))


def _tunables_table(tag: str, tunables: list[TunableInfo]) -> Table:
    table = _table(f"Tunables of {tag}", "path", "type", "default", "default range")
    for tunable in tunables:
        values = " ".join(f"{kind} {given}" for kind, given in (tunable.range or {}).items())
        table.add_row(tunable.path, tunable.type, json.dumps(tunable.default).replace('"', ""), values)
    if not any(tunable.range for tunable in tunables):
        table.caption = f"{tag} has no default search space, so a sweep needs tuning.search_space."
    return table


def _table(title: str, first: str, *headings: str) -> Table:
    table = Table(title=title, title_justify="left", caption_justify="left", box=box.SIMPLE_HEAD)
    table.add_column(first, no_wrap=True)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table
