"""What a user can say about the identification of features."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from assay.core.config.base import Config
from assay.core.config.fields import Count, Flag, Location, Name, Whole
from assay.features.spec import FeatureType


@dataclass(frozen=True, kw_only=True)
class PreprocessingOptions(Config):
    """How each feature's type and scale are identified, on the train split alone."""

    num_samples: Count = 100_000
    """The most rows that are looked at. Of a table with hundreds of features, fewer are."""
    max_unique_enum_values: Whole = 10
    """Whole numbers with at most this many values are categories. Categories with more values get an embedding."""
    min_category_count: Count = 5
    """A text that is seen less often is not stored, and counts as unseen. So does a number, among more than that."""
    max_categories: Count = 10_000
    """The most values of one column that get a slot of their own. The most frequent do."""
    quantile_size: Annotated[int, Field(strict=True, ge=2, le=1000)] = 20
    """The number of buckets of a QUANTILE feature."""
    skip_box_cox: Flag = False
    """Never choose BOXCOX."""
    skip_quantiles: Flag = False
    """Never choose QUANTILE."""
    feature_overrides: dict[Name, FeatureType] = field(default_factory=dict)
    """A type for each named feature, in place of the identified one. A vector's name stands for all its elements.
    Naming a column here also says that it holds no personal data, so that its values may be published."""
    normalization_files: dict[Literal["state", "action"], Location] = field(default_factory=dict)
    """ReAgent's normalization files, for the features of the state and of parametric actions.
    A feature that they name is preprocessed as they say, and any other is identified."""
