"""Identifies a log's features, on a bounded sample of its train split."""

from collections.abc import Mapping
from dataclasses import replace

from assay.core.errors import ConfigError, DataError, suggest
from assay.data.actions.union import ACTION_COLUMNS
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.features.identify import check_overrides, identify_features, overridden_types
from assay.features.normalization import ACTION, STATE, NormalizationData
from assay.features.options import PreprocessingOptions
from assay.features.reagent import read_reagent_normalization

Normalizations = dict[str, NormalizationData]


def identify(
    log: PreparedLog, options: PreprocessingOptions, seed: int, earlier: Mapping[str, NormalizationData] | None = None
) -> Normalizations:
    """A feature that `earlier` has too keeps its preprocessing, unless the options now say otherwise."""
    identified = _from_sample(log, options, seed)
    check_overrides(options, identified.values())
    unchanged = {key: _not_overridden(data, options) for key, data in (earlier or {}).items()}
    if ACTION in unchanged:
        unchanged[ACTION] = ACTION_COLUMNS[log.schema.kind].lasting(unchanged[ACTION])
    for kept in (unchanged, _from_files(options, identified)):
        identified = {key: data.keeping(kept[key]) if key in kept else data for key, data in identified.items()}
    return identified


def require_features(given: Mapping[str, NormalizationData], schema: LogSchema) -> None:
    """Raise unless the log has each feature that was identified elsewhere, in the same form."""
    state = given[STATE]
    for names, present, form in (
        (state.numeric, schema.numeric, "numbers"),
        (state.categorical, schema.categorical, "text"),
    ):
        for name in sorted(set(names) - set(present)):
            found = (
                "holds something else" if name in (*schema.numeric, *schema.categorical) else "is not in state_features"
            )
            raise DataError(
                f"The given features need '{name}' as {form}, and that column {found}. "
                "Supply it as before, or let the features be identified afresh."
            )
    for name in state.numeric:
        if (size := schema.vector_sizes.get(name, 1)) != (due := state.vector_sizes.get(name, 1)):
            raise DataError(f"The given features need '{name}' to hold {due} numbers to a row, and it holds {size}.")
    ACTION_COLUMNS[schema.kind].require_features(given, schema)


def _not_overridden(data: NormalizationData, options: PreprocessingOptions) -> NormalizationData:
    types = overridden_types(options, data.vector_sizes)
    kept = {name: spec for name, spec in data.features.items() if types.get(name) in (None, spec.feature_type)}
    return replace(data, features=kept)


def _from_sample(log: PreparedLog, options: PreprocessingOptions, seed: int) -> Normalizations:
    schema = log.schema
    episodes = log.train.load(options.num_samples, seed)
    states = episodes.states.take(slice(len(episodes)))
    units = episodes.unit[episodes.episode]
    state = identify_features(states.numeric, states.categorical, options, units, episodes.row_weight)
    return {STATE: state, **ACTION_COLUMNS[schema.kind].identify(states, episodes.action, schema, options, seed)}


def _from_files(options: PreprocessingOptions, identified: Normalizations) -> Normalizations:
    given: Normalizations = {}
    for key, path in options.normalization_files.items():
        where = f"preprocessing_options.normalization_files.{key}"
        if key not in identified:
            raise ConfigError(f"{where} is for parametric actions. Others need no preprocessing, so remove it.")
        given[key] = read_reagent_normalization(path)
        numbers = identified[key].scalars
        for name in given[key].features:
            if name not in numbers:
                raise ConfigError(f"{where} has '{name}', which is no numeric feature here. {suggest(name, numbers)}")
            if name in options.feature_overrides:
                raise ConfigError(f"{where} and feature_overrides both set the type of '{name}'. Keep one.")
    return given
