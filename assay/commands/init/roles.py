"""Proposes a column for each role: by its name, where its values bear that out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from assay.audit.log import codes, row_hashes
from assay.commands.action_kinds import COMMANDS_BY_KIND, KindCommands, guess_kind
from assay.commands.init import names
from assay.commands.init.control_arm import ControlArm
from assay.commands.init.names import Vocabulary
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.row_order import shows_order
from assay.commands.init.weights import find_weight, holds_counts
from assay.core.arrays import Integers
from assay.core.errors import ConfigError, DataError, suggest
from assay.core.names import words_of
from assay.core.wording import percent
from assay.data.columns.day_numbers import day_numbers
from assay.policy.action_spaces.base import ActionKind

_MOST_COPIES = 20
"""Of one decision, on average. A value with more rows is a category."""
_LEAST_ARM = 0.02
"""Of the rows. Fewer empty actions are more likely a fault."""


@dataclass
class ProposedRoles:
    action: list[SampledColumn]
    kind: ActionKind = field(init=False)
    single: dict[str, SampledColumn] = field(default_factory=dict)
    """The other roles that have a column, by their keys in the config."""
    episode_length: float = 1.0
    """The mean."""
    of_delivery: list[SampledColumn] = field(default_factory=list)
    """Columns that differ between copies of one decision, such as the time at which each arrived."""
    of_items: list[SampledColumn] = field(default_factory=list)
    """Columns that list or describe candidates, beside those with a role."""
    within_slates: list[SampledColumn] = field(default_factory=list)
    """Columns that differ among the rows of a slate."""
    settings: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Further keys of `input_table_spec`, each with its value as YAML and its meaning."""
    questions: list[str] = field(default_factory=list)
    traffic_split: dict[str, str] | str | None = None
    """What may stand in for the propensities, once the user confirms it."""
    control: ControlArm | None = None
    exploration: float | None = None
    """To serve continuous actions with."""

    @property
    def commands(self) -> KindCommands:
        return COMMANDS_BY_KIND[self.kind]

    @property
    def action_codes(self) -> Integers:
        """Of all the action's columns together."""
        return codes(row_hashes(*(column.codes for column in self.action)))

    @property
    def taken(self) -> list[SampledColumn]:
        return [*self.action, *self.single.values(), *self.of_items]


def time_in_days(column: SampledColumn) -> str | None:
    """What to say where a timestamp's numbers look like dates."""
    if column.kind == "time" or not column.present.size:
        return None
    return day_numbers(column.name, column.present.min(), column.present.max())


