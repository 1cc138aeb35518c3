"""Which inputs a network gets of the features, in which order, and their values in NumPy.

`Preprocessor` is built from the same tables, and is what training and serving use. `input_columns` lets a table be
checked without torch, and a property test holds the two equal.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.features.normalization import NormalizationData, split_vectors
from assay.features.spec import FeatureSpec, FeatureType
from assay.policy.states import States

SpecsByRow = dict[int, FeatureSpec]
"""By position in `NormalizationData.columns`."""

MISSING = -(2.0**127)
"""Stands for NaN where values are compared, since NaN equals nothing."""
LIMIT = 11.513  # as in ReAgent, so that its normalization files keep their meaning
_LEAST_LAMBDA = 1e-6  # stands in for 0, where Box-Cox is the logarithm


def specs_by_row(normalization: NormalizationData) -> SpecsByRow:
    return dict(enumerate(normalization.features[name] for name in normalization.columns))


def standardised_specs(specs: SpecsByRow) -> SpecsByRow:
    """The first inputs: every feature that is no ENUM, with those of one type side by side."""
    numbers = ((row, spec) for row, spec in specs.items() if spec.feature_type != "ENUM")
    return dict(sorted(numbers, key=lambda item: item[1].feature_type))


def indicated_values(specs: SpecsByRow) -> list[tuple[int, float]]:
    """The next inputs. An ENUM with no values keeps one that is always 0, so that a network never has none."""
    one_hot = {row: spec for row, spec in specs.items() if spec.feature_type == "ENUM" and not spec.embedded}
    values = [(row, code) for row, spec in one_hot.items() for code in spec.codes or [math.nan]]
    return values + [(row, MISSING) for row, spec in specs.items() if spec.missing > 0]


def text_codes(spec: FeatureSpec) -> dict[str, float]:
    return {"": math.nan, **dict(zip(spec.categories, spec.codes, strict=True))}


def coded(texts: NDArray[Any], codes: Mapping[str, float]) -> Floats:
    """-1 for an unknown text."""
    return np.fromiter(map(codes.get, texts.tolist(), itertools.repeat(-1.0)), float, len(texts))


def boxcox_power(spec: FeatureSpec) -> float:
    return spec.boxcox_lambda or _LEAST_LAMBDA


def standardising_line(spec: FeatureSpec) -> tuple[float, float]:
    """The offset and the scale."""
    mean, stddev = spec.mean, spec.stddev
    if spec.feature_type == "BOXCOX":
        mean, stddev = 1 + boxcox_power(spec) * mean, boxcox_power(spec) * stddev
    return (-mean / stddev, 1 / stddev) if stddev else (0.0, 0.0)


def input_columns(normalization: NormalizationData, states: States) -> Iterator[Floats]:
    """float32 [S] for each of the W inputs in turn."""
    specs, numeric = specs_by_row(normalization), split_vectors(states.numeric)
    raw = [
        coded(states.categorical[name], text_codes(spec)) if spec.is_text else np.asarray(numeric[name], float)
        for name, spec in zip(normalization.columns, specs.values(), strict=True)
    ]
    for row, spec in standardised_specs(specs).items():
        yield _standardised(raw[row], spec).astype(np.float32)
    for row, value in indicated_values(specs):
        is_missing = np.isnan(raw[row]) | ((raw[row] == 0) & specs[row].is_sparse_flag)
        yield (np.where(is_missing, MISSING, raw[row]) == value).astype(np.float32)
    for row, spec in specs.items():
        if spec.embedded:
            slot = np.searchsorted(spec.codes, raw[row]) + 1
            yield (slot * np.isin(raw[row], spec.codes)).astype(np.float32)
    if not specs:
        yield np.zeros(len(states), np.float32)


def _logit(values: Floats, spec: FeatureSpec) -> Floats:
    chance = values.clip(spec.margin, 1 - spec.margin)
    return np.log(chance / (1 - chance))


def _among_quantiles(values: Floats, spec: FeatureSpec) -> Floats:
    edges = np.unique(spec.quantiles)
    return np.where(np.isnan(values), np.nan, np.interp(values, edges, np.linspace(0, 1, len(edges))))


_TRANSFORMS: dict[FeatureType, Callable[[Floats, FeatureSpec], NDArray[Any]]] = {
    "CONTINUOUS": lambda values, _: values,
    "BINARY": lambda values, _: np.abs(values) > 0,
    "PROBABILITY": _logit,
    "BOXCOX": lambda values, spec: np.maximum(values + spec.boxcox_shift, spec.margin) ** boxcox_power(spec),
    "QUANTILE": _among_quantiles,
}


@np.errstate(all="ignore")  # what overflows is bounded, and NaN is missing
def _standardised(values: Floats, spec: FeatureSpec) -> Floats:
    offset, scale = standardising_line(spec)
    return np.nan_to_num(np.clip(offset + scale * _TRANSFORMS[spec.feature_type](values, spec), -LIMIT, LIMIT))
