from dataclasses import dataclass, field
from typing import Annotated

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core.config.base import Config, Member, dump, parse
from assay.core.config.fields import Count, Location, Name, Positive
from assay.core.config.json_schema import json_schema
from assay.core.config.union import ONE_OR_MANY, OpenUnion
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.model_managers import DiscreteDQN
from assay.model_managers.union import AnyModelManager


@dataclass(frozen=True)
class Engine(Member):
    pass


@dataclass(frozen=True)
class Steam(Engine):
    pressure: Positive = 1.0
    """In bar."""


@dataclass(frozen=True)
class Diesel(Engine):
    cylinders: Count = 4


AnyEngine = Annotated[Engine, OpenUnion(Engine, (Steam, Diesel), "assay.test_engines")]


@dataclass(frozen=True)
class Train(Config):
    name: Name
    engines: Annotated[tuple[AnyEngine, ...], ONE_OR_MANY] = (Steam(),)
    cars: Count = 1
    depot: Location | None = None

    def check(self):
        if self.cars > 10 * len(self.engines):
            raise ValueError("too many cars. Add an engine.")


def test_all_mistakes_are_reported_at_once_with_paths_and_suggestions():
    with pytest.raises(ConfigError) as caught:
        parse(Train, {"carz": 1, "cars": True, "engines": [{"Steam": {"presure": 2}}, "Deisel"]})
    message = str(caught.value)
    assert "5 mistakes" in message
    assert "name: this key is required" in message
    assert "carz: unknown key. Did you mean 'cars'?" in message
    assert "engines.0.Steam.presure: unknown key. Did you mean 'pressure'?" in message
    assert "engines.1: unknown tag 'Deisel'. Did you mean 'Diesel'?" in message
    assert "cars: should be a valid integer, not True" in message


def test_fields_that_contradict_each_other_are_refused():
    with pytest.raises(ConfigError, match="train: too many cars"):
        parse(Train, {"name": "a", "cars": 11}, key="train")


def test_an_instance_is_checked_and_its_mappings_converted():
    assert parse(Train, Train(7.0, {"Diesel": {"cylinders": 6}})) == Train("7", (Diesel(6),))
    with pytest.raises(ConfigError, match=r"engines\.0\.Steam\.pressure"):
        parse(Train, Train("a", Steam(-1)))


def test_a_users_subclass_is_taken_as_it_is():
    class Sail(Engine):
        pass

    sail = Sail()
    assert parse(AnyEngine, sail) is sail


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.builds(Steam, st.floats(0.1, 9)) | st.builds(Diesel, st.integers(1, 9)), min_size=1), st.text())
def test_a_config_round_trips(engines, name):
    train = Train(name, tuple(engines))
    assert parse(Train, dump(train)) == train


def test_the_schema_has_tags_and_help():
    schema = str(json_schema(Train))
    assert "'Diesel'" in schema
    assert "In bar." in schema


def test_paths_start_at_the_files_folder_and_settings_apply(tmp_path):
    path = tmp_path / "train.yaml"
    path.write_text("name: no\ndepot: shed\nengines: Steam\n")
    values = read_config_file(path, ["engines.Steam.pressure=1e-3", "cars=2"])
    assert parse(Train, values, folder=tmp_path) == Train("no", (Steam(0.001),), 2, str(tmp_path / "shed"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\na: 2\n", "duplicate key"),
        ("a: " + "[" * 5000 + "]" * 5000, "levels deep"),
        ("a: &a [*a]", "levels deep"),
        ("k0: &k0 [1]\n" + "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i},' * 9}]\n" for i in range(9)), "200,000 values"),
        ("#" * 2**21, "larger than"),
        ("- a", "should be a mapping"),
        ("", "is empty"),
        ('// note\n{\n"a": 1}', "comments after #"),
    ],
    ids=["duplicate", "deep", "cycle", "aliases", "large", "list", "empty", "comment"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "config.yaml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=cause):
        read_config_file(path)


def test_a_key_that_belongs_deeper_is_shown_its_place():
    @dataclass(frozen=True)
    class Shunter(Config):
        engine: AnyEngine = field(default_factory=Steam)

    with pytest.raises(ConfigError, match=r"pressure: unknown key. It belongs deeper, at engine\.Steam\.pressure\."):
        parse(Shunter, {"pressure": 2})


def test_a_key_of_a_required_section_is_shown_its_place():
    @dataclass(frozen=True)
    class Shunter(Config):
        boiler: Steam

    with pytest.raises(ConfigError, match=r"pressure: unknown key. It belongs deeper, at boiler\.pressure\."):
        parse(Shunter, {"pressure": 2})


def test_a_value_in_place_of_a_mapping_is_shown_some_keys():
    with pytest.raises(ConfigError, match=r"not 'express'\. Among its keys are name, engines"):
        parse(Train, "express")


def test_a_frames_columns_are_a_list():
    assert parse(Train, {"name": "a", "engines": pd.Index(["Steam", "Diesel"])}).engines == (Steam(), Diesel())


def test_a_users_subclass_takes_mappings_as_its_parent_does_and_keeps_its_own_objects():
    @dataclass(frozen=True, kw_only=True)
    class Mine(DiscreteDQN):
        seen: list[int]

    given, seen = {"trainer_param": {"optimizer": {"Adam": {"lr": 0.5}}}}, []
    mine = parse(AnyModelManager, Mine(seen=seen, **given))
    assert (type(mine), mine.trainer_param) == (Mine, parse(AnyModelManager, DiscreteDQN(**given)).trainer_param)
    assert mine.seen is seen and parse(AnyModelManager, mine) is mine
    with pytest.raises(ConfigError, match=r"model.Mine.trainer_param.optimiser: unknown key"):
        parse(AnyModelManager, Mine(seen=seen, trainer_param={"optimiser": "Adam"}), key="model")
