"""A shop whose visitors like the genre that they last bought, prices near their budget, and some items as such."""

import numpy as np
import pandas as pd

GENRES = np.array(["crime", "poetry", "travel"])
FEATURES = ["liked", "budget", "taste"]
LOGGED, ALL, OFFERED = 24, 30, 5

_rng = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    {
        "sku": np.arange(ALL) + 5,  # as text, they are in another order
        "genre": GENRES[np.arange(ALL) % 3],
        "price": _rng.uniform(5, 25, ALL).round(2),
        "style": list(_rng.normal(size=(ALL, 2))),
    }
)
CHARM = np.where(np.arange(ALL) < LOGGED, _rng.normal(0, 0.7, ALL), 0)
"""What only the id tells."""


def visits(count, items=LOGGED, seed=0):
    rng = np.random.default_rng(seed)
    pool = rng.random((count, items)).argsort(1)[:, :OFFERED] + 5
    columns = {"visit": np.arange(count), "liked": rng.choice(GENRES, count), "budget": rng.uniform(5, 25, count)}
    return pd.DataFrame(columns | {"taste": list(rng.normal(size=(count, 2))), "possible_actions": list(pool)})


def appeal(table, skus):
    """[N, K]"""
    rows = np.asarray(skus) - 5
    matches = ITEMS.genre.to_numpy()[rows] == table.liked.to_numpy()[:, None]
    gaps = np.abs(ITEMS.price.to_numpy()[rows] - table.budget.to_numpy()[:, None])
    fits = np.einsum("nkd,nd->nk", np.stack(ITEMS["style"])[rows], np.stack(table.taste))
    return CHARM[rows] + matches - 0.1 * gaps + 0.4 * fits


def shop_log(count, items=LOGGED, seed=0):
    """The logger draws evenly, and lists its choice first."""
    table = visits(count, items, seed)
    action = np.stack(table.possible_actions)[:, :1]
    reward = appeal(table, action)[:, 0] + np.random.default_rng(seed + 1).normal(size=count)
    return table.assign(action=action[:, 0], action_probability=1 / OFFERED, reward=reward)


def by_candidate(log):
    """A row for each, with its item's features."""
    rows = log.explode("possible_actions").rename(columns={"possible_actions": "sku"}).astype({"sku": int})
    return rows.merge(ITEMS, on="sku")


def share_of_best(table, chosen):
    """0 for an even draw, and 1 for the best candidates."""
    every = appeal(table, np.stack(table.possible_actions))
    return (appeal(table, np.asarray(chosen)[:, None]).mean() - every.mean()) / (every.max(1).mean() - every.mean())


def item_table(table=None, **more):
    return {"table_name": ITEMS if table is None else table, "id": "sku", **more}
