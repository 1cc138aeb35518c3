"""What keeps a registry of thousands of versions quick: few whole records are decoded, and the log is written once."""

from datetime import UTC, datetime

import pytest

from assay.core.errors import ConfigError
from assay.publishers import FileSystemPublisher
from assay.publishers.switching import roll_back
from assay.registry.journal import Journal
from assay.registry.version import Version
from assay.reporting.switches import switch_text
from assay.reporting.versions import list_document, list_text
from benchmarks.commands import grow_registry
from tests.registry.outputs import finished_run, publish

VERSIONS = 60


@pytest.fixture
def publisher(tmp_path):
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"), name="offers", keep=VERSIONS)
    publish(publisher, finished_run(tmp_path, "first"))
    grow_registry(publisher.registry.folder, VERSIONS)
    return publisher


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


def test_a_list_holds_what_the_whole_records_do(publisher):
    registry = publisher.registry
    whole = [version.to_dict() | {"status": "replaced"} for version in registry.versions()]

    assert list_document(registry)["versions"] == [*whole[:-1], whole[-1] | {"status": "live"}]


def test_listing_publishing_and_rolling_back_decode_few_records(publisher, tmp_path, monkeypatch):
    registry, loads, period = publisher.registry, calls_of(monkeypatch, Version, "load"), datetime.now(UTC)

    publish(publisher, finished_run(tmp_path, "last", recurring_period=period.isoformat()))
    assert f"in place of version {VERSIONS + 1}" in switch_text(
        roll_back([FileSystemPublisher(path=str(registry.folder.parent), name=registry.name)], None, "")
    )
    assert list_text(registry).count("replaced") == VERSIONS - 2
    assert registry.version_of_period(period).workflow_id == "last"
    assert len(loads) < VERSIONS / 2


def test_pruning_logs_every_removal_in_one_write(publisher, monkeypatch):
    registry, saves = publisher.registry, calls_of(monkeypatch, Journal, "save")

    registry.prune(3)

    assert registry.numbers() == [VERSIONS - 2, VERSIONS - 1, VERSIONS]
    assert (registry.journal().versions("removed"), len(saves)) == (list(range(1, VERSIONS - 2)), 1)


def test_a_message_names_only_the_first_and_the_latest_versions(publisher):
    with pytest.raises(ConfigError, match=rf"1, \.\.\., {VERSIONS - 9}, .* {VERSIONS}\.$"):
        publisher.registry.version(VERSIONS + 1)
