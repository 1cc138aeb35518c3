"""A proposal as a commented config."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from assay.commands.init.features import ProposedFeatures
from assay.commands.init.items import ProposedItems
from assay.commands.init.roles import ProposedRoles
from assay.data.io.files import FileOptions
from assay.data.spec import Outcomes

_MEANINGS = {
    "decision_id": "copies of a row count once",
    "mdp_id": "the episode",
    "unit_id": "rows that share it stay together in the splits",
    "sequence_number": "the order within an episode",
    "timestamp": "when the decision was made",
    "slate_id": "the page: each row is one of its items",
    "position": "the item's place; the smallest is the top",
    "candidate": "each row is one of a decision's candidates",
    "action": "what was done",
    "action_probability": "the chance, or density, that the logging policy gave that action",
    "position_probability": "the chance of that item at that place, whatever lay above",
    "possible_actions": "what was allowed",
    "reward": "what the decision earned; more is better",
    "terminal": "true where the episode ended",
    "truncated": "true where it was cut off",
    "sample_weight": "how many decisions the row stands for",
    "policy_version": "the published version that made the decision",
}
_OF_OUTCOMES = {
    "table_name": "the events",
    "match": "the role whose id they carry",
    "match_column": "their column of that id",
    "id": "an event counts once",
    "timestamp": "when it happened",
    "window": "how long after a decision they count",
}
_GAMMAS = (0.9, 0.95, 0.98, 0.99)
_YAML_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


@dataclass(frozen=True)
class Proposal:
    table_name: str
    file_options: FileOptions
    roles: ProposedRoles
    features: ProposedFeatures
    own_names: list[str]
    """The roles that would default to a column of their own name."""
    lower_is_better: bool
    registry_name: str
    questions: list[str] = field(default_factory=list)
    """What only the user can settle. They head the config."""
    outcomes: Outcomes | None = None
    items: ProposedItems | None = None

    @property
    def is_sequential(self) -> bool:
        return self.roles.episode_length > 1 or self.features.has_next_states

    @property
    def manager(self) -> str:
        return self.roles.commands.proposed_managers[self.is_sequential]

    @property
    def gamma(self) -> float:
        """Whose horizon is nearest to the length of an episode."""
        if not self.is_sequential:
            return 0
        return min(_GAMMAS, key=lambda gamma: abs(math.log(self.roles.episode_length * (1 - gamma))))

    @property
    def role_columns(self) -> dict[str, list[str]]:
        columns = {role: [column.name] for role, column in self.roles.single.items()}
        columns["action"] = [column.name for column in self.roles.action]
        return {role: columns[role] for role in _MEANINGS if role in columns}


def config_text(proposal: Proposal) -> str:
    lines = [
        "# Proposed by `assay init` from the table's names and values. Read it, then run `assay check` on it.",
        *_questions(proposal.questions),
        "input_table_spec:",
        f"  table_name: {_scalar(proposal.table_name)}",
        *_file_options(proposal.file_options),
        *_outcomes(proposal.outcomes),
        *_item_table(proposal.items),
        *_traffic_split(proposal.roles.traffic_split),
        *(f"  {f'{key}: {value}':<42}  # {meaning}" for key, (value, meaning) in proposal.roles.settings.items()),
        *_cross_fit(proposal),
        "  columns:",
        *(f"    {line}" for line in (*_roles(proposal), *_features(proposal.features))),
        "",
        *_reward_options(proposal),
        *_model(proposal),
        "",
        *_serving(proposal.roles),
        *_validators(proposal.roles),
        *_further(proposal),
    ]
    return "\n".join(lines) + "\n"


def _file_options(options: FileOptions) -> Iterator[str]:
    if given := {key: value for key, value in vars(options).items() if value != getattr(FileOptions, key)}:
        yield "  file_options:"
        yield from (f"    {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())


def _outcomes(outcomes: Outcomes | None) -> Iterator[str]:
    if outcomes:
        yield "  outcomes:"
        for key, meaning in _OF_OUTCOMES.items():
            if value := getattr(outcomes, key):
                yield f"    {f'{key}: {_scalar(value)}':<40}  # {meaning}"
        yield from (f"  {line}" for line in _file_options(outcomes.file_options))
        values = ", ".join(f"{_scalar(name)}: {how}" for name, how in outcomes.values.items())
        yield f"    {f'values: {{{values}}}':<40}  # sum, max, first or count; 0 where none came"


def _item_table(items: ProposedItems | None) -> Iterator[str]:
    if items:
        yield "  item_table:"
        if items.table_name:
            yield f"    table_name: {_scalar(items.table_name)}"
        yield from (f"  {line}" for line in _file_options(items.file_options))
        yield f"    id: {_scalar(items.id)}"
        yield "    # What the policy sees of an item. Keep only what was known before the decisions were made."
        yield "    features:" + ("" if items.features else " []")
        yield from (f"      - {_scalar(name)}" for name in items.features)
        yield from (f"      # - {_scalar(name):<32}  # {reason}" for name, reason in items.left_out.items())


def _traffic_split(split: dict[str, str] | str | None) -> Iterator[str]:
    if isinstance(split, dict):
        split = f"{{{', '.join(f'{_scalar(name)}: {share}' for name, share in split.items())}}}"
    if split:
        yield f"  # traffic_split: {split}"


def _cross_fit(proposal: Proposal) -> Iterator[str]:
    if proposal.roles.commands.can_be_mixed and not proposal.is_sequential:
        yield "  cross_fit: {folds: 5}".ljust(44) + "  # every row judges; without it 15% do, and a run is quicker"


def _questions(questions: list[str]) -> Iterator[str]:
    if questions:
        yield "# Left to settle:"
    for question in questions:
        printable = "".join(letter if letter.isprintable() else " " for letter in question)
        yield from textwrap.wrap(printable, 120, initial_indent="# - ", subsequent_indent="#   ")


def _reward_options(proposal: Proposal) -> Iterator[str]:
    if proposal.lower_is_better:
        yield "# Lower is better, so the reward is the column's negative."
        yield "reward_options:"
        yield f"  metric_reward_values: {{{_scalar(proposal.roles.single['reward'].name)}: -1}}"
        yield ""


def _roles(proposal: Proposal) -> Iterator[str]:
    for role, columns in proposal.role_columns.items():
        value = _scalar(columns[0]) if len(columns) == 1 else f"[{', '.join(map(_scalar, columns))}]"
        if not (role == "reward" and proposal.lower_is_better):
            yield f"{f'{role}: {value}':<40}  # {_MEANINGS[role]}"
    for role in proposal.own_names:
        if role not in proposal.roles.single:
            yield f'{role}: ""'.ljust(40) + "  # the column of this name doesn't fit the role"
    if proposal.features.has_next_states:
        yield 'next_state_features: "next_*"'.ljust(40) + "  # each row holds its next state"


def _features(features: ProposedFeatures) -> Iterator[str]:
    yield "# What the policy sees. Keep only what is known before the decision is made."
    yield "state_features:" if features.kept else f"{'state_features: []':<40}  # one action is found for all"
    yield from (f"  - {_scalar(name)}" for name in features.kept)
    if features.left_out:
        yield "  # Left out:"
        yield from (f"  # - {_scalar(name):<32}  # {reason}" for name, reason in features.left_out.items())


def _model(proposal: Proposal) -> Iterator[str]:
    settings = []
    if proposal.manager not in ("ContextualBandit", "SlateRanker"):
        meaning = (
            f"about {1 / (1 - proposal.gamma):.0f} steps count" if proposal.gamma else "only the next reward counts"
        )
        settings += ["trainer_param:", f"  rl: {{gamma: {proposal.gamma}}}  # {meaning}"]
    if proposal.manager == "ContextualBandit" and not proposal.items:
        settings += ["trainer_param:", "  method: Auto  # or PolicyTree, for a few rules that people can read"]
    if codes := proposal.features.codes:
        settings += ["preprocessing_options:", "  feature_overrides:  # numbers that stand for categories"]
        settings += [f"    {_scalar(name)}: ENUM" for name in codes]
    if (length := proposal.roles.episode_length) > 1:
        yield f"# The actions are {proposal.roles.kind}, and an episode has about {length:.0f} steps."
    elif "position" in proposal.roles.single:
        yield "# The actions are rankings. If the position was settled before the item was, make it a feature instead."
    elif not proposal.is_sequential:
        yield f"# The actions are {proposal.roles.kind}, and each row is taken as a decision by itself."
        if proposal.manager == "ContextualBandit" and {"unit_id", "timestamp"} <= proposal.roles.single.keys():
            yield "# If a decision changes what later ones earn, make unit_id the mdp_id and choose DiscreteDQN."
    yield "model:"
    yield f"  {proposal.manager}:" + ("" if settings else " {}")
    yield from (f"    {line}" for line in settings)


def _serving(roles: ProposedRoles) -> Iterator[str]:
    if roles.exploration:
        yield "# The log had noise. Serve with some too, and log its density, or the next log can judge nothing."
        yield "serving_options:"
        exploration = np.format_float_positional(roles.exploration)
        yield f"  exploration: {exploration}  # its standard deviation, as a share of the logged range"
        yield ""


def _validators(roles: ProposedRoles) -> Iterator[str]:
    has_chances = bool(roles.single.keys() & {"action_probability", "position_probability"})
    if reason := roles.commands.unweighted_reason(has_chances or bool(roles.traffic_split)):
        yield f"# {reason}"
        yield "# Without them, a lift is accepted only if you say that the features hold all that the logger saw:"
    consent = ["      # require_propensities: false"] if reason else []
    if control := roles.control:
        yield "validator:"
        yield "  - PolicyImprovement:"
        yield f"      baseline: {{action: {_scalar(control.action)}}}  # what seems to be the control arm"
        yield from consent
        if not control.is_fixed_split:
            yield from (
                "  - PolicyImprovement:",
                "      baseline: logged  # and the logger, which may target well",
                *consent,
            )
    elif reason:
        yield "# validator: [ServingCheck, {PolicyImprovement: {require_propensities: false}}]"
    if control or reason:
        yield ""


def _further(proposal: Proposal) -> Iterator[str]:
    if (control := proposal.roles.control) and proposal.manager == "ContextualBandit" and not proposal.items:
        costs = ", ".join(f"{_scalar(name)}: 1" for name in control.treatments)
        yield "# Bound the mean cost of a decision. With costs of 1, at_most is the share that may be treated:"
        yield f"# budget: {{costs: {{{costs}}}, at_most: 0.3}}"
    yield "# Search the model's settings:"
    yield "# tuning: {}"
    yield "# Publish a policy that passes:"
    yield f"# publisher: {{FileSystemPublisher: {{path: registry, name: {_scalar(proposal.registry_name)}}}}}"
    if proposal.outcomes:
        yield "# Retrain each night:"
        yield '# recurring: {schedule: "0 3 * * *"}'
    elif "timestamp" in proposal.roles.single:
        yield '# Retrain each night. No table shows how long a reward takes to arrive, so say it, as in 24h or "0":'
        yield '# recurring: {schedule: "0 3 * * *", reward_delay: }'


def _scalar(text: str) -> str:
    """Quoted wherever YAML could take it for anything but this text, and always on one line."""
    if re.fullmatch(r"([^\W\d]|\.\.?/|/)[\w./-]*", text) and text.lower() not in _YAML_WORDS:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
