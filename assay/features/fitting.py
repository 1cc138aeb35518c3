"""Fits the transform of a numeric feature. Nothing here depends on the feature's unit."""

from dataclasses import replace

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.features.options import PreprocessingOptions
from assay.features.spec import FeatureSpec, FeatureType

_MOST_SKEW = 1.5
_MOST_KURTOSIS = 10.0
_FAR = 1000
"""An extreme value lies this many times the width of the bulk away from it."""
_LONG = 1e6
_LAMBDAS = (0.0, 0.2, 0.4, 0.6, 0.8)


def fit_number(values: Floats, kind: FeatureType, options: PreprocessingOptions) -> tuple[FeatureSpec, Floats]:
    """The spec for finite values that vary, and those values as transformed before they are standardised."""
    match kind:
        case "BINARY":
            return FeatureSpec(feature_type=kind), values != 0
        case "PROBABILITY":
            spec, transformed = _logit(values)
        case "BOXCOX":
            spec, transformed = _box_cox(values)
        case "QUANTILE":
            spec, transformed = _quantile(values, options.quantile_size)
        case _:
            spec, transformed = FeatureSpec(feature_type=kind), values
    bulk = transformed[~far_values(transformed)]
    size = np.abs(bulk).max() or 1.0  # keeps the squares of huge values finite
    return replace(spec, mean=float((bulk / size).mean() * size), stddev=float((bulk / size).std() * size)), transformed


def coarsened(values: Floats) -> Floats:
    """Long whole numbers may be account or phone numbers, and a spec's quantiles are values of single rows.

    So those are rounded, to at most a hundredth of the least distance between their deciles.
    """
    is_long = np.abs(values) >= _LONG
    if not is_long.any() or not (values == np.round(values)).all():
        return values
    gaps = np.diff(np.unique(np.quantile(values[is_long], np.linspace(0, 1, 11))))
    step = 10.0 ** np.floor(np.log10(max(min(gaps, default=0) / 100, 1)))
    return np.where(is_long, np.round(values / step) * step, values)


def is_well_shaped(values: Floats) -> bool:
    """Whether the mean and the standard deviation describe the values, rather than a few of them."""
    skew, kurtosis = _moments(values)
    return abs(skew) <= _MOST_SKEW and kurtosis <= _MOST_KURTOSIS


def far_values(values: Floats) -> Flags:
    """The bulk is taken over distinct values, so that a column of mostly zeros has one too."""
    distinct = np.unique(values[np.isfinite(values)])
    trimmed = max(len(distinct) // 20, 1)
    if len(distinct) < 2 * trimmed + 2:
        return np.isinf(values)
    low, high = float(distinct[trimmed]), float(distinct[-trimmed - 1])
    return (values < low - _FAR * (high - low)) | (values > high + _FAR * (high - low))


def _logit(values: Floats) -> tuple[FeatureSpec, Floats]:
    """Exact zeros and ones land just beyond the other values, where they would otherwise dwarf them."""
    distances = np.minimum(values, 1 - values)
    inner = distances[distances > 0]
    margin = max(float(np.quantile(inner, 0.01)) / 2, 1e-15) if len(inner) else 0.25
    clipped = values.clip(margin, 1 - margin)
    return FeatureSpec(feature_type="PROBABILITY", margin=margin), np.log(clipped / (1 - clipped))


def _box_cox(values: Floats) -> tuple[FeatureSpec, Floats]:
    """Box and Cox's power transform (1964), with the power that leaves the least skew rather than the likeliest."""
    above = values - values.min()
    start = float(np.quantile(above[above > 0], 0.05, method="lower"))
    logarithms = np.log(above + start)
    candidates = {power: np.expm1(power * logarithms) / power if power else logarithms for power in _LAMBDAS}
    power = min(candidates, key=lambda power: abs(_moments(candidates[power])[0]))
    shift = start - float(values.min())
    spec = FeatureSpec(feature_type="BOXCOX", boxcox_lambda=power, boxcox_shift=shift, margin=start / 2)
    return spec, candidates[power]


def _quantile(values: Floats, buckets: int) -> tuple[FeatureSpec, Floats]:
    edges = np.unique(np.quantile(values, np.linspace(0, 1, buckets + 1), method="nearest"))
    others = values[~np.isin(values, edges)]
    if len(edges) <= buckets and len(others):  # a frequent value took several edges: spend those on the other values
        shares = np.linspace(0, 1, buckets + 1 - len(edges), endpoint=False)
        edges = np.union1d(edges, np.quantile(others, shares, method="nearest"))
    positions = np.interp(values, edges, np.linspace(0, 1, len(edges)))
    return FeatureSpec(feature_type="QUANTILE", quantiles=edges.tolist()), positions


def _moments(values: Floats) -> tuple[float, float]:
    """Skew and kurtosis."""
    scaled = values / (np.abs(values).max() or 1.0)
    standard = (scaled - scaled.mean()) / (scaled.std() or 1.0)
    squares = standard * standard
    return float((squares * standard).mean()), float((squares * squares).mean())
