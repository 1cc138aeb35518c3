"""A batch of preprocessed transitions: what every loss is written against."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """B transitions. Where nothing follows, the `next_` fields repeat the row's own and `discount` is 0."""

    state: Tensor
    """float32 [B, W]: preprocessed features. A `NetBuilder` embeds the large categories among them."""
    action: Tensor
    """int64 [B], a position in `problem.schema.actions` or among the candidates; float32 [B, D] in [-1, 1] for
    continuous actions; for slates [B, K], -1 at an empty place."""
    reward: Tensor
    """[B] in the log's units; with multi-step returns, the discounted sum up to `next_state`."""
    discount: Tensor
    """[B]: what multiplies the value of `next_state`."""
    allowed: Tensor
    """bool [B, A]"""
    next_state: Tensor
    next_action: Tensor
    next_action_known: Tensor
    """bool [B]: false where the log gives a next state and not what was done there."""
    next_allowed: Tensor
    propensity: Tensor | None = None
    """[B], where the log has them."""
    candidates: Tensor | None = None
    """float32 [B, A, F], preprocessed, for parametric actions. A varies by batch. Where lists differ much in length,
    an update calls `losses` on each group of similar ones, and weighs them by their rows."""
    next_candidates: Tensor | None = None


class SplitBatch(NamedTuple):
    """One update's transitions, whose candidate lists are too unlike in length to be padded alike."""

    parts: tuple[Batch, ...]
    reward: Tensor
    """[B], of all the parts."""


AnyBatch = Batch | SplitBatch
