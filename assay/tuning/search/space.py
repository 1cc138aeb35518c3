"""The search space of one sweep: its paths and domains, its first points, and random draws from it."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from assay.core.config.base import Config, dump
from assay.core.errors import ConfigError
from assay.tuning.options import DEFAULT_SAMPLES, TuningOptions
from assay.tuning.search.domains import Dimension
from assay.tuning.search.tunables import Params, Setting, TrialConfig, lies_under


@dataclass(frozen=True)
class SearchSpace:
    """Its params are plain values, so that they can be stored. `config` makes a trial's config of them."""

    base: TrialConfig
    dimensions: dict[str, Dimension]

    @property
    def grids(self) -> dict[str, Sequence[Any]]:
        return {path: dimension.choices for path, dimension in self.dimensions.items() if dimension.is_grid}

    @property
    def grid_size(self) -> int:
        return math.prod(map(len, self.grids.values()))

    def variants(self) -> list[TrialConfig]:
        """A config for each manager, network or other union member on offer. They differ in their paths."""
        variants = [self.base]
        for path in sorted(self.dimensions, key=lambda path: path.count(".")):
            if choices := self.dimensions[path].choices:
                variants = [new for old in variants for new in _branch(old, path, choices)]
        return variants

    @property
    def settings(self) -> dict[str, Setting]:
        return {path: setting for variant in self.variants() for path, setting in variant.settings.items()}

    def config(self, params: Params) -> TrialConfig:
        return self.base.with_params(self.as_given(params))

    def as_given(self, params: Params) -> Params:
        """A choice can be an object of the user's, which its plain form would not bring back."""
        given = dict(params)
        for path, plain in params.items():
            for choice in self.dimensions[path].choices:
                if isinstance(choice, Config) and dump(choice) == plain:
                    given[path] = choice
        return given

    def effective(self, params: Params) -> Params:
        """Without the paths that the other values leave no effect."""
        try:
            settings = self.config(params).settings
        except ConfigError:
            return params  # the trial will fail, and record why
        return {path: value for path, value in params.items() if path in settings}

    def identity(self, params: Params) -> str:
        try:
            return self.config(params).identity
        except ConfigError:
            return json.dumps(params, sort_keys=True)

    def first_points(self, points: tuple[Params, ...] | None) -> list[Params]:
        """Complete and without duplicates. None stands for the config's own values."""
        if points is None:
            own = self.base.settings
            return [{path: dump(own[path].value) for path in self.dimensions if path in own}]
        middles = {path: dimension.middle for path, dimension in self.dimensions.items()}
        complete = [self._plain(middles | point) for point in points]
        return list({self.identity(point): point for point in complete}.values())

    def carried_over(self, params: Params) -> Params | None:
        """Another sweep's point in this space: a value that it no longer offers gives way to the config's own."""
        held = {path: value for path, value in params.items() if path in self.dimensions and self._offers(path, value)}
        with suppress(ConfigError):
            self.config(point := self._plain(self.first_points(None)[0] | held))
            return point
        return None

    def count_trials(self, options: TuningOptions) -> int:
        if options.num_samples:
            return options.num_samples
        points = len(self.first_points(options.points_to_evaluate))
        return max(DEFAULT_SAMPLES, points + self.grid_size if self.grids else points)

    def draws(self, round_size: int, seed: int, first_cell: int = 0) -> Iterator[Params]:
        """Endless. Grids are gone through in order; the rest is a Latin hypercube in each round of draws."""
        rng = np.random.default_rng(seed)
        grids = self.grids
        cells = itertools.islice(itertools.cycle(itertools.product(*grids.values())), first_cell, None)
        while True:
            drawn = {path: dimension.stratified(round_size, rng) for path, dimension in self.dimensions.items()}
            for row in range(round_size):
                cell = dict(zip(grids, next(cells), strict=True))
                yield self._plain({path: values[row] for path, values in drawn.items()} | cell)

    def _offers(self, path: str, value: Any) -> bool:
        dimension = self.dimensions[path]
        if dimension.choices:
            return value in dump(dimension.choices)
        return isinstance(value, int | float) and math.isclose(dimension.nearest(value), value)

    def _plain(self, params: Params) -> Params:
        # Population-based training would round a value that was written as an integer.
        whole = [path for path, value in params.items() if type(value) is int and self.dimensions[path].is_real]
        return dump(params | {path: float(params[path]) for path in whole})


def build_space(options: TuningOptions, base: TrialConfig, *, keep_shapes: bool) -> SearchSpace:
    """With `keep_shapes`, the default space holds only what can change while the weights stay."""
    given = {path: _dimension(path, values) for path, values in options.search_space.items()}
    defaults = {}
    if options.use_defaults or (options.use_defaults is None and not given):
        for variant in SearchSpace(base, given).variants():
            for path, setting in variant.settings.items():
                if setting.default_range and (setting.can_change_in_training or not keep_shapes):
                    defaults[path] = Dimension.of(setting.default_range)
    merged = defaults | given
    return SearchSpace(base, {path: merged[path] for path in merged if not lies_under(path, options.exclude)})


def _dimension(path: str, values: Any) -> Dimension:
    try:
        return Dimension.of(values)
    except ValueError as error:
        raise ConfigError(f"tuning.search_space.{path}: {error}") from None


def _branch(config: TrialConfig, path: str, choices: Sequence[Any]) -> list[TrialConfig]:
    setting = config.settings.get(path)
    if setting is None or not isinstance(setting.value, Config):
        return [config]
    try:
        return [config.with_params({path: choice}) for choice in choices]
    except ConfigError as error:
        raise ConfigError(f"tuning.search_space.{path} offers a choice that is not valid. {error}") from None
