"""Chooses each feature's type from a sample of its values, and fits it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.errors import ConfigError, DataError, suggest
from assay.features.fitting import far_values, fit_number, is_well_shaped
from assay.features.look_alikes import look_alikes, spelled_out
from assay.features.normalization import NormalizationData, element_names, split_vectors
from assay.features.options import PreprocessingOptions
from assay.features.spec import FeatureSpec, FeatureType, present_values
from assay.features.states import Floats

_DECILES = np.linspace(0.1, 0.9, 9)


def identify_features(
    numeric: Mapping[str, Floats], categorical: Mapping[str, NDArray[np.object_]], options: PreprocessingOptions
) -> NormalizationData:
    """Columns are as in `States`. Overrides of other features are passed over: see `check_overrides`."""
    vector_sizes = {name: values.shape[1] for name, values in numeric.items() if values.ndim == 2}
    columns: dict[str, NDArray[Any]] = {**split_vectors(numeric), **categorical}
    overrides = dict(options.feature_overrides)
    for vector, size in vector_sizes.items():
        elements = element_names(vector, size)
        if clashes := [name for name in elements if name in numeric or name in categorical]:
            raise DataError(f"The column '{clashes[0]}' is named like an element of the vector '{vector}'. Rename it.")
        if vector in overrides:
            overrides = dict.fromkeys(elements, overrides[vector]) | overrides
    features = {name: _identify(name, values, overrides.get(name), options) for name, values in columns.items()}
    warnings = [text for name, values in columns.items() for text in _warnings(name, values, features[name])]
    return NormalizationData(features=features, vector_sizes=vector_sizes, warnings=warnings)


def check_overrides(options: PreprocessingOptions, identified: Iterable[NormalizationData]) -> None:
    names = [name for data in identified for name in (*data.vector_sizes, *data.features)]
    for name in options.feature_overrides:
        if name not in names:
            raise ConfigError(
                f"preprocessing_options.feature_overrides: '{name}' is no feature. {suggest(name, names)}"
            )


def _identify(
    name: str, values: NDArray[Any], override: FeatureType | None, options: PreprocessingOptions
) -> FeatureSpec:
    present = present_values(values)
    is_text = values.dtype == object
    usable = present if is_text else present[np.isfinite(present)]
    _check_override(name, usable, override)
    if is_text or override == "ENUM":
        spec = _fit_enum(usable, options)
    elif len(usable) == 0 or usable.min() == usable.max():
        spec = FeatureSpec(feature_type=override or "BINARY", stddev=0.0, quantiles=[0.0, 1.0])
    else:
        spec = fit_number(usable, override, options)[0] if override else _choose(usable, options)
    if spec.feature_type != "ENUM" and len(usable):
        spec = replace(spec, bin_edges=np.unique(np.quantile(usable, _DECILES, method="lower")).tolist())
    shares = spec.histogram(values).tolist()
    return replace(spec, missing=shares[-1], shares=shares)


def _choose(values: Floats, options: PreprocessingOptions) -> FeatureSpec:
    """The first type that fits. Plain scaling keeps distances, so it is given up only for long tails."""
    distinct = np.unique(values)
    if distinct.tolist() == [0, 1]:
        return fit_number(values, "BINARY", options)[0]
    if distinct[0] >= 0 and distinct[-1] <= 1:
        return fit_number(values, "PROBABILITY", options)[0]
    if len(distinct) <= options.max_unique_enum_values and (distinct == np.round(distinct)).all():
        return _fit_enum(values, options)
    if not is_well_shaped(values):
        if not options.skip_box_cox:
            spec, transformed = fit_number(values, "BOXCOX", options)
            if is_well_shaped(transformed):
                return spec
        if not options.skip_quantiles:
            return fit_number(values, "QUANTILE", options)[0]
    return fit_number(values, "CONTINUOUS", options)[0]


def _fit_enum(values: NDArray[Any], options: PreprocessingOptions) -> FeatureSpec:
    counts = Counter(values.tolist())
    kept = sorted(counts, key=lambda value: (-counts[value], value))
    if len(kept) > options.max_unique_enum_values:
        kept = [value for value in kept if counts[value] >= options.min_category_count]
    kept = sorted(kept[: options.max_categories])
    spec = FeatureSpec(feature_type="ENUM", embedded=len(kept) > options.max_unique_enum_values)
    return (
        replace(spec, is_text=True, categories=kept) if values.dtype == object else replace(spec, possible_values=kept)
    )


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
    elif (present == present[0]).all():
        if not spec.missing:
            yield f"The feature '{name}' is constant in the train split, so the policy can't use it."
    elif spec.feature_type == "ENUM":
        if spec.is_text and (groups := look_alikes(present)):
            others = f" It has {len(groups):,} such groups." if groups[1:] else ""
            yield (
                f"In the feature '{name}', {spelled_out(groups[0][:3])} count as different.{others} "
                "If they are one, spell it so."
            )
        if spec.shares[-2] > 0.5:
            yield (
                f"In {spec.shares[-2]:.0%} of rows, the feature '{name}' has a value that is too rare to learn from. "
                "If it is an id or free text, leave it out."
            )
    elif len(far := present[far_values(present)]):
        yield (
            f"The feature '{name}' has {len(far):,} extreme {'value' if len(far) == 1 else 'values'}, such as "
            f"{far[0]:g}. Their effect is bounded; if they stand for missing, make them empty."
        )
