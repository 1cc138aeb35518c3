"""What cross-fitting adds to a variance: each fold's policy learns from the rows that judge the others.

Noise in one fold moves the other folds' policies, and theirs moves its own, so their errors are correlated (Bengio and
Grandvalet, 2004). Where noise alone decides between two actions, that adds about 2 / pi of the usual variance. With
more actions, the luckiest wins in every fold, and its lead grows with the logarithm of their number.

The rule is a heuristic through those two facts, which `benchmarks/cross_fit.py` tests. It doesn't read how far the
policies agree: they agree most on just those logs whose noise is large enough to pass.
"""

import math

_OF_ONE_ACTION, _GROWTH, _MOST = 0.5, 0.2, 1.25


def fold_overlap(actions: float) -> float:
    """The added variance, as a share of the usual one, where a decision has that many `actions` to choose from."""
    return min(_OF_ONE_ACTION + _GROWTH * math.log(actions), _MOST)
