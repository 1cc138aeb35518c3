"""The model-based searchers, behind one interface that speaks in params."""

import copy
import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import BasicVariantGenerator, Searcher

from assay.core.config.base import dump
from assay.core.errors import ConfigError
from assay.tuning.objective import Objective
from assay.tuning.options import TuningOptions
from assay.tuning.search.schedulers import check_keywords
from assay.tuning.search.space import SearchSpace
from assay.tuning.search.tunables import Params

MOST_RANDOM_STARTS = 10


class ModelBasedSearcher:
    """One of Ray's searchers. It sees a choice as its index, since searchers mangle lists and mappings."""

    def __init__(self, searcher: Searcher, space: SearchSpace, objective: Objective) -> None:
        self._searcher, self._objective = searcher, objective
        self._domains = {path: dimension.domain for path, dimension in space.dimensions.items()}
        self._choices = {path: dump(each.choices) for path, each in space.dimensions.items() if each.choices}
        indices = {path: tune.choice(range(len(choices))) for path, choices in self._choices.items()}
        if not searcher.set_search_properties(objective.best_key, objective.mode, self._domains | indices):
            raise ValueError("it has a space of its own. Make it without one, and use tuning.search_space")

    def ask(self, name: str) -> Params | str | None:
        """Params, `Searcher.FINISHED`, or None where the searcher waits for a trial to end."""
        answer = self._searcher.suggest(name)
        if not isinstance(answer, dict):
            return answer
        return {
            path: self._choices[path][answer[path]] if path in self._choices else domain.cast(answer[path])
            for path, domain in self._domains.items()
        }

    def tell(self, name: str, value: float | None) -> None:
        """The outcome of what `ask` gave. None is a failure."""
        result = None if value is None else {self._objective.best_key: value}
        self._searcher.on_trial_complete(name, result, error=value is None)

    def tell_unasked(self, params: Params, value: float | None) -> None:
        """The outcome of a first point. One outside the space means nothing to the searcher."""
        if all(path in params and self._holds(path, params[path]) for path in self._domains):
            indices = {path: choices.index(params[path]) for path, choices in self._choices.items()}
            # Optuna refuses a value between steps, and not every searcher takes points at all.
            with suppress(NotImplementedError, ValueError):
                self._searcher.add_evaluated_point(params | indices, value, error=value is None)

    def save(self, folder: Path) -> None:
        self._searcher.save_to_dir(str(folder))

    def restore(self, folder: Path) -> None:
        try:
            self._searcher.restore_from_dir(str(folder))
        except RuntimeError:
            raise ConfigError(f"The searcher left no state in {folder} to resume from. Use --reset.") from None

    def _holds(self, path: str, value: Any) -> bool:
        if path in self._choices:
            return value in self._choices[path]
        return isinstance(value, int | float) and self._domains[path].is_valid(value)


def build_searcher(
    options: TuningOptions, space: SearchSpace, objective: Objective, seed: int
) -> ModelBasedSearcher | None:
    """None for random search, which the space does itself."""
    if options.searcher_kwargs and options.searcher not in ("hyperopt", "optuna"):
        raise ConfigError("tuning.searcher_kwargs is for the searchers named hyperopt and optuna. Remove it.")
    if options.searcher == "random":
        return None
    if isinstance(options.searcher, BasicVariantGenerator):
        raise ConfigError(
            "tuning.searcher: write 'random' in place of BasicVariantGenerator. "
            "Its arguments are seed, tuning.points_to_evaluate and tuning.max_concurrent_trials here."
        )
    # The libraries start with 10 and 20 random trials, which is all that a small sweep has.
    random_starts = min(max(space.count_trials(options) // 2, 2), MOST_RANDOM_STARTS)
    try:
        return ModelBasedSearcher(_searcher(options, random_starts, seed), space, objective)
    except ConfigError:
        raise
    except (AssertionError, TypeError, ValueError) as error:
        raise ConfigError(f"tuning.searcher can't be set up: {error}.") from None


def _searcher(options: TuningOptions, random_starts: int, seed: int) -> Searcher:
    kwargs = options.searcher_kwargs
    if options.searcher == "hyperopt":
        from assay.tuning.search.hyperopt_search import HyperOptWithPoints

        check_keywords("searcher_kwargs", kwargs, ["n_initial_points", "gamma", "random_state_seed"])
        return HyperOptWithPoints(**{"n_initial_points": random_starts, "random_state_seed": seed} | kwargs)
    if options.searcher == "optuna":
        import optuna
        from ray.tune.search.optuna import OptunaSearch

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler
        check_keywords("searcher_kwargs", kwargs, list(inspect.signature(sampler).parameters))
        return OptunaSearch(sampler=sampler(**{"n_startup_trials": random_starts, "seed": seed} | kwargs))
    return copy.deepcopy(options.searcher)  # the caller's stays fit for another sweep
