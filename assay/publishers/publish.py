"""Running a config's publishers, each whatever became of the others."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from assay.core.config.base import dump_redacted
from assay.core.errors import AssayError, ConfigError
from assay.core.redaction import redact
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication, PublishingResult
from assay.features.normalization import STATE
from assay.features.personal import is_contact
from assay.model_managers.base import ModelManager
from assay.publishers.base import Follower, NoPublishing, Publisher, cause_of
from assay.publishers.file_system import FileSystemPublisher, first_registry
from assay.publishers.object_store import ObjectStorePublisher
from assay.publishers.remote import RemotePublisher, sole_keeper
from assay.registry.registry import Registry
from assay.registry.version import check_as_judged, checksum, publication_key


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
    done, listed = _done(earlier), publishers or [NoPublishing()]
    leader, outcomes = first_registry(listed), {}
    for place, publisher in sorted(enumerate(listed), key=lambda pair: not _leads(pair[1], listed)):
        digest = _digest(publisher)
        if (publication := done.get(digest)) is None:
            check_as_judged(output)
            _check_no_contacts(manager, output)
            publication = _publish(publisher, manager, output, None if _leads(publisher, listed) else leader)
            if remark and publication.success:
                publication = replace(publication, detail=f"{publication.detail}\n{remark}")
        detail, location = redact(publication.detail), publication.location and redact(str(publication.location))
        outcomes[place] = replace(
            publication, name=publisher.tag, detail=detail, location=location, settings_digest=digest
        )
    publications = [outcomes[place] for place in sorted(outcomes)]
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
    if isinstance(publisher, FileSystemPublisher | RemotePublisher):
        del settings[publisher.tag]["job"]
    if isinstance(publisher, RemotePublisher):  # these change nothing of what the store is given
        del settings[publisher.tag]["path"], settings[publisher.tag]["require_approval"]
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


def _leads(publisher: Publisher, publishers: Sequence[Publisher]) -> bool:
    first = next((each for each in publishers if isinstance(each, FileSystemPublisher)), None)
    return publisher is (first or sole_keeper(publishers))


def _publish(
    publisher: Publisher, manager: ModelManager, output: RLTrainingOutput, leader: Registry | None
) -> Publication:
    """`leader` is the registry that it follows, if another publisher keeps that."""

    def publish(to: Publisher) -> Publication:
        return to.do_publish(manager, output, output.setup_data, output.named_model_ids, output.period)

    try:
        if isinstance(publisher, RemotePublisher) and leader is None:
            decided, outcome = publish(publisher.local), publish(publisher)
            publisher.back_up(may_fill=True)
            _follow(publisher, publisher.local.registry)
            outcome = replace(outcome, detail=f"{decided.detail}\n{outcome.detail}")
        elif isinstance(publisher, ObjectStorePublisher) and leader:
            outcome = publisher.mirror(leader, output)
        elif isinstance(publisher, FileSystemPublisher) and leader and _holds(leader, output):
            outcome = _mirror(publisher, publish(replace(publisher, require_approval=True)), leader)
        else:
            outcome = publish(publisher)
            if isinstance(publisher, RemotePublisher) and leader and _holds(leader, output):
                _follow(publisher, leader)
    except Exception as error:
        return Publication(publisher.tag, False, cause_of(error))
    if not isinstance(outcome, Publication):
        return Publication(publisher.tag, False, f"do_publish should return a Publication, not {outcome!r}.")
    return outcome


def _holds(leader: Registry, output: RLTrainingOutput) -> bool:
    with suppress(AssayError, OSError):  # it has failed, and says why itself
        return publication_key(output.workflow_id, checksum(output.policy_path)) in leader.journal().publication_keys()
    return False


def _follow(publisher: Follower, leader: Registry) -> None:
    if leader.journal().last_switch():
        publisher.follow(leader, may_fill=True)


def _mirror(mirror: FileSystemPublisher, stored: Publication, leader: Registry) -> Publication:
    """The leader decides whether the version that the mirror has `stored` goes live."""
    registry, title = mirror.registry, f"Version {stored.version} of {mirror.name}"
    try:
        _follow(mirror, leader)
    except AssayError as error:
        return replace(stored, detail=f"{title} is stored in {mirror.place}, and is not live. {error}")
    if registry.live_number() == stored.version:
        return replace(stored, detail=f"{title} is live at {registry.live_path}")
    if mirror.require_approval:
        return stored
    return replace(stored, detail=f"{title} is stored in {mirror.place}, and is live once it is in {leader.folder}.")
