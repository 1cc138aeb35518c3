"""Working out what the report draws: who gets what, how that differs from the logger, and which features drive it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from assay.core.arrays import Flags, Rows
from assay.core.errors import AssayError
from assay.core.files.run_files import EXPLANATION_FILE
from assay.core.results.explanation import Behaviour, Explanation, Spending
from assay.data.episodes import Episodes
from assay.data.setup import SetupData
from assay.features.normalization import STATE
from assay.features.spec import FeatureSpec
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import blocks, by_block
from assay.policy.out_of_fold import draws_of
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.rules.approximation import groups_of
from assay.validators.action_shift import changed_decisions
from assay.validators.base import Validator
from assay.validators.segment_check import SegmentCheck
from assay.validators.segments import segments_by_value

MOST_ROWS = 200_000
MOST_CELLS = 2**24
"""Of a table of rows by actions."""
SHUFFLED_ROWS = 40_000
"""In all, shared between the features."""
FEWEST_ROWS_A_FEATURE = 200
ROWS_A_CALL = 2000
SEGMENTING_FEATURES = 2
FEATURES_IN_RULES = 6


def explain(
    policy: Policy,
    episodes: Episodes,
    setup: SetupData,
    validators: Sequence[Validator],
    folder: Path | None,
    spending: Spending | None = None,
) -> Explanation:
    """It is stored in any `folder`. Its segments are the validators', then those of the strongest features."""
    episodes = _sample(episodes, max(len(setup.log.schema.actions), int(episodes.states.widths.mean()), 1))
    schema, states = setup.log.schema, episodes.states.take(slice(len(episodes)))
    space, changed = schema.action_space, changed_decisions(policy, episodes, schema)
    action = episodes.action
    logged = by_block(lambda rows, some: space.expected_values(space.certain(action[rows], some), some), states)
    chosen = by_block(lambda _, some: space.expected_values(policy(some), some), states)

    def behaviour(name: str, rows: Flags) -> Behaviour:
        weight = episodes.row_weight[rows]
        return Behaviour(
            name=name,
            rows=int(rows.sum()),
            changed=float(np.average(changed[rows], weights=weight)),
            logged=np.average(logged[rows], 0, weight).tolist(),
            policy=np.average(chosen[rows], 0, weight).tolist(),
        )

    influence = _influence(policy, episodes.representative_states().take(slice(len(episodes))), space)
    features = setup.normalization_data_map[STATE]
    strongest = [name for name, moved in influence.items() if moved and space.labels][:FEATURES_IN_RULES]
    segments = _named_segments(validators, episodes) | _feature_segments(states, influence, features.features)
    explanation = Explanation(
        actions=schema.actions,
        overall=behaviour("All decisions", np.ones(len(episodes), bool)),
        segments=[behaviour(name, rows) for name, rows in segments.items() if rows.any()],
        influence=influence,
        groups=groups_of(states, chosen, episodes.row_weight, schema, features, strongest),
        spending=spending,
    )
    if folder:
        explanation.save(folder / EXPLANATION_FILE)
    return explanation


def _sample(episodes: Episodes, actions: int) -> Episodes:
    """Those with the lowest hashes are a fair sample, also of the folds."""
    most_rows = min(MOST_ROWS, MOST_CELLS // actions)
    if len(episodes) <= most_rows:
        return episodes
    draw = draws_of(episodes.states)[: len(episodes)]
    return episodes.select(draw[episodes.first_row] <= np.partition(draw, most_rows)[most_rows])


def _influence(policy: Policy, states: States, space: ActionSpace) -> dict[str, float]:
    """Permutation importance: how far the policy's decisions move when one feature is shuffled."""
    rng = np.random.default_rng(0)
    features = max(len(states.numeric) + len(states.categorical), 1)
    in_all = min(SHUFFLED_ROWS, MOST_CELLS // max(int(states.widths.mean()), 1))
    sample = states.take(rng.permutation(len(states))[: max(in_all // features, FEWEST_ROWS_A_FEATURE)])

    @cache
    def unshuffled(copies: int) -> list[tuple[Rows, Decisions]]:
        repeated = sample.joined(*[sample] * (copies - 1))
        return [(rows, policy(repeated.take(rows))) for rows in blocks(repeated)]

    moved, shuffles = dict[str, float](), _shuffles(sample, space, rng)
    # A call costs something for each feature, so the small samples of a wide table go together.
    while group := dict(islice(shuffles, max(ROWS_A_CALL // len(sample), 1))):
        first, *others = group.values()
        shuffled, distances = first.joined(*others), np.zeros(len(group) * len(sample))
        for rows, before in unshuffled(len(group)):
            distances[rows] = space.distance(before, policy(shuffled.take(rows)))
        moved |= zip(group, distances.reshape(len(group), -1).mean(1).tolist(), strict=True)
    return dict(sorted(moved.items(), key=lambda item: -item[1]))


def _shuffles(states: States, space: ActionSpace, rng: np.random.Generator) -> Iterator[tuple[str, States]]:
    for name, numbers in states.numeric.items():
        yield name, replace(states, numeric=states.numeric | {name: rng.permutation(numbers)})
    for name, texts in states.categorical.items():
        yield name, replace(states, categorical=states.categorical | {name: rng.permutation(texts)})
    yield from space.shuffled_features(states, rng)


def _named_segments(validators: Sequence[Validator], episodes: Episodes) -> dict[str, Flags]:
    segments: dict[str, Flags] = {}
    for validator in validators:
        if isinstance(validator, SegmentCheck):
            with suppress(AssayError):  # the validator's own answer says what is wrong
                segments |= {name: among[episodes.episode] for name, among in validator.members(episodes).items()}
    return segments


def _feature_segments(states: States, influence: dict[str, float], specs: dict[str, FeatureSpec]) -> dict[str, Flags]:
    """They name only values that the policy stores anyway, since the report is published."""
    columns = {name: values for name, values in {**states.numeric, **states.categorical}.items() if values.ndim == 1}
    strongest = [name for name in influence if influence[name] and name in columns and not specs[name].is_identifier]
    segments: dict[str, Flags] = {}
    for name in strongest[:SEGMENTING_FEATURES]:
        segments |= segments_by_value(name, columns[name], specs[name].categories if specs[name].is_text else None)
    return segments
