import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import norm

from assay import AssayError, load_policy
from assay.core.files.access import mode_for_copy
from assay.policy.states import States
from assay.serving.export import export
from assay.serving.load import LoadedPolicy
from assay.serving.options import ServingOptions
from tests.serving.policies import policy_for, problem_for

ACTIONS = ["-1", "=1+1", "hold"]
ROWS = 600
RNG = np.random.default_rng(0)
X, COLOUR = RNG.normal(size=ROWS), RNG.choice(["red", "NA", "007"], ROWS).astype(object)
ALLOWED = (RNG.random((ROWS, 3)) < 0.7) | [False, False, True]
CANDIDATES = RNG.normal(size=(ROWS, 3, 2))
TABLE = pa.table(
    {"id": range(ROWS), "colour": COLOUR, "x": X, "allowed": [np.array(ACTIONS)[row].tolist() for row in ALLOWED]}
)


def states_of(kind):
    allowed = ALLOWED[:, :0] if kind == "continuous" else ALLOWED
    return States({"x": X}, {"colour": COLOUR}, allowed, CANDIDATES if kind == "parametric" else None)


def write_policy(folder, kind, actions=None, mask="allowed", **options):
    modules = {"default_model": policy_for(problem_for(states_of(kind), kind, actions), **options)}
    paths = export(modules, folder, ServingOptions(), states_of(kind), {"default_model": "m1"}, (), mask)
    return paths["default_model"]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy"), "discrete", ACTIONS, exploration=0.3)


