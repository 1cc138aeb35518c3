"""An earlier run's weights, moved to today's features and actions by name."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from assay.core.errors import ConfigError
from assay.core.files.run_files import SETUP_FILE
from assay.data.schema import LogSchema
from assay.data.setup import SetupData
from assay.features.normalization import ACTION, NormalizationData
from assay.features.preprocessor import Preprocessor
from assay.nets.item_scorer import RandomEffects
from assay.nets.layers import EMBEDDING_SIZE, Embed
from assay.nets.learner import Learner
from assay.training.action_kinds import KINDS
from assay.training.checkpoint import Weights, read_best, weights_of
from assay.training.plan import TrainingPlan
from assay.training.startup.earlier_run import COLD_START, require_same_manager


def carry_weights(plan: TrainingPlan, source: Path, learner: Learner) -> list[str]:
    """Load the best weights of the run in `source` into `learner`, and say what has changed since that run."""
    earlier, today = SetupData.load(source / SETUP_FILE), plan.setup
    manager = plan.manager.tag
    require_same_manager(source, manager)
    weights = {name: each for name, each in read_best(source)[1].items() if not name.startswith(learner.fitted_anew)}
    changes = _action_changes(earlier.log.schema, today.log.schema)
    feature_changes = _feature_changes(earlier, today)
    if learner.optimizer_specs:  # one that is solved in one pass has no use for a starting point
        fresh = weights_of(learner)
        if labels := today.log.schema.action_space.labels:
            _move_actions(learner, weights, fresh, earlier.log.schema.actions, labels)
        if today.log.schema.items:
            _move_terms(plan.manager.build_learner(earlier.problem()), learner, weights, fresh)
        if not _move_features(learner, weights, fresh, earlier, today) and feature_changes:
            raise ConfigError(f"{manager} can't be moved to other features. List those of {source}, {COLD_START}")
        _require_same_shapes(weights, fresh, source)
        learner.load_state_dict(weights)
    return [f"Warm start: {change}." for change in changes + feature_changes]


def _action_changes(earlier: LogSchema, today: LogSchema) -> list[str]:
    if earlier.kind != today.kind or (KINDS[today.kind].fixed_outputs and earlier.actions != today.actions):
        raise ConfigError(
            f"The run in warmstart_path had the {earlier.kind} actions {earlier.actions}, and this one has the "
            f"{today.kind} actions {today.actions}. Use the same action columns, {COLD_START}"
        )
    if (earlier.action_low, earlier.action_high) != (today.action_low, today.action_high):
        return [
            f"the actions ranged from {earlier.action_low} to {earlier.action_high}, and the earlier policy is "
            f"stretched to today's {today.action_low} to {today.action_high}"
        ]
    return _differences("actions", earlier.action_space.labels, today.action_space.labels)


def _feature_changes(earlier: SetupData, today: SetupData) -> list[str]:
    changes = []
    for key, normalization in today.normalization_data_map.items():
        before = earlier.normalization_data_map[key]
        changes += _differences(f"{key} features", list(before.features), list(normalization.features))
        moved = normalization.categorical if key == ACTION else []  # an item's texts are moved value by value
        kept = [name for name in normalization.features if name in before.features and name not in moved]
        if retyped := [name for name in kept if _meaning(before, name) != _meaning(normalization, name)]:
            changes.append(f"{key} features that are encoded differently and start anew: {', '.join(retyped)}")
    return changes


def _differences(what: str, earlier: Sequence[str], today: Sequence[str]) -> list[str]:
    lists = {"new": sorted(set(today) - set(earlier)), "dropped": sorted(set(earlier) - set(today))}
    return [f"{how} {what}: {', '.join(names)}" for how, names in lists.items() if names]


def _move_actions(learner: Learner, weights: Weights, fresh: Weights, earlier: list[str], today: Sequence[str]) -> None:
    """A new action starts as the mean of the earlier ones, so that it is neither favoured nor shunned."""
    for path, module in learner.named_modules():
        if not getattr(module, "is_per_action", False):
            continue
        for name in (name for name in fresh if name.rpartition(".")[0] == path and name in weights):
            if len(weights[name]) * len(today) == len(fresh[name]) * len(earlier):
                runs = weights[name].unflatten(0, (len(earlier), -1))
                weights[name] = _by_label(runs, earlier, today, runs.mean(0)).flatten(0, 1)


def _move_terms(earlier: Learner, today: Learner, weights: Weights, fresh: Weights) -> None:
    """Items, their texts and their crosses keep what was learned of them, and new ones start with no effect."""
    before = dict(earlier.named_modules())
    for path, module in today.named_modules():
        for part, labels in module.labels.items() if isinstance(module, RandomEffects) else ():
            name, known = f"{path}.{part}", before[path].labels[part]
            weights[name] = _by_label(weights[name], known, labels, fresh[name][0])


def _move_features(learner: Learner, weights: Weights, fresh: Weights, earlier: SetupData, today: SetupData) -> bool:
    """A new feature starts with no effect. Says whether any network's inputs could be found."""
    input_layers = list(_input_layers(learner))
    for embeds, first_layer in input_layers:
        read = KINDS[today.log.schema.kind].inputs[: len(embeds)]
        before, now = (
            [(key, label) for key in read for label in _input_labels(setup.normalization_data_map[key])]
            for setup in (earlier, today)
        )
        name = f"{first_layer}.weight"
        others = [("other", index) for index in range(fresh[name].size(1) - len(now))]  # such as a continuous action
        if name in weights and weights[name].size(1) == len(before) + len(others):
            columns = weights[name].t()
            weights[name] = _by_label(columns, before + others, now + others, torch.zeros_like(columns[0])).t()
        for key, embed in zip(read, embeds, strict=False):
            _move_tables(embed, weights, fresh, earlier.normalization_data_map[key], today.normalization_data_map[key])
    return bool(input_layers)


