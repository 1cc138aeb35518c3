"""A graph that is used only once it has matched plain torch. No private part of torch is touched outside its guard."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from assay.nets.shortcuts import report_fallback, shortcuts_allowed

Inputs = TypeVar("Inputs", bound=tuple[Any, ...])
"""Tensors, the first with an entry for each row. Any other may be None, if it always is."""
Outputs = Sequence[dict[Any, Tensor]]


class CheckedGraph(Generic[Inputs]):
    """Calls each model's function on its own batch, each with the same random numbers. Shapes may not change.

    The first call captures a graph, and the second holds it to plain torch, on other batches and weights. Both return
    what plain torch gave. Later calls replay the graph if it passed.
    """

    def __init__(self, functions: Sequence[Callable[[Inputs], Outputs]]) -> None:
        self.has_failed = not shortcuts_allowed()
        self._functions = functions
        self._graph: Callable[[list[Tensor]], list[Tensor]] | None = None
        self._keys: list[list[list[Any]]] = []
        """Of each model's dicts."""
        self._has_passed = False

    def __call__(self, batches: Sequence[Inputs]) -> Sequence[Outputs]:
        if self._has_passed:
            return self._replay(batches)
        generator = _generator(batches[0][0].device)
        start, expected = generator.get_state(), []
        for function, batch in zip(self._functions, batches, strict=True):
            generator.set_state(start)
            expected.append(function(batch))
        if not self.has_failed:
            end = generator.get_state()
            generator.set_state(start)
            try:
                if self._graph is None:
                    self._capture(batches)
                else:
                    self._check(batches, expected)
            except Exception as error:  # a private part that has moved can raise anything
                report_fallback("Graph capture", error)
                self.has_failed = True
            generator.set_state(end)
        return expected

    def _capture(self, batches: Sequence[Inputs]) -> None:
        from assay.nets.graph_capture.capture import GraphCapture
        from assay.nets.graph_capture.graph import CapturedGraph
        from assay.nets.graph_capture.stack import stack

        recordings = []
        for function, batch in zip(self._functions, batches, strict=True):
            with GraphCapture() as capture:
                outputs = function(batch)
            if recording := capture.recording(_tensors([batch]), _values([outputs])):
                recordings.append(recording)
                self._keys.append([list(part) for part in outputs])
        if len(recordings) == len(batches) and (whole := stack(recordings) if recordings[1:] else recordings[0]):
            self._graph = CapturedGraph(whole)
        self.has_failed = self._graph is None

    def _check(self, batches: Sequence[Inputs], expected: Sequence[Outputs]) -> None:
        pairs = zip(_values(self._replay(batches)), _values(expected), strict=True)
        self._has_passed = all(_agree(found, wanted) for found, wanted in pairs)
        self.has_failed = not self._has_passed
        if self.has_failed and len(batches) == 1:  # a batched kernel that rounds otherwise is no fault
            raise ArithmeticError("a replay gave other numbers")

    def _replay(self, batches: Sequence[Inputs]) -> Sequence[Outputs]:
        assert self._graph is not None
        values = iter(self._graph(_tensors(batches)))
        return [[dict(zip(keys, values, strict=False)) for keys in own] for own in self._keys]


def _agree(found: Tensor, wanted: Tensor) -> bool:
    """To the bit on a CPU, so that no result depends on whether a graph was used. A GPU doesn't even repeat itself."""
    typical = float(wanted.nan_to_num(0, 0, 0).abs().sum()) / max(wanted.numel(), 1)
    slack = 0.0 if wanted.is_cpu else torch.finfo(wanted.dtype).eps ** 0.5
    return found.shape == wanted.shape and torch.allclose(found, wanted, slack, slack * typical, equal_nan=True)


def _generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator


def _tensors(batches: Sequence[tuple[Any, ...]]) -> list[Tensor]:
    return [part for batch in batches for part in batch if part is not None]


def _values(each: Sequence[Outputs]) -> list[Tensor]:
    return [tensor for outputs in each for part in outputs for tensor in part.values()]
