"""Decides by the live version, and logs what it did."""

import itertools
import logging
import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from assay.core.errors import AssayError, ConfigError, DataError
from assay.core.records import FORMAT_VERSION
from assay.core.system.support import refuse_on_windows
from assay.data.io.segments import FORMAT_COLUMN, ColumnType
from assay.server.actions.base import Draw, Options
from assay.server.columns import LogColumns, log_folder
from assay.server.draws import uniforms
from assay.server.features import FeatureValues
from assay.server.live import LiveVersion, Served
from assay.server.log_writer import LogWriter
from assay.server.messages import (
    BadRequest,
    Decision,
    DecisionRequest,
    Health,
    OutcomeRequest,
    Unavailable,
    read_message,
)
from assay.server.outcomes import OutcomeRows
from assay.workflow.config import load_run_config
from assay.workflow.serve_options import ServeOptions

POLL_SECONDS = 0.5
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_NOTHING_DECIDES = "No version can decide, and the config has no serve.fallback."

_log = logging.getLogger("assay.server")


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(slots=True)
class _Case:
    """A request that has been checked."""

    request: DecisionRequest
    cells: dict[str, Any]
    values: FeatureValues
    options: Options
    distribution: Any = None
    """The version's, once it has been asked."""


class Decider:
    """What `assay serve` does, in your own process. Threads may share one; each process makes its own.

    `config` is the config file, and `settings` are those of `--set`. A simulation gives its own `clock`.
    """

    def __init__(
        self, config: str | os.PathLike[str], settings: Iterable[str] = (), *, clock: Callable[[], datetime] = _now
    ) -> None:
        refuse_on_windows("Decider")
        path = Path(config).absolute()
        run = load_run_config(path, settings)
        self.options, self._columns, spec = run.serve or ServeOptions(), LogColumns(run), run.input_table_spec
        self._live = LiveVersion(run, self._columns)
        if self._live.registry is None and self.options.fallback is None:
            raise ConfigError("There is nothing to decide by. Give serve.fallback, a FileSystemPublisher, or both.")
        self._name = self._live.registry.name if self._live.registry else path.stem
        folders = [log_folder(spec.table_name, "input_table_spec.table_name", path.parent)]
        layouts = [self._columns.layout]
        self._events = OutcomeRows(spec.outcomes, self._columns) if spec.outcomes else None
        if spec.outcomes and self._events:
            folders.append(log_folder(spec.outcomes.table_name, "input_table_spec.outcomes.table_name", path.parent))
            layouts.append(self._events.layout)
            if folders[0].is_relative_to(folders[1]) or folders[1].is_relative_to(folders[0]):
                raise ConfigError("table_name and outcomes.table_name each need a folder that doesn't hold the other.")
        self._writers = list(map(LogWriter, folders, layouts))
        self.counts: Counter[tuple[str, ...]] = Counter()
        """For metrics: by a name and its labels' values."""
        self._clock, self._last_time, self._lock = clock, _EPOCH, threading.Lock()
        self._ids = map(f"a{secrets.token_hex(10)}-{{}}".format, itertools.count())
        self._process, self._closed = os.getpid(), threading.Event()
        chores = [self._live.refresh, *(writer.maintain for writer in self._writers)]
        self._threads = [threading.Thread(target=self._repeat, args=[chore], daemon=True) for chore in chores]
        for thread in self._threads:
            thread.start()

    def decide(
        self,
        features: Mapping[str, Any],
        *,
        decision_id: str | int | None = None,
        unit_id: str | int | None = None,
        mdp_id: str | int | None = None,
        allowed: Sequence[Any] | None = None,
        candidates: Sequence[Any] | None = None,
    ) -> Decision:
        """It has been logged when this returns. Bad arguments raise a `DataError`, and a full disk an `AssayError`."""
        ids = {"decision_id": decision_id, "unit_id": unit_id, "mdp_id": mdp_id}
        fields = {"features": features, "allowed": allowed, "candidates": candidates, **ids}
        (result,) = self.decide_all([read_message(DecisionRequest, fields)])
        if isinstance(result, AssayError):
            raise result
        return result

    def outcome(
        self,
        decision_id: str | int | None,
        values: Mapping[str, float],
        *,
        outcome_id: str | int | None = None,
        unit_id: str | int | None = None,
        position: float | None = None,
    ) -> str:
        """Log an event, and return its id."""
        fields = {"decision_id": decision_id, "values": values, "outcome_id": outcome_id, "unit_id": unit_id}
        return self.store_outcome(read_message(OutcomeRequest, fields | {"position": position}))

    def health(self) -> Health:
        """Whether it is `ready`, the live `policy_version`, and any `problems`."""
        number, faults = self._live.served.number, list(filter(None, self.log_failures.values()))
        faults += [_NOTHING_DECIDES] * (number is None and self.options.fallback is None)
        return Health(ready=not faults, policy_version=number, problems=[*faults, *filter(None, [self._live.problem])])

    @property
    def log_failures(self) -> dict[str, str | None]:
        return {log: writer.failure for log, writer in zip(("decisions", "outcomes"), self._writers, strict=False)}

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()
        for writer in self._writers:
            writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def decide_all(self, requests: Sequence[DecisionRequest]) -> list[Decision | AssayError]:
        """With one call of the version and one write. Each request has its own result."""
        self._check_open()
        served = self._live.served
        results: list[Any] = [self._checked(request, served) for request in requests]
        self._ask_version([each for each in results if isinstance(each, _Case) and each.options.suit_version], served)
        rows = {}
        for place, case in enumerate(results):
            if isinstance(case, _Case) and case.distribution is None and self.options.fallback is None:
                results[place] = Unavailable(_NOTHING_DECIDES)
            elif isinstance(case, _Case):
                results[place], rows[place] = self._decided(case, served)
        try:
            if rows:
                self._writers[0].append([row for own in rows.values() for row in own])
        except Unavailable as error:
            return [error if place in rows else result for place, result in enumerate(results)]
        for row, *_ in rows.values():
            arm = "version" if row[self._columns.version] else "fallback"
            self.counts["decisions", str(served.number or ""), arm] += 1
        return results

    def store_outcome(self, request: OutcomeRequest) -> str:
        self._check_open()
        if self._events is None:
            raise BadRequest("values", "can't be stored, since the config has no input_table_spec.outcomes.")
        outcome_id = request.outcome_id or next(self._ids)
        self._writers[1].append([self._events.row(request, outcome_id, self._time())])
        self.counts[("outcomes",)] += 1
        return outcome_id

    def _checked(self, request: DecisionRequest, served: Served) -> _Case | AssayError:
        columns, writer = self._columns, self._writers[0]
        try:
            if served.policy is None and self.options.fallback is None:
                raise Unavailable(_NOTHING_DECIDES)
            self._check_ids(request)
            actions, types = served.actions, writer.types
            new: dict[str, ColumnType] = {columns.unit: "text"} if request.unit_id and columns.unit not in types else {}
            cells, options = served.features.logged(request.features, types, new), actions.options(request, types)
            for column, kind in options.types.items():
                if (settled := types.get(column)) is None:
                    new[column] = kind
                elif settled != kind:
                    raise BadRequest(actions.field, f"the log holds actions of another kind in '{column}'.")
            case = _Case(request, cells, served.features.values(cells, types), options)
            if not new:
                return case
            writer.declare(new)  # only now, so that a request that is refused settles nothing
            if lost := [name for name in new if name not in writer.types]:
                raise BadRequest(lost[0], "the log has that column in another case. Use its spelling.")
            return self._checked(request, served)
        except AssayError as error:
            return error

    def _check_ids(self, request: DecisionRequest) -> None:
        if request.mdp_id and self._columns.episode is None:
            raise BadRequest("mdp_id", "the config has no episodes. Name input_table_spec.columns.mdp_id.")
        if self._columns.episode and not (request.mdp_id or request.unit_id):
            raise BadRequest("unit_id", "is required, since a unit's decisions make an episode.")

    def _ask_version(self, cases: Sequence[_Case], served: Served) -> None:
        """Where the version fails on a request, the fallback decides, and is logged as having done so."""
        if not cases or served.policy is None:
            return
        actions = served.actions
        states = actions.states(*served.features.arrays([c.values for c in cases]), [c.options for c in cases])
        try:
            distributions = actions.distributions(served.policy.outputs(states))
        except DataError as error:
            for case in cases if cases[1:] else ():
                self._ask_version([case], served)
            if not cases[1:]:
                self._count_trouble(("version_failures", str(served.number)), f"Version {served.number} fails: {error}")
            return
        for case, distribution in zip(cases, distributions, strict=True):
            case.distribution = distribution
            for name in served.features.unlisted.difference(case.cells):
                self._count_trouble(("absent_features", name), f"Requests lack '{name}', so it counts as missing.")

    def _decided(self, case: _Case, served: Served) -> tuple[Decision, list[dict[str, Any]]]:
        request, columns = case.request, self._columns
        decision_id = request.decision_id or next(self._ids)
        has_version = case.distribution is not None
        share = self.options.holdback if has_version else 0.0
        arm, *noise = uniforms(1 + served.actions.uniform_count, "decision", self._name, served.number, decision_id)
        if columns.episode and share:  # without the version, so that a unit stays in its arm
            (arm,) = uniforms(1, "unit", self._name, request.unit_id or request.mdp_id)
        held_back = arm < share
        number = served.number if has_version and not held_back else None
        draw = served.actions.draw(case.options, case.distribution, number is None, noise)
        # A unit's arm is known before its next decision, which is then drawn from that arm alone.
        fallback_share = float(number is None) if columns.episode or not has_version else share
        probability, (places, of_places) = _mixed(draw, fallback_share), served.actions.by_place(draw, fallback_share)
        time = self._time()
        row = {
            FORMAT_COLUMN: FORMAT_VERSION,
            columns.id: decision_id,
            columns.time: time,
            **case.cells,
            **draw.cells,
            columns.probability: probability,
            columns.version: number and str(number),
            columns.held_back_from: str(served.number) if held_back else None,
            columns.holdback_share: share,
        }
        if request.unit_id:
            row[columns.unit] = request.unit_id
        if columns.episode:
            row[columns.episode] = request.mdp_id or request.unit_id
        if columns.step:  # workers share no counter, and only the order matters
            row[columns.step] = (time - _EPOCH) // _MICROSECOND
        if columns.weight:
            row[columns.weight] = 1
        if columns.slate:
            row[columns.slate] = decision_id
        answer: dict[str, Any] = {"decision_id": decision_id, "probability": probability, "policy_version": number}
        return Decision(**answer, **draw.answer, **of_places), [row | cells for cells in places]

    def _time(self) -> datetime:
        """Later than the last, since an episode's rows are ordered by it."""
        with self._lock:
            self._last_time = max(self._clock().astimezone(UTC), self._last_time + _MICROSECOND)
            return self._last_time

    def _check_open(self) -> None:
        if self._closed.is_set() or os.getpid() != self._process:
            raise ConfigError("This Decider is closed, or another process made it. Make one in each, after any fork.")

    def _count_trouble(self, key: tuple[str, ...], message: str) -> None:
        if not self.counts[key]:
            _log.warning(message)
        self.counts[key] += 1

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._closed.wait(POLL_SECONDS):
            try:
                chore()
            except Exception:  # a thread that died would leave a withdrawn version in service
                _log.exception("The work in the background failed, and is tried again.")


def _mixed(draw: Draw, share: float) -> float | None:
    """The action's probability where the fallback decides with the chance `share`."""
    if share == 1:
        return draw.by_fallback
    return None if draw.by_version is None else (1 - share) * draw.by_version + share * draw.by_fallback
