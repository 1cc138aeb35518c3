"""The identified features of a state or of an action: all that it takes to build their preprocessor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from assay.core.arrays import Floats
from assay.core.records import Record
from assay.features.personal import is_contact
from assay.features.shape import InputShape
from assay.features.spec import FeatureSpec

STATE = "state"
ACTION = "action"


@dataclass(frozen=True, kw_only=True)
class NormalizationData(Record):
    """How the features of a state, or of an action, are preprocessed."""

    features: dict[str, FeatureSpec]
    """By column. The elements of a vector `v` stand as `v[0]`, `v[1]` and so on."""
    vector_sizes: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def scalars(self) -> list[str]:
        """The number columns that are no vectors."""
        elements = set(self._elements)
        return [name for name, spec in self.features.items() if not spec.is_text and name not in elements]

    @property
    def numeric(self) -> list[str]:
        return [*self.scalars, *self.vector_sizes]

    @property
    def categorical(self) -> list[str]:
        return [name for name, spec in self.features.items() if spec.is_text]

    @property
    def columns(self) -> list[str]:
        """Every feature, in the order of the preprocessor's input."""
        return [*self.scalars, *self._elements, *self.categorical]

    @property
    def shape(self) -> InputShape:
        specs = [self.features[name] for name in self.columns]
        # An embedding's slot 0 is shared by rare, unseen and missing values.
        vocabularies = tuple(len(spec.codes) + 1 for spec in specs if spec.embedded)
        return InputShape(sum(map(_dense_width, specs)) if specs else 1, vocabularies)

    def keeping(self, earlier: Self) -> Self:
        """These features as `earlier` preprocesses them, but for any that is new, changed kind or never varied then.

        Nor is one kept that would bring personal data along.
        """
        kept = {
            name: spec
            for name, spec in earlier.features.items()
            if name in self.features and _may_keep(spec, self.features[name])
        }
        return replace(self, features=self.features | kept)

    def without_personal_data(self, today: Self) -> Self:
        """These features, but as `today` has any for which these store values that stand for people."""
        cleared = {
            name: today.features[name]
            for name, spec in self.features.items()
            if name in today.features and _is_personal(spec, today.features[name])
        }
        warnings = [text for text in today.warnings if any(f"'{name}'" in text for name in cleared)]
        return replace(self, features=self.features | cleared, warnings=warnings) if cleared else self

    @property
    def _elements(self) -> list[str]:
        return [element for name, size in self.vector_sizes.items() for element in element_names(name, size)]


def element_names(vector: str, size: int) -> list[str]:
    return [f"{vector}[{index}]" for index in range(size)]


def split_vectors(numeric: Mapping[str, Floats]) -> dict[str, Floats]:
    """One [S] array for each name in `NormalizationData.features`."""
    columns: dict[str, Floats] = {}
    for name, values in numeric.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            columns.update(zip(element_names(name, values.shape[1]), values.T, strict=True))
    return columns


def _may_keep(earlier: FeatureSpec, today: FeatureSpec) -> bool:
    is_of_people = earlier.is_identifier or _is_personal(earlier, today)
    return earlier.is_text == today.is_text and bool(earlier.stddev) and not is_of_people


def _is_personal(earlier: FeatureSpec, today: FeatureSpec) -> bool:
    dropped = set(earlier.categories) - set(today.categories)
    return not earlier.is_identifier and (today.is_identifier or any(map(is_contact, dropped)))


def _dense_width(spec: FeatureSpec) -> int:
    values = 0 if spec.embedded else max(len(spec.codes), 1)
    return values + (spec.missing > 0)