def _move_tables(
    embed: str, weights: Weights, fresh: Weights, earlier: NormalizationData, today: NormalizationData
) -> None:
    def names_by_meaning(normalization: NormalizationData) -> dict[Hashable, str]:
        embedded = Preprocessor(normalization).sources()[normalization.shape.dense :]
        return {_meaning(normalization, name): f"{embed}.tables.{i}.weight" for i, name in enumerate(embedded)}

    tables = {meaning: weights.pop(name) for meaning, name in names_by_meaning(earlier).items() if name in weights}
    for meaning, name in names_by_meaning(today).items():
        # A new table is random: were it zero like the weights that read it, neither would ever get a gradient.
        generator = torch.Generator().manual_seed(0)
        weights[name] = tables.get(meaning, 0.1 * torch.randn(fresh[name].shape, generator=generator))


def _input_layers(learner: Learner) -> Iterator[tuple[list[str], str]]:
    """The paths of each network's `Embed` layers, and of the linear layer that reads them side by side."""
    embeds: list[str] = []
    for path, module in learner.named_modules():
        if isinstance(module, Embed):
            embeds.append(path)
        elif embeds and isinstance(module, nn.Linear):
            yield embeds, path
            embeds = []


def _input_labels(normalization: NormalizationData) -> list[Hashable]:
    """For each value that `Embed` puts out: its feature, and which of that feature's values it is."""
    sources, dense = Preprocessor(normalization).sources(), normalization.shape.dense
    seen: Counter[Hashable] = Counter()
    labels: list[Hashable] = [] if sources else ["no input"]
    for position, name in enumerate(sources):
        meaning = (_meaning(normalization, name), position < dense)
        for _ in range(1 if position < dense else EMBEDDING_SIZE):
            labels.append((meaning, seen[meaning]))
            seen[meaning] += 1
    return labels


def _meaning(normalization: NormalizationData, name: str) -> Hashable:
    spec = normalization.features[name]
    return name, spec.feature_type, spec.embedded, tuple(spec.categories), tuple(spec.possible_values)


def _by_label(rows: Tensor, earlier: Sequence[Hashable], today: Sequence[Hashable], new_row: Tensor) -> Tensor:
    known = dict(zip(earlier, rows, strict=True))
    return torch.stack([known.get(label, new_row) for label in today])


def _require_same_shapes(weights: Weights, fresh: Weights, source: Path) -> None:
    for name in fresh | weights:
        shapes = [list(side[name].shape) if name in side else "absent" for side in (weights, fresh)]
        if shapes[0] != shapes[1]:
            raise ConfigError(
                f"The networks differ from those in {source}: {name} was {shapes[0]}, and is {shapes[1]}. "
                f"Give them the same shape, {COLD_START}"
            )