class RoleSearch:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._roles = profile, ProposedRoles([])
        self._decisions = profile.rows

    def run(self, action: Sequence[str], reward: str | None) -> ProposedRoles:
        """`action` and `reward` are the user's own word, where given."""
        roles = self._roles
        roles.action = [self._named(name, "--action") for name in action]
        self._give("reward", self._named(reward, "--reward") if reward else self._find_reward())
        roles.action = roles.action or self._find_action()
        self._require_action_and_reward()
        self._find_decision()
        self._find_weight()
        self._give("possible_actions", self._find_possible_actions())
        roles.kind = guess_kind(roles.action, roles.single.get("possible_actions"), self._profile)
        self._give("action_probability", self._find_propensity())
        self._give("policy_version", self._first(names.VERSION, _is_name))
        self._give("timestamp", next(filter(self._is_time, names.TIME.matches(self._free)), None))
        self._find_episodes()
        self._name_empty_action()
        for role in ("reward", "action_probability", "sequence_number", "sample_weight"):
            if role in roles.single:
                self._profile.require_numbers(roles.single[role], role)
        return roles

    @property
    def _free(self) -> list[SampledColumn]:
        used = {*self._roles.taken, *self._roles.of_delivery}
        return [column for column in self._profile.columns if column not in used]

    def _give(self, role: str, column: SampledColumn | None) -> None:
        if column:
            self._roles.single[role] = column

    def _first(self, vocabulary: Vocabulary, fits: Callable[[SampledColumn], bool]) -> SampledColumn | None:
        """A sure name is taken whatever it holds, so that a fault in its values is reported rather than skirted."""
        return next((c for c in vocabulary.matches(self._free) if vocabulary.is_sure(c) or fits(c)), None)

    def _named(self, name: str, flag: str) -> SampledColumn:
        for column in self._profile.columns:
            if column.name.strip().lower() == name.strip().lower():
                return column
        raise ConfigError(f"{flag}: the table has no column '{name}'. {self._profile.table.advice(name)}")

    def _require_action_and_reward(self) -> None:
        found = {"action": self._roles.action, "reward": self._roles.single.get("reward")}
        if lacking := [role for role, column in found.items() if not column]:
            for column in names.REWARD.matches(self._free) if "reward" in lacking else ():
                if cause := self._profile.misreading(column):
                    raise DataError(f"{cause}\nIf another column is the reward, give --reward.")
            table, flags = self._profile.table, " ".join(f"--{role} COLUMN" for role in lacking)
            advice = table.advice("") if len(table.columns) == 1 else suggest("", (c.name for c in self._free), 60)
            if table.is_text and len(table.columns) > 1:
                advice += " If the header is not the file's first line, set file_options.skip_rows."
            raise DataError(f"No column looks like the {' or the '.join(lacking)}. Say which with {flags}. {advice}")

    def _find_reward(self) -> SampledColumn | None:
        """One that stands after the action comes first: `clicks` before it is likelier a feature than `cost` after."""
        columns = self._profile.columns
        action = next(iter(self._roles.action), None) or self._first(names.ACTION, _could_be_action)
        found = [c for c in names.REWARD.matches(self._free) if names.REWARD.is_sure(c) or _could_be_reward(c)]
        later = columns[columns.index(action) :] if action else columns
        return next((c for c in found if names.REWARD.is_sure(c) or c in later), next(iter(found), None))

    def _find_decision(self) -> None:
        """An id whose rows are copies. Only under a name such as `event_id` may they differ in how they arrived."""
        roles, profile, named = self._roles, self._profile, names.DECISION.matches(self._free)
        decided = [*roles.action, roles.single["reward"]]
        ids = [c for c in self._free if _is_name(c) and (c.kind == "text" or names.ends_with(c.name, names.IDS))]
        for key in dict.fromkeys([*named, *ids]):
            is_fine = _is_name(key) and key.distinct > len(key.values) / _MOST_COPIES and self._is_complete(key)
            if not (is_fine and all(map(key.settles, decided))):
                continue
            if (count := profile.distinct(key)) == profile.rows and not names.DECISION.is_sure(key):
                continue
            varying = profile.varying_within(key) if count < profile.rows else []
            if all(c not in decided and _could_be_of_delivery(c, key in named) for c in varying):
                roles.single["decision_id"], roles.of_delivery, self._decisions = key, varying, count
                return

    def _find_weight(self) -> None:
        roles, reward = self._roles, self._roles.single["reward"]
        self._give("sample_weight", weight := find_weight(self._profile, self._free, roles.action[0], reward))
        if weight and holds_counts(self._profile, weight, reward):
            roles.settings["weights_are_counts"] = ("true", "each row merges decisions that were alike")

    def _name_empty_action(self) -> None:
        """Propensities show by themselves whether one column's empty cells are an arm."""
        roles = self._roles
        column = min(roles.action, key=lambda each: each.is_given.mean())
        is_shown = "action_probability" in roles.single and not roles.action[1:]
        if roles.kind != "discrete" or is_shown or (share := 1 - column.is_given.mean()) < _LEAST_ARM:
            return
        name = '""' if roles.action[1:] or "control" in _action_words(column) else "control"
        roles.settings["action_aliases"] = (f'{{"": {name}}}', "an empty cell is an action")
        roles.questions.append(
            f"'{column.name}' is empty in {percent(round(share, 3))} of the rows, which is taken to mean that nothing "
            "was done. If those cells were lost, remove action_aliases and mend the table."
        )

    def _find_action(self) -> list[SampledColumn]:
        numbered = [c for c in self._free if re.fullmatch(r"action[_. ]?\d+", c.name.lower()) and c.is_number]
        first = self._first(names.ACTION, _could_be_action)
        flags = [c for c in self._free if _is_flag(c) and c.distinct > 1 and not names.is_of_the_past(c.name)]
        treatments = ([c for c in flags if word in words_of(c.name)] for word in names.TREATMENTS)
        for parts in () if first and names.ACTION.is_sure(first) else (numbered, *treatments):
            if len(parts) > 1:
                return parts
        if first := first or self._first(names.ARM, _has_control):
            return [first]
        # Logs tend to go from what was known, over what was done, to what came of it.
        places = {column: place for place, column in enumerate(self._profile.columns)}
        after = next(filter(names.PROPENSITY.is_sure, self._free), None) or self._roles.single.get("reward")
        levers = filter(_could_be_action, names.LEVER.matches(self._free))
        return sorted(levers, key=lambda column: abs(places[column] - places[after] + 0.5) if after else 0)[:1]

    def _find_possible_actions(self) -> SampledColumn | None:
        def fits(column: SampledColumn) -> bool:
            return column.lists_candidates or _lists_the_action(column, self._roles.action[0])

        of_any_name = (c for c in self._free if c.kind == "list" and _lists_the_action(c, self._roles.action[0]))
        return self._first(names.POSSIBLE_ACTIONS, fits) or next(of_any_name, None)

    def _find_propensity(self) -> SampledColumn | None:
        commands = self._roles.commands

        def fits(column: SampledColumn) -> bool:
            if not column.is_number:
                return self._profile.misreading(column) is not None
            # `prob_a` and `prob_b` are each action's chance, and neither is that of the logged one.
            of_one_action = set(words_of(column.name)) & _action_words(self._roles.action[0])
            return not of_one_action and bool(commands.could_be_propensity(column.values).mean() > 0.9)

        action = "_".join(words_of(self._roles.action[0].name))
        own_density = Vocabulary(sure=(), likely=(f"{action}_density", f"{action}_pdf"))
        return self._first(own_density, fits) or self._first(names.PROPENSITY, fits)

    def _find_episodes(self) -> None:
        """A customer's rows make an episode only where the table has steps or ends. A time alone doesn't show that."""
        episode, unit = self._first(names.EPISODE, self._repeats), self._first(names.UNIT, self._repeats)
        episode = episode or self._find_stepped(unit)
        for key in filter(None, (episode, unit)):
            step = self._find_step(key)
            order = step or self._roles.single.get("timestamp")
            if not order or not (step or self._orders(key, order)):
                continue
            terminal = self._find_terminal(key, order)
            if key is episode or terminal or step:
                self._give("mdp_id", key)
                self._give("sequence_number", step)
                self._give("terminal", terminal)
                self._roles.episode_length = self._decisions / self._profile.distinct(key)
                if unit and unit is not key and self._profile.distinct(key, unit) == self._profile.distinct(key):
                    self._give("unit_id", unit)
                return
        self._give("unit_id", unit or episode)
        self._find_flagged_episodes()

    def _find_flagged_episodes(self) -> None:
        roles, flags = self._roles, [column for column in self._free if _is_flag(column)]
        ends = {"terminal": names.TERMINAL, "truncated": names.TRUNCATED}
        found = {role: flag for role in ends if (flag := next(filter(ends[role].is_sure, flags), None))}
        if not found:
            return
        first = self._profile.first_rows()
        is_end = np.any([first[flag.name].values == 1 for flag in found.values()], axis=0)
        states = [first[column.name] for column in self._free if column not in found.values()]
        units = np.diff(first[unit.name].codes) if (unit := roles.single.get("unit_id")) else np.zeros(len(is_end) - 1)
        if shows_order(is_end, states) and not units[~is_end[:-1]].any():
            roles.single |= found
            roles.episode_length = len(is_end) / int(is_end.sum())
            roles.settings["episodes_from_row_order"] = ("true", "the rows' order and their flags make the episodes")
        elif any(column.name.lower().startswith("next_") for column in self._free):  # rows may hold next states
            self._give("terminal", found.get("terminal"))
        elif is_end.any() and not is_end.all():
            marked = " and ".join(f"'{flag.name}'" for flag in found.values())
            doubt = (
                f"Episodes seem to end at {marked}, but no column names them and the rows show no order. Export an id "
                "and a step with each row. If the rows are in order, set input_table_spec.episodes_from_row_order."
            )
            if len(found) > 1 or marked.lower().endswith("s'"):  # a single `done` may be what came of a decision
                raise DataError(doubt)
            roles.questions.append(doubt)

    def _find_stepped(self, unit: SampledColumn | None) -> SampledColumn | None:
        """An episode under any name, such as `batch`: the id within which a column called `step` never repeats."""
        step = next(filter(names.STEP.is_sure, self._free), None)
        if step is None or (unit and self._orders(unit, step)):
            return None
        ids = [c for c in self._free if c is not step and _is_name(c) and c.distinct <= self._profile.rows / 2]
        by_size = sorted(ids, key=lambda column: column.distinct)
        return next((key for key in by_size if self._repeats(key) and self._orders(key, step)), None)

    def _find_step(self, key: SampledColumn) -> SampledColumn | None:
        for column in names.STEP.matches(self._free):
            if (names.STEP.is_sure(column) and names.EPISODE.is_sure(key)) or self._orders(key, column):
                return column
        return None

    def _find_terminal(self, key: SampledColumn, order: SampledColumn) -> SampledColumn | None:
        for flag in filter(_is_flag, names.TERMINAL.matches(self._free)):
            if names.TERMINAL.is_sure(flag) or (
                flag.present.any() and self._profile.is_true_only_last(flag, key, order)
            ):
                return flag
        return None

    def _orders(self, key: SampledColumn, order: SampledColumn) -> bool:
        return order.is_number and self._profile.distinct(key, order) == self._decisions

    def _repeats(self, column: SampledColumn) -> bool:
        """An id has many values, unlike `customer: new | returning`, and is in every row."""
        many = column.distinct > 10 or names.has_word(column.name, names.IDS)
        is_id = _is_name(column) and many and self._is_complete(column)
        return is_id and 1 < self._profile.distinct(column) < self._decisions

    def _is_time(self, column: SampledColumn) -> bool:
        """Or seconds since 1970, from 2001 to 2096; or numbers of days, which put rows in order."""
        if not (column.is_number and self._is_complete(column)):
            return False
        in_seconds = bool(((column.present > 1e9) & (column.present < 4e9)).all())
        return column.kind == "time" or in_seconds or time_in_days(column) is not None

    def _is_complete(self, column: SampledColumn) -> bool:
        """A row with no action, such as a total, is a fault that `assay check` will show."""
        return bool(column.is_given[self._roles.action[0].is_given].all())


