"""Proposes which of the columns without a role a policy may see."""

import re
from dataclasses import dataclass, field

import numpy as np

from assay.audit.leaks import find_leaks
from assay.commands.init import names
from assay.commands.init.lateness import Lateness
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.roles import ProposedRoles
from assay.core.names import words_of
from assay.features.personal import identifies_people

_FEW_VALUES = 10
_ROWS_TO_A_CATEGORY = 50


@dataclass
class ProposedFeatures:
    kept: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each."""
    codes: list[str] = field(default_factory=list)
    """Kept numbers that stand for categories."""
    has_next_states: bool = False
    warnings: list[str] = field(default_factory=list)

    def remove(self, name: str) -> None:
        self.kept, self.codes = ([each for each in listed if each != name] for listed in (self.kept, self.codes))
        self.left_out.pop(name, None)

    def leave_out(self, name: str, reason: str) -> None:
        self.remove(name)
        self.left_out[name] = reason


def propose_features(profile: Profile, roles: ProposedRoles) -> ProposedFeatures:
    free = [column for column in profile.columns if column not in roles.taken]
    proposal = ProposedFeatures()
    has_map = any(column.name.lower() == "state_features" for column in free)
    for column in free:
        if has_map:
            reason = None if column.name.lower() == "state_features" else "it is not in state_features"
        elif column in roles.within_slates:
            reason = "it differs among the items of one slate"
        elif column in roles.of_delivery:
            reason = "it differs between copies of one decision"
        elif column.kind == "text" and (cause := profile.misreading(column)):
            reason = "its numbers or times can't be read as they are written"
            proposal.warnings.append(cause)
        elif _is_propensity_in_percent(column, roles):
            reason = "it looks like the logged action's probability in percent"
            proposal.warnings.append(
                f"'{column.name}' goes from {column.present.min():g} to {column.present.max():g}. If it is the logged "
                "action's probability in percent, divide it by 100 in the table and run `assay init` again."
            )
        else:
            reason = _by_name(column) or _by_values(column, profile, roles)
        if reason:
            proposal.left_out[column.name] = reason
    for name, reason in _leaks([c for c in free if c.name not in proposal.left_out], free, roles).items():
        proposal.left_out.setdefault(name, f"it looks like an outcome: {reason}")
    for column, reason in Lateness(profile, roles).evident([c for c in free if c.name not in proposal.left_out]):
        proposal.left_out[column.name] = f"it looks like an outcome: {reason}"
    kept = [column for column in free if column.name not in proposal.left_out]
    proposal.kept = [column.name for column in kept]
    proposal.codes = [column.name for column in kept if _is_code(column)]
    proposal.has_next_states = _has_next_states(proposal.kept, profile, roles)
    if proposal.has_next_states:
        used = {"possible_next_actions", *(f"next_{name.lower()}" for name in proposal.kept)}
        proposal.left_out = {name: reason for name, reason in proposal.left_out.items() if name.lower() not in used}
    return proposal


def unfit_for_items(column: SampledColumn, profile: Profile) -> str | None:
    """Why a column that describes an item is better left out, if it is."""
    is_unique = column.kind == "text" and column.distinct == len(column.values) > _FEW_VALUES
    if column.kind == "text" and profile.misreading(column):
        return "its numbers or times can't be read as they are written"
    return _by_name(column) or _by_content(column, profile) or ("each item has its own" if is_unique else None)


def _is_propensity_in_percent(column: SampledColumn, roles: ProposedRoles) -> bool:
    if "action_probability" in roles.single or not names.PROPENSITY.matches([column]):
        return False
    if not (column.is_number and roles.commands.could_be_percent(column.present)):
        return False
    # One over a propensity averages the number of allowed actions, which tells it from other percentages.
    actions = np.mean(100 / column.present)
    return "possible_actions" in roles.single or bool(abs(actions / roles.action[0].distinct - 1) < 0.25)


def _by_name(column: SampledColumn) -> str | None:
    name = column.name
    if names.LAST_ROW.is_sure(column) or (names.TRUNCATED.is_sure(column) and column.distinct <= 2):
        return "it is known only once the episode is over"
    if names.is_of_the_past(name):
        return None
    if names.has_word(name, names.LATER) and not names.has_word(name, names.CODES):
        return "its name says that it comes after the decision"
    if names.PROPENSITY.matches([column]) and not names.has_word(name, ("p", "density")):
        return "its name says that it describes the logging policy"
    if names.is_outcome(name) and not names.has_word(name, names.CHANCE):
        return "its name looks like an outcome's"
    if names.has_word(name, ("action", "actions")):
        return "its name says that it describes the action"
    return None


def _by_content(column: SampledColumn, profile: Profile) -> str | None:
    if profile.table.flaw(profile.typed(column).column):
        return "another column has its name"
    if column.kind in ("list", "map", "other"):
        return "a feature is a number, a time, a text or a list of numbers"
    if column in profile.constant:
        return "it never varies" if column.distinct else "it is empty"
    if column.kind == "text" and column.distinct > _FEW_VALUES and _mean_spaces(column) >= 3:
        return "it looks like free text"
    return None


def _by_values(column: SampledColumn, profile: Profile, roles: ProposedRoles) -> str | None:
    if reason := _by_content(column, profile):
        return reason
    if _is_id(column, profile.rows, roles):
        return "it looks like an id"
    if column.kind != "vector" and identifies_people(column.name, column.present):
        return "it looks like personal data"
    time = roles.single.get("timestamp")
    if time and column.kind == "time" and (column.values >= time.values).sum() > 0.9 * len(column.present):
        return "its times are not before the decision's"
    return None


def _is_id(column: SampledColumn, table_rows: int, roles: ProposedRoles) -> bool:
    rows, words = len(column.present), words_of(column.name)
    is_named_so = words[-1:] in (("id",), ("uuid",), ("guid",))
    if column.kind in ("time", "vector") or not (column.kind == "text" or column.is_whole or is_named_so):
        return False
    unnamed = re.fullmatch(r"column\d+|", column.name.strip()) or words[:1] == ("unnamed",)
    if (unnamed or names.ends_with(column.name, names.IDS)) and column.distinct == rows:
        return True
    if is_named_so:  # one with many rows to a value, as a shop's, is a category
        return column.distinct > max(rows / _ROWS_TO_A_CATEGORY, 2)
    if rows < 20:
        return False
    if column.is_number:  # row numbers lie close together, unlike other whole numbers that never repeat, such as times
        return column.distinct == rows and bool(np.ptp(column.present) < 1.1 * table_rows)
    keys = [key.distinct for role, key in roles.single.items() if role in ("mdp_id", "unit_id") and key.distinct > 50]
    is_personal = names.has_word(column.name, names.PERSONAL) and column.distinct > max(rows / 10, _FEW_VALUES)
    return is_personal or column.distinct > min([rows / 2, *(0.9 * count for count in keys)])


def _mean_spaces(column: SampledColumn) -> float:
    return float(np.mean([text.count(" ") for text in column.present[:1000]]))


def _is_code(column: SampledColumn) -> bool:
    return names.ends_with(column.name, names.CODES) and column.is_whole and column.distinct > _FEW_VALUES


def _leaks(kept: list[SampledColumn], free: list[SampledColumn], roles: ProposedRoles) -> dict[str, str]:
    """Columns that are left out already are looked at too, since the reward may be a sum of those and others."""
    reward = roles.single["reward"]
    if not reward.is_number or roles.episode_length > 1:
        return {}
    rows = np.isfinite(reward.values)
    action = roles.commands.action_labels(roles.action_codes[rows])
    plain = [c for c in free if c.is_number or (c.kind == "text" and c in kept)]
    return find_leaks({column.name: column.values[rows] for column in plain}, reward.values[rows], action)


def _has_next_states(features: list[str], profile: Profile, roles: ProposedRoles) -> bool:
    def has_next(name: str) -> bool:
        return profile.table.own(f"next_{name}") is not None

    possible = roles.single.get("possible_actions")
    masks_follow = not possible or has_next(possible.name) or profile.table.own("possible_next_actions") is not None
    return bool(features) and masks_follow and all(map(has_next, features))
