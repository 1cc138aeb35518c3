import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from assay.evaluation.models.tree import grow_tree


def partition(leaves):
    return {frozenset(rows.tolist()) for rows in leaves}


@pytest.mark.parametrize(("rows", "most_leaves"), [(300, 64), (3000, 6), (30_000, 12)])
def test_it_finds_the_leaves_of_scikit_learns_tree(rows, most_leaves):
    rng = np.random.default_rng(rows)
    inputs = np.c_[rng.normal(size=(rows, 2)), rng.integers(2, size=rows), rng.integers(9, size=rows), np.ones(rows)]
    inputs = inputs.astype(np.float32)
    classes = np.argmax(inputs @ rng.normal(size=(5, 4)) / 2 + rng.gumbel(size=(rows, 4)), 1)
    weight, least_gain = rng.uniform(0.1, 1, rows), 2.0
    peer = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=most_leaves,
        min_samples_leaf=5,
        min_impurity_decrease=least_gain / weight.sum() / np.log(2),
    )
    leaf = peer.fit(inputs, classes, weight).apply(inputs)

    root = grow_tree(inputs.T, classes, weight, most_leaves=most_leaves, least_rows=5, least_gain=least_gain)

    assert len(set(leaf)) > 3
    assert partition(each.rows for each in root.leaves()) == partition(np.flatnonzero(leaf == at) for at in set(leaf))


def test_a_few_rows_at_the_end_of_a_range_get_their_exact_edge():
    rng = np.random.default_rng(0)
    values, classes = rng.permutation(50_000).astype(float), rng.integers(2, size=50_000)
    classes[values < 40], classes[values == 40] = 0, 1

    root = grow_tree([values], classes, np.ones(50_000), most_leaves=8, least_rows=5, least_gain=15)

    assert (root.cut.threshold, len(list(root.leaves()))) == (39.5, 2)
