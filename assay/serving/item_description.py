"""`items` in `policy.json`: what a policy needs to know of an item, and the catalogue that it was trained with."""

import base64
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema
from assay.features.normalization import NormalizationData
from assay.policy.items import ItemCatalogue

PREFIX = "item:"
"""Of the names under which a call takes the items' ids and features."""
MOST_STORED_VALUES = 2**21
_OTHER = "(other)"


@dataclass(frozen=True, kw_only=True)
class ItemDescription(ItemSchema):
    categories: dict[str, list[str]] = field(default_factory=dict)
    """The texts that the policy can tell apart."""
    ignored: list[str] = field(default_factory=list)
    """Numbers whose values move nothing, as where they look like personal data."""
    catalogue: str | None = None
    """Parquet in base64. None where the log described its own candidates, or where they are too many."""

    @classmethod
    def of(cls, schema: ItemSchema, features: NormalizationData) -> Self:
        categories = {name: features.features[name].categories for name in schema.categorical}
        ignored = [name for name, spec in features.features.items() if spec.is_identifier and not spec.is_text]
        return cls(**vars(schema), categories=categories, ignored=ignored)

    def holding(self, catalogue: ItemCatalogue) -> Self:
        """A policy is published, so it holds no value that it can't tell from any other."""
        if self.is_in_log or len(catalogue) * self.width > MOST_STORED_VALUES:
            return self
        texts = {}
        for name, values in catalogue.categorical.items():
            known = {"", *self.categories[name]}
            texts[name] = np.array([text if text in known else _OTHER for text in values], dtype=object)
        numeric = catalogue.numeric | {name: 0 * catalogue.numeric[name] for name in self.ignored}
        public = KeyedCatalogue(replace(catalogue, numeric=numeric, categorical=texts), pa.array(catalogue.ids))
        return replace(self, catalogue=base64.b64encode(public.to_parquet(self)).decode())

    def stored_catalogue(self) -> KeyedCatalogue | None:
        return KeyedCatalogue.from_parquet(base64.b64decode(self.catalogue), self) if self.catalogue else None
