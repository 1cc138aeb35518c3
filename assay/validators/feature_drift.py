"""Today's features against those that the live version's preprocessing was fitted on."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from assay.core.arrays import Floats
from assay.core.config.fields import Name
from assay.core.errors import ConfigError, suggest
from assay.core.files.run_files import SETUP_FILE
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.weights import typical_weight
from assay.core.wording import percent
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog, SetupData
from assay.features.normalization import STATE, split_vectors
from assay.registry.version import Version
from assay.validators.base import LogContext, ValidationContext, Validator

MOST_ROWS = 100_000
MOST_NAMED = 5
FALSE_ALARMS = 0.05


@dataclass(frozen=True, kw_only=True)
class FeatureDrift(Validator):
    """Refuses where a feature's distribution has moved far from the live version's, as when a pipeline breaks."""

    max_drift: Annotated[float, Field(strict=True, ge=0, lt=1)] = 0.2
    """The share of rows that may have moved to another bin, category or to missing, beyond what chance explains."""
    ignore: tuple[Name, ...] = ()
    """Features that are expected to move, such as a date."""

    def check_fits(self, log: PreparedLog) -> None:
        features = [*log.schema.numeric, *log.schema.categorical]
        for name in self.ignore:
            if name not in features:
                raise ConfigError(f"FeatureDrift.ignore: '{name}' is no feature. {suggest(name, features)}")

    def sure_refusal(self, context: LogContext) -> str | None:
        return None if (check := self._judge(context)).passed else check.reason

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        return self._judge(context)

    def _judge(self, context: LogContext | ValidationContext) -> Check:
        if context.live is None:
            return Check(self.tag, True, "No version is live, so there are no earlier features to compare with.")
        rival = f"live version {context.live.version}"
        # No reward is looked at, so every split may be used.
        drifts, excessive = self.measure(context.live, context.setup.log.whole.load(MOST_ROWS))
        if not drifts:
            return Check(self.tag, True, f"No feature has a distribution stored with {rival} to compare with.")
        return Check(self.tag, not excessive, self._finding(rival, drifts, excessive))

    def measure(self, live: Version, episodes: Episodes) -> tuple[dict[str, float], list[str]]:
        """Each feature's total variation distance from that version's, and the features that have moved too far."""
        earlier = SetupData.load(live.folder / SETUP_FILE).normalization_data_map[STATE].features
        states = episodes.states.take(slice(len(episodes)))
        numeric = {name: values for name, values in states.numeric.items() if name not in self.ignore}
        categorical = {name: values for name, values in states.categorical.items() if name not in self.ignore}
        today = split_vectors(numeric) | categorical
        specs = {name: earlier[name] for name in today if name in earlier and earlier[name].shares}
        weight = episodes.row_weight
        units = len(np.unique(episodes.unit)) / typical_weight(weight)
        drifts, excessive = {}, []
        for name, spec in specs.items():
            shares = np.array(spec.shares)
            same_type = spec.is_text == (name in categorical)
            drifts[name] = float(np.abs(spec.histogram(today[name], weight) - shares).sum() / 2) if same_type else 1.0
            if drifts[name] > self.max_drift + _drift_by_chance(shares, units, len(specs)):
                excessive.append(name)
        return drifts, excessive

    def _finding(self, rival: str, drifts: dict[str, float], excessive: list[str]) -> str:
        limit = f"{percent(self.max_drift)} beyond chance"
        if not excessive:
            largest = max(drifts, key=drifts.__getitem__)
            return f"Since {rival}, '{largest}' has moved most, by {percent(drifts[largest])}. The limit is {limit}."
        worst = sorted(excessive, key=drifts.__getitem__, reverse=True)[:MOST_NAMED]
        named = ", ".join(f"'{name}' ({percent(drifts[name])})" for name in worst)
        rest = f" and {len(excessive) - len(worst)} more" if len(excessive) > len(worst) else ""
        return (
            f"Since {rival}, these features have moved by more than {limit}: {named}{rest}. "
            "Check how they are logged. If the change is real, list them under FeatureDrift's `ignore`."
        )


def _drift_by_chance(shares: Floats, units: float, features: int) -> float:
    """A total variation distance that sampling rarely exceeds: a bound on its mean, and McDiarmid's on the rest."""
    mean = float(np.sqrt(shares * (1 - shares) / units).sum() / 2)
    return mean + math.sqrt(math.log(features / FALSE_ALARMS) / (2 * units))
