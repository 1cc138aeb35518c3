"""Chooses each feature's type from a sample of its values, and fits it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats, Integers
from assay.core.errors import ConfigError, DataError, suggest
from assay.core.wording import counted
from assay.features.fitting import coarsened, far_values, fit_number, is_well_shaped
from assay.features.look_alikes import look_alikes, spelled_out
from assay.features.normalization import NormalizationData, element_names, split_vectors
from assay.features.options import PreprocessingOptions
from assay.features.personal import identifies_people, shared_texts
from assay.features.spec import FeatureSpec, FeatureType, present_values

_DECILES = np.linspace(0.1, 0.9, 9)


def identify_features(
    numeric: Mapping[str, Floats],
    categorical: Mapping[str, NDArray[np.object_]],
    options: PreprocessingOptions,
    units: Integers | None = None,
    weight: Floats | None = None,
) -> NormalizationData:
    """Columns are as in `States`, and `units` numbers each row's unit.

    Only a feature's shares go by each row's `weight`. Any scale serves a network, and privacy counts real rows.

    Overrides of other features are passed over: see `check_overrides`.
    """
    vector_sizes = {name: values.shape[1] for name, values in numeric.items() if values.ndim == 2}
    columns: dict[str, NDArray[Any]] = {**split_vectors(numeric), **categorical}
    overrides = overridden_types(options, vector_sizes)
    for vector, size in vector_sizes.items():
        if clashes := [name for name in element_names(vector, size) if name in numeric or name in categorical]:
            raise DataError(f"The column '{clashes[0]}' is named like an element of the vector '{vector}'. Rename it.")
    features = {}
    for name, values in columns.items():
        spec = _identify(name, values, overrides.get(name), options, units)
        shares = spec.histogram(values, weight).tolist()
        features[name] = replace(spec, missing=shares[-1], shares=shares)
    warnings = [text for name, values in columns.items() for text in _warnings(name, values, features[name])]
    return NormalizationData(features=features, vector_sizes=vector_sizes, warnings=warnings)


def overridden_types(options: PreprocessingOptions, vector_sizes: Mapping[str, int]) -> dict[str, FeatureType]:
    """A vector's type stands for each element that has none of its own."""
    types = options.feature_overrides
    return {name: types[v] for v, size in vector_sizes.items() if v in types for name in element_names(v, size)} | types


def check_overrides(options: PreprocessingOptions, identified: Iterable[NormalizationData]) -> None:
    names = [name for data in identified for name in (*data.vector_sizes, *data.features)]
    for name in options.feature_overrides:
        if name not in names:
            raise ConfigError(
                f"preprocessing_options.feature_overrides: '{name}' is no feature. {suggest(name, names)}"
            )


def _identify(
    name: str, values: NDArray[Any], override: FeatureType | None, options: PreprocessingOptions, units: Integers | None
) -> FeatureSpec:
    present = present_values(values)
    is_text = values.dtype == object
    usable = present if is_text else present[np.isfinite(present)]
    _check_override(name, usable, override)
    if override is None and identifies_people(name, usable):
        spec = FeatureSpec(feature_type="ENUM", is_text=is_text, is_identifier=True)
    elif is_text:
        spec = _fit_text(values, override is not None, options, units)
    elif override == "ENUM":
        spec = _fit_codes(usable, options)
    elif len(usable) == 0 or usable.min() == usable.max():
        spec = FeatureSpec(feature_type=override or "BINARY", stddev=0.0, quantiles=[0.0, 1.0])
    else:
        spec = fit_number(coarsened(usable), override, options)[0] if override else _choose(usable, options)
    if spec.feature_type != "ENUM" and len(usable):
        spec = replace(spec, bin_edges=np.unique(np.quantile(coarsened(usable), _DECILES, method="lower")).tolist())
    return spec


