from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core import redaction
from assay.core.config.base import Member, dump, dump_redacted, hidden_keys, parse
from assay.core.config.json_schema import json_schema
from assay.core.config.yaml_file import read_config_file
from assay.core.console import note
from assay.core.errors import AssayError, ConfigError
from assay.core.files.locations import below
from assay.core.redaction import HIDDEN, is_secret_name, redact, redact_setting
from assay.workflow.config import RunConfig, make_run_config
from tests.logs import spec_for


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())


@dataclass(frozen=True, kw_only=True)
class Uploader(Member):
    api_key: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    pin: str = field(default="", repr=False)
    sort_key: str = "day"
    max_tokens: int = 5


@pytest.mark.parametrize(
    "uri",
    [
        "http://bob:{}@host:5000/path",
        "postgresql+psycopg2://bob@corp.example:{}@host/db",
        "redis://:{}@host",
        "https://{}@host/repository",
        "https://host/api?x=1&access_token={}&y=2",
        "abfss://box@account.example/x?sig={}",
        "jdbc:sqlserver://host:1433;user=bob;password={}",
        "https://hooks.example/{}",
    ],
)
def test_a_uri_loses_its_secret_and_nothing_else(uri):
    assert redact(f"No answer from {uri.format('s3cr3t')} yet") == f"No answer from {uri.format(HIDDEN)} yet"
    assert redact_setting(uri.format("s3cr3t")) == redact_setting(uri.format(HIDDEN)) == uri.format(HIDDEN)


@settings(max_examples=100, derandomize=True)
@given(st.text("ab1@/#?:%&=;'\" ", max_size=12))
def test_a_password_may_hold_any_character(rest):
    assert redact_setting(f"http://bob:p{rest}@host/x", remember=False) == f"http://bob:{HIDDEN}@host/x"


@pytest.mark.parametrize(
    "text",
    ["abfss://box@account.example/a", "http://host:5000/a@b?region=eu", "http://[::1]:80/a@b", "s3://logs/key=1/x"],
)
def test_a_uri_without_a_secret_stays(text):
    assert redact(text) == redact_setting(text) == text


def test_columns_may_have_the_names_of_secrets():
    spec = spec_for("log.csv", ["token"], row_filter="secret='yes'", further_eval_tables={"secret": "other.csv"})
    config = make_run_config({"input_table_spec": spec, "model": "ContextualBandit"})

    assert dump_redacted(config) == dump(config)


def test_a_plug_ins_secrets_leave_its_settings_and_later_messages(capsys):
    values = {"api_key": "first-secret", "headers": {"Authorization": "Bearer abc", "Accept": "json"}, "pin": "third3"}

    stored = dump_redacted(parse(Uploader, values))
    note("Refused third3.")

    assert list(hidden_keys(stored)) == ["Uploader.api_key", "Uploader.headers.Authorization", "Uploader.pin"]
    assert str(AssayError("'first-secret' is wrong")) == f"'{HIDDEN}' is wrong"
    assert capsys.readouterr().err == f"Refused {HIDDEN}.\n"


@pytest.mark.parametrize(
    "values",
    [{"api_key": ["s3cr3t"]}, {"headers": "http://b:s3cr3t-and-a-long-tail@host"}, {"sort_key": {"token": "s3cr3t"}}],
)
def test_a_mistake_is_told_without_the_secret(values):
    with pytest.raises(ConfigError) as refusal:
        parse(Uploader, values)

    assert "s3c" not in str(refusal.value)


@pytest.mark.parametrize("text", ["a: 1\ntoken: s3cr3t: x", "token: s3cr3t\ntoken: s3cr3t2", 'a: 1\ntoken: "s3cr3t'])
def test_broken_yaml_is_told_by_its_line_number(text, tmp_path):
    (tmp_path / "job.yaml").write_text(text)

    with pytest.raises(ConfigError, match="at line 2") as refusal:
        read_config_file(tmp_path / "job.yaml")

    assert "s3cr3t" not in str(refusal.value)


def test_a_name_goes_into_the_path_of_a_uri():
    assert below("s3://bucket/a/?region=eu", "b") == "s3://bucket/a/b?region=eu"
    assert below("/what?/a#1", "b") == "/what?/a#1/b"


def test_no_text_of_a_config_but_the_webhook_is_named_like_a_secret():
    """Such a value would be lost from a stored config, and hidden in every message."""
    definitions = json_schema(RunConfig)["$defs"].values()
    keys = {name for each in definitions for name, kind in each.get("properties", {}).items() if "string" in str(kind)}
    assert set(filter(is_secret_name, keys)) == {"webhook"}
