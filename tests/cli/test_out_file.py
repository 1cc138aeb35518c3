from pathlib import Path

import pytest

from assay import ConfigError
from assay.cli.out_file import refuse_to_replace


@pytest.fixture(autouse=True)
def log_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("logs/monday.csv").touch()


@pytest.mark.parametrize(
    ("table", "out"), [("logs", "logs/new/out.csv"), ("logs/*.csv", "logs/out.csv"), ("**/*.csv", "a/b/out.csv")]
)
def test_a_new_file_may_not_join_the_table(table, out):
    with pytest.raises(ConfigError, match="would be read as a part of"):
        refuse_to_replace(Path(out), True, table)


@pytest.mark.parametrize(
    ("table", "out"),
    [
        ("logs/monday.csv", "logs/out.csv"),
        ("logs/*.csv", "logs/out.parquet"),
        ("logs/*.csv", "logs/new/out.csv"),
        ("logs", "logs/_out.csv"),
        ("logs", "logs/job.yaml"),
    ],
)
def test_a_new_file_may_lie_beside_it(table, out):
    assert refuse_to_replace(Path(out), False, table) is None


def test_an_address_is_not_taken_for_a_folder():
    with pytest.raises(ConfigError, match="must be on a disk, not at s3://"):
        refuse_to_replace(Path("s3://bucket/out.csv"), True, "logs")
