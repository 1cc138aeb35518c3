"""A recorded operation, and the tensors that it touches."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tag, Tensor

Leaf = TypeVar("Leaf")


@dataclass(frozen=True)
class TensorRef:
    """A captured tensor. Two with one storage and layout are equal, by whichever views they were reached."""

    storage: int
    layout: Hashable
    tensor: Tensor = field(compare=False, repr=False)
    """Keeps the storage alive, so that no other gets its address."""

    @classmethod
    def of(cls, tensor: Tensor) -> "TensorRef":
        layout = (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)
        return cls(tensor.untyped_storage()._cdata, layout, tensor.detach())


class Call(NamedTuple):
    """A `TensorRef` stands for each tensor."""

    operation: Any
    arguments: dict[str, Any]
    """All of the operation's, in its order."""
    returns: list[Any]

    @property
    def reads(self) -> list[TensorRef]:
        return leaves(TensorRef, self.arguments)

    @property
    def results(self) -> list[TensorRef]:
        return leaves(TensorRef, self.returns)

    @property
    def writes(self) -> bool:
        return self.operation._schema.is_mutable

    @property
    def is_random(self) -> bool:
        return Tag.nondeterministic_seeded in self.operation.tags

    @property
    def is_repeatable(self) -> bool:
        """Not where a tensor's values reach Python or decide a shape, or where a tensor changes its layout."""
        if self.operation is torch.ops.aten.index.Tensor:  # its tags allow for a mask
            return all(index.tensor.dtype == torch.int64 for index in self.reads[1:])
        return {Tag.data_dependent_output, Tag.dynamic_output_shape, Tag.inplace_view}.isdisjoint(self.operation.tags)


class Recording(NamedTuple):
    calls: list[Call]
    inputs: list[TensorRef]
    outputs: list[TensorRef]


def storages(refs: Iterable[TensorRef]) -> set[int]:
    return {ref.storage for ref in refs}


def swap(kind: type[Leaf], change: Callable[[Leaf], object], nest: Any) -> Any:
    """A copy of nested dicts and sequences, with each leaf of that kind changed."""
    if isinstance(nest, dict):
        return {name: swap(kind, change, part) for name, part in nest.items()}
    if isinstance(nest, list | tuple):
        return [swap(kind, change, part) for part in nest]
    return change(nest) if isinstance(nest, kind) else nest


def leaves(kind: type[Leaf], nest: Any) -> list[Leaf]:
    found: list[Leaf] = []
    swap(kind, found.append, nest)
    return found
