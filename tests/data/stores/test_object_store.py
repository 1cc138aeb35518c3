import gzip
import os
import socket

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from assay.core.errors import ConfigError, DataError
from assay.core.files import object_store
from assay.core.files.object_store import Bucket
from assay.data.io.staging import check_staging_path
from tests.data.stores.lakes import CURRENT, changed_table, rewards, table_with_deletion_vector
from tests.data.tables import single_rows, spec_of, write
from tests.s3 import SECRET


def test_a_file_a_folder_and_a_glob_are_read_as_on_a_disk(s3, prepared, tmp_path):
    for day in (1, 2):
        write(single_rows(2, x=[day, 10 * day]), tmp_path / f"my log/day={day}/é+1.parquet")
    write(single_rows(), tmp_path / "my log/_temporary/0.parquet")
    (tmp_path / "my log/_SUCCESS").touch()
    s3.put("my log", tmp_path / "my log")
    for name in ("my log/", "my*/**/*.parquet", "my log/day=1/é+1.parquet"):
        here, there = (prepared(table, ["x", "day"]) for table in (f"{tmp_path}/{name}", s3.uri(name)))
        assert there.fingerprint == here.fingerprint
        assert list(there.sources) == [file.replace(f"{tmp_path}/", s3.uri("")) for file in here.sources]
    assert not any("GET" in request and "_temporary" in request for request in s3.server.requests)
    assert [path.name for path in (tmp_path / "splits1").iterdir()] == ["rows"]


def test_a_fault_in_a_file_names_its_address(s3, prepared):
    s3.write("log.csv.gz", gzip.compress(b"x,action,reward\n1,a,1\n2,b,0\n")[:-9])
    s3.write("log/../escaped.csv", b"x")
    with pytest.raises(DataError, match=f"^{s3.uri('log.csv.gz')} can't be unpacked"):
        prepared(s3.uri("log.csv.gz"))
    with pytest.raises(DataError, match=r"escaped\.csv has a name that no file"):
        Bucket(s3.uri("log")).places(["log/../escaped.csv"], None)


def test_a_delta_table_is_read_without_its_old_files_and_commits(s3, prepared, tmp_path):
    DeltaTable(table := changed_table(tmp_path / "table")).create_checkpoint()
    log = prepared(s3.put("lake/orders", table))
    assert (rewards(log), log.sources) == (CURRENT, {s3.uri("lake/orders@v2"): 5})
    fetched = [request for request in s3.server.requests if request.startswith("GET")]
    assert sum("/region=" in request for request in fetched) == len(DeltaTable(table).file_uris())
    assert not any(f"{0:020}.json" in request for request in fetched)
    assert len(rewards(prepared(s3.uri("lake/orders@v0")))) == 6
    marked = s3.put("marked", table_with_deletion_vector(tmp_path / "marked"))
    assert list(rewards(prepared(marked))) == [0, 20, 40, 50]


@pytest.mark.parametrize(
    ("kind", "log"),
    [("Delta", "_delta_log/0.json"), ("Hudi", ".hoodie/1.commit"), ("Iceberg", "metadata/v1.metadata.json")],
)
def test_the_files_of_a_table_with_a_log_are_not_read_as_a_heap(s3, prepared, kind, log):
    s3.write("lake/orders/data/a.parquet", b"PAR1")
    s3.write(f"lake/orders/{log}", b"{}")
    for name in ("lake", "lake/*/data/*.parquet", "lake/orders/d*", "lake/orders/data/a.parquet"):
        with pytest.raises(DataError, match=f"^{s3.uri('lake/orders')} is a table in {kind} format"):
            prepared(s3.uri(name))


def test_a_file_that_changes_while_it_is_fetched_is_refused(s3, prepared, monkeypatch):
    s3.write("log.csv", b"x,action,reward\n1,a,1\n")
    monkeypatch.setattr(Bucket, "download", lambda *given: s3.write("log.csv", b"x,action,reward\n"))
    with pytest.raises(DataError, match="changed while it was being read"):
        prepared(s3.uri("log.csv"))