def _is_name(column: SampledColumn) -> bool:
    return column.kind == "text" or (column.kind != "time" and column.is_whole)


def _could_be_reward(column: SampledColumn) -> bool:
    if len(words_of(column.name)) > 1 and not (names.is_outcome(column.name) or names.is_loss(column.name)):
        return False
    if names.has_word(column.name, ["time"]) and not names.is_loss(column.name):
        return False
    if column.kind == "text":  # a number with a currency or a country's marks, whose message says what to do
        return len(column.present) > 0 and all(re.fullmatch(r"\W*\d[\d\W]*", text) for text in column.present[:100])
    return column.is_number and column.kind != "time" and column.distinct > 1


def _could_be_of_delivery(column: SampledColumn, of_named_id: bool) -> bool:
    """A row's own number always could. Another time may be that of a customer's next visit."""
    is_row_id = _is_name(column) and column.distinct == len(column.values)
    return is_row_id or (of_named_id and (column.kind == "time" or names.has_word(column.name, names.DELIVERY)))


def _is_flag(column: SampledColumn) -> bool:
    return column.is_number and bool(np.isin(column.present, (0, 1)).all())


def _could_be_action(column: SampledColumn) -> bool:
    is_row_id = _is_name(column) and len(column.values) > 20 and column.distinct > len(column.values) / 2
    return column.kind not in ("time", "list", "other") and bool(column.codes.any()) and not is_row_id


def _has_control(column: SampledColumn) -> bool:
    return _could_be_action(column) and not _action_words(column).isdisjoint(names.CONTROLS)


def _action_names(action: SampledColumn) -> list[str]:
    return [f"{value:.15g}" for value in action.values[:200]] if action.is_number else action.values[:200].tolist()


def _action_words(action: SampledColumn) -> set[str]:
    return {word for name in _action_names(action) for word in words_of(name)}


def _lists_the_action(column: SampledColumn, action: SampledColumn) -> bool:
    if column.kind not in ("list", "vector", "text"):
        return False
    pairs = list(zip(_action_names(action), column.values, strict=False))
    # A mask of zeros and ones lists no names, although it holds those of the actions 0 and 1.
    repeats = any(len(items := re.findall(r"[\d.]+", cell)) > len(set(items)) for _, cell in pairs)
    is_mask = column.kind == "vector" and repeats
    return not is_mask and any(name != cell for name, cell in pairs) and all(name in cell for name, cell in pairs)
