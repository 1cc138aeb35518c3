"""Runs the checks of a log in order, and says what follows from their findings for an estimate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from assay.audit.copies import check_copies, check_reused_ids, originals, start_hashes
from assay.audit.densities import check_densities
from assay.audit.dependence import check_dependence, group_of
from assay.audit.extreme_rewards import check_extreme_rewards
from assay.audit.heavy_tail import check_heavy_tail
from assay.audit.leaks import check_leaks
from assay.audit.log import AuditedLog, Fault, codes
from assay.audit.outcome_feed import check_outcome_feed
from assay.audit.overlap import check_overlap
from assay.audit.propensities import check_propensities
from assay.audit.slates import check_lengths, check_places
from assay.audit.switchbacks import check_switchbacks
from assay.audit.weights import check_weights
from assay.core.arrays import Integers
from assay.core.results.audit import Finding
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.policy.states import States

_ROWS_AT_ONCE = 200_000
_LEAST_EPISODES = 10
_ACCEPTED = "The config accepts this finding, so nothing allows for it."


@dataclass(frozen=True)
class Audit:
    faults: Sequence[Fault] = ()
    """Those that the config doesn't accept."""
    accepted: Sequence[Fault] = ()
    role_columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def findings(self) -> list[Finding]:
        return [
            *(Finding(fault.name, fault.blocks, fault.message) for fault in self.faults),
            *(Finding(fault.name, False, f"{fault.message} {_ACCEPTED}") for fault in self.accepted),
        ]

    @property
    def blocks(self) -> bool:
        return any(fault.blocks for fault in self.faults)

    @property
    def faulty_share(self) -> float:
        """Of the rows, the most that may be wrong."""
        return min(sum(fault.share for fault in self.faults), 1.0)

    @property
    def weight_error(self) -> float:
        return sum(fault.weight_error for fault in self.faults)

    @property
    def has_deficit(self) -> bool:
        """Whether some action had less chance than the log says, in rows that nothing marks."""
        return any(fault.kind in ("missing_actions", "floored_propensities") for fault in self.faults)

    @property
    def has_wrong_densities(self) -> bool:
        return any(fault.kind == "wrong_densities" for fault in self.faults)

    def trusted(self, problem: Problem) -> Problem:
        """As estimates must see it: wrong densities count as none."""
        if not self.has_wrong_densities:
            return problem
        return replace(problem, schema=replace(problem.schema, has_propensities=False))

    def fit_to_judge(
        self, episodes: Episodes, seen: Sequence[Dataset], folds: Callable[[States], Integers] | None = None
    ) -> Episodes:
        """Without copies of one another or of what was `seen`, and with dependent episodes in one unit."""
        for fault in self.faults:
            if fault.kind == "copies":
                chunks = (chunk for dataset in seen for chunk in dataset.chunks(_ROWS_AT_ONCE))
                if (fresh := originals(episodes, self.role_columns, chunks, folds)).sum() >= _LEAST_EPISODES:
                    episodes = episodes.select(fresh)
            elif fault.groups is not None and fault.column in episodes.groups:
                group = group_of(episodes.groups[fault.column][episodes.first_row])
                episodes = replace(
                    episodes, unit=codes(group[np.unique(episodes.unit, return_index=True)[1]][episodes.unit])
                )
        return episodes


def audit(log: AuditedLog) -> Audit:
    found = list(_faults(log))
    return Audit(
        faults=sorted((fault for fault in found if fault.name not in log.accepted), key=lambda fault: not fault.blocks),
        accepted=[fault for fault in found if fault.name in log.accepted],
        role_columns=log.role_columns,
    )


def _faults(log: AuditedLog) -> Iterator[Fault]:
    """Each check sees the log without what the earlier ones explain, so that one fault gives one finding."""
    yield from check_reused_ids(log)
    yield from check_outcome_feed(log)
    for fault in list(check_copies(log)):
        if _has_late_feature(log):
            break
        yield fault
        if fault.name not in log.accepted:
            kept = originals(log.episodes, log.role_columns)
            log = replace(
                log, episodes=log.episodes.select(kept), unsupported=log.unsupported[kept[log.episodes.episode]]
            )
    unit = log.unit
    grouped = list(check_dependence(log))
    if not any(fault.blocks and fault.name not in log.accepted for fault in grouped):
        grouped += check_switchbacks(log)
    for fault in grouped:
        yield fault
        if fault.groups is not None and fault.name not in log.accepted:
            unit = fault.groups
    leaks = list(check_leaks(log))
    yield from leaks
    mismatches = list(check_propensities(log, unit))
    yield from (fault for fault in mismatches if fault.column is None or fault.column not in {f.column for f in leaks})
    if not mismatches:
        yield from list(check_overlap(log, unit)) or check_places(log, unit)
    yield from check_lengths(log)
    yield from check_densities(log, unit)
    yield from list(check_extreme_rewards(log)) or check_heavy_tail(log)
    yield from check_weights(log)


def _has_late_feature(log: AuditedLog) -> bool:
    """Such a feature makes alike rows agree in action, as copies do. Real copies count once in this test."""
    faults = check_propensities(log, codes(start_hashes(log.episodes, log.role_columns))[log.episodes.episode])
    return any(fault.kind == "late_feature" and fault.blocks and fault.name not in log.accepted for fault in faults)
