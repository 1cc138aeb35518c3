"""A dict of plain values skips the query engine, and must give what a frame gives."""

import duckdb
import pandas as pd
import pytest

from assay import DataError, load_policy
from tests.serving.policies import exported, mixed_states


def test_plain_values_are_decided_and_refused_as_a_frames_are_and_need_no_engine(tmp_path, monkeypatch):
    states = mixed_states()
    exported(tmp_path, states)
    policy = load_policy(tmp_path / "default_model.torchscript")
    rows = {name: values[:4].tolist() for name, values in (states.numeric | states.categorical).items()}
    rows |= {"flag": [True, False, None, True], "level": [1, 2, 3, None], "spend": [None] * 4}
    rows |= {"taste": [[1, 2], None, [], [None, 0]], "segment": ["student", "", None, " x "]}
    rows["possible_actions"] = [["mail"], ["hold", "push"], [], None]
    by_engine = policy(pd.DataFrame(rows), sample=True, seed=0)
    respelled = policy(rows | {"level": ["1", "2", "3", None]}, sample=True, seed=0)
    monkeypatch.delattr(duckdb, "connect")

    pd.testing.assert_frame_equal(policy(rows, sample=True, seed=0), by_engine)
    pd.testing.assert_frame_equal(respelled, by_engine)
    with pytest.raises(DataError, match="segment"):
        policy(rows | {"segment": ["Student"] * 4})
