"""Audits the log under a proposal, and mends in the proposal what a config can mend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ruamel.yaml import YAML

from assay.audit.auditor import audit
from assay.audit.log import AuditedLog, Fault, codes
from assay.audit.propensities import check_propensities
from assay.commands.action_kinds import COMMANDS_BY_KIND
from assay.commands.init import names
from assay.commands.init.config_text import Proposal, config_text
from assay.commands.init.control_arm import control_arm
from assay.commands.init.exploration import proposed_exploration
from assay.commands.init.lateness import Lateness, contingency
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.traffic import likely_split
from assay.core.arrays import Flags, Integers
from assay.core.config.base import dump
from assay.evaluation.models.tree import grow_tree
from assay.workflow.config import make_run_config
from assay.workflow.run import RunInputs
from assay.workflow.stages.audit import audited_log
from assay.workflow.stages.prepare import setup_of, temporary_log

_OTHER_MISMATCHES = (
    "chance_of_treatment",
    "rounded_propensities",
    "floored_propensities",
    "moved_split",
    "repeated_action",
    "sample_ratio_mismatch",
)
_RULE_LEAVES, _RULE_ROWS = 8, 20
_RARER = 10
"""A rule withheld an action where it is taken this many times less often than elsewhere."""
_EPISODE_END = (
    "Nothing says what follows an episode's last row. Under input_table_spec, write `episode_end: terminal` if "
    "episodes ended there, or `episode_end: cutoff` if they went on and only the log stops."
)
_TRAFFIC_SPLIT = (
    "The log has no propensities, and its actions look drawn at random, which no table can prove. If they were, as in "
    "an A/B test, check the shares in the line `# traffic_split:` and remove its `#`. Until then no policy can pass."
)


class Mender:
    """The table is prepared once. Each change is then made to the audited rows in memory."""

    def __init__(self, proposal: Proposal, profile: Profile, table: str) -> None:
        self._proposal, self._table = proposal, table
        self._roles, self._features = proposal.roles, proposal.features
        self._columns = {column.name: column for column in profile.columns}
        self._lateness = Lateness(profile, proposal.roles)

    def run(self) -> list[Fault]:
        """Changes the proposal, and gives the findings that are left. It raises what `assay check` would."""
        log = self._prepared()
        while True:
            # Accepting the late features makes the audit name them all at once.
            found = audit(replace(log, accepted=frozenset(f"late_feature:{name}" for name in log.features)))
            if regrouped := self._set_unit(log, found.faults):
                log = regrouped
            elif found.has_wrong_densities and np.all(log.density == 1):
                column = self._roles.single.pop("action_probability")
                self._features.left_out[column.name] = "it is always 1, as where no density was known"
                log = replace(log, episodes=replace(log.episodes, propensity=None))
            elif dropped := self._leaks(found.faults) or self._late(log, [*found.faults, *found.accepted]):
                for name, reason in dropped.items():
                    self._features.leave_out(name, reason)
                log = _without(log, set(dropped))
            else:
                self._ask_for_split(log)
                self._roles.exploration = None if found.has_wrong_densities else proposed_exploration(log)
                roles = self._roles
                roles.control = control_arm(log, roles.action[0].name, looks_random=bool(roles.traffic_split))
                return list((audit(log) if found.accepted else found).faults)

    def _prepared(self) -> AuditedLog:
        values = YAML(typ="safe", pure=True).load(config_text(replace(self._proposal, table_name=self._table)))
        for settings in values["model"].values():
            if "rl" in settings.get("trainer_param", ()):  # the audit needs no future, nor to know where episodes end
                settings["trainer_param"]["rl"]["gamma"] = 0
        config = make_run_config(values)
        with temporary_log(config) as prepared:
            log = audited_log(setup_of(config, prepared, RunInputs()), config.validator, dump(config), config.seed)
        if prepared.summary.ends_unstated and _EPISODE_END not in self._proposal.questions:
            self._proposal.questions.append(_EPISODE_END)
        if too_few := prepared.schema.slates and prepared.schema.slates.too_few_rewards:
            self._proposal.questions.append(too_few)
        # The audit looks for groups chiefly among unused columns, and a school may have been proposed as a feature.
        named = [name for name in self._features.kept if name in log.features and _names_groups(self._columns[name])]
        groups = {name: _group(log, name) for name in named if _shares_actions(log, name)}
        return replace(log, episodes=replace(log.episodes, groups=log.episodes.groups | groups))

    def _ask_for_split(self, log: AuditedLog) -> None:
        self._roles.traffic_split = likely_split(log)
        if self._roles.traffic_split:
            self._proposal.questions.append(_TRAFFIC_SPLIT)

    def _set_unit(self, log: AuditedLog, faults: Sequence[Fault]) -> AuditedLog | None:
        fault = next((fault for fault in faults if fault.kind in ("assigned_groups", "dependent_rows")), None)
        if fault is None or (column := self._columns.get(fault.column or "")) is None:
            return None
        name, episodes = column.name, log.episodes
        if column in self._roles.taken or (name in self._features.kept and not _names_groups(column)):
            return None
        group = episodes.groups[name] if name in episodes.groups else _group(log, name)
        of_units = group[np.unique(log.unit, return_index=True)[1]]
        if (group == -1).any() or (of_units[log.unit] != group).any():  # a run would refuse it as the unit
            return None
        if earlier := self._roles.single.get("unit_id"):
            self._features.leave_out(earlier.name, "it looks like an id")
        self._roles.single["unit_id"] = column
        self._features.remove(name)
        others = {key: values for key, values in episodes.groups.items() if key != name}
        episodes = replace(episodes, unit=codes(group[episodes.first_row]), groups=others)
        return _without(replace(log, episodes=episodes, role_columns={**log.role_columns, "unit_id": name}), {name})

    def _leaks(self, faults: Sequence[Fault]) -> dict[str, str]:
        leaking = {fault.column for fault in faults if fault.kind == "leak"}
        return {
            name: "the audit found that it gives away the reward" for name in self._features.kept if name in leaking
        }

    def _late(self, log: AuditedLog, faults: Sequence[Fault]) -> dict[str, str]:
        """A late feature leaves the propensities right on the whole. If they are wrong, it only reveals that."""
        suspects = {fault.column for fault in faults if fault.kind in ("late_feature", "assigned_groups")}
        if any(fault.kind in _OTHER_MISMATCHES for fault in faults):
            return {}
        late = [name for name in self._features.kept if name in suspects and self._is_late(log, self._columns[name])]
        reason = "the audit found that it goes with the drawn action, so it seems to have been read after the decision"
        return dict.fromkeys(late, reason) if len(late) < len(self._features.kept) else {}

    def _is_late(self, log: AuditedLog, column: SampledColumn) -> bool:
        if self._lateness.follows_reward(column):
            return True
        return self._lateness.is_likely(column) and not _rule_explains(log, column.name)


def _names_groups(column: SampledColumn) -> bool:
    """As text, `school` and `shop_id` do, unlike `school_size`."""
    is_called_so = names.ends_with(column.name, names.GROUPS + names.IDS + names.CODES)
    return column.kind == "text" or (column.is_whole and is_called_so)


def _shares_actions(log: AuditedLog, name: str) -> bool:
    """Whether rows with one value of the feature differ in their action at most half as often as any two rows do."""
    if (action := COMMANDS_BY_KIND[log.schema.kind].action_labels(log.episodes.action)) is None:
        return False
    group = codes(log.features[name])
    order = np.lexsort((np.random.default_rng(0).random(len(log)), group))
    differs = (np.diff(action[order]) != 0)[np.diff(group[order]) == 0]
    return bool(differs.size and differs.mean() < (1 - np.square(np.bincount(action) / len(log)).sum()) / 2)


def _group(log: AuditedLog, name: str) -> Integers:
    values = log.features[name]
    return np.where(values == "" if values.dtype == object else np.isnan(values), -1, codes(values))


def _without(log: AuditedLog, dropped: set[str]) -> AuditedLog:
    states = log.episodes.states
    numeric = {name: values for name, values in states.numeric.items() if name not in dropped}
    categorical = {name: values for name, values in states.categorical.items() if name not in dropped}
    states = replace(states, numeric=numeric, categorical=categorical)
    return replace(log, episodes=replace(log.episodes, states=states))


def _rule_explains(log: AuditedLog, name: str) -> bool:
    """Whether some values of the feature rule an action out, and the other rows match their propensities.

    A late feature only sorts the draws, so what one of its values lacks of an action the others have in excess.
    """
    if log.episodes.propensity is None or name not in log.features:
        return False
    ruled = _ruled_rows(log, name)
    if not 0 < ruled.sum() < len(log):
        return False
    alone = _without(log, {*log.episodes.states.numeric, *log.episodes.states.categorical} - {name})
    certain = replace(alone.episodes, propensity=np.where(ruled, 1, log.episodes.propensity))
    return next(check_propensities(replace(alone, episodes=certain), log.unit), None) is None


def _ruled_rows(log: AuditedLog, name: str) -> Flags:
    """[N]: those in a range of the feature that all but lacks an action. A tree finds a threshold's sharp edge."""
    values, action = log.features[name], codes(log.episodes.action)
    ranks = np.unique(codes(values) if values.dtype == object else values, return_inverse=True)[1]
    root = grow_tree([ranks], action, np.ones(len(log)), most_leaves=_RULE_LEAVES, least_rows=_RULE_ROWS, least_gain=0)
    leaf = np.zeros(len(log), int)
    for number, node in enumerate(root.leaves()):
        leaf[node.rows] = number
    taken, due = contingency(leaf, action)
    return np.asarray((due > _RARER * np.maximum(taken, 1)).any(1))[leaf]
