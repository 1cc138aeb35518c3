from collections import deque
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import pytest

from assay.core.errors import ConfigError, DataError
from assay.core.results.validation import ValidationResult
from assay.publishers import FileSystemPublisher, Publication, Publisher
from assay.publishers.publish import publish_all
from tests.registry.outputs import finished_run, served, verdict_against


@dataclass(frozen=True, kw_only=True)
class Recorder(Publisher):
    calls: deque = field(default_factory=deque)

    def do_publish(self, model_manager, training_output, setup_data, named_model_ids, recurring_period):
        self.calls.append((named_model_ids, recurring_period))
        return Publication(self.tag, True, "Recorded.")


class Silent(Publisher):
    def do_publish(self, *arguments):
        pass


@pytest.fixture
def output(tmp_path):
    return finished_run(tmp_path, "a", recurring_period="2025-03-01T03:00:00+00:00")


def test_a_publisher_gets_the_ids_and_the_period(output):
    recorder = Recorder()
    assert publish_all([recorder], None, output).success
    assert list(recorder.calls) == [({"default_model": "a"}, datetime(2025, 3, 1, 3, tzinfo=UTC))]


def test_a_failure_stops_no_other_publisher_and_only_it_is_retried(output, tmp_path):
    obstacle = tmp_path / "registry"
    obstacle.write_text("a file where the folder should be")
    failing, recorder = FileSystemPublisher(path=str(obstacle)), Recorder()

    first = publish_all([failing, recorder], None, output)
    assert not first.success
    assert [publication.success for publication in first.publications] == [False, True]
    assert str(obstacle) in first.publications[0].detail

    obstacle.unlink()
    assert publish_all([failing, recorder], None, output, first).success
    assert (served(failing.registry), len(recorder.calls)) == ("a", 1)


def test_a_publisher_whose_settings_changed_runs_again(output, tmp_path):
    first, second = (FileSystemPublisher(path=str(tmp_path), name=name) for name in ("first", "second"))
    publish_all([second], None, output, publish_all([first], None, output))
    assert served(second.registry) == "a"


@pytest.mark.parametrize("verdict", [None, ValidationResult(False, [])])
def test_nothing_is_published_without_a_passing_verdict(output, verdict):
    recorder = Recorder()
    with pytest.raises(ConfigError, match="passing verdict"):
        publish_all([recorder], None, replace(output, validation_result=verdict))
    assert not recorder.calls


def test_no_publisher_means_no_publishing(output):
    assert [publication.name for publication in publish_all([], None, output).publications] == ["NoPublishing"]


def test_a_publisher_that_reports_nothing_has_failed(output):
    [publication] = publish_all([Silent()], None, output).publications
    assert not publication.success
    assert "should return a Publication" in publication.detail


def test_no_publisher_gets_a_file_that_changed_after_its_verdict(output):
    recorder = Recorder()
    output.policy_path.write_text("")
    with pytest.raises(DataError, match="not the file that was judged"):
        publish_all([recorder], None, output)
    assert not recorder.calls


def test_a_failure_does_not_repeat_a_password(output):
    class Failing(Publisher):
        def do_publish(self, *arguments):
            raise ConnectionError("https://ada:correct-horse@mlflow.invalid/api is down")

    [publication] = publish_all([Failing()], None, output).publications
    assert "is down" in publication.detail
    assert "correct-horse" not in publication.detail


def test_a_mirror_that_missed_a_version_serves_the_next(output, tmp_path):
    first, mirror = (FileSystemPublisher(path=str(tmp_path / path)) for path in ("first", "mirror"))
    publish_all([first, mirror], None, output)
    publish_all([first], None, finished_run(tmp_path, "b", verdict_against("a")))
    publish_all([first, mirror], None, finished_run(tmp_path, "c", verdict_against("b")))
    assert served(mirror.registry) == "c"


def test_a_first_registry_that_was_lost_does_not_overrule_its_mirror(output, tmp_path):
    first, mirror = (FileSystemPublisher(path=str(tmp_path / path)) for path in ("first", "mirror"))
    publish_all([mirror], None, output)
    publish_all([first, mirror], None, finished_run(tmp_path, "b", verdict_against(None)))
    assert served(mirror.registry) == "a"
