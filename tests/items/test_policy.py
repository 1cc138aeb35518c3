"""From a log and a table of items to answers that name items, some of which are new."""

import json
import time

import numpy as np
import pandas as pd
import pytest
import torch

import assay as api
from assay.core.errors import ConfigError, DataError
from assay.server.decider import Decider
from assay.serving import jit
from assay.training.loading import new_learner
from assay.training.startup.warm_start import carry_weights
from assay.workflow.config import load_run_config, make_run_config
from assay.workflow.plan import training_plan
from assay.workflow.run import RunInputs
from assay.workflow.stages.prepare import prepare_setup, temporary_log
from tests.items.shop import ALL, FEATURES, ITEMS, LOGGED, by_candidate, item_table, share_of_best, shop_log, visits

FRESH = visits(400, ALL, seed=5)


def config_for(folder, **more):
    columns = {"decision_id": "visit", "state_features": FEATURES}
    return {
        "input_table_spec": {
            "table_name": str(folder / "log.parquet"),
            "columns": columns,
            "item_table": item_table(str(folder / "items.parquet")),
        },
        "model": {
            "ContextualBandit": {
                "eval_parameters": {"calc_cpe_in_training": False},
                "trainer_param": {"optimizer": {"AdamW": {"lr": 0.02}}},
            }
        },
        "num_epochs": 1,
        "trainer_options": {"updates_per_epoch": 200},
        "publisher": {"FileSystemPublisher": {"path": str(folder / "registry"), "name": "shop"}},
        **more,
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop_log(3000).to_parquet(folder / "log.parquet")
    ITEMS[:LOGGED].assign(owner=[f"seller{i}@example.com" for i in range(LOGGED)]).to_parquet(folder / "items.parquet")
    ITEMS.assign(owner="").to_parquet(folder / "today.parquet")
    return folder


@pytest.fixture(scope="module")
def output(folder):
    return api.identify_and_train_network(**config_for(folder), out=folder / "run")


def test_it_passes_and_scores_new_items_by_their_features(output, folder, assay):
    assert output.validation_result.should_publish
    FRESH.to_parquet(folder / "fresh.parquet")
    arguments = [folder / "fresh.parquet", "--item-table", folder / "today.parquet", "--out", folder / "out.parquet"]
    assert assay("predict", output.run_folder / "default_model.onnx", *arguments).status == 0
    chosen = pd.read_parquet(folder / "out.parquet").action
    assert share_of_best(FRESH, chosen) > 0.92, "without the ids, 0.86 is the most"
    assert 0.1 < (chosen >= LOGGED + 5).mean() < 0.3


def test_the_file_holds_its_catalogue_without_what_is_personal(output):
    policy = api.load_policy(output.policy_path)
    assert set(policy.contract.own_catalogue.catalogue.categorical["owner"]) == {"(other)"}
    drawn = policy(FRESH[FEATURES], possible_actions="", sample=True, seed=0)
    assert set(drawn.action) <= set(ITEMS.sku[:LOGGED]) and "scores" not in drawn
    assert set(drawn.action_probability.round(6)) == {round(0.05 / LOGGED, 6), round(0.95 + 0.05 / LOGGED, 6)}
    with pytest.raises(DataError, match="--item-table"):
        policy(FRESH)
    with pytest.raises(DataError, match=r"'price \(of the item\)'"):
        policy(FRESH, item_table=ITEMS.assign(owner="", price=ITEMS.price * 1000))
    with pytest.raises(DataError, match="spelled otherwise"):
        policy(FRESH, item_table=ITEMS.assign(owner="", genre=ITEMS.genre.str.title()))


def test_a_call_brings_its_items_and_a_new_id_adds_nothing(output):
    numeric = {"budget": [9.0], "taste": [[0.0, 1.0]], "item:price": [9.0] * 3, "item:style": [[1.0, 0.0]] * 3}
    texts = {"liked": ["crime"], "item:sku": ["5", "new", "newer"], "item:genre": ["crime"] * 3, "item:owner": [""] * 3}
    tensors = {name: torch.tensor(values) for name, values in numeric.items()}
    scores = jit.load(output.policy_path)(tensors, texts, None, torch.tensor([[2, 1, 0]]))["scores"][0]
    assert scores[0] == scores[1] != scores[2]


def test_a_warm_start_keeps_each_items_score_as_the_catalogue_grows(output, folder):
    pd.concat([shop_log(3000), shop_log(1000, ALL, seed=3).assign(visit=lambda log: log.visit + 3000)]).to_parquet(
        folder / "more.parquet"
    )
    config = config_for(folder, warmstart_path=str(output.run_folder), publisher=None, validator="NoValidation")
    config["input_table_spec"] |= {
        "table_name": str(folder / "more.parquet"),
        "item_table": item_table(ITEMS.assign(owner="")),
    }
    run = make_run_config(config)
    plan = training_plan(run, prepare_setup(run, folder / "warm", RunInputs()))
    carry_weights(plan, output.run_folder, learner := new_learner(plan))
    problem, states = plan.setup.problem(), plan.setup.log.test.load().states
    assert len(problem.normalization["action"].features["sku"].categories) == ALL
    module = run.model.build_serving_modules(learner, problem, run.serving_options)["default_model"]
    before = api.load_policy(output.policy_path).outputs(states)["scores"]
    after = module(*module.arguments(states))["scores"].numpy()
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.999


def test_the_server_follows_the_item_table_and_its_log_reads_back(output, folder, tmp_path):
    config, items = config_for(folder), tmp_path / "items.parquet"
    config["input_table_spec"] |= {"table_name": str(tmp_path / "served"), "item_table": item_table(str(items))}
    config["input_table_spec"]["columns"]["reward"] = "action_probability"
    (tmp_path / "serve.json").write_text(json.dumps(config))
    ITEMS[:LOGGED].assign(owner="").to_parquet(items)
    features = {"liked": "crime", "budget": 9.0, "taste": [0.0, 1.0]}
    with Decider(tmp_path / "serve.json") as decider:
        first = decider.decide(features, candidates=[5, "6", 7, 7])
        assert first.action in (5, 6, 7) and first.policy_version == 1
        assert round(first.probability, 4) in (0.0167, 0.9667)
        with pytest.raises(DataError, match="'34' is not in the item table"):
            decider.decide(features, allowed=[34])
        ITEMS.assign(owner="").to_parquet(tmp_path / "new")
        (tmp_path / "new").replace(items)
        deadline = time.monotonic() + 60
        while True:
            try:
                assert decider.decide(features, allowed=[34]).action == 34
                break
            except DataError:
                assert time.monotonic() < deadline
                time.sleep(0.05)
    with temporary_log(make_run_config(config)) as log:
        assert sorted(log.whole.load().states.option_counts) == [1, 3]


def test_a_request_may_describe_its_own_items(output, folder, tmp_path):
    config = config_for(folder)
    config["input_table_spec"] |= {"table_name": str(tmp_path / "served"), "item_table": {"id": "sku"}}
    config["input_table_spec"]["columns"]["reward"] = "action_probability"
    (tmp_path / "serve.json").write_text(json.dumps(config))
    features, shared = {"liked": "crime", "budget": 9.0, "taste": [0.0, 1.0]}, {"style": [0.0, 0.0], "owner": "a"}
    offers = [{"sku": genre, "genre": genre, "price": 9.0, **shared} for genre in ("travel", "crime")]
    with Decider(tmp_path / "serve.json") as decider:
        decision = decider.decide(features, candidates=offers)
        assert decision.probability == pytest.approx(0.975 if decision.action == "crime" else 0.025)
        with pytest.raises(DataError, match="its own 'sku'"):
            decider.decide(features, candidates=offers * 2)
    with temporary_log(make_run_config(config)) as log:
        assert log.whole.load().states.catalogue.categorical["genre"].tolist() == ["crime", "travel"]


def test_init_finds_a_row_for_each_candidate_and_the_mixture_decides_on_such_rows(assay, tmp_path):
    rows = by_candidate(shop_log(500)).rename(columns={"visit": "request_id"})
    shown = rows.pop("action") == rows.sku
    rows.assign(shown=shown, reward=rows.reward * shown, seconds=rows.budget * shown).to_parquet(
        tmp_path / "log.parquet"
    )
    config = tmp_path / "assay.yaml"
    assert assay("init", tmp_path / "log.parquet", "--out", config).status == 0
    quick = [
        "num_epochs=1",
        "trainer_options.updates_per_epoch=30",
        "input_table_spec.cross_fit.folds=2",
        "model.ContextualBandit.eval_parameters.calc_cpe_in_training=false",
    ]
    result = assay("run", config, "--out", tmp_path / "run", "--json", *(f"--set={each}" for each in quick)).json
    policy = api.load_policy(tmp_path / "run" / "default_model.torchscript")
    assert result["evaluation"]["rows"] == 500
    assert (policy.description.items.features, sorted(policy.description.numeric)) == (
        ["price", "style", "genre"],
        ["budget", "taste"],
    )
    decisions = policy(by_candidate(FRESH).rename(columns={"visit": "request_id"})).set_index("request_id")
    assert share_of_best(FRESH, decisions.action[FRESH.visit]) > 0.5


def test_init_reads_a_table_of_items(folder, assay, tmp_path):
    arguments = ["--item-table", folder / "items.parquet", "--out", tmp_path / "assay.yaml"]
    shop_log(200).to_parquet(tmp_path / "log.parquet")
    assert assay("init", tmp_path / "log.parquet", *arguments).status == 0
    spec = load_run_config(tmp_path / "assay.yaml").input_table_spec.item_table
    assert (spec.id, spec.features) == ("sku", ("genre", "price", "style"))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"model": {"ContextualBandit": {"trainer_param": {"method": "LinUCB"}}}}, "use the method RewardRegression"),
        ({"model": "DiscreteDQN"}, "These fit it: ContextualBandit, ParametricDQN"),
        ({"serving_options": {"formats": ["torch_export"]}}, "takes no text"),
        ({"budget": {"costs": {"5": 1}, "at_most": 0.2}}, "named actions"),
    ],
)
def test_what_cannot_take_items_says_so(folder, tmp_path, more, message):
    with pytest.raises(ConfigError, match=message):
        prepare_setup(make_run_config(config_for(folder, **more)), tmp_path)