def test_what_is_missing_is_named(s3, prepared, monkeypatch):
    with pytest.raises(DataError, match=f"There is no table at {s3.uri('log')}"):
        prepared(s3.uri("log"))
    with pytest.raises(DataError, match="There is no bucket s3://elsewhere"):
        prepared("s3://elsewhere/log")
    with pytest.raises(ConfigError, match="holds a secret") as refusal:
        prepared(f"s3://id:{SECRET}@{s3.name}/log")
    assert SECRET not in str(refusal.value)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(DataError, match=r"can't be reached.*server's address"):
            prepared(s3.uri("log"))


@pytest.fixture
def built(monkeypatch, tmp_path):
    """What each client would have been built with, in an environment that names no credentials."""
    calls = []

    def record(*account, **settings):
        calls.append(settings | {"account": account, "metadata_is_off": os.environ.get("AWS_EC2_METADATA_DISABLED")})

    for client in ("S3FileSystem", "GcsFileSystem", "AzureFileSystem"):
        monkeypatch.setattr(object_store.fs, client, record)
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "STORAGE_", "ASSAY_INSTANCE", "APPDATA")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return calls


@pytest.mark.parametrize("uri", ["s3://logs/a", "gs://logs/a", "abfss://logs@team.dfs.core.windows.net/a"])
def test_without_credentials_no_client_is_built_unless_the_machine_s_are_asked_for(built, monkeypatch, uri):
    with pytest.raises(ConfigError, match=r"no credentials.*ASSAY_INSTANCE_CREDENTIALS"):
        Bucket(uri)
    assert built == []
    monkeypatch.setenv("ASSAY_INSTANCE_CREDENTIALS", "1")
    Bucket(uri)
    assert [call["metadata_is_off"] for call in built] == [None]


def test_a_profile_without_keys_doesn_t_fall_back_on_the_metadata_address(built, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "team")
    Bucket("s3://logs/a")
    assert (built[0]["metadata_is_off"], os.environ.get("AWS_EC2_METADATA_DISABLED")) == ("true", None)


@pytest.mark.parametrize(
    ("stated", "server"),
    [
        ("EndpointSuffix=core.chinacloudapi.cn", ".blob.core.chinacloudapi.cn"),
        ("BlobEndpoint=https://team.blob.core.windows.net/", ".blob.core.windows.net"),
        ("BlobEndpoint=http://127.0.0.1:10000/team", "127.0.0.1:10000"),
    ],
)
def test_azure_goes_by_a_connection_string_whose_key_no_message_shows(built, monkeypatch, stated, server):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"AccountName=team;AccountKey=a2V5/a2V5==;{stated}")
    Bucket("az://logs/a")
    [call] = built
    assert (call["account"], call["account_key"], call["blob_storage_authority"]) == (("team",), "a2V5/a2V5==", server)
    assert "a2V5" not in str(DataError("The key a2V5/a2V5== is wrong."))


@pytest.mark.parametrize("path", ["wasbs://box@team.blob.core.windows.net/a", "dbfs:/tmp/a", "s3n://b/a", "adl://a/b"])
def test_a_staging_path_that_the_trainer_can_t_read_is_refused_before_spark_starts(prepared, tmp_path, path):
    with pytest.raises(ConfigError, match=f"can't read {path.partition(':')[0]}:// addresses"):
        prepared(tmp_path / "not even there.csv", engine="Spark", staging_path=path)
    assert spec_of("dbfs:/mnt/log").table_name == "dbfs:///mnt/log"


def test_a_staging_path_must_be_in_the_trainer_s_reach(s3):
    check_staging_path(f"s3a://{s3.name}/staging", on_spark=True)
    with pytest.raises(ConfigError, match="DuckDB can't write"):
        check_staging_path(f"s3a://{s3.name}/staging", on_spark=False)


def test_an_item_table_s_version_is_recorded_too(s3, prepared, tmp_path):
    write_deltalake(tmp_path / "items", pa.table({"item": ["a", "b"], "price": [1.0, 2.0]}))
    items = {"table_name": s3.put("items", tmp_path / "items"), "id": "item"}
    assert prepared(single_rows(), kind="items", item_table=items).sources[s3.uri("items@v0")] == 2
