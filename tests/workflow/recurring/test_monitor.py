"""`assay monitor`, and the same look from a tick. Version 1 is live, and was published on day 1."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from assay import load_policy
from assay.core.config.yaml_file import write_config_file
from assay.core.results.evaluation import Interval
from assay.core.results.output import RLTrainingOutput
from assay.registry.history import PeriodRecord
from assay.reporting.versions import period_text
from tests.workflow.recurring.jobs import CONFIG, ROWS_A_DAY, day_of_log, end_of
from tests.workflow.recurring.test_webhook import HOOK, server  # noqa: F401

ROLLBACK = ("recurring.on_harm=rollback", "serve={fallback: uniform, holdback: 0.2}")
OUTCOMES = "input_table_spec.outcomes={table_name: events, window: 1h}"


def served(day, right=0.9, wrong=0.1, holdback=0.0, version=1):
    """A day on which the version takes the right action nine times in ten. `right` and `wrong` are what each pays."""
    rng, table = np.random.default_rng(day), day_of_log(day).to_pydict()
    held, is_positive = rng.random(ROWS_A_DAY) < holdback, np.array(table["x"]) > 0
    is_right = rng.random(ROWS_A_DAY) < np.where(held, 0.5, 0.9)
    table |= {
        "action": np.where(is_right == is_positive, "right", "left"),
        "action_probability": (1 - holdback) * np.where(is_right, 0.9, 0.1) + holdback / 2,
        "reward": 1.0 * (rng.random(ROWS_A_DAY) < np.where(is_right, right, wrong)),
        "policy_version": np.where(held, None, str(version)),
    }
    if holdback:
        table |= {"held_back_from": np.where(held, str(version), None), "holdback_share": [holdback] * ROWS_A_DAY}
    return pa.table(table)


@pytest.fixture
def monitor(job, assay):
    (job.folder / "log/1.parquet").unlink()

    def look(day, *settings):
        found = assay(
            "monitor", job.config, "--at", end_of(day).isoformat(), "--json", *(f"--set={s}" for s in settings)
        )
        assert found.status == (4 if found.json["status"] == "harm" else 0)
        return found.json

    return look


def test_a_dip_below_the_promise_is_reported_and_is_no_harm(job, monitor):
    job.log(2, table := served(2, right=0.7))
    health = monitor(2)
    promise = health["promise"]
    assert (health["status"], health["against"], promise["fell_short"]) == ("healthy", "logger", True)
    assert (promise["episodes"], promise["earned"]["value"]) == (ROWS_A_DAY, pytest.approx(np.mean(table["reward"])))
    assert health["logger"]["lower"] < 0.5 < health["logger"]["upper"]
    assert health["actions"]["left"] == pytest.approx({"logged": 0.5, "expected": 0.5}, abs=0.05)
    assert (set(health["drift"]), health["drifted"], health["audit"]) == ({"x", "colour"}, [], [])


def test_harm_exits_4_is_posted_once_a_day_and_withdraws_nothing_by_default(job, monitor, server):  # noqa: F811
    job.log(2, served(2, right=0.3).drop_columns("policy_version"))
    for _ in range(2):
        assert monitor(2, HOOK)["status"] == "harm"
    (post,) = server.posts
    assert post["text"].startswith("offers: Version 1: HARM.") and "no policy_version" in post["reason"]
    assert job.registry.live_number() == 1


def test_a_tick_that_replaces_a_harmful_version_calls_for_no_rollback(job):
    (job.folder / "log/1.parquet").unlink()
    job.log(2, served(2, right=0.1, wrong=0.9, holdback=0.2))
    record = PeriodRecord.from_dict(job.tick(2))
    assert (record.health.status, job.registry.live_number(), record.exit_status) == ("harm", 2, 4)
    assert "Version 2 has replaced it" in period_text(record) and "still live" not in period_text(record)


def test_a_tick_withdraws_a_harmful_version_and_does_not_bring_it_back(job, assay, monitor, server):  # noqa: F811
    job.log(2, served(2, right=0.1, wrong=0.9, holdback=0.2))
    server.answer = 500
    record = PeriodRecord.from_dict(job.tick(2, HOOK, *ROLLBACK, "recurring.min_episodes=9999"))
    assert (record.exit_status, record.health.against, record.health.withdrawal.live) == (4, "holdback", None)
    assert record.promise.holdback.earned.lower < -0.32 < record.promise.holdback.earned.upper
    assert "It has been withdrawn, and the fallback decides" in period_text(record)
    assert "less than the holdback" in job.registry.journal().last_withdrawal().reason

    server.answer, server.posts = 204, []
    assert monitor(2, HOOK, *ROLLBACK)["reason"].startswith("Version 1 was withdrawn. Harm:")
    assert [post["status"] for post in server.posts] == ["harm"]

    job.log(3)  # the world of day 1 again, so the candidate is version 1 again
    assert "almost as version 1 does" in job.tick(3, *ROLLBACK)["reason"]
    assert assay("models", "promote", job.config, 1).status == 0
    (job.folder / "log/3.parquet").unlink()
    assert monitor(2, *ROLLBACK)["status"] == "too_early"


@pytest.mark.parametrize(("right", "wrong", "live"), [(0.1, 0.9, None), (0.9, 0.1, 1)])
def test_the_version_before_takes_over_only_if_it_beats_the_holdback(job, monitor, right, wrong, live):
    """Version 2 decides as version 1 does in a world that has turned, or the other way in one that hasn't."""
    job.registry.promote(job.registry.add_copy(job.registry.live()))
    table = served(2, 0.1, 0.9, holdback=0.2, version=2)
    if live:
        table = table.set_column(table.column_names.index("x"), "x", pa.array(-table["x"].to_numpy()))
    job.log(2, table)
    assert monitor(2, *ROLLBACK)["withdrawal"]["live"] == live == job.registry.live_number()


