"""A large log that is quick to make: 32 features, 8 actions and episodes of 20 rows, scattered over the file."""

import duckdb

from assay.data.engines.sql import text

FEATURES, ACTIONS, EPISODE_ROWS = 32, 8, 20
EPISODE_COLUMNS = {"mdp_id": "episode", "sequence_number": "step", "terminal": "done"}


def write_wide_log(path, rows):
    """The logger is uniform, and the action that pays depends on `x_0`."""
    episodes = rows // EPISODE_ROWS
    draws = ", ".join(f"hash(range * {FEATURES} + {i}) / 2^64 AS x_{i}" for i in range(FEATURES))
    drawn = f"SELECT range AS i, CAST(hash(-1 - range) % {ACTIONS} AS INTEGER) AS action, {draws} FROM range({rows})"
    log = (
        f"SELECT i * 7919 % {episodes} AS episode, i // {episodes} AS step, step = {EPISODE_ROWS - 1} AS done, "
        f"CAST(1 / {ACTIONS} AS DOUBLE) AS action_probability, "
        f"CAST(action = floor(x_0 * {ACTIONS}) AS DOUBLE) + x_1 AS reward, * EXCLUDE (i) FROM ({drawn})"
    )
    with duckdb.connect() as connection:
        connection.execute(f"SET enable_progress_bar = false; COPY ({log}) TO {text(str(path))}")