@pytest.fixture
def predict(assay, policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(TABLE, "rows.parquet")
    return lambda *flags, table="rows.parquet", out="out.parquet", policy=policy: assay(
        "predict", policy, table, "--out", out, *flags
    )


def test_decisions_are_the_files_under_the_logs_mask_beside_the_kept_columns(predict, policy):
    assert predict("--keep", "id").status == 0
    written, due = pd.read_parquet("out.parquet"), load_policy(policy).outputs(states_of("discrete"))["probabilities"]
    assert written["id"].tolist() == list(range(ROWS))
    assert written["action"].tolist() == [ACTIONS[best] for best in due.argmax(1)]
    np.testing.assert_array_equal(written[[f"probability_{name}" for name in ACTIONS]], due)
    assert set(written["policy_version"]) == {"m1"}
    assert "action_probability" not in written


def test_draws_follow_the_probabilities_and_repeat_under_a_seed_however_the_table_is_cut(predict, monkeypatch):
    predict("--sample", "--seed", 1)
    drawn = pd.read_parquet("out.parquet")
    for name in ACTIONS:
        chance, taken = drawn[f"probability_{name}"], drawn["action"] == name
        assert (drawn["action_probability"][taken] == chance[taken]).all() and chance[taken].min() > 0
        assert abs(taken.sum() - chance.sum()) < 4 * np.sqrt((chance * (1 - chance)).sum())
    monkeypatch.setattr(LoadedPolicy, "rows_in_a_piece", 250)
    for seed, same in ((1, True), (2, False)):
        predict("--sample", "--seed", seed, "--overwrite")
        assert pd.read_parquet("out.parquet")["action"].equals(drawn["action"]) == same


def test_a_csv_table_is_read_as_in_training(predict):
    predict()
    frame = TABLE.to_pandas().assign(allowed=lambda rows: rows["allowed"].map("|".join))
    frame.to_csv("rows.csv", sep=";", decimal=",", index=False)
    assert "'x' is no plain number" in predict(table="rows.csv", out="csv.parquet").err
    assert predict("--file-option", "decimal_mark=,", table="rows.csv", out="csv.parquet").status == 0
    assert pq.read_table("csv.parquet") == pq.read_table("out.parquet")


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(predict):
    notes = ["=SUM(A1)", "@x", " +cmd", "-2+3", "-2.5", 'a,"b"\nc']
    rows = TABLE.slice(0, 6).drop_columns("allowed").append_column("=2+2", pa.array(notes))
    pq.write_table(rows.append_column("allowed", pa.array([["=1+1"], ["-1"]] * 3)), "rows.parquet")
    assert predict("--keep", "*", out="out.csv").status == 0
    with open("out.csv", newline="") as file:
        written = list(csv.DictReader(file))
    assert [row["'=2+2"] for row in written] == ["'=SUM(A1)", "'@x", "' +cmd", "'-2+3", "-2.5", 'a,"b"\nc']
    assert [(row["action"], json.loads(row["allowed"])) for row in written[:2]] == [("'=1+1", ["=1+1"]), ("-1", ["-1"])]


def test_a_row_that_allows_nothing_gets_no_action_and_an_empty_name_allows_all(predict):
    offered = pa.array([["gone"], ACTIONS] * (ROWS // 2))
    pq.write_table(TABLE.drop_columns("allowed").append_column("action", offered), "rows.parquet")
    assert predict("--possible-actions", "action", "--keep", "action", "--sample").status == 0
    written = pq.read_table("out.parquet")
    assert (written["action"].null_count, written["input_action"][0].as_py()) == (ROWS // 2, ["gone"])
    assert predict("--possible-actions", "", "--overwrite").status == 0
    assert pd.read_parquet("out.parquet").filter(like="probability").gt(0).all(axis=None)


@pytest.mark.parametrize(
    ("table", "folder", "due"), [(0o644, 0o750, 0o640), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)]
)
def test_decisions_are_no_more_readable_than_the_table(tmp_path, table, folder, due, monkeypatch):
    monkeypatch.setattr(Path, "parents", property(lambda path: [path.parent]))  # pytest's own folders are private
    (tmp_path / "rows.csv").touch()
    (tmp_path / "rows.csv").chmod(table)
    tmp_path.chmod(folder)
    assert mode_for_copy([tmp_path / "rows.csv"], tmp_path) & 0o644 == due


def test_copies_of_a_private_tables_rows_are_private(predict, policy):
    Path("rows.parquet").chmod(0o600)
    predict()
    assert {path.stat().st_mode & 0o777 for path in (Path("out.parquet"), policy.with_name("parity.pt"))} == {0o600}


def test_the_logs_alias_of_an_action_allows_it_here_too(tmp_path):
    states, aliases = states_of("discrete"), {"Hold": "hold", "letter": "mail"}
    modules = {"default_model": policy_for(problem_for(states))}
    loaded = load_policy(export(modules, tmp_path, ServingOptions(), states, action_aliases=aliases)["default_model"])
    decided = loaded({"x": [0.0] * 3, "colour": ["red"] * 3, "possible_actions": [["Hold"], ["letter"], ["mail"]]})
    assert decided["action"].tolist() == ["hold", "mail", "mail"]


def test_the_logs_words_for_missing_mean_missing_here_too(predict, tmp_path):
    modules = {"default_model": policy_for(problem_for(states_of("discrete")))}
    policy = export(modules, tmp_path, ServingOptions(), states_of("discrete"), missing_words=["-999"])["default_model"]
    (tmp_path / "rows.csv").write_text("x,colour\n-999,red\n,red\n")
    assert predict(table="rows.csv", policy=policy).status == 0
    assert len(pd.read_parquet("out.parquet").drop_duplicates()) == 1
    assert predict("--overwrite", policy=policy).status == 0


@pytest.mark.parametrize(
    ("flags", "keys", "cause"),
    [
        ((), {"out": "old.csv"}, "add --overwrite"),
        (("--overwrite",), {"out": "rows.parquet"}, "among the files to read"),
        (("--overwrite",), {"table": "*.csv", "out": "old.csv"}, "among the files to read"),
        ((), {"out": "out.xlsx"}, "must end in .parquet or .csv"),
        (("--overwrite", "--keep", "idd"), {"out": "old.csv"}, "Did you mean 'id'"),
        (("--seed", 1), {}, "A seed is for drawing"),
        ((), {"table": "old.csv"}, "no column 'x'"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(predict, tmp_path, flags, keys, cause):
    (tmp_path / "old.csv").write_text("colour,y\nred,1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    finished = predict(*flags, **keys)
    assert (finished.status, cause in finished.err) == (2, True), finished.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_published_policy_writes_its_version(policy, tmp_path):
    shutil.copy(policy, tmp_path)
    (tmp_path / "version.json").write_text(f'{{"version": 12, "checksums": {{"{policy.name}": ""}}}}')
    assert load_policy(tmp_path / policy.name)(TABLE.slice(0, 1))["policy_version"].tolist() == ["12"]


def test_frames_and_dicts_of_raw_values_give_the_same_decisions(policy):
    loaded = load_policy(policy)
    columns = {"x": [0.5, None], "colour": ["red", None], "allowed": [["hold"], ACTIONS]}
    due = loaded(pd.DataFrame(columns, index=[7, 3]))
    assert (due.index.tolist(), due["probability_hold"][7]) == ([7, 3], 1)
    records = pa.table(columns).to_pylist()
    for rows in (columns, columns | {"x": np.array([0.5, np.nan]), "colour": ["red", ""]}, pa.table(columns), records):
        pd.testing.assert_frame_equal(loaded(rows), due.reset_index(drop=True))
    for record, (_, row) in zip(records, due.iterrows(), strict=True):
        assert loaded(record).iloc[0].to_dict() == pytest.approx(row.to_dict(), abs=1e-6)
    for rows, cause in (
        ({"x": [1.0]}, "no column 'colour'"),
        ({"x": [1.0], "colour": []}, "one length"),
        (3, "not int"),
    ):
        with pytest.raises(AssayError, match=cause):
            loaded(rows)


def test_continuous_draws_stay_in_the_logged_range_and_come_with_their_density(tmp_path):
    loaded = load_policy(write_policy(tmp_path, "continuous", exploration=0.5))
    mean, drawn = loaded(TABLE), loaded(TABLE, sample=True, seed=0)
    assert drawn["fan"].between(0, 2).all() and drawn["heat"].between(6, 14).all()
    assert (drawn["heat"] - mean["heat"]).std() == pytest.approx(mean["spread"][0], rel=0.15)
    density = norm.pdf(drawn[["fan", "heat"]], mean[["fan", "heat"]], mean[["spread"]]).prod(1)
    np.testing.assert_allclose(drawn["action_probability"], density)


def test_a_parametric_policy_picks_among_each_rows_own_candidates(tmp_path):
    loaded = load_policy(write_policy(tmp_path, "parametric"))
    offered = [[{"size": 1.0, "price": 2.0}], [{"size": size, "price": -1.0} for size in (0.0, 1.0, 2.0)]]
    decided = loaded({"x": [0.0, 1.0], "colour": ["red", "red"], "allowed": offered})
    assert [len(row) for row in decided["probabilities"]] == [1, 3]
    assert decided["candidate"].tolist() == [0, np.argmax(decided["scores"][1])]


def test_a_spreadsheets_table_keeps_its_mask(predict, tmp_path):
    policy = write_policy(tmp_path, "discrete", ACTIONS, mask=None)
    (tmp_path / "rows.csv").write_text("id,x,colour,Possible Actions\n1,0.5,red,hold\n,,,\n2,1.25,red,-1")
    assert predict(table="rows.csv", policy=policy).status == 0
    assert pq.read_table("out.parquet")["action"].to_pylist() == ["hold", "-1"]


def test_a_point_that_may_mark_thousands_is_refused_until_the_decimal_mark_is_stated(predict, tmp_path):
    (tmp_path / "rows.csv").write_text("x;colour;allowed\n55;red;hold\n1.412;red;hold")
    finished = predict(table="rows.csv")
    assert (finished.status, "'x'" in finished.err, "decimal_mark" in finished.err) == (2, True, True)
    assert predict("--file-option", "decimal_mark=.", table="rows.csv").status == 0


def test_among_features_alone_a_blank_row_is_a_state(predict, tmp_path):
    (tmp_path / "rows.csv").write_text("x,colour\n,\n1,red\n")
    assert "Wrote 2 decisions" in predict("--possible-actions", "", table="rows.csv").out
