"""Which jobs may publish under a name that has a version."""

import shutil
from dataclasses import replace

import pytest

from assay.core.errors import ConfigError
from assay.registry.owner import Owner
from tests.registry.outputs import stored_config


@pytest.fixture
def job(tmp_path):
    """A job whose config and table are files that exist."""

    def job(config="de.yaml", table="de.parquet", *, home="registry", rows=None, label=None, **spec):
        for name in filter(None, (config, table)):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        values = stored_config(str(tmp_path / table) if table else "<DataFrame>", **spec)
        return Owner.of(values, label or (config and str(tmp_path / config)), tmp_path / home, rows)

    return job


def admits(owner, claimant, name="policy"):
    try:
        return owner.admit(claimant, name, "FileSystemPublisher").id == owner.id
    except ConfigError as error:
        assert f"job: {owner.id}" in str(error)
        assert admits(owner, replace(claimant, job=owner.id), name)
        return False


@pytest.mark.parametrize("name", ["policy", "offers"])
@pytest.mark.parametrize(
    ("other", "admitted"),
    [
        ({"table": "week2.parquet", "row_filter": "x > 0"}, True),
        ({"config": "bigger.yaml"}, True),
        ({"config": "bigger.yaml", "table": "copy.parquet", "rows": "monday"}, True),
        ({"config": None, "table": None, "rows": "monday"}, True),
        ({"config": "copy/de.yaml", "table": "copy/week2.parquet", "home": "copy/registry"}, True),
        ({"config": "fr.yaml", "table": "fr.parquet"}, False),
        ({"config": "fr/de.yaml", "table": "fr/de.parquet"}, False),
        ({"config": "fr.yaml", "row_filter": "country = 'fr'", "rows": "monday"}, False),
        ({"config": "revenue.yaml", "reward": "revenue"}, False),
        ({"config": None, "table": "fr.parquet"}, False),
    ],
    ids=str,
)
def test_a_job_is_known_by_its_config_file_or_else_by_its_rows(job, name, other, admitted):
    assert admits(job(rows="monday"), job(**other), name) == admitted


def test_a_second_config_on_the_same_rows_does_not_become_the_owner(job):
    owner = job().admit(job("fr.yaml"), "policy", "FileSystemPublisher")
    assert not admits(owner, job("fr.yaml", "fr.parquet"))


def test_a_job_may_move_away_from_its_registry_which_only_its_own_machine_can_tell(job, tmp_path):
    owner = job("old/de.yaml", "old/log.parquet")
    shutil.rmtree(tmp_path / "old")
    moved = job("new/de.yaml", "new/week2.parquet")
    assert admits(owner, moved)
    assert not admits(owner, replace(moved, host="another"))
    assert not admits(owner, job("new/fr.yaml", "new/fr.parquet"))


def test_a_config_that_is_gone_is_no_move_while_its_table_is_there(job, tmp_path):
    owner = job("monday/job.yaml")
    shutil.rmtree(tmp_path / "monday")
    assert admits(owner, job("tuesday/job.yaml"))
    assert not admits(owner, job("tuesday/job.yaml", "fr.parquet"))


def test_a_label_stands_for_the_config_file(job):
    assert admits(job(label="germany"), job("generated.yaml", "week2.parquet", label="germany"))
    assert not admits(job(label="germany"), job(label="france"))


@pytest.mark.parametrize(("name", "admitted"), [("offers", True), ("policy", False)])
def test_without_a_config_file_only_a_name_that_was_chosen_vouches_for_new_rows(job, name, admitted):
    assert admits(job(None, None, rows="monday"), job(None, None, rows="tuesday"), name) == admitted
    assert admits(replace(job(None), host=None), job(table="week2.parquet"), name) == admitted
