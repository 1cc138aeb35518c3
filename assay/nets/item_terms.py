"""The linear terms of an item's score: those of its own features, and those that cross them with a state's."""

from collections.abc import Hashable, Iterator
from itertools import product
from typing import NamedTuple

from assay.core.names import words_of
from assay.features.normalization import NormalizationData, element_names
from assay.features.preprocessor import Preprocessor
from assay.features.spec import FeatureSpec

KNOTS = (-1.5, -0.5, 0.5, 1.5)
"""The peaks of the triangles that bend a number's effect, in standard deviations."""
_MOST_CURVES, _MOST_NUMBER_PAIRS, _MOST_MATCHES = 64, 64, 16
_SHARE_OF_A_KNOT, _SHARE_OF_A_GAP = 0.15, 0.7
"""The mean squares of a triangle, and of the centred gap between two standardised numbers."""


class LinearTerm(NamedTuple):
    group: Hashable
    """Those of one group share a prior variance."""
    member: Hashable
    share: float
    """The mean square of its input, which for a slot is its share of the rows."""


class Pair(NamedTuple):
    """Two numbers, by their places among the preprocessed inputs."""

    state: int
    item: int
    term: int
    """Their product's, in `of_crosses`. The `size` pairs of a dot product share one."""
    size: int


class Match(NamedTuple):
    """A category of the state and one of the item that have values in common."""

    state: list[int]
    """The place of the state's slot, or those of its one-hot inputs."""
    item: int
    slots: list[int]
    """For an unknown value of the state's and then each known one: the item's slot for that value, or -1."""


class ItemTerms:
    """Crosses are what a network finds last in noisy rewards, so the usual ones are given.

    They are whether two categories are equal, the gap and the product of two numbers, and the dot product of two
    vectors of one length. Where there are too many pairs, those whose names have a word in common come first.
    """

    def __init__(self, state: NormalizationData, item: NormalizationData) -> None:
        self._state, self._item = state, item
        self._state_places, self._item_places = _places(state), _places(item)
        curved = [name for name in _numbers(item) if item.features[name].feature_type != "BINARY"][:_MOST_CURVES]
        self.curved = [self._item_places[name][0] for name in curved]
        self.of_item = [LinearTerm("mean", 0, 1.0), *self._dense_terms()]
        """In the order of the scorer's inputs: 1, the dense ones, the triangles, and each category's slots."""
        self.of_item += [LinearTerm(("curve", name), knot, _SHARE_OF_A_KNOT) for name in curved for knot in KNOTS]
        self.first_slots: list[int] = []
        for name in Preprocessor(item).sources()[item.shape.dense :]:
            self.first_slots.append(len(self.of_item))
            shares = _shares(item.features[name])
            self.of_item += [
                LinearTerm(name, None, 0.0),
                *(LinearTerm(name, value, share) for value, share in shares.items()),
            ]

        pairs = _likeliest(list(product(_numbers(state), _numbers(item))), _MOST_NUMBER_PAIRS)
        self.gap_count = len(pairs)
        self.of_crosses = [
            LinearTerm("mean", 0, 1.0),
            *(LinearTerm(("gap", *pair), 0, _SHARE_OF_A_GAP) for pair in pairs),
        ]
        """1, the gaps, the matches, and the products."""
        self.matches = list(self._matches())
        self.products = [pair for one, other in pairs for pair in self._product((one, other), [one], [other])]
        """The first `gap_count` are the gaps' pairs too."""
        for (one, size), (other, length) in product(state.vector_sizes.items(), item.vector_sizes.items()):
            if size == length:
                self.products += self._product((one, other), element_names(one, size), element_names(other, size))

    def _dense_terms(self) -> Iterator[LinearTerm]:
        item = self._item
        vectors = {name: each for each, size in item.vector_sizes.items() for name in element_names(each, size)}
        for place, name in enumerate(Preprocessor(item).sources()[: item.shape.dense]):
            spec, number = item.features[name], self._item_places[name].index(place)
            yield LinearTerm(
                (vectors.get(name, name), number), name, spec.missing if number else float(not spec.is_ignored)
            )

    def _matches(self) -> Iterator[Match]:
        texts = [
            {name: _shares(spec) for name, spec in side.features.items() if spec.codes}
            for side in (self._state, self._item)
        ]
        chances = {
            (one, other): sum(share * theirs.get(value, 0) for value, share in own.items())
            for (one, own), (other, theirs) in product(texts[0].items(), texts[1].items())
        }
        for one, other in _likeliest([pair for pair, chance in chances.items() if chance], _MOST_MATCHES):
            self.of_crosses.append(LinearTerm(("match", one, other), 0, chances[one, other]))
            slots, places = {value: slot for slot, value in enumerate(texts[1][other], 1)}, self._state_places[one]
            own = places[-1:] if self._state.features[one].embedded else places[: len(texts[0][one])]
            yield Match(own, self._item_places[other][-1], [-1, *(slots.get(value, -1) for value in texts[0][one])])

    def _product(self, names: tuple[str, str], of_state: list[str], of_item: list[str]) -> list[Pair]:
        term = len(self.of_crosses)
        self.of_crosses.append(LinearTerm(("product", *names), 0, 1.0))
        return [
            Pair(self._state_places[one][0], self._item_places[other][0], term, len(of_state))
            for one, other in zip(of_state, of_item, strict=True)
            if _is_number(self._state.features[one]) and _is_number(self._item.features[other])
        ]


def _places(features: NormalizationData) -> dict[str, list[int]]:
    """Of each feature's inputs: its number or its one-hot values, whether it is missing, and its slot."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(Preprocessor(features).sources()):
        places.setdefault(name, []).append(place)
    return places


def _is_number(spec: FeatureSpec) -> bool:
    return spec.feature_type != "ENUM" and bool(spec.stddev)


def _numbers(features: NormalizationData) -> list[str]:
    return [name for name in features.scalars if _is_number(features.features[name])]


def _shares(spec: FeatureSpec) -> dict[str, float]:
    """Of an ENUM's values, as text, so that the number 7 matches the id 7. A spec from a file has no shares."""
    values = spec.categories or [f"{value:.17g}" for value in spec.possible_values]
    return dict(zip(values, spec.shares or [1 / len(values)] * len(values), strict=False))


def _likeliest(pairs: list[tuple[str, str]], most: int) -> list[tuple[str, str]]:
    return sorted(pairs, key=lambda pair: set(words_of(pair[0])).isdisjoint(words_of(pair[1])))[:most]
