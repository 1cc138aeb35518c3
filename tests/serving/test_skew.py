"""A table to decide on gives the clean table's decisions, or is refused."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay import load_policy
from assay.core.errors import DataError
from assay.features.look_alikes import is_typo, respellings
from assay.policy.states import States
from assay.serving.export import export
from assay.serving.options import ServingOptions
from assay.serving.skew.baseline import Baseline
from assay.serving.skew.distribution import of_numbers
from tests.serving.policies import policy_for, problem_for

ACTIONS = ["email", "hold", "offer_1", "refund"]
RELEASED = Path(__file__).parents[1] / "release/format_1/run"
EPOCH = pd.Timestamp(0)


def day(rows=2000, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(rows)],
            "basket": rng.lognormal(3.5, 0.6, rows).round(2),
            "score": rng.normal(size=rows),
            "visits": rng.poisson(2, rows),
            "member": rng.integers(2, size=rows),
            "degrees": rng.normal(22, 4, rows).round(1),
            "coupon": np.where(rng.random(rows) < 0.8, np.nan, 5 + rng.random(rows)),
            "site": "main",
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D"),
            "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(20_000, size=rows), "D"),
            "tier": rng.choice(["loyal", "new customer", "élite"], rows),
            "month": rng.choice(["March", "April", "May"], rows),
            "eligible": rng.choice(["hold", "email|hold", "email|hold|offer_1"], rows),
        }
    )


def seconds(times):
    return (times - EPOCH).dt.total_seconds()


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    log = day(seed=0).assign(joined=lambda rows: seconds(rows.joined), born=lambda rows: seconds(rows.born))
    numeric = {name: values.to_numpy(float) for name, values in log.select_dtypes("number").items()}
    texts = {name: log[name].to_numpy(object) for name in ("month", "site", "tier")}
    states = States(numeric, texts, np.c_[np.ones((len(log), 3), bool), log.index == 0])
    modules = {"default_model": policy_for(problem_for(states, actions=ACTIONS))}
    paths = export(modules, tmp_path_factory.mktemp("policy"), ServingOptions(), states, possible_actions="eligible")
    return load_policy(paths["default_model"])


def changed(**columns):
    return lambda rows: rows.assign(**columns)


def respelt(column, old, new):
    return changed(**{column: lambda rows: rows[column].str.replace(old, new)})


def with_totals(label):
    return lambda rows: pd.concat([rows, pd.DataFrame([{"id": label, "basket": rows.basket.sum().round(2)}])])


BROKEN = {
    "renamed mask": ("eligible", lambda rows: rows.rename(columns={"eligible": "allowed"})),
    "empty mask": ("eligible", changed(eligible="")),
    "mask of flags": ("eligible", changed(eligible="1|0|1")),
    "action in upper case": ("eligible", respelt("eligible", "email", "Email")),
    "action with a typo": ("eligible", respelt("eligible", "email|hold|", "emial|hold|")),
    "renamed action": ("eligible", respelt("eligible", "email", "newsletter")),
    "category in upper case": ("tier", respelt("tier", "loyal", "Loyal")),
    "one such row": ("tier", changed(tier=lambda rows: ["LOYAL", *rows.tier[1:]])),
    "another separator": ("tier", respelt("tier", " ", "_")),
    "another encoding": ("tier", respelt("tier", "é", "Ã©")),
    "renamed category": ("tier", respelt("tier", "loyal", "regular")),
    "categories as codes": ("tier", changed(tier=lambda rows: rows.tier.factorize()[0])),
    "no category": ("tier", changed(tier="NULL")),
    "empty": ("basket", changed(basket=np.nan)),
    "half empty": ("basket", changed(basket=lambda rows: rows.basket.where(rows.member == 1))),
    "filled with 0": ("basket", changed(basket=0)),
    "infinite": ("score", changed(score=np.inf)),
    "cents": ("basket", changed(basket=lambda rows: rows.basket * 100)),
    "half in cents": ("basket", changed(basket=lambda rows: rows.basket * np.where(rows.member, 100, 1))),
    "thousands": ("basket", changed(basket=lambda rows: rows.basket / 1000)),
    "a hundredth": ("score", changed(score=lambda rows: rows.score / 100)),
    "twelve times": ("visits", changed(visits=lambda rows: rows.visits * 12)),
    "a flag as 1 and 2": ("member", changed(member=lambda rows: rows.member + 1)),
    "dates as digits": ("joined", changed(joined=lambda rows: rows.joined.dt.strftime("%Y%m%d").astype(int))),
    "birthdays as digits": ("born", changed(born=lambda rows: rows.born.dt.strftime("%Y%m%d").astype(int))),
    "day numbers": ("joined", changed(joined=lambda rows: seconds(rows.joined) / 86_400 + 25_569)),
    "milliseconds": ("joined", changed(joined=lambda rows: seconds(rows.joined) * 1000)),
    "one row in milliseconds": ("joined", lambda rows: rows[:1].assign(joined=1.7e12)),
    "totals": ("basket", with_totals("Gesamt")),
}
SOUND = {
    "clean": changed(),
    "a busy day": changed(basket=lambda rows: rows.basket * 3, visits=lambda rows: rows.visits * 4),
    "winter": changed(degrees=lambda rows: (rows.degrees - 21) / 2),
    "one temperature for all": changed(degrees=0.2),
    "shifted": changed(score=lambda rows: rows.score + 3),
    "years later": changed(joined=lambda rows: rows.joined + pd.Timedelta(days=1500)),
    "seconds": changed(joined=lambda rows: seconds(rows.joined)),
    "a new month": changed(month="June"),
    "a new tier": changed(tier=lambda rows: rows.tier.where(rows.visits < 3, "student")),
    "one segment": lambda rows: rows[(rows.tier == "loyal") & (rows.basket > 70)],
    "some missing": changed(basket=lambda rows: rows.basket.where(rows.visits < 4)),
    "no coupons": changed(coupon=np.nan),
    "an unused feature is empty": changed(site=""),
    "a retired action": respelt("eligible", "email|", ""),
    "a new action": respelt("eligible", "hold", "hold|sms"),
    "the next offer": respelt("eligible", "offer_1", "offer_2"),
    "one state many times": lambda rows: rows.loc[[0] * 500].assign(score=0.0),
    "odd rows": changed(score=lambda rows: [np.inf, 1e30, np.nan, *rows.score[3:]]),
    "one odd row": lambda rows: rows[:1].assign(basket=np.nan, score=1e9, tier="student", joined=0),
    "a few empty rows": lambda rows: rows[:5].assign(basket=np.nan),
}


@pytest.mark.parametrize(("column", "change"), BROKEN.values(), ids=BROKEN)
def test_a_table_that_means_something_else_is_refused_with_the_column(policy, column, change):
    with pytest.raises(DataError, match=f"(?s)'{column}'.*insist=True"):
        policy(change(day()))


@pytest.mark.parametrize("change", SOUND.values(), ids=SOUND)
def test_ordinary_drift_and_odd_rows_are_served(policy, change):
    assert policy(change(day()))["action"].notna().all()


def test_the_command_refuses_alike_from_a_lone_file_and_its_advice_works(assay, policy, tmp_path):
    def predict(change, *flags):
        change(day()).to_csv(tmp_path / "day.csv", index=False)
        finished = assay("predict", shutil.copy(policy.path, tmp_path), tmp_path / "day.csv", "--out", out, *flags)
        return finished, out.exists() and pd.read_parquet(out)["action"].tolist()

    out, clean = tmp_path / "out.parquet", policy(day())["action"].tolist()
    for change in (BROKEN["cents"][1], with_totals("Total"), BROKEN["renamed mask"][1]):
        finished, written = predict(change)
        assert (finished.status, written, "--insist" in finished.err) == (2, False, True), finished.err
    assert "--possible-actions" in finished.err
    assert predict(change, "--possible-actions", "allowed")[1] == clean
    cents = BROKEN["cents"][1]
    assert predict(cents, "--insist", "--overwrite")[1] == policy(cents(day()), insist=True)["action"].tolist()


def test_candidates_are_held_to_their_baselines_too(tmp_path):
    rng = np.random.default_rng(0)
    states = States({"x": rng.normal(size=99)}, {}, np.ones((99, 2), bool), rng.normal(5, 1, size=(99, 2, 2)))
    modules = {"default_model": policy_for(problem_for(states, "parametric"))}
    loaded = load_policy(export(modules, tmp_path, ServingOptions(), states)["default_model"])
    offered = [[{"cost": price, "size": size} for price, size in row] for row in states.candidates]
    with pytest.raises(DataError, match=r"'price \(of the action\)' is empty"):
        loaded({"x": states.numeric["x"], "possible_actions": offered})


def test_a_file_without_baselines_is_checked_as_far_as_it_can_be(tmp_path):
    rows = pd.read_parquet(RELEASED.parent / "log.parquet")
    beside_its_run = load_policy(RELEASED / "default_model.torchscript")
    alone = load_policy(shutil.copy(beside_its_run.path, tmp_path))
    assert alone(rows).equals(beside_its_run(rows))
    for loaded, column, values in (
        (alone, "colour", rows.colour.str.title()),
        (alone, "x", np.inf),
        (beside_its_run, "x", rows.x * 100),
        (beside_its_run, "x", np.nan),
    ):
        with pytest.raises(DataError, match=f"'{column}'"):
            loaded(rows.assign(**{column: values}))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 400), st.floats(-6, 12), st.floats(-1, 1))
def test_a_batch_of_the_logs_kind_is_never_refused(seed, rows, log_unit, log_drift):
    rng = np.random.default_rng(seed)
    draw = [
        lambda size: rng.normal(size=size),
        lambda size: rng.lognormal(0, 2, size),
        lambda size: rng.standard_cauchy(size),
        lambda size: rng.poisson(0.1, size) * rng.exponential(size=size),
        lambda size: np.where(rng.random(size) < 0.5, np.nan, rng.normal(50, 1, size)),
    ][seed % 5]
    baseline = Baseline.of(draw(2000) * 10**log_unit)
    assert list(of_numbers(draw(rows) * 10**log_unit * np.exp(log_drift), baseline)) == []


def test_signs_digits_and_the_members_of_a_series_are_no_spelling():
    assert respellings(["-1", "A-", "1-2", "007", "TRUE"], ["1", "A", "12", "7"]) == {"007": "7", "TRUE": "1"}
    assert all(is_typo(text, "coupon") for text in ("coupons", "copon", "cuopon", "coupan"))
    assert not any(is_typo(text, "offer_b") for text in ("offer_c", "offer_b2", "offered", "sms"))
