"""Serving a ranking of the items that a call brings along."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.serving.contracts.base import Contract
from assay.serving.contracts.slates import SlateContract
from assay.serving.kinds.finite import as_mask
from assay.serving.kinds.items import ItemPolicy
from assay.serving.options import ServingOptions


class RankingHead(nn.Module):
    """From scores [B, A] to the one ranking [B, 1, K] and its share. Of equals the first leads, in every runtime."""

    def __init__(self, options: ServingOptions, size: int) -> None:
        super().__init__()
        self.size, self.never = size, -math.inf
        self.share = nn.Buffer(torch.tensor([[1 - options.exploration_for("slates")]], dtype=torch.float64))

    def forward(self, scores: Tensor, allowed: Tensor | None) -> dict[str, Tensor]:
        left = scores if allowed is None else scores.masked_fill(~as_mask(allowed, scores), self.never)
        best: list[Tensor] = []
        columns: list[Tensor] = []
        # torch's `topk` orders equals otherwise than ONNX does, and new items are often alike.
        for place in range(self.size):
            score, column = left.max(1, keepdim=True)
            best.append(score)
            columns.append(column)
            if place + 1 < self.size:
                left = left.scatter(1, column, self.never)
        rankings = torch.stack(columns, 2).masked_fill(torch.stack(best, 2) == self.never, -1)
        return {"scores": scores, "rankings": rankings, "shares": self.share.repeat(scores.size(0), 1)}


class SlatePolicy(ItemPolicy):
    def __init__(self, scorer: nn.Module, restore: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__(scorer, restore, problem, options)
        self.contract = as_ranker(self.contract)
        self.head: Any = RankingHead(options, self.contract.description.slate_size)


def as_ranker(contract: Contract) -> SlateContract:
    return SlateContract(replace(contract.description, kind=SlateContract.kind))


def mixed_rankings(members: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Each member's ranking, with an even part of its share, and their mean scores."""
    return {
        "scores": torch.stack([outputs["scores"] for outputs in members]).mean(0),
        "rankings": torch.cat([outputs["rankings"] for outputs in members], 1),
        "shares": torch.cat([outputs["shares"] for outputs in members], 1) / len(members),
    }
