"""Vowpal Wabbit's decision-service JSON is read as it is."""

import gzip
import json

import numpy as np
import pytest

from assay.core.errors import DataError
from assay.data.io.dsjson import read_dsjson
from assay.data.io.files import FileOptions
from assay.workflow.config import load_run_config
from tests.data.tables import prepare_in

FILMS = [
    {"_tag": name, "i": {"constant": 1, "id": name}, "j": [{"genre": genre}, {"minutes": minutes}]}
    for name, genre, minutes in (("Heat", "crime", 170), ("Up", "family", 96), ("Big Fish", "drama", 125))
]


def event(number, **changes):
    """The second film is chosen in even events, and the third in odd ones."""
    chosen = 2 + number % 2
    context = {"Viewer": [{"hour": number % 7, "device": {"kind": "tv" if number % 3 else "phone"}}], "_multi": FILMS}
    return {
        "_label_cost": -float(number % 4 == 0),
        "_label_probability": 0.5,
        "_label_Action": chosen,
        "_labelIndex": chosen - 1,
        "Timestamp": f"2021-02-04T16:{number % 60:02}:29.2460000Z",
        "EventId": f"e{number}",
        "a": [chosen, 5 - chosen],
        "c": context,
        "p": [0.5, 0.5],
    } | changes


def written(path, events):
    text = "".join(f"{json.dumps(each)}\n" for each in events).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def test_costs_drops_and_exclusions_need_no_config(tmp_path):
    others = [{"RewardValue": 1.0, "EventId": "lost"}, event(9, _skipLearn=True)]
    file = written(tmp_path / "log.json.gz", [*others, event(0, pdrop=0.9), event(1), event(1)])
    log = prepare_in(tmp_path / "splits", file, ["Viewer.*"], gamma=0)
    assert (log.summary.rows, sum(log.summary.dropped.values())) == (2, 3)
    assert log.summary.logged_value == pytest.approx(10 / 11)
    assert log.summary.action_counts == {"Big Fish": 1, "Up": 1}
    assert (log.schema.numeric, log.schema.categorical) == (["Viewer.hour"], ["Viewer.device.kind"])


def test_init_makes_the_candidates_items(tmp_path, assay):
    file = written(tmp_path / "log.dsjson", [event(number, pdrop=0.5) for number in range(60)])
    config = tmp_path / "assay.yaml"
    assert assay("init", file, "--out", config).status == 0
    assert load_run_config(config).input_table_spec.item_table.features == ("j.genre", "j.minutes")
    checked = assay("check", config, "--json").json
    assert (checked["kind"], checked["decisions"], checked["logged_value"]) == ("items", 120, 0.25)


def test_slots_become_the_rows_of_a_slate(tmp_path):
    outcomes = [{"_label_cost": -2, "_a": [2, 0, 1], "_p": [0.8, 0.1, 0.1]}, {"_label_cost": 0, "_a": 0, "_p": 1}]
    nameless = [{"film": {"minutes": 90, "look": [1, 0.5]}}, {"film": {"minutes": "long"}}, {}]
    file = written(
        tmp_path / "log.json", [{"EventId": "e", "c": {"position": 4, "_multi": nameless}, "_outcomes": outcomes}]
    )
    rows = read_dsjson([file], FileOptions())[0].to_pydict()
    assert (rows["slate_id"], rows["position"], rows["c.position"]) == (["e", "e"], [1, 2], [4, 4])
    assert (rows["action"], rows["action_probability"], rows["reward"]) == (["3", "1"], [0.8, 1], [2, 0])
    assert rows["possible_actions"] == [["1", "2", "3"]] * 2
    assert rows["candidates"][0][0] == {"item": "1", "film.minutes": "90", "film.look": [1, 0.5]}
    assert not np.signbit(rows["reward"]).any()


@pytest.mark.parametrize("broken", [{"pdrop": 1}, {"_label_Action": 0}, {"c": {}}, {"Timestamp": "soon"}])
def test_a_broken_event_is_named_by_its_line(tmp_path, broken):
    with pytest.raises(DataError, match="Line 2 of"):
        read_dsjson([written(tmp_path / "log.json", [event(0), event(1, **broken)])], FileOptions())
