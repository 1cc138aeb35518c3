"""A version's ONNX file: made as it is published, from the file that was judged."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from torch import nn

from assay import ConfigError, RLTrainingOutput, identify_and_train_network, load_policy, run_publisher
from assay.nets import NetBuilder
from assay.publishers import FileSystemPublisher
from assay.workflow.run_folder.folder import discard
from tests.logs import bandit_log

ROWS = {"x": [-2.0, None, 2.0], "colour": ["red", "never seen", None]}


class Branching(nn.Module):
    def forward(self, values):
        return values if bool(values.isfinite().all()) else values.nan_to_num()


@dataclass(frozen=True, kw_only=True)
class Unconvertible(NetBuilder):
    def hidden_layers(self, inputs):
        return [Branching()], inputs


def trained(folder, model="BehaviorCloning", **keys):
    table = {"table_name": bandit_log(400), "columns": {"state_features": ["x", "colour"]}, "table_sample": 100}
    quick = {"num_epochs": 1, "trainer_options": {"updates_per_epoch": 2}, "validator": "NoValidation"}
    return identify_and_train_network(table, model, out=folder, **quick, **keys)


@pytest.fixture(scope="module")
def unpublished(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("run")).run_folder


@pytest.fixture
def output(unpublished, tmp_path):
    copy = shutil.copytree(unpublished, tmp_path / "run")
    return replace(RLTrainingOutput.load(copy / "result.json"), publishing_result=None)


@pytest.fixture
def publisher(tmp_path):
    return FileSystemPublisher(path=str(tmp_path / "registry"), job="one")


def test_a_run_gets_the_file_once_it_is_published_and_owns_it(output, publisher):
    assert not list(output.run_folder.glob("*.onnx"))

    published = run_publisher(publisher, "BehaviorCloning", output)

    live = publisher.registry.live()
    assert Path(published.output_paths["onnx"]).read_bytes() == (live.folder / live.modules["onnx"]).read_bytes()
    assert "default_model.onnx" in live.checksums
    decisions = [load_policy(live.folder / name)(ROWS) for name in live.modules.values()]
    pd.testing.assert_frame_equal(*decisions, atol=1e-5, rtol=0)
    discard(output.run_folder)
    assert not output.run_folder.exists()


def test_a_users_file_of_that_name_is_not_overwritten(output, publisher):
    (output.run_folder / "default_model.onnx").write_text("mine")

    with pytest.raises(ConfigError, match="no run wrote"):
        run_publisher(publisher, "BehaviorCloning", output)

    assert (output.run_folder / "default_model.onnx").read_text() == "mine"
    assert publisher.registry.numbers() == []


def test_a_file_of_the_first_releases_form_is_replaced(tmp_path, publisher):
    output = trained(tmp_path / "run", serving_options={"formats": "onnx"})
    verdict = output.validation_result
    paths, checksums = (
        {name.replace("onnx", "default_model_onnx"): value for name, value in each.items()}
        for each in (output.output_paths, verdict.checksums)
    )
    earlier = replace(output, output_paths=paths, validation_result=replace(verdict, checksums=checksums))

    run_publisher(publisher, "BehaviorCloning", replace(earlier, publishing_result=None))

    assert set(publisher.registry.live().modules) == {"default_model", "onnx"}


def test_a_policy_without_one_says_why_and_does_not_replace_a_version_that_has_one(output, publisher, tmp_path):
    run_publisher(publisher, "BehaviorCloning", output)

    other = trained(tmp_path / "other", {"BehaviorCloning": {"net_builder": Unconvertible()}}, publisher=publisher)

    (publication,) = other.publishing_result.publications
    assert (publication.success, publication.version, publisher.registry.live_number()) == (True, 2, 1)
    assert "Python value from a tensor" in publication.detail
    assert "assay models promote" in publication.detail
    assert "onnx" not in other.output_paths
