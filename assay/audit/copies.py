"""Episodes that agree in features, action and time more often than chance explains."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from scipy.special import ndtri

from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault, codes, features_of, row_hashes, time_of
from assay.core.arrays import Flags, Floats, Integers
from assay.core.wording import percent
from assay.data.episodes import Episodes
from assay.policy.states import States

_MOST_ALIKE = 20
"""More episodes than this that start alike are an ordinary kind of customer."""


def check_copies(log: AuditedLog) -> Iterator[Fault]:
    """A `decision_id` has removed copies already, and a `unit_id` keeps them together."""
    episodes = log.episodes
    if log.role_columns.keys() & {"decision_id", "unit_id"} or (null := _by_chance(log)) is None:
        return
    alike, chance = null
    rows = row_hashes(*log.features.values(), log.time, *np.atleast_2d(episodes.action.T))
    content = codes(_by_episode(episodes, rows))
    whole = codes(row_hashes(content, _by_episode(episodes, row_hashes(episodes.reward))))
    few = np.bincount(alike)[alike] <= _MOST_ALIKE
    # For each episode, the others that are alike, that also agree in content, and that agree in reward too.
    near, same, copies = ((np.bincount(key)[key] - 1) * few for key in (alike, content, whole))
    excess = np.bincount(alike, copies - chance * near) / 2
    if excess.sum() <= -ndtri(FALSE_ALARM) * np.sqrt(np.square(excess).sum() + abs(excess.sum()) / 2):
        return
    rewards_differ = 1 - np.square(np.bincount(codes(episodes.returns(1.0))) / episodes.count).sum()
    if same.sum() - copies.sum() > rewards_differ / 2 * same.sum():
        return  # such rows are different decisions, which the check of dependence looks at
    beyond_chance = 2 * excess.sum() / np.sum(copies * (1 - chance))
    share = float(np.mean(copies / (copies + 1)) * min(beyond_chance, 1))
    thing, agree = "episodes" if log.schema.sequential else "rows", "" if log.time is None else "time, "
    example = episodes.first_row[whole == whole[copies.argmax()]]
    named = (name for name, values in episodes.groups.items() if _names_each(values[episodes.first_row], whole))
    column = next(named, None)
    yield Fault(
        kind="copies",
        blocks=share > TRIFLE,
        share=share,
        message=(
            f"About {percent(share)} of the {thing} are copies: they repeat another's features, action, {agree}and "
            f"reward far more often than chance explains{log.examples(example)}. Events were probably delivered more "
            "than once, or a join multiplied them. Remove the duplicates, or name the column that identifies a "
            f"decision as columns.decision_id{f': {column!r} seems to' if column else ''}."
        ),
    )


def check_reused_ids(log: AuditedLog) -> Iterator[Fault]:
    """A few are retries whose features were read anew."""
    if log.reused_ids > TRIFLE:
        yield Fault(
            kind="reused_ids",
            message=(
                f"{percent(log.reused_ids)} of the server's decisions came with the decision_id of an earlier one, and "
                "with other features or another unit. They were taken for retries and left out, and their outcomes "
                "can count for the earlier one. Give each decision an id of its own, or send none. A customer's id "
                "belongs in unit_id."
            ),
        )


def originals(
    episodes: Episodes,
    role_columns: Mapping[str, str],
    seen: Iterable[Episodes] = (),
    folds: Callable[[States], Integers] | None = None,
) -> Flags:
    """[E]: the episodes that start like no earlier one, and like none that was `seen`: with `folds`, in another.

    Only what was known before the decision counts, so leaving the others out favours no action.
    """
    starts = start_hashes(episodes, role_columns)
    first = np.zeros(len(starts), bool)
    first[np.unique(starts, return_index=True)[1]] = True
    for others in seen:
        theirs = start_hashes(others, role_columns)
        if folds is None:
            first &= ~np.isin(starts, theirs)
            continue
        own_fold, their_fold = (folds(each.states)[each.first_row] for each in (episodes, others))
        for fold in np.unique(their_fold):
            first &= (own_fold == fold) | ~np.isin(starts, theirs[their_fold == fold])
    return first


def _by_chance(log: AuditedLog) -> tuple[Integers, Floats] | None:
    """[E] each: a code for episodes that are alike, and the most that the chance can be of such a one agreeing."""
    episodes, first = log.episodes, log.episodes.first_row
    if log.propensity is not None:
        # An action's share guards against propensities that are too small, which another check finds.
        chance = np.maximum(log.among_rows(log.propensity), (np.bincount(episodes.action) / len(log))[episodes.action])
        return codes(start_hashes(episodes, log.role_columns)), np.multiply.reduceat(chance, first)
    if log.time is None:
        return None
    moment = codes(log.time[first])
    alike = codes(row_hashes(*log.features.values(), *np.atleast_2d(episodes.action.T))[first])
    # Features such as the hour make a shared time likelier among those that are alike, so it gets an even chance.
    return alike, np.maximum(np.bincount(moment)[moment] / len(moment), 0.5)


def start_hashes(episodes: Episodes, role_columns: Mapping[str, str]) -> Integers:
    return row_hashes(*(features_of(episodes).values() or [episodes.step]), time_of(episodes, role_columns))[
        episodes.first_row
    ]


def _by_episode(episodes: Episodes, hashes: Integers) -> Integers:
    return np.add.reduceat(row_hashes(hashes, episodes.step), episodes.first_row)


def _names_each(values: Integers, whole: Integers) -> bool:
    """Whether a column is the same within copies, and nearly always differs between the others."""
    return bool(len(np.unique(row_hashes(values, whole))) <= 1.01 * min(whole.max() + 1, len(np.unique(values))))
