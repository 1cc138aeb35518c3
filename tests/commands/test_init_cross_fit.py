import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay.core.config.yaml_file import read_config_file
from tests.logs import bandit_log, two_step_log

DECISIONS = bandit_log(200)
AMOUNTS = DECISIONS.set_column(2, "action", pa.array([number / 7 for number in range(200)]))


@pytest.mark.parametrize(("table", "due"), [(DECISIONS, {"folds": 5}), (two_step_log(100), None), (AMOUNTS, None)])
def test_cross_fit_is_proposed_just_where_it_applies(assay, tmp_path, table, due):
    pq.write_table(table, tmp_path / "log.parquet")

    assert assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml").status == 0
    assert read_config_file(tmp_path / "job.yaml")["input_table_spec"].get("cross_fit") == due
