import dataclasses
import inspect
from datetime import UTC, datetime
from pathlib import Path

import pytest

from assay import (
    ConfigError,
    TableSpec,
    identify_and_train_network,
    load_policy,
    query_and_train,
    run_publisher,
    run_validator,
    train_workflow,
)
from assay.core.results.publishing import Publication
from assay.core.results.validation import Check
from assay.model_managers import ContextualBandit, DiscreteDQN
from assay.publishers import Publisher
from assay.validators import Validator
from assay.workflow.config import RunConfig, make_run_config
from assay.workflow.run import RunInputs
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import bandit_log, spec_for, two_step_log

QUICK = {"num_epochs": 2, "trainer_options": {"updates_per_epoch": 40}}


def spec(seed=0):
    return TableSpec(bandit_log(seed=seed), columns={"state_features": ["x", "colour"]})


class Veto(Validator):
    def do_validate(self, output, context):
        return Check("Veto", False, f"I saw {len(context.episodes)} rows.")


class Shelf(Publisher):
    def __init__(self):
        self.received = []

    def do_publish(self, model_manager, training_output, setup_data, named_model_ids, recurring_period):
        self.received.append((model_manager.tag, named_model_ids, recurring_period))
        return Publication("Shelf", True, "Shelved.")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    return identify_and_train_network(spec(), ContextualBandit(), validator="PolicyImprovement", out=out, **QUICK)


def test_the_first_entry_point_takes_every_key_of_a_config():
    arguments = set(inspect.signature(identify_and_train_network).parameters)
    assert arguments == {field.name for field in dataclasses.fields(RunConfig)} | {"out", "resume", "reset"}


def test_a_sequential_run_from_python_gets_a_folder_of_its_own(tmp_path):
    table = TableSpec(two_step_log(), columns={"state_features": ["stage", "waited"]})
    model = DiscreteDQN(trainer_param={"rl": {"gamma": 0.9}})

    output = identify_and_train_network(table, model, 2, validator="PolicyImprovement")

    assert output.run_folder.parent == tmp_path / "runs"
    assert Path(output.output_paths["default_model"]).is_file()
    assert output.validation_result.should_publish
    assert output.evaluation.estimates[output.evaluation.primary].value == pytest.approx(3.5, abs=0.15)


def test_saved_setup_data_puts_earlier_features_on_todays_rows(first):
    shelf, period = Shelf(), datetime(2025, 3, 1, tzinfo=UTC)

    output = query_and_train(
        spec(seed=1),
        "ContextualBandit",
        saved_setup_data=first.setup_data,
        named_model_ids={"default_model": 7},
        recurring_period=period.replace(tzinfo=None),
        validator="NoValidation",
        publisher=shelf,
        **QUICK,
    )

    assert output.setup_data.normalization_data_map == first.setup_data.normalization_data_map
    assert output.setup_data.log.fingerprint != first.setup_data.log.fingerprint
    assert shelf.received == [("ContextualBandit", {"default_model": "7"}, period)]


def test_saved_features_replace_those_of_setup_data_and_given_ones_replace_saved_ones(first, tmp_path):
    model = ContextualBandit(preprocessing_options={"feature_overrides": {"x": "QUANTILE"}})
    config = make_run_config({"input_table_spec": spec(seed=1), "model": model})
    own, saved = prepare_setup(config, tmp_path / "own"), first.setup_data

    both = RunInputs(setup_data=own, saved_setup_data=saved)
    assert prepare_setup(config, tmp_path, RunInputs(setup_data=own)) == own
    with pytest.raises(ConfigError, match=r"'x' \(CONTINUOUS\) otherwise than preprocessing_options ask"):
        prepare_setup(config, tmp_path, both)
    setup = prepare_setup(dataclasses.replace(config, model=ContextualBandit()), tmp_path, both)
    assert (setup.log, setup.normalization_data_map) == (own.log, saved.normalization_data_map)
    given = RunInputs(saved_setup_data=saved, normalization_data_map=own.normalization_data_map)
    assert given.features == own.normalization_data_map != saved.normalization_data_map


def test_the_policy_remembers_a_mask_column_that_the_config_did_not_name():
    log = bandit_log(300).append_column("possible_actions", [[["left", "right"]] * 300])
    output = identify_and_train_network(spec_for(log, ["x"]), "ContextualBandit", validator="NoValidation", **QUICK)
    assert load_policy(output.policy_path).description.possible_actions == "possible_actions"


def test_setup_data_queries_nothing_and_a_no_stops_the_publisher(first, capsys):
    shelf = Shelf()

    output = query_and_train(
        TableSpec("gone.parquet"),
        "ContextualBandit",
        setup_data=first.setup_data,
        validator=Veto(),
        publisher=shelf,
        **QUICK,
    )

    assert output.evaluation == first.evaluation
    assert output.validation_result.checks[-1].reason == f"I saw {first.evaluation.rows} rows."
    assert shelf.received == []
    assert "Veto refused the policy, so it is not published. I saw" in capsys.readouterr().err


def test_two_sources_of_features_exclude_each_other(first):
    features = first.setup_data.normalization_data_map
    with pytest.raises(ConfigError, match="setup_data and normalization_data_map"):
        query_and_train(spec(), "ContextualBandit", setup_data=first.setup_data, normalization_data_map=features)
    with pytest.raises(ConfigError, match="holds its rows and rewards already"):
        query_and_train(
            spec(), "ContextualBandit", setup_data=first.setup_data, reward_options={"custom_reward_expression": "x"}
        )
    with pytest.raises(ConfigError, match="needs the keys"):
        query_and_train(spec(), "ContextualBandit", normalization_data_map={"item": features["state"]})
    assert not list(Path().glob("runs/*"))


def test_the_parts_compose_and_each_fills_in_its_result_once(first):
    log, shelf = first.setup_data.log, Shelf()

    trained = train_workflow("ContextualBandit", log.train, log.eval, **QUICK)
    validated = run_validator("PolicyImprovement", trained)
    published = run_publisher(shelf, "ContextualBandit", validated)

    assert (trained.validation_result, validated.publishing_result) == (None, None)
    assert validated.evaluation == first.evaluation
    assert published.publishing_result.success
    for refused in (
        lambda: run_validator(None, validated),
        lambda: run_publisher(shelf, "ContextualBandit", published),
        lambda: run_publisher(shelf, "ContextualBandit", trained),
        lambda: run_publisher(shelf, "ContextualBandit", run_validator(Veto(), trained)),
    ):
        with pytest.raises(ConfigError):
            refused()
    assert len(shelf.received) == 1


def test_a_policy_that_trained_on_the_test_split_gets_no_verdict(first):
    trained = train_workflow("ContextualBandit", first.setup_data.log.whole, None, **QUICK)

    assert run_validator(None, trained).validation_result is None
    with pytest.raises(ConfigError, match="may hold any row"):
        identify_and_train_network(spec(), "ContextualBandit", warmstart_path=trained.run_folder)


def test_a_verdict_does_not_pass_on_to_a_later_policy_in_the_same_folder(first, tmp_path):
    stale = dataclasses.replace(first, publishing_result=None, run_folder=tmp_path / "run")
    train_workflow("ContextualBandit", first.setup_data.log.train, None, out=stale.run_folder, **QUICK)

    with pytest.raises(ConfigError, match="A later run has replaced"):
        run_publisher(Shelf(), "ContextualBandit", stale)
