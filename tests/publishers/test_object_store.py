"""On a real S3 server."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from assay.core.config.base import parse
from assay.core.errors import ConfigError, DataError
from assay.publishers import FileSystemPublisher, ObjectStorePublisher
from assay.publishers.publish import publish_all
from assay.publishers.switching import catch_up, promote, retire, roll_back
from assay.publishers.union import AnyPublisher
from tests.registry.outputs import finished_run, publish
from tests.s3 import KEY_ID, SECRET
from tests.workflow.recurring.jobs import CONFIG, DailyJob, day_of_log


def served(s3):
    """As a server gets it: the live version's number, and its policy."""
    pointer = json.loads(s3.read("models/offers/live.json"))
    if pointer["version"] is None:
        return None
    policy = s3.read(f"models/offers/{pointer['policy']}")
    assert hashlib.sha256(policy).hexdigest() == pointer["sha256"]
    return pointer["version"], policy


@pytest.fixture
def pair(s3, tmp_path):
    """A registry and its mirror, with the versions `a` and `b`."""
    first = FileSystemPublisher(path=str(tmp_path / "registry"), name="offers")
    store = ObjectStorePublisher(uri=s3.uri("models"), name="offers")
    for name in "ab":
        assert (
            "is live in s3://" in publish_all([store, first], None, finished_run(tmp_path, name)).publications[0].detail
        )
    return first, store


def test_a_tick_reads_from_s3_and_mirrors_there_and_the_next_finishes_what_an_outage_cut_off(s3, tmp_path, assay):
    job = DailyJob.create(tmp_path / "job")
    table = CONFIG["input_table_spec"] | {"table_name": s3.uri("log")}
    publisher = {"ObjectStorePublisher": {"uri": s3.uri("models"), "name": "offers"}}
    job.config.write_text(json.dumps(CONFIG | {"input_table_spec": table, "publisher": publisher}))
    job.log(1)
    job.log(2, reversed_world=True)
    s3.put("log", job.folder / "log")
    assert job.tick(1)["version"] == 1
    assert served(s3) == (first := (1, job.registry.version(1).policy_path.read_bytes()))
    assert job.registry.version(1).lineage().sources == {s3.uri("log/1.parquet"): 3000}

    with s3.server.going_away(at=f"PUT /{s3.name}/models/offers/versions/2/report.html"):
        assert job.tick(2)["exit_status"] == 1
    assert served(s3) == first
    s3.server.requests.clear()
    assert job.tick(2)["exit_status"] == 0
    assert served(s3) == (2, job.registry.version(2).policy_path.read_bytes())
    written = [request.rpartition("/")[2] for request in s3.server.requests if request.startswith("PUT")]
    assert written.index("version.json") < written.index("log.json") < written.index("live.json")

    stored = b"".join(path.read_bytes() for path in job.folder.rglob("*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (KEY_ID, SECRET))
    job.log("late", day_of_log(2).slice(0, 50))
    s3.put("log/late.parquet", job.folder / "log/late.parquet")
    assert assay("models", "retrain", job.config, "--out", tmp_path / "again", "--json").json["same_weights"]
    for folder in ("registry", "runs"):  # as on a new machine
        shutil.rmtree(job.folder / folder)
    assert (assay("models", "rollback", job.config).status, served(s3)) == (0, first)


def test_the_pointer_follows_each_switch_even_one_that_it_missed(s3, pair):
    assert served(s3) == (2, b"b")
    assert (roll_back(pair, None, "").missed, served(s3)) == ({}, (1, b"a"))
    assert (retire(pair, "").missed, served(s3)) == ({}, None)
    with s3.server.going_away(at=f"PUT /{s3.name}/models/offers/live.json"):
        assert list(promote(pair, 2, "").missed) == [s3.uri("models/offers")]
    assert served(s3) is None
    assert (catch_up(pair), served(s3)) == ([], (2, b"b"))


def test_what_the_store_has_lost_is_put_back_before_the_pointer_names_it(s3, pair):
    s3.write("models/offers/versions/1/default_model.torchscript", b"cut off")
    s3.write("models/offers/live.json", b"{")
    assert "live.json is damaged" in catch_up(pair)[0]
    assert (roll_back(pair, None, "").missed, served(s3)) == ({}, (1, b"a"))


def test_it_follows_a_mirror_that_rolls_back_while_the_first_registry_is_away(s3, tmp_path):
    first, second = (FileSystemPublisher(path=str(tmp_path / name), name="offers") for name in ("first", "second"))
    publishers = [first, second, ObjectStorePublisher(uri=s3.uri("models"), name="offers")]
    for name, listed in {"a": publishers[::2], "b": publishers, "c": publishers}.items():  # so their numbers differ
        assert publish_all(listed, None, finished_run(tmp_path, name)).success
    (tmp_path / "first").rename(tmp_path / "away")
    roll_back(publishers, None, "")
    assert served(s3) == (2, b"b")


def test_it_can_wait_for_approval_alone(s3, pair, tmp_path):
    first, store = pair[0], replace(pair[1], require_approval=True)
    publish(first, output := finished_run(tmp_path, "c"))
    assert ("not live" in store.mirror(first.registry, output).detail, served(s3)) == (True, (2, b"b"))
    assert (promote([first, store], 3, "").missed, served(s3)) == ({}, (3, b"c"))


def test_another_registry_s_copy_is_left_as_it_is(s3, pair, tmp_path):
    other = replace(pair[0], path=str(tmp_path / "other"))
    publish(other, output := finished_run(tmp_path, "another job"))
    with pytest.raises(DataError, match="copy of another registry"):
        pair[1].mirror(other.registry, output)
    assert (served(s3), s3.read("models/offers/versions/1/report.html")) == ((2, b"b"), b"a")
    assert "There is no bucket" in catch_up([other, replace(pair[1], uri="s3://elsewhere")])[0]


@pytest.mark.parametrize("uri", ["models", "https://example.org/a", "s3://", "s3://id:s3cr3t@bucket/a"])
def test_its_address_is_checked_with_the_config(uri):
    with pytest.raises(ConfigError, match=r"no address in an object store|holds a secret") as refusal:
        parse(AnyPublisher, {"ObjectStorePublisher": {"uri": uri}})
    assert "s3cr3t" not in str(refusal.value)
