"""Serving the even mixture of a cross-fitted run's policies, as one module."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from assay.core.errors import ConfigError
from assay.data.problem import Problem
from assay.data.splits import SplitRule
from assay.features.normalization import ACTION, STATE, NormalizationData
from assay.features.preprocessor import Preprocessor
from assay.serving.kinds.candidates import ParametricPolicy
from assay.serving.kinds.discrete import DiscretePolicy
from assay.serving.kinds.finite import as_mask
from assay.serving.kinds.items import ItemPolicy
from assay.serving.kinds.slates import as_ranker, mixed_rankings
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class Recoding(nn.Module):
    """From raw columns [F, B] as a mixture reads them, to those of a member that knows fewer categories."""

    def __init__(self, mixture: Preprocessor, member: Preprocessor) -> None:
        super().__init__()
        shared, own = mixture.reader, member.reader
        self.is_needed = shared.codes != own.codes
        self.first_text = shared.width - len(shared.codes)
        # [T, 2 + the most categories]: what stands for a missing text, an unknown one, and each of the shared codes.
        width = 1 + max(map(len, shared.codes.values()), default=0)
        self.codes = nn.Buffer(torch.full((len(shared.codes), width), -1.0, dtype=torch.float64))
        for row, (name, codes) in enumerate(shared.codes.items()):
            for text, code in codes.items():
                self.codes[row, 0 if math.isnan(code) else int(code) + 2] = own.codes[name].get(text, -1.0)

    def forward(self, columns: Tensor) -> Tensor:
        if not self.is_needed:
            return columns
        places = (columns[self.first_text :].nan_to_num(-2.0) + 2).long()
        return torch.cat([columns[: self.first_text], self.codes.gather(1, places)])


def mixed(members: list[dict[str, Tensor]], allowed: Tensor | None) -> dict[str, Tensor]:
    """The members' mean probabilities and scores, made to agree on one likeliest action.

    Of equally likely actions that is the one with the best mean score, and its score is raised above any other's.
    """
    scores = torch.stack([outputs["scores"] for outputs in members]).mean(0)  # [B, A]
    probabilities = torch.stack([outputs["probabilities"] for outputs in members]).mean(0)
    mask = torch.ones_like(scores, dtype=torch.bool) if allowed is None else as_mask(allowed, scores)
    tied = mask & (probabilities > probabilities.amax(1, keepdim=True) - 1e-14)
    best = scores.masked_fill(~tied, -math.inf).argmax(1, keepdim=True)
    wins = (torch.zeros_like(probabilities).scatter_(1, best, 1.0) > 0) & tied
    # Too little to change any estimate, and enough for an argmax.
    tilt = 1e-12 * (wins.double() * tied.double().sum(1, keepdim=True) - tied.double())
    rival = scores.masked_fill(wins | ~mask, -math.inf).amax(1, keepdim=True)
    scores = torch.where(wins & (scores <= rival), rival + rival.abs() * 1e-6 + 1e-30, scores)
    return {"scores": scores, "probabilities": probabilities + tilt}


class DiscreteMixture(DiscretePolicy):
    def __init__(self, members: Sequence[ServingModule], problem: Problem, options: ServingOptions) -> None:
        super().__init__(nn.Identity(), problem, options)
        self.members: Any = nn.ModuleList(members)
        self.recodings = nn.ModuleList(Recoding(self.preprocessor, member.preprocessor) for member in members)

    def compute(self, columns: Tensor, allowed: Tensor | None = None) -> dict[str, Tensor]:
        outputs: list[dict[str, Tensor]] = []
        for member, recoding in zip(self.members, self.recodings):  # noqa: B905 (TorchScript has no `strict`)
            outputs.append(member.compute(recoding(columns), allowed))
        return mixed(outputs, allowed)

    @torch.jit.export
    def of_fold(
        self, fold: int, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None
    ) -> dict[str, Tensor]:
        """What the member says that didn't learn from that fold."""
        columns, outputs = self.preprocessor.reader(numeric, categorical, allowed), {"": torch.empty(0)}
        for number, (member, recoding) in enumerate(zip(self.members, self.recodings)):  # noqa: B905
            if number == fold:
                outputs = member.compute(recoding(columns), allowed)
        return outputs


