"""`policy.json`: what a policy file says about itself."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

from assay.core.errors import ConfigError, DataError
from assay.core.records import Record, check_format_version
from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.features.normalization import STATE
from assay.policy.states import States
from assay.serving.baseline import Baseline

DESCRIPTION_FILE = "policy.json"
ModuleKind = Literal["discrete", "continuous", "parametric", "critic"]


@dataclass(frozen=True, kw_only=True)
class Description(Record):
    """A file from elsewhere needs only the first four fields."""

    kind: ModuleKind
    numeric: list[str]
    categorical: list[str]
    actions: list[str]
    """Discrete: the actions, in output order. Otherwise: the names of an action's numbers, in their order."""
    vector_sizes: dict[str, int] = field(default_factory=dict)
    action_low: list[float] = field(default_factory=list)
    """The logged range of continuous actions, with `action_high`."""
    action_high: list[float] = field(default_factory=list)
    model_id: str | None = None
    """Names this file wherever it is copied. `assay predict` writes it as `policy_version`."""
    possible_actions: str | None = None
    """The log's column of allowed actions, where the config named one."""
    columns: list[str] = field(default_factory=list)
    """The order of the features in the one matrix that ONNX and `torch.export` files take."""
    categories: dict[str, list[str]] = field(default_factory=dict)
    """In that matrix, text stands as its position in these lists."""
    ignored: list[str] = field(default_factory=list)
    """Features that the call needs, and whose values move nothing."""
    baselines: dict[str, Baseline] = field(default_factory=dict)
    """What a table to decide on is compared with."""
    seldom_allowed: list[str] = field(default_factory=list)
    """Discrete actions that few of the log's rows allowed, so that a table may well lack them."""
    action_aliases: dict[str, str] = field(default_factory=dict)
    """The log's other spellings of discrete actions, each with the action that it stands for."""
    missing_words: list[str] | None = None
    """The log's own words for a missing value, where the config gave any."""

    @classmethod
    def of(cls, kind: ModuleKind, problem: Problem) -> Self:
        """Of a module that was trained on `problem`. Exporting it fills in the rest."""
        state, schema = problem.normalization[STATE], problem.schema
        return cls(
            kind=kind,
            numeric=state.numeric,
            categorical=state.categorical,
            actions=schema.actions,
            vector_sizes=state.vector_sizes,
            action_low=schema.action_low,
            action_high=schema.action_high,
            columns=state.columns,
            categories={name: state.features[name].categories for name in state.categorical},
            ignored=[name for name, spec in state.features.items() if spec.is_ignored],
        )

    @classmethod
    def parse(cls, text: str | bytes, file: str) -> Self:
        where = f"The {DESCRIPTION_FILE} in {file}"
        try:
            document = json.loads(text)
        except ValueError:
            raise DataError(f"{where} is absent or no JSON. Save it with the module, through `_extra_files`.") from None
        check_format_version(document, where)
        if document.get("kind") not in get_args(ModuleKind):
            raise DataError(f"{where} needs `kind`: discrete, continuous or parametric.")
        for key in ("numeric", "categorical", "actions"):
            if not isinstance(document.get(key), list):
                raise DataError(f"{where} needs `{key}`, a list of names.")
        if document["kind"] == "discrete":  # as in a log, 7, 7.0 and "7" are one name
            document["actions"] = [re.sub(r"^(-?\d+)\.0+$", r"\1", str(name)) for name in document["actions"]]
        description = cls.from_dict(document)
        if not description.actions or len(set(description.actions)) < len(description.actions):
            raise DataError(f"{where} needs `actions` to name each action once.")
        return description

    @property
    def log_schema(self) -> LogSchema:
        """Of a table that holds this policy's states. Its actions are the policy's, and then their aliases."""
        assert self.kind != "critic"
        return LogSchema(
            kind=self.kind,
            actions=[*self.actions, *self.action_aliases],
            numeric=self.numeric,
            categorical=self.categorical,
            vector_sizes=self.vector_sizes,
            has_propensities=False,
            sequential=False,
        )

    def without_aliases(self, states: States) -> States:
        """From states that were read by `log_schema`: a row that allows an alias allows its action."""
        if not self.action_aliases:
            return states
        allowed = states.allowed[:, : len(self.actions)].copy()
        for place, action in enumerate(self.action_aliases.values(), len(self.actions)):
            allowed[:, self.actions.index(action)] |= states.allowed[:, place]
        return replace(states, allowed=allowed)

    def mask_column(self, named: str | None, columns: Collection[str]) -> str | None:
        """Which of a table's columns lists the allowed actions: the `named` one, or else the one that the log had."""
        if self.kind == "continuous":
            if named:
                raise ConfigError(f"The policy's actions are continuous, so '{named}' can't limit them. Leave it out.")
            return None
        if named is not None:
            return named or None
        usual = "possible_actions" if self.possible_actions is None else self.possible_actions
        names = {usual, usual.partition(".")[0], "_".join(usual.split())}  # it may be an entry of a struct
        return usual if {name.strip().lower() for name in names} & {name.strip().lower() for name in columns} else None

    def require(self, numeric: Collection[str], categorical: Collection[str], source: str) -> None:
        """Raise unless `source`, which has these features, has all that the policy needs."""
        for needed, given, others, form in (
            (self.numeric, set(numeric), categorical, "numbers"),
            (self.categorical, set(categorical), numeric, "text"),
        ):
            for name in needed:
                if name not in given:
                    found = "holds something else" if name in others else "lacks it"
                    raise DataError(f"The policy needs the feature '{name}' as {form}, and {source} {found}.")
