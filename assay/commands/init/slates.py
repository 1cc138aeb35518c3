"""Proposes a ranker, where each row is one item of a page."""

from assay.commands.init import names
from assay.commands.init.names import Vocabulary
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.roles import ProposedRoles
from assay.data.schema import MOST_PLACES

_POSITION = Vocabulary(
    sure=("position", "slot", "rank", "pos"),
    words=("position", "slot", "rank", "pos", "place"),
    unless=(*names.CHANCE, *names.GAINS),
)
_SLATE = Vocabulary(
    sure=("slate_id",),
    words=("slate", "request", "page", "pageview", "impression", "query", "search", "list", "decision", "event"),
)
_ITEMS = ("item", "sku", "product", "article", "video", "song", "track", "listing", "document", "doc", "movie")
_AT_A_PLACE = ("position", "pos", "place", "slot", "rank", "marginal")
_NEARLY_ALL = 0.9
_OF_EPISODES = ("mdp_id", "sequence_number", "terminal", "truncated")
_NO_IDS = (
    "No column names the page that a row was on, so each place is judged by itself. If one does, give it as slate_id."
)
_NO_CHANCES = (
    "A ranker needs propensities, and no column looks like them. Name action_probability or position_probability. If "
    "the slates were drawn uniformly at random, remove the `#` before traffic_split."
)


def propose_slates(profile: Profile, roles: ProposedRoles) -> None:
    """Changes the `roles` to fit. Without slate ids a position may be a mere feature, so then names must say more."""
    action, reward = roles.action[0], roles.single["reward"]
    if roles.action[1:] or "candidate" in roles.single or not (action.kind == "text" or action.is_whole):
        return
    free = [column for column in profile.columns if column not in (action, reward)]
    chances = [column for column in free if _is_chance(column, roles)]
    for position in filter(_could_be_position, _POSITION.matches(free)):
        slate = _find_slate(profile, [column for column in free if column is not position], position, action)
        if slate or (_POSITION.is_sure(position) and names.has_word(action.name, _ITEMS) and chances):
            _give_roles(profile, roles, position, slate, chances)
            return


def _could_be_position(column: SampledColumn) -> bool:
    return (
        column.kind != "time" and column.is_whole and bool(column.is_given.all()) and 1 < column.distinct <= MOST_PLACES
    )


def _is_chance(column: SampledColumn, roles: ProposedRoles) -> bool:
    is_called_so = column is roles.single.get("action_probability") or bool(names.PROPENSITY.matches([column]))
    is_called_so = is_called_so or (names.has_word(column.name, _AT_A_PLACE) and names.has_word(column.name, ["p"]))
    return bool(is_called_so and column.is_number and roles.commands.could_be_propensity(column.values).mean() > 0.9)


def _find_slate(
    profile: Profile, columns: list[SampledColumn], position: SampledColumn, action: SampledColumn
) -> SampledColumn | None:
    """An id within which neither a position nor an item repeats, but for copies of rows."""
    ids = [column for column in columns if names.ends_with(column.name, names.IDS)]
    for key in dict.fromkeys([*_SLATE.matches(columns), *ids]):
        if not ((key.kind == "text" or key.is_whole) and key.is_given.all()):
            continue
        places = profile.distinct(key, position)
        is_distinct = places == profile.distinct(key, action) == profile.distinct(key, position, action)
        if is_distinct and profile.distinct(key) < _NEARLY_ALL * places:
            return key
    return None


def _give_roles(
    profile: Profile,
    roles: ProposedRoles,
    position: SampledColumn,
    slate: SampledColumn | None,
    chances: list[SampledColumn],
) -> None:
    single = roles.single
    at_place = next((column for column in chances if names.has_word(column.name, _AT_A_PLACE)), None)
    others = sorted((c for c in chances if c is not at_place), key=lambda c: c is not single.get("action_probability"))
    given_above = next(iter(others), None)
    if slate is None:
        at_place, given_above = at_place or given_above, None
    own = {"slate_id": slate, "position": position, "position_probability": at_place, "action_probability": given_above}
    visit = single.get("mdp_id")
    kept = {role: c for role, c in single.items() if role not in (*own, *_OF_EPISODES) and c not in own.values()}
    if visit and visit is not slate and (slate is None or profile.distinct(slate, visit) == profile.distinct(slate)):
        kept.setdefault("unit_id", visit)
    if slate and "decision_id" in single and single["decision_id"] is slate:
        kept["decision_id"] = slate
    roles.single = kept | {role: column for role, column in own.items() if column}
    roles.kind, roles.episode_length = "slates", 1.0
    roles.settings = {key: value for key, value in roles.settings.items() if key == "weights_are_counts" and not slate}
    roles.within_slates = profile.varying_within(slate) if slate else []
    if not chances:
        roles.traffic_split = "uniform"
    roles.questions += [*[_NO_IDS] * (slate is None), *[_NO_CHANCES] * (not chances)]
