import pyarrow as pa
import pytest

from assay import ConfigError
from assay.workflow.config import make_run_config
from assay.workflow.run import RunInputs
from assay.workflow.stages.prepare import prepare_setup
from tests.data.tables import episode_columns, spec_of

BY_TIME = {"use_seq_num_diff_as_time_diff": True, "time_diff_unit_length": 2}


def config_of(**trainer_param):
    table = spec_of(pa.table(episode_columns()))
    return make_run_config({"input_table_spec": table, "model": {"DiscreteDQN": {"trainer_param": trainer_param}}})


def test_setup_data_is_refused_where_the_model_needs_another_preparation(tmp_path):
    given = RunInputs(setup_data=prepare_setup(config_of(rl=BY_TIME, actions=["c"]), tmp_path))
    assert prepare_setup(config_of(rl=BY_TIME, actions=["a", "c"]), tmp_path, given) == given.setup_data
    for config, cause in (
        (config_of(), "by time, in units of 2, and the model discounts by step"),
        (config_of(rl=BY_TIME | {"time_diff_unit_length": 3}), "discounts by time, in units of 3"),
        (config_of(rl=BY_TIME, actions=["c", "d"]), "lacks these of the model's: d"),
    ):
        with pytest.raises(ConfigError, match=cause):
            prepare_setup(config, tmp_path, given)