@pytest.mark.parametrize(("is_dead", "status"), [(True, "too_early"), (False, "harm")])
def test_a_dead_feed_is_told_from_a_version_that_earns_nothing(job, monitor, is_dead, status):
    """The version costs more than the holdback, so without any outcomes it looks the worse."""
    (job.folder / "events").mkdir()
    for day in (2, 3):
        table = served(day, holdback=0.2).to_pandas().assign(decision_id=np.arange(ROWS_A_DAY) + day * ROWS_A_DAY)
        is_own = table["policy_version"].notna()
        came = (table["reward"] > 0) & (day == 2 or (not is_dead and ~is_own))
        table[came][["decision_id", "timestamp", "reward"]].to_parquet(job.folder / f"events/{day}.parquet")
        job.log(day, pa.Table.from_pandas(table.drop(columns="reward").assign(cost=0.2 * is_own)))
    reward = "reward_options.custom_reward_expression=reward - cost"
    health = monitor(3, OUTCOMES, reward, "input_table_spec.columns.decision_id=decision_id", *ROLLBACK)
    assert (health["status"], job.registry.live_number()) == (status, 1 if is_dead else None)
    assert not is_dead or "Check their feed" in health["reason"]


def test_rollback_needs_a_holdback(job, assay):
    refused = assay("monitor", job.config, "--set", ROLLBACK[0])
    assert refused.status == 2 and "needs a holdback" in refused.err


@pytest.mark.parametrize("spelling", ["float", "id"])
def test_only_the_rows_that_name_the_version_count(job, monitor, spelling):
    own = np.arange(ROWS_A_DAY) % 3 == 0
    name = 1.0 if spelling == "float" else load_policy(job.registry.live().policy_path).description.model_id
    job.log(2, policy_version=[name if is_own else None for is_own in own], reward=own.astype(float))
    promise = monitor(2)["promise"]
    assert (promise["episodes"], promise["earned"]["value"]) == (own.sum(), pytest.approx(1))


@pytest.mark.parametrize(("level", "fell_short"), [(1.0, False), (0.0, True)])
def test_against_a_baseline_the_promise_is_a_lift(job, monitor, level, fell_short):
    """Every reward falls by 5. The lift stays, or goes."""
    live, table = job.registry.live(), day_of_log(2)
    result = RLTrainingOutput.load(live.folder / "result.json")
    lifts = {"baseline": Interval(0.4, 0.3, 0.5)}
    replace(result, evaluation=replace(result.evaluation, lifts=lifts)).save(live.folder / "result.json")
    replace(live, validators=[{"PolicyImprovement": {"baseline": {"action": ["left"]}}}]).save(
        live.folder / "version.json"
    )
    job.log(2, policy_version=[1] * ROWS_A_DAY, reward=level * 0.8 * (table["action"].to_numpy() == "right") - 5)
    promise = monitor(2)["promise"]
    assert (promise["lift"]["earned"]["value"], promise["fell_short"]) == (
        pytest.approx(0.4 * level, abs=0.03),
        fell_short,
    )


@pytest.mark.parametrize("ends", ["terminal", "cutoff", None])
def test_running_episodes_never_fall_short_in_an_unchanged_world(job, monitor, ends):
    """With gamma 0.8, one episode in ten ends at once with nothing. The rest earn 1 every six hours, and go on."""
    live, value = job.registry.live(), Interval(4.5, 4.4, 4.6)
    model = {"DiscreteDQN": {"trainer_param": {"rl": {"gamma": 0.8}}}}
    write_config_file(live.folder / "config.yaml", CONFIG | {"model": model})
    replace(live, value=value).save(live.folder / "version.json")
    episode, step = np.divmod(np.arange(ROWS_A_DAY), 4)
    time = end_of(1).timestamp() + 86_400 * episode / episode.max() + 6 * 3600 * step
    columns = {"mdp_id": episode, "timestamp": time, "reward": 1.0 * (episode % 10 > 0), "policy_version": 0 * step + 1}
    table = day_of_log(2, **columns, **({} if ends else {"terminal": episode % 10 == 0}))
    job.log(2, table.filter(pa.array((time < end_of(2).timestamp()) & ((episode % 10 > 0) | (step == 0)))))
    health = monitor(2, f"model={json.dumps(model)}", f"input_table_spec.episode_end={json.dumps(ends)}")
    assert (health["status"], health["promise"], health["against"]) == ("too_early", None, "logger")
    assert "still running" in health["reason"]


@pytest.mark.parametrize(("repaid", "status"), [(3.0, "healthy"), (0.0, "harm")])
def test_a_version_that_pays_first_is_judged_on_whole_episodes(job, monitor, repaid, status):
    """It pays 1, and is repaid six hours later. The holdback earns nothing, and the last episodes are running."""
    episode, step = np.divmod(np.arange(ROWS_A_DAY), 2)
    time, is_held = end_of(1).timestamp() + 86_400 * episode / episode.max() + 6 * 3600 * step, episode % 5 == 0
    columns = {"mdp_id": episode, "timestamp": time, "reward": ~is_held * (repaid * step - 1)}
    table = day_of_log(2, **columns, policy_version=np.where(is_held, None, "1"))
    job.log(2, table.filter(pa.array(time < end_of(2).timestamp())))
    health = monitor(2, "model=DiscreteDQN", "input_table_spec.episode_end=terminal", *ROLLBACK)
    assert (health["status"], job.registry.live_number()) == (status, 1 if repaid else None)
