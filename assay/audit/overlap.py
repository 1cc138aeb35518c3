"""Actions that were taken less often than their propensities imply, and logs that never explored."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault
from assay.audit.residuals import Scan, commonest_actions, floor_of, floored, residuals_of
from assay.core.arrays import Integers
from assay.core.wording import percent
from assay.data.support import CERTAIN

_ACTIONS_TESTED = 32


def check_overlap(log: AuditedLog, unit: Integers) -> Iterator[Fault]:
    """`unit` [N] clusters the errors."""
    if (propensity := log.propensity) is None:
        return
    options = log.episodes.states.option_counts[: len(log)]
    if (options > 1).any() and (propensity[options > 1] > CERTAIN).all():
        yield Fault(
            kind="no_overlap",
            message=(
                "Every propensity is 1, so the log has no overlap with any other policy. "
                "Log with more exploration: let the logger take a random action now and then."
            ),
        )
        return
    actions = commonest_actions(log, _ACTIONS_TESTED)
    found = residuals_of(log, propensity, actions, within_support=True)
    # Rounding a constant propensity up leaves a deficit with no scatter, which a pooled column would prove.
    scan = Scan((found.single if len(actions) else found.others + TRIFLE / 10) * log.weight[:, None], unit)
    scores = scan.deficits()
    if scores.max() < -ndtri(FALSE_ALARM / len(scores)):
        return
    worst = int(scores.argmax())
    tested = found.chances[:, worst] if len(actions) else np.ones(len(log), bool)
    rows, share = tested.sum(), float(-scan.values[:, worst].sum() / log.weight[tested].sum())
    subject = f"'{log.schema.actions[actions[worst]]}' was" if len(actions) else "Some candidates were"
    finding = f"{subject} taken {percent(round(share, 3))} less often than the propensities imply, in {rows:,} rows."
    if floor := floor_of(propensity):
        message = f"{finding} {floored(log, propensity, floor)}"
        yield Fault(kind="floored_propensities", blocks=share > TRIFLE, message=message)
    else:
        yield Fault(
            kind="missing_actions",
            # Gaps in the support seldom concern every action at once, and with two they leave a propensity of 1.
            blocks=bool(share > TRIFLE and (options.max() == 2 or (len(scores) > 1 and scores.min() > 2))),
            message=(
                f"{finding} Either it had no chance in some rows, and nothing in the log says which: log the allowed "
                "actions as possible_actions. Or the propensities are too large: log the chances that were used."
            ),
        )
