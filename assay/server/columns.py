"""The names under which a config has the server log each role."""

import fnmatch
import glob
from pathlib import Path, PurePath

from assay.core.errors import ConfigError
from assay.data.io.files import FORMATS, plain_suffix
from assay.data.io.segments import FORMAT_COLUMN, FolderLayout
from assay.data.spec import ROLES_OF_SLATES, ROLES_ONLY_WHERE_NAMED
from assay.workflow.config import RunConfig

_KEY = "input_table_spec"
_NOT_FOR_A_SERVER = {
    "traffic_split": "it logs each action's probability. Give the shares as serve.fallback",
    "episodes_from_row_order": "its workers' rows have no order. Name columns.mdp_id",
    "weights_are_counts": "it logs each decision. Remove the key",
}


class LogColumns:
    def __init__(self, config: RunConfig) -> None:
        spec = config.input_table_spec
        self._named = named = spec.columns
        for key, reason in _NOT_FOR_A_SERVER.items():
            if getattr(spec, key):
                raise ConfigError(f"{_KEY}.{key} doesn't fit the server's log, since {reason}.")
        if named.next_state_features:
            raise ConfigError(f"A server can't know {_KEY}.columns.next_state_features. Name columns.mdp_id instead.")
        if named.state_features is None:
            raise ConfigError(f"{_KEY}.columns.state_features must list what a policy may see, or be [] for nothing.")
        self.action = named.action or ("action",)
        self.id, self.time, self.unit = map(self._name, ("decision_id", "timestamp", "unit_id"))
        self.probability, self.allowed = self._name("action_probability"), self._name("possible_actions")
        self.version, self.held_back_from = self._name("policy_version"), self._name("held_back_from")
        self.holdback_share = self._name("holdback_share")
        self.position = named.position or None
        """This and the next two are for rankings alone."""
        self.slate, self.position_probability = (self.position and self._name(role) for role in ROLES_OF_SLATES)
        self.step, self.weight = named.sequence_number or None, named.sample_weight or None
        events = spec.outcomes.values if spec.outcomes else {}
        has_episodes = spec.episode_end or named.terminal or self.step or "terminal" in events
        self.episode = named.mdp_id or ("mdp_id" if named.mdp_id is None and has_episodes else None)
        self.features = [name for name in named.state_features if not {"*", "?"} & set(name)]
        """Those that the config lists by name."""
        self.reserved = {name.lower() for name in (*self.layout.columns, *self.action, self.allowed, self.unit)}
        unnamed = {role for role, name in vars(named).items() if name is None}
        self.reserved |= unnamed - {*ROLES_ONLY_WHERE_NAMED, *ROLES_OF_SLATES}  # a feature would take that role
        self.reserved -= {name.lower() for name in self.features}
        self.reserved |= {name.lower() for name in events}
        self._check_apart()

    @property
    def layout(self) -> FolderLayout:
        """What is known before the first request."""
        types = {
            FORMAT_COLUMN: "integer",
            self.time: "time",
            self.step: "integer",
            **dict.fromkeys([self.id, self._named.unit_id, self.episode, self.version, self.held_back_from], "text"),
            **dict.fromkeys([self.probability, self.holdback_share, self.weight], "number"),
            **dict.fromkeys([self.position, self.position_probability], "number"),
            self.slate: "text",
        }
        columns = dict.fromkeys([*self.features, *self.action]) | {name: kind for name, kind in types.items() if name}
        stand_ins = {self.unit: self.episode or self.id}  # a request need not name its unit
        key = [self.id, *filter(None, [self.position])]
        drawn = [self.time, self.step, *self.action, self.allowed, self.probability, self.position_probability]
        drawn += [self.position, self.version, self.held_back_from, self.holdback_share]
        return FolderLayout(
            columns=columns,
            key=key,
            time=self.time,
            stand_ins=stand_ins,
            allowed=self.allowed,
            drawn=list(filter(None, drawn)),
        )

    def _name(self, role: str) -> str:
        """A role that the config doesn't read is logged all the same."""
        return getattr(self._named, role) or role

    def _check_apart(self) -> None:
        own = [self.id, self.time, self.step, self.probability, self.allowed, self.weight, *self.action, FORMAT_COLUMN]
        own += [self.version, self.held_back_from, self.holdback_share, *{self.unit, self.episode}]
        own += [self.position, self.position_probability, *{self.slate} - {self.id}]
        names = [name.lower() for name in (*own, *dict.fromkeys(self.features)) if name]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ConfigError(f"The server would log two things as '{twice}'. Rename one in {_KEY}.columns.")
        unread = [role for role, name in vars(self._named).items() if name == "" and role in own]
        for role in [*unread, *["decision_id"] * (self._named.decision_id is None)]:
            if any(fnmatch.fnmatchcase(role, pattern.lower()) for pattern in self._named.state_features or ()):
                raise ConfigError(
                    f"A pattern in {_KEY}.columns.state_features would take in the server's column '{role}'. "
                    f"Give it its role: set {_KEY}.columns.{role} to {role}."
                )


def log_folder(table_name: object, key: str, config_folder: Path) -> Path:
    """A bare name that doesn't exist yet has not been made absolute, since it might have been a catalog's table."""
    path = config_folder / str(table_name)
    is_file = path.is_file() or plain_suffix(PurePath(path)) in FORMATS or glob.has_magic(str(table_name))
    if "://" in str(table_name) or (is_file and not path.is_dir()):
        raise ConfigError(f"The server appends to a folder on a disk, and {key} is {table_name}. Name a folder.")
    return path
