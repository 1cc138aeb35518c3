"""From a table of pages to a published ranker, its answers, and the log that its server writes."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

import assay as api
from assay.server.decider import Decider
from assay.simulators import Pages
from assay.workflow.config import load_run_config
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.prepare import prepare_setup
from tests.slates.logs import config_of

WORLD = Pages(items=15, candidates=6, effect=2.0)
QUICK = {"eval_parameters": {"calc_cpe_in_training": False}, "trainer_param": {"optimizer": {"AdamW": {"lr": 0.02}}}}
START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    pq.write_table(WORLD.item_table, folder / "items.parquet")
    return folder


@pytest.fixture(scope="module")
def output(folder):
    log = WORLD.log(2500).to_pandas()
    page = ["a0001", "a0002", "a0003"]
    config = config_of(
        WORLD,
        "unused",
        spec={"table_name": log.assign(bounce=1 - log.reward), "cross_fit": {"folds": 2}},
        model={"SlateRanker": QUICK},
        trainer_options={"updates_per_epoch": 100},
        validator=[
            *({"PolicyImprovement": {"baseline": each}} for each in ({"sort_by": "minutes desc"}, {"action": page})),
            {"Guardrail": {"metric": "bounce", "direction": "at_most", "margin": 0.0}},
            {"SegmentCheck": {"columns": "favourite_topic"}},
            {"ActionShift": {"max_share": 0.9}},
        ],
        publisher={"FileSystemPublisher": {"path": str(folder / "registry"), "name": "pages"}},
    )
    return api.identify_and_train_network(**config, out=folder / "run")


def test_a_cross_fitted_ranker_beats_its_baselines_and_is_judged_as_served(output):
    verdict, lift = output.validation_result, output.evaluation.lift
    assert verdict.should_publish and output.publishing_result.success, verdict.checks
    assert all("This assumes that" in check.reason for check in verdict.checks if check.name == "PolicyImprovement")
    served = api.load_policy(output.policy_path).for_log(output.setup_data.log.schema)
    assert lift.lower < WORLD.true_value(served) - WORLD.true_value() < lift.upper
    report = (output.run_folder / "report.html").read_text()
    assert "Position 3, which earned" in report and "of the catalogue&#39;s 15 items" in report


def test_predict_ranks_new_items_and_short_lists_alike_from_both_files(output, folder, assay):
    new = pd.DataFrame({"item": ["new1", "new2"], "minutes": 5.0, "topic": "art"})
    pd.concat([WORLD.item_table.to_pandas(), new]).to_parquet(folder / "today.parquet")
    lists = [["new2", "new1", "a0001", "a0002"], ["a0004", "a0005"], []]
    rows = pd.DataFrame({"favourite_topic": "art", "spare_minutes": 5.0, "possible_actions": lists})
    rows.to_parquet(folder / "rows.parquet")
    answers = []
    for file in (output.policy_path, next((folder / "registry").rglob("*.onnx"))):
        options = "--item-table", folder / "today.parquet", "--sample", "--seed", 0, "--overwrite"
        assert not assay("predict", file, folder / "rows.parquet", "--out", folder / "out.parquet", *options).status
        answers.append(pq.read_table(folder / "out.parquet").drop(["scores", "policy_version"]).to_pydict())
    assert answers[0] == answers[1]
    assert [len(set(ranking)) for ranking in answers[0]["ranking"]] == [3, 2, 0]
    assert all(set(ranking) <= set(own) for ranking, own in zip(answers[0]["ranking"], lists, strict=True))
    assert answers[0]["action_probability"][1][1] == pytest.approx(1)


def test_the_servers_log_is_sound_and_credits_each_item(output, folder):
    config = config_of(WORLD, folder / "decisions", serve={"fallback": "uniform", "holdback": 0.5})
    config |= {"model": {"SlateRanker": {"slate_size": 3}}}
    config["publisher"] = {"FileSystemPublisher": {"path": str(folder / "registry"), "name": "pages"}}
    config["input_table_spec"]["item_table"]["table_name"] = "items.parquet"
    config["input_table_spec"]["outcomes"] = {"table_name": "events", "window": "1s", "until": "2026-01-01"}
    YAML().dump(config, folder / "serve.yaml")
    rng, clock, clicks = np.random.default_rng(0), iter(START + timedelta(seconds=n / 10) for n in range(9999)), 0
    with Decider(folder / "serve.yaml", clock=clock.__next__) as decider:
        for number, pool in enumerate(WORLD.requests(300, rng).candidates):
            request = {"favourite_topic": "art", "spare_minutes": 3}, WORLD.catalogue.ids[pool].tolist()
            decision = decider.decide(request[0], candidates=request[1], decision_id=number)
            assert decision.probability == pytest.approx(np.prod(decision.action_probability))
            if clicked := "a0001" in decision.ranking:
                decider.outcome(number, {"reward": 1}, position=decision.ranking.index("a0001") + 1)
            clicks += clicked
        assert decider.decide(request[0], candidates=request[1], decision_id=number) == decision

    (folder / "next").mkdir()
    setup = prepare_setup(load_run_config(folder / "serve.yaml", ["publisher=null"]), folder / "next")
    slates = setup.log.whole.load()
    shown = slates.states.catalogue.ids[slates.states.candidates_at(slates.action)]
    assert (len(slates), slates.reward.sum()) == (300, clicks)
    np.testing.assert_array_equal(slates.places.reward, shown == "a0001")
    assert not audit_log(setup, (), {}, 0).findings


def test_a_server_without_a_version_or_an_item_table_draws_slates_of_ids(tmp_path):
    spec = {
        "table_name": "decisions",
        "columns": {"state_features": []},
        "outcomes": {"table_name": "events", "window": "1s", "until": "2026-01-01"},
    }
    config = {"input_table_spec": spec, "model": {"SlateRanker": {"slate_size": 3}}, "serve": {"fallback": "uniform"}}
    YAML().dump(config, tmp_path / "serve.yaml")
    with Decider(tmp_path / "serve.yaml", clock=lambda: START) as decider:
        long, short = (decider.decide({}, candidates=ids) for ids in ([7, 8, 9, 10], [7, 11]))
        decider.outcome(long.decision_id, {"reward": 2})
    assert (long.action_probability, long.position_probability) == ([1 / 4, 1 / 3, 1 / 2], [1 / 4] * 3)
    assert sorted(short.ranking) == [7, 11] and "action" not in short.model_dump()
    log = prepare_setup(load_run_config(tmp_path / "serve.yaml"), tmp_path).log
    assert log.schema.slates.has_one_reward and sorted(log.whole.load().reward) == [0, 2]


@pytest.mark.parametrize("has_ids", [True, False])
def test_init_proposes_a_ranker(has_ids, tmp_path, assay):
    names = {"slate_id": "request", "action": "item_id", "reward": "click", "position": "slot"}
    log = WORLD.log(30).to_pandas().rename(columns=names | {"position_probability": "slot_propensity"})
    log = log.assign(freshness=np.arange(len(log)) % 7 / 7, click=log.click * (log.index < 30))
    (log if has_ids else log.drop(columns=["request", "action_probability"])).to_parquet(tmp_path / "log.parquet")
    log_path = tmp_path / "log.parquet"
    assert "can show nothing" in assay("init", log_path, "--out", tmp_path / "c.yaml").out

    config = load_run_config(tmp_path / "c.yaml")
    columns = config.input_table_spec.columns
    assert (config.model.tag, columns.position, columns.position_probability) == (
        "SlateRanker",
        "slot",
        "slot_propensity",
    )
    assert (columns.slate_id, "freshness" in columns.state_features) == (
        ("request", False) if has_ids else (None, True)
    )
    assert "can show nothing" in assay("check", tmp_path / "c.yaml").out
