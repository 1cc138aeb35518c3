"""The paired difference in value of two policies, on rows that neither learned from."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from assay.commands.compare.contenders import Compared, Contender, gates_in
from assay.commands.compare.decisions import decision_changes
from assay.commands.compare.result import DecisionChanges, PairedDifference
from assay.commands.compare.unseen import unseen_by
from assay.commands.evaluate import MAY_HAVE_SEEN, read_config
from assay.core.config.base import dump
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted, figure
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.prepare.identify import identify
from assay.data.prepare.request import Window
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.evaluator import Evaluator, most_rows_to_judge
from assay.evaluation.models.support import find_gaps
from assay.features.normalization import STATE
from assay.features.options import PreprocessingOptions
from assay.nets.threads import limited_threads
from assay.policy.policy import Policy
from assay.registry.clock import now
from assay.workflow.config import RunConfig
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.evaluate import SAMPLE_ROWS
from assay.workflow.stages.prepare import temporary_log

CONFIDENCE = 0.95
_ASSUMED = "No logged propensity backs these values, so they assume that the features hold all that the logger saw."
_GIVE_A_CONFIG = "name the table to compare them on, with --config or, in Python, config="


def compare(
    a: Compared, b: Compared, *, config: str | os.PathLike[str] | Mapping[str, Any] | None = None
) -> PairedDifference:
    """The value of `b` less that of `a`, on rows that neither learned from, and whose decisions differ.

    Each is a run's output, the folder of a run or a version, or what `evaluate` returns. A model that Assay didn't
    train is taken not to have seen the rows that `evaluate` judged it on. The rows are those of one of the two, unless
    `config`, a path or a mapping, names a table and its reward. Raises a `DataError` where there are no such rows.
    """
    names = [os.fspath(each) if isinstance(each, str | os.PathLike) else name for each, name in ((a, "a"), (b, "b"))]
    first, second = map(Contender.of, (a, b), names)
    if config is None:
        return _on_own_rows(first, second)
    table, names_model = read_config(config)
    if not names_model and (second.log.schema.sequential or not second.log.schema.action_space.labels):
        table = replace(table, model=second.config.model)
    with first.with_rows() as first, second.with_rows() as second, table_of(table, first, second) as arena:
        return paired_difference(Pairing.of(first, second, arena))


@dataclass(frozen=True)
class Arena:
    """A log on which both policies can decide, and what value means there."""

    setup: SetupData
    rows: Dataset
    """Those that may judge."""
    episodes: Episodes
    """The same or, of a huge log, a fair sample."""
    settings: Mapping[str, Any]
    gamma: float

    @classmethod
    def of(cls, log: PreparedLog, settings: Mapping[str, Any], gamma: float, a: Contender, b: Contender) -> "Arena":
        for each in (a, b):
            _require_fit(each, log)
        # A user's own tables may repeat one another's hashes, so only the one that tests is read.
        owner = next((each for each in (a, b) if log is each.log), None)
        rows = owner.judged if owner else log.test if log.split_rule.test_table else log.whole
        if rows is None:
            raise DataError(f"{(owner or b).name} held no rows back. To use others, {_GIVE_A_CONFIG}.")
        features = identify(log, PreprocessingOptions(), 0)
        setup = SetupData(log, features, find_gaps(log, features[STATE], (), 0))
        episodes = rows.load(most_rows_to_judge(rows, setup.problem(), gamma))
        return cls(setup, rows, episodes, settings, gamma)

    def decision_changes(self, a: Contender, b: Contender) -> DecisionChanges:
        """Of the files as they ship."""
        log = self.setup.log
        first, second = (each.given.for_log(log.schema) for each in (a, b))
        return decision_changes(first, second, log.whole.load(SAMPLE_ROWS), self.setup)


@dataclass(frozen=True)
class Pairing:
    a: Contender
    b: Contender
    arena: Arena
    policies: list[Policy]
    episodes: Episodes
    """Those that neither learned from."""
    others: Episodes | None
    """Some of the rest, to fit the estimators' models on."""

    @classmethod
    def of(cls, a: Contender, b: Contender, arena: Arena) -> "Pairing":
        log, episodes = arena.setup.log, arena.episodes
        unseen = [unseen_by(each, log, episodes) for each in (a, b)]
        shared = unseen[0].among & unseen[1].among
        if len(np.unique(episodes.unit[shared])) < LEAST_UNITS:
            found = counted(int(shared.sum()), log.schema.noun)
            raise DataError(
                f"Too few rows are new to both {a.name} and {b.name} ({found}): one learned from what the other held "
                f"back. Split both alike or with cross_fit, or log more and {_GIVE_A_CONFIG}."
            )
        if arena.rows is log.test:
            others: Episodes | None = log.train.load(SAMPLE_ROWS)
        else:
            rest = ~shared & (episodes.unit % (len(episodes) // SAMPLE_ROWS + 1) == 0)
            others = episodes.select(rest) if rest.any() else None
        return cls(a, b, arena, [each.policy for each in unseen], episodes.select(shared), others)


def paired_difference(pairing: Pairing) -> PairedDifference:
    arena, (first, second) = pairing.arena, pairing.policies
    gates = gates_in(arena.settings)
    with limited_threads(ResourceOptions().threads):
        audit = audit_log(arena.setup, gates, arena.settings, 0)
        episodes, problem = audit.fit_to_judge(pairing.episodes, ()), arena.setup.problem()
        evaluator = Evaluator(episodes, problem, arena.gamma, trained_on=pairing.others, audit=audit)
        found = evaluator.compare(second, first)
        is_assumed = not audit.trusted(problem).schema.has_propensities or evaluator.trusts_a_model(first, second)
        decisions = arena.decision_changes(pairing.a, pairing.b)
    difference = found.lift(CONFIDENCE)
    doubts = [doubt.replace("For the baseline:", f"For {pairing.a.name}:") for doubt in found.doubts]
    doubts += [finding.message for finding in audit.findings if finding.blocks]
    warnings = [*filter(None, [found.assumption]), *_warnings(pairing)]
    if is_assumed:
        (doubts if all(gate.require_propensities for gate in gates) else warnings).append(_ASSUMED)
    return PairedDifference(
        names=[pairing.a.name, pairing.b.name],
        values=[found.possible.interval(each, CONFIDENCE) for each in (found.baseline, found.candidate)],
        difference=difference,
        confidence=CONFIDENCE,
        better=None if doubts else "b" if difference.lower > 0 else "a" if difference.upper < 0 else None,
        episodes=episodes.count,
        noun=problem.schema.noun,
        decisions=decisions,
        doubts=doubts,
        warnings=warnings,
        audit=audit.findings,
    )


@contextmanager
def table_of(config: RunConfig, a: Contender, b: Contender) -> Iterator[Arena]:
    """The config's table as it is today, with the features and the actions of both."""
    spec, window = config.input_table_spec, _window(config, a, b)
    if (listed := spec.columns.state_features) is not None:
        features = tuple(dict.fromkeys([*listed, *a.features, *b.features]))
        spec = replace(spec, columns=replace(spec.columns, state_features=features))
    if not spec.split_by_time:  # rows without ids can be placed only under the seed that split them
        spec = replace(spec, split_seed=b.log.split_rule.seed)
    actions = (*a.given.actions, *b.given.actions)
    with temporary_log(replace(config, input_table_spec=spec), actions, window, b.folder or a.folder) as log:
        yield Arena.of(log, dump(config), config.model.horizon.gamma, a, b)


def _window(config: RunConfig, a: Contender, b: Contender) -> Window | None:
    """From where the later one's began, up to the rows that may still lack their rewards."""
    recurring, outcomes = config.recurring, config.input_table_spec.outcomes
    if recurring is None or (latest := recurring.window_of(now(), outcomes)) is None:
        return None
    periods = [each.period for each in (a, b) if each.period]
    then = recurring.window_of(max(periods), outcomes) if periods else None
    return Window(then.start if then else None, latest.end)


def _on_own_rows(a: Contender, b: Contender) -> PairedDifference:
    """On the stored rows of whichever has more to offer or, failing that, on one's table as it is today."""
    _require_one_measure(a, b)
    causes: list[ConfigError | DataError] = []
    with ExitStack() as stack:
        a, b = (stack.enter_context(each.with_rows()) for each in (a, b))

        def paired(arena: Callable[[], AbstractContextManager[Arena]]) -> Pairing | None:
            try:
                return Pairing.of(a, b, stack.enter_context(arena()))
            except (ConfigError, DataError) as cause:
                causes.append(cause)
                return None

        def stored(own: Contender) -> AbstractContextManager[Arena]:
            return nullcontext(Arena.of(own.log, own.settings, own.gamma, a, b))

        def prepared(own: Contender) -> AbstractContextManager[Arena]:
            return table_of(own.config, a, b)

        found = list(filter(None, (paired(partial(stored, each)) for each in (b, a) if each.has_rows)))
        again = filter(None, (paired(partial(prepared, each)) for each in (b, a)))
        if best := max(found, key=lambda pairing: pairing.episodes.count, default=None) or next(again, None):
            return paired_difference(best)
    told = list(dict.fromkeys(map(str, causes[:2])))
    if not (a.has_rows or b.has_rows or a.judged_with or b.judged_with):
        told.insert(0, f"Neither keeps its rows, and their own tables can't compare them: {_GIVE_A_CONFIG}.")
    raise DataError("\n".join(told))


def _require_fit(contender: Contender, log: PreparedLog) -> None:
    schema = log.schema
    if (kind := contender.log.schema.kind) != schema.kind:
        raise DataError(f"{contender.name} is for {kind} actions, and the other's table holds {schema.kind} ones.")
    lacking = [f"feature '{name}'" for name in contender.features if name not in (*schema.numeric, *schema.categorical)]
    lacking += [f"action '{name}'" for name in contender.given.actions if name not in schema.actions]
    if lacking:
        raise DataError(f"{contender.name} needs the {lacking[0]}, which the other's rows lack: {_GIVE_A_CONFIG}.")
    contender.given.for_log(schema)


def _require_one_measure(a: Contender, b: Contender) -> None:
    """Otherwise each may be better by its own."""
    first, second = _measure(a), _measure(b)
    for key in (key for key in first if first[key] != second[key]):
        raise ConfigError(
            f"{a.name} and {b.name} don't mean the same by value: {key} is {first[key]} for one, and {second[key]} for "
            f"the other. To say which counts, {_GIVE_A_CONFIG}."
        )


def _measure(contender: Contender) -> dict[str, object]:
    spec, options = contender.settings["input_table_spec"], contender.settings["reward_options"]
    computed, outcomes = options["custom_reward_expression"] or options["metric_reward_values"], spec.get("outcomes")
    return {
        "the reward": computed or (spec["columns"]["reward"] or "reward").lower(),
        "gamma": figure(contender.gamma) if contender.log.schema.sequential else "0",
        "the time unit of discounting": contender.log.time_unit,
        **{f"outcomes.{key}": outcomes and outcomes[key] for key in ("window", "values")},
    }


def _warnings(pairing: Pairing) -> Iterator[str]:
    a, b = pairing.a, pairing.b
    for each in (each for each in (a, b) if each.given.is_opaque or (each.given.loaded and not each.folder)):
        yield f"{each.name}: {MAY_HAVE_SEEN.format(rows=len(pairing.episodes))}"
    if a.settings.get("budget") != b.settings.get("budget"):
        yield "Their budgets differ, and the values leave costs out."
    if len(pairing.arena.episodes) < pairing.arena.rows.rows:
        yield "To bound memory, these are a random part of the rows that could compare them."
