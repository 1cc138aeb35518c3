"""The settings that a sweep can reach, by dotted path, and the config that a set of values makes."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args, get_type_hints

from assay.core.config.base import Config, dump, parse
from assay.core.config.fields import Tunable
from assay.data.batches.options import ReaderOptions
from assay.model_managers.base import ModelManager
from assay.model_managers.union import AnyModelManager
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.tuning.options import Range

Params = dict[str, Any]
"""Values by path. A path leaves out unions' tags, and starts inside the manager or with a section's name."""

MODEL = "model"
"""The path of the manager as a whole."""
SECTIONS = ("reader_options", "trainer_options")
_type_hints: Callable[..., dict[str, Any]] = functools.cache(get_type_hints)


@dataclass(frozen=True)
class Setting:
    """A field of a config, however deeply nested."""

    hint: Any
    value: Any
    tunable: Tunable | None

    @property
    def default_range(self) -> Range | None:
        declared = vars(self.tunable) if self.tunable else {}
        ranges = {kind: values for kind, values in declared.items() if values and kind in vars(Range())}
        return Range(**ranges) if ranges else None

    @property
    def can_change_in_training(self) -> bool:
        """Whether training can go on from a checkpoint that was made with another value."""
        return bool(self.tunable and not self.tunable.shapes_network) and not isinstance(self.value, Config)


@dataclass(frozen=True)
class TrialConfig:
    """The parts of a run's config in which trials can differ."""

    model: ModelManager
    reader_options: ReaderOptions = field(default_factory=ReaderOptions)
    trainer_options: TrainerOptions = field(default_factory=TrainerOptions)

    def put_into(self, plan: TrainingPlan) -> TrainingPlan:
        return replace(
            plan, manager=self.model, reader_options=self.reader_options, trainer_options=self.trainer_options
        )

    @functools.cached_property
    def settings(self) -> dict[str, Setting]:
        """Every field of the manager that has an effect, and the declared tunables of the other sections."""
        idle = self.model.idle_keys()
        settings = {MODEL: Setting(ModelManager, self.model, Tunable(shapes_network=True))}
        settings |= {path: setting for path, setting in _walk(self.model, "") if not lies_under(path, idle)}
        for section in SECTIONS:
            found = _walk(getattr(self, section), f"{section}.")
            settings |= {path: setting for path, setting in found if setting.tunable}
        return settings

    @property
    def identity(self) -> str:
        """Equal for two configs that would train alike."""
        return json.dumps(dump([self.model, self.reader_options, self.trainer_options]))

    def with_params(self, params: Params) -> "TrialConfig":
        """Raises `ConfigError`. A path is skipped where another value, such as the manager, leaves it no effect."""
        config = self
        for path in sorted(params, key=lambda path: (not _is_switch(params[path]), path.count("."))):
            setting = config.settings.get(path)
            if setting and dump(setting.value) != params[path]:
                config = config._with_value(path, params[path])
        parts = {name: getattr(config, name) for name in (MODEL, *SECTIONS)}
        return TrialConfig(**{name: parse(type(part), part, key=name) for name, part in parts.items()})

    def _with_value(self, path: str, value: object) -> "TrialConfig":
        if path == MODEL:
            return replace(self, model=parse(AnyModelManager, value, key=MODEL))
        names = path.split(".")
        return _replaced(self, names if names[0] in SECTIONS else [MODEL, *names], value)


def lies_under(path: str, parents: Iterable[str]) -> bool:
    return any(path == parent or path.startswith(f"{parent}.") for parent in parents)


def _is_switch(value: object) -> bool:
    """Tags and flags are set first, since they decide which other paths there are."""
    return isinstance(value, bool | str | Mapping | Config)


def _replaced(config: Any, names: list[str], value: object) -> Any:
    name, *deeper = names
    earlier = getattr(config, name)
    if deeper:
        return replace(config, **{name: _replaced(earlier, deeper, value)})
    changed = replace(config, **{name: value})
    # A tag or a mapping must become a config at once, so that the paths under it can be set.
    return parse(type(config), changed) if isinstance(earlier, Config) else changed


def _walk(config: Config, prefix: str) -> Iterator[tuple[str, Setting]]:
    hints = _type_hints(type(config), include_extras=True)
    for name in (declared.name for declared in dataclasses.fields(config)):
        value = getattr(config, name)
        yield prefix + name, Setting(hints[name], value, _find_tunable(hints[name]))
        if isinstance(value, Config):
            yield from _walk(value, f"{prefix}{name}.")


def _find_tunable(hint: object) -> Tunable | None:
    if isinstance(hint, Tunable):
        return hint
    return next(filter(None, map(_find_tunable, get_args(hint))), None)