class CandidateMixture(ParametricPolicy):
    def __init__(self, members: Sequence[ServingModule], problem: Problem, options: ServingOptions) -> None:
        super().__init__(nn.Identity(), problem, options)
        self.members: Any = nn.ModuleList(members)
        self.recodings = nn.ModuleList(Recoding(self.preprocessor, member.preprocessor) for member in members)

    def compute(self, columns: Tensor, allowed: Tensor | None, candidates: Tensor) -> dict[str, Tensor]:
        outputs: list[dict[str, Tensor]] = []
        for member, recoding in zip(self.members, self.recodings):  # noqa: B905
            outputs.append(member.compute(recoding(columns), allowed, candidates))
        return mixed(outputs, allowed)

    @torch.jit.export
    def of_fold(
        self,
        fold: int,
        numeric: dict[str, Tensor],
        categorical: dict[str, list[str]],
        allowed: Tensor,
        candidates: Tensor,
    ) -> dict[str, Tensor]:
        columns, outputs = self.preprocessor.reader(numeric, categorical, candidates), {"": torch.empty(0)}
        for number, (member, recoding) in enumerate(zip(self.members, self.recodings)):  # noqa: B905
            if number == fold:
                outputs = member.compute(recoding(columns), allowed, candidates)
        return outputs


class ItemMixture(ItemPolicy):
    def __init__(self, members: Sequence[Any], problem: Problem, options: ServingOptions) -> None:
        super().__init__(nn.Identity(), nn.Identity(), problem, options)
        self.members: Any = nn.ModuleList(members)
        self.recodings = nn.ModuleList(Recoding(self.preprocessor, each.preprocessor) for each in members)
        self.item_recodings = nn.ModuleList(Recoding(self.item_preprocessor, m.item_preprocessor) for m in members)

    def compute(self, columns: Tensor, allowed: Tensor | None, candidates: Tensor, items: Tensor) -> dict[str, Tensor]:
        outputs: list[dict[str, Tensor]] = []
        for member, of_states, of_items in zip(self.members, self.recodings, self.item_recodings):  # noqa: B905
            outputs.append(member.compute(of_states(columns), allowed, candidates, of_items(items)))
        return self.mix(outputs, allowed)

    def mix(self, members: list[dict[str, Tensor]], allowed: Tensor | None) -> dict[str, Tensor]:
        return mixed(members, allowed)

    @torch.jit.export
    def of_fold(
        self,
        fold: int,
        numeric: dict[str, Tensor],
        categorical: dict[str, list[str]],
        allowed: Tensor,
        candidates: Tensor,
    ) -> dict[str, Tensor]:
        columns, outputs = self.preprocessor.reader(numeric, categorical, candidates), {"": torch.empty(0)}
        items, number = self.item_preprocessor.reader(numeric, categorical), 0
        for member, of_states, of_items in zip(self.members, self.recodings, self.item_recodings):  # noqa: B905
            if number == fold:
                outputs = member.compute(of_states(columns), allowed, candidates, of_items(items))
            number += 1  # noqa: SIM113
        return outputs


class SlateMixture(ItemMixture):
    def __init__(self, members: Sequence[Any], problem: Problem, options: ServingOptions) -> None:
        super().__init__(members, problem, options)
        self.contract = as_ranker(self.contract)

    def mix(self, members: list[dict[str, Tensor]], allowed: Tensor | None) -> dict[str, Tensor]:
        return mixed_rankings(members)


_MIXTURES: dict[str, type[DiscreteMixture | CandidateMixture | ItemMixture]] = {
    "discrete": DiscreteMixture,
    "parametric": CandidateMixture,
    "items": ItemMixture,
    "slates": SlateMixture,
}


def mixture_of(
    members: Sequence[ServingModule], problems: Sequence[Problem], options: ServingOptions, rule: SplitRule
) -> ServingModule:
    """Member k was trained on `problems[k]`, without fold k of the `rule`. The raw values are read once for all."""
    if not (kind := _MIXTURES.get(members[0].contract.kind)):
        raise ConfigError(f"cross_fit can't mix {members[0].contract.kind} modules. Remove it from input_table_spec.")
    described = [member.contract.description for member in members]
    read = {STATE: _of_all([each.normalization[STATE] for each in problems], [own.categories for own in described])}
    if problems[0].schema.items:
        items = [each.normalization[ACTION] for each in problems]
        read[ACTION] = _of_all(items, [{name: s.categories for name, s in own.features.items()} for own in items])
    problem = replace(problems[0], normalization=problems[0].normalization | read, gaps=())
    mixture = kind(members, problem, options)
    mixture.contract = replace(mixture.contract, description=replace(mixture.contract.description, cross_fit=rule))
    return mixture.eval()


def _of_all(normalizations: Sequence[NormalizationData], known: Sequence[Mapping[str, list[str]]]) -> NormalizationData:
    """With every category that any of them knows. A feature is ignored only where all ignore it."""
    features = {}
    for name in normalizations[0].features:
        specs = [each.features[name] for each in normalizations]
        categories = sorted({text for each in known for text in each.get(name, ())})
        features[name] = replace(min(specs, key=lambda spec: spec.is_ignored), categories=categories)
    return replace(normalizations[0], features=features)
