"""The filter of batch-constrained Q-learning (Fujimoto et al., 2019): choose among what the logger might have done."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from assay.core.config.base import Config
from assay.core.config.fields import Positive, Tunable


@dataclass(frozen=True, kw_only=True)
class BCQConfig(Config):
    """Passes over actions that the logging policy seldom takes in a state, in the targets and in serving."""

    drop_threshold: Annotated[Positive, Field(le=1), Tunable(uniform=(0.05, 0.6))] = 0.1
    """An action is passed over where its probability is below this share of the likeliest action's."""
