"""Running a config's publishers, each whatever became of the others."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from assay.core.config.base import dump_redacted
from assay.core.errors import AssayError, ConfigError
from assay.core.redaction import redact
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication, PublishingResult
from assay.features.normalization import STATE
from assay.features.personal import is_contact
from assay.model_managers.base import ModelManager
from assay.publishers.base import NoPublishing, Publisher
from assay.publishers.file_system import FileSystemPublisher, first_registry
from assay.publishers.mlflow import MLflowPublisher
from assay.registry.registry import Registry
from assay.registry.version import check_as_judged


def publish_all(
    publishers: Sequence[Publisher],
    manager: ModelManager,
    output: RLTrainingOutput,
    earlier: PublishingResult | None = None,
    remark: str | None = None,
) -> PublishingResult:
    """Record each publisher's outcome. One that succeeded `earlier`, with the same settings, is not run again.

    `remark` is added to what each publisher says of its success.
    """
    if output.validation_result is None or not output.validation_result.should_publish:
        raise ConfigError(
            "Only an output with a passing verdict is published. Call run_validator first; NoValidation opts out."
        )
    done = _done(earlier)
    publications = []
    for publisher in publishers or [NoPublishing()]:
        digest = _digest(publisher)
        if (publication := done.get(digest)) is None:
            check_as_judged(output)
            _check_no_contacts(manager, output)
            publication = _publish(publisher, manager, output, first_registry(publishers))
            if remark and publication.success:
                publication = replace(publication, detail=f"{publication.detail}\n{remark}")
        detail, location = redact(publication.detail), publication.location and redact(str(publication.location))
        publications.append(
            replace(publication, name=publisher.tag, detail=detail, location=location, settings_digest=digest)
        )
    return PublishingResult(all(publication.success for publication in publications), publications)


def has_work_left(publishers: Sequence[Publisher], earlier: PublishingResult | None) -> bool:
    return any(_digest(publisher) not in _done(earlier) for publisher in publishers or [NoPublishing()])


def is_about_to_go_out(output: RLTrainingOutput, publishers: Sequence[Publisher]) -> bool:
    """Whether `publish_all` would hand the policy to a publisher that takes it somewhere."""
    real = [publisher for publisher in publishers if not isinstance(publisher, NoPublishing)]
    passed = output.validation_result is not None and output.validation_result.should_publish
    return passed and bool(real) and has_work_left(real, output.publishing_result)


def _check_no_contacts(manager: ModelManager, output: RLTrainingOutput) -> None:
    """A policy that the first release exported may hold them."""
    features = output.setup_data.normalization_data_map[STATE].features if output.setup_data else {}
    for name, spec in features.items():
        if name not in manager.preprocessing_options.feature_overrides and any(map(is_contact, spec.categories)):
            raise ConfigError(
                f"The policy holds values of '{name}' that look like personal data, so it is not published. Train "
                "again, which stores none. If they may be published, set the feature's type in the model's "
                "preprocessing_options.feature_overrides."
            )


def _done(result: PublishingResult | None) -> dict[str | None, Publication]:
    return {past.settings_digest: past for past in (result.publications if result else ()) if past.success}


def _digest(publisher: Publisher) -> str:
    """A job that moves, or a password that changes, is no reason to publish again."""
    settings = dump_redacted(publisher)
    if isinstance(publisher, FileSystemPublisher | MLflowPublisher):
        del settings[publisher.tag]["job"]
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


def _publish(
    publisher: Publisher, manager: ModelManager, output: RLTrainingOutput, leader: Registry | None
) -> Publication:
    try:
        outcome = publisher.do_publish(manager, output, output.setup_data, output.named_model_ids, output.period)
        if leader and type(publisher) is FileSystemPublisher:
            outcome = publisher.catch_up(leader, outcome)
    except Exception as error:
        cause = str(error) if isinstance(error, AssayError) else f"{type(error).__name__}: {error}"
        return Publication(publisher.tag, False, cause)
    if not isinstance(outcome, Publication):
        return Publication(publisher.tag, False, f"do_publish should return a Publication, not {outcome!r}.")
    return outcome
