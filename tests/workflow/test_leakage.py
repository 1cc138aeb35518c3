import shutil

import numpy as np
import pyarrow as pa
import pytest

from assay import ConfigError
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import bandit_log, spec_for


def log(seed, first_id=None, coarse=False):
    table = bandit_log(500, seed)
    if coarse:
        table = table.set_column(0, "x", pa.array(np.round(table["x"].to_numpy(), 1)))
    return table if first_id is None else table.append_column("mdp_id", pa.array(first_id + np.arange(500)))


@pytest.fixture
def prepare(tmp_path):
    """The first call is the earlier run, and the later ones warm start from it."""

    def call(table, test_table, **keys):
        earlier = tmp_path / "earlier"
        spec = spec_for(table, ["x", "colour"], test_table=test_table, **keys)
        warm = earlier if earlier.exists() else None
        config = make_run_config({"input_table_spec": spec, "model": "ContextualBandit", "warmstart_path": warm})
        folder = tmp_path / "later" if warm else earlier
        setup = prepare_setup(config, folder)
        setup.save(folder / "setup.json")
        return setup.log.test.rows

    return call


@pytest.mark.parametrize("coarse", [False, True])
def test_rows_without_ids_are_refused_where_more_repeat_than_chance_explains(prepare, coarse):
    prepare(log(0, coarse=coarse), log(1, coarse=coarse))

    assert prepare(log(2, coarse=coarse), log(3, coarse=coarse)) == 500
    if not coarse:
        with pytest.raises(ConfigError, match="50 trained or chose the policy in warmstart_path"):
            prepare(log(2), pa.concat_tables([log(3), log(0).slice(0, 50)]))


def test_an_id_that_the_earlier_policy_saw_is_refused_whatever_the_config_says(prepare):
    prepare(log(0, 0), log(1, 1000))

    assert prepare(log(2, 2000), log(3, 3000)) == 500
    with pytest.raises(ConfigError, match="2 trained or chose"):
        prepare(log(2, 2000), log(3, 498), test_table_is_new=True)


def test_without_the_earlier_rows_the_config_must_vouch_for_a_new_table(prepare, tmp_path):
    prepare(log(0), log(1))
    shutil.rmtree(tmp_path / "earlier" / "splits")

    with pytest.raises(ConfigError, match="test_table_is_new: true"):
        prepare(log(2), log(3))
    assert prepare(log(2), log(3), test_table_is_new=True) == prepare(log(2), log(1)) == prepare(log(0), log(3)) == 500
