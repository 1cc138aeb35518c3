"""Logs in which one draw decided for a whole stretch of time, by the runs test of Wald and Wolfowitz (1940)."""

from collections.abc import Iterator

import numpy as np

from assay.audit.log import AuditedLog, Fault

_LEAST_RUNS = 6
"""Fewer are a split that moved."""
_FEWER = 5
"""Times than independent draws give. A ramp from nobody to everybody still has two thirds of them."""


def check_switchbacks(log: AuditedLog) -> Iterator[Fault]:
    """By the first row of each unit."""
    propensity, unit = log.propensity, log.unit
    if log.time is None or propensity is None or log.label is None:
        return
    # Rows of one moment are shuffled, since their order is not the order of the draws.
    order = np.lexsort((np.random.default_rng(0).random(len(log)), log.time))
    first = order[np.sort(np.unique(unit[order], return_index=True)[1])]
    run = np.r_[0, np.cumsum(np.diff(log.label[first]) != 0)]
    if _LEAST_RUNS <= (runs := int(run[-1]) + 1) < (1 - log.among_rows(propensity)[first]).sum() / _FEWER:
        by_unit = np.zeros(unit.max() + 1, int)
        by_unit[unit[first]] = run
        yield Fault(
            kind="switchback",
            groups=by_unit[unit],
            message=(
                f"In order of time the action changes only {runs - 1:,} times in {len(first):,} draws"
                f"{log.examples(first[run == np.bincount(run).argmax()])}, so whole stretches of time were assigned, "
                "as in a switchback test. Add a column that names each row's time slot, and set columns.unit_id to it."
            ),
        )