def _choose(values: Floats, options: PreprocessingOptions) -> FeatureSpec:
    """The first type that fits. Plain scaling keeps distances, so it is given up only for long tails."""
    distinct = np.unique(values)
    if np.array_equal(distinct, [0, 1]):
        return fit_number(values, "BINARY", options)[0]
    if distinct[0] >= 0 and distinct[-1] <= 1:
        return fit_number(values, "PROBABILITY", options)[0]
    if len(distinct) <= options.max_unique_enum_values and (distinct == np.round(distinct)).all():
        return _fit_codes(values, options)
    values = coarsened(values)
    if not is_well_shaped(values):
        if not options.skip_box_cox:
            spec, transformed = fit_number(values, "BOXCOX", options)
            if is_well_shaped(transformed):
                return spec
        if not options.skip_quantiles:
            return fit_number(values, "QUANTILE", options)[0]
    return fit_number(values, "CONTINUOUS", options)[0]


def _fit_codes(values: Floats, options: PreprocessingOptions) -> FeatureSpec:
    counts = Counter(values.tolist())
    least = options.min_category_count if len(counts) > options.max_unique_enum_values else 1
    kept = _commonest({value: rows for value, rows in counts.items() if rows >= least}, options)
    return FeatureSpec(feature_type="ENUM", embedded=len(kept) > options.max_unique_enum_values, possible_values=kept)


def _fit_text(
    values: NDArray[np.object_], is_declared: bool, options: PreprocessingOptions, units: Integers | None
) -> FeatureSpec:
    """A column that the user declared an ENUM holds no personal data, so only rarity costs a text its slot."""
    given = values != ""
    counts = Counter(values[given].tolist())
    if len(counts) == 1 and given.all():  # as an input it would be a bias, which another value would take away
        return FeatureSpec(feature_type="ENUM", is_text=True, stddev=0.0)
    if is_declared:
        fit: Collection[str] = [text for text, rows in counts.items() if rows >= options.min_category_count]
    else:
        fit = shared_texts(values[given], None if units is None else units[given], options.min_category_count)
    kept = _commonest({text: counts[text] for text in fit}, options)
    embedded = len(kept) > options.max_unique_enum_values
    return FeatureSpec(feature_type="ENUM", is_text=True, embedded=embedded, categories=kept)


def _commonest(counts: Mapping[Any, int], options: PreprocessingOptions) -> list[Any]:
    return sorted(sorted(counts, key=lambda value: (-counts[value], value))[: options.max_categories])


def _check_override(name: str, values: NDArray[Any], override: FeatureType | None) -> None:
    key = f"preprocessing_options.feature_overrides.{name}"
    if values.dtype == object and override not in (None, "ENUM"):
        raise ConfigError(f"{key}: the column holds text, which can only be ENUM. Store numbers in it, or drop this.")
    if override == "PROBABILITY" and len(outside := values[(values < 0) | (values > 1)]):
        raise ConfigError(f"{key}: PROBABILITY takes values from 0 to 1, not {outside[0]:g}. Choose CONTINUOUS.")


def _warnings(name: str, values: NDArray[Any], spec: FeatureSpec) -> Iterator[str]:
    present = present_values(values)
    if len(present) == 0:
        yield f"The feature '{name}' is empty in the train split, so the policy can't use it."
    elif spec.is_identifier:
        yield (
            f"The feature '{name}' looks like names, addresses or ids of people, so none of its values is stored, and "
            "the policy can't tell them apart. Leave it out. If its values may be published, set its type in "
            "preprocessing_options.feature_overrides."
        )
    elif (present == present[0]).all():
        if not spec.missing:
            yield f"The feature '{name}' is constant in the train split, so the policy can't use it."
    elif spec.feature_type == "ENUM":
        if groups := look_alikes(spec.categories):
            others = f" It has {len(groups):,} such groups." if groups[1:] else ""
            yield (
                f"In the feature '{name}', {spelled_out(groups[0][:3])} count as different.{others} "
                "If they are one, spell it so."
            )
        if spec.shares[-2] > 0.5:
            yield (
                f"In {spec.shares[-2]:.0%} of rows, the feature '{name}' has a value that is too rare or too personal "
                "to store. If it is an id or free text, leave it out."
            )
    elif len(far := present[far_values(present)]):
        yield (
            f"The feature '{name}' has {counted(len(far), 'extreme value')}, such as "
            f"{far[0]:.4g}. Their effect is bounded; if they stand for missing, make them empty."
        )
