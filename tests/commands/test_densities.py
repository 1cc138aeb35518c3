"""A randomised dose, from `init` to a verdict."""

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from assay.commands.evaluate import GivenPolicy, evaluate
from assay.commands.init.command import init
from assay.data.io.files import FileOptions
from assay.workflow.config import make_run_config
from tests.evaluation.amounts import doses, gives
from tests.traps.trials import passed, refusal

DOSES = doses(2000)
TABLE = pd.DataFrame(
    {
        "x": DOSES.states.numeric["x"],
        "dose": DOSES.action[:, 0],
        "dose_density": DOSES.propensity,
        "reward": DOSES.reward,
    }
)


def proposed(table, folder):
    table.to_parquet(folder / "log.parquet")
    init(str(folder / "log.parquet"), folder / "config.yaml", FileOptions(), ["dose"], None, None)
    values = YAML(typ="safe").load(folder / "config.yaml")
    values["input_table_spec"]["table_name"] = str(folder / "log.parquet")
    return values


def judged(values, **gate):
    config = make_run_config(values | {"validator": {"PolicyImprovement": gate}})
    return evaluate(config, GivenPolicy(lambda schema: gives(2)), "all")


def test_the_proposed_config_explores_and_passes_with_nothing_to_sign(tmp_path):
    values = proposed(TABLE, tmp_path)
    assert values["serving_options"]["exploration"] * np.ptp(TABLE.dose) == pytest.approx(1 / 3, rel=0.1)
    for baseline in ("logged", "best_constant", {"action": 1.5}):
        judgement = judged(values, baseline=baseline)
        assert passed(judgement) and judgement.evaluation.rests_on == "propensities"


def test_a_column_of_ones_is_refused_or_with_consent_ignored(tmp_path):
    values = proposed(TABLE.assign(dose_density=1.0), tmp_path)
    assert "action_probability" not in values["input_table_spec"]["columns"] and "serving_options" not in values
    values["input_table_spec"]["columns"]["action_probability"] = "dose_density"
    assert "densities don't match" in refusal(judged(values))
    judgement = judged(values, require_propensities=False)
    assert passed(judgement) and judgement.evaluation.rests_on == "model"


def test_ones_are_the_density_of_a_uniform_draw_from_0_to_1(tmp_path):
    table = TABLE.assign(dose=np.random.default_rng(1).random(len(TABLE)), dose_density=1.0)
    assert proposed(table, tmp_path)["input_table_spec"]["columns"]["action_probability"] == "dose_density"
