"""A serving module: a trained network between the preprocessor and a head, under the serving contract.

`forward` is the contract's call. It only gathers raw values by name for `compute`, which takes tensors alone.
For ONNX, neither may branch on a tensor's values or loop over the rows.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.normalization import STATE
from assay.features.preprocessor import Preprocessor
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.serving.contracts.base import Contract
from assay.serving.description import Description
from assay.serving.options import ServingOptions
from assay.serving.runtimes.base import Outputs
from assay.serving.runtimes.torchscript import as_arguments, as_arrays


class ServingModule(nn.Module):
    """Holds its own copy of the network, on the CPU and in eval mode, so that training can go on."""

    __jit_ignored_attributes__ = ("contract",)
    compute: Any
    """Each subclass's method: raw columns [F, B], then the contract's `further_inputs`, to its outputs."""

    def __init__(self, contract: type[Contract], network: nn.Module, problem: Problem) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to("cpu", torch.float32).requires_grad_(False)
        self.preprocessor = Preprocessor(problem.normalization[STATE])
        self.contract = contract(Description.of(contract.kind, problem))
        self.eval()

    def arguments(self, states: States) -> list[Any]:
        """Of `forward`."""
        return as_arguments(self.contract.inputs(states))

    def tensors(self, states: States) -> list[Tensor]:
        """The arguments of `compute`."""
        return [
            self.preprocessor.reader.read(states),
            *map(torch.tensor, self.contract.further_inputs(states).values()),
        ]

    def outputs(self, states: States) -> Outputs:
        with torch.no_grad():
            return self.contract.in_pieces(lambda some: as_arrays(self.compute(*self.tensors(some))), states)

    def as_policy(self) -> Policy:
        return lambda states: self.contract.as_decisions(self.outputs(states))

    def with_reagent_signature(self, action_order: Sequence[str], options: ServingOptions) -> nn.Module:
        """Under the call of ReAgent's predictor. Discrete actions come in `action_order`, and any others after them."""
        raise NotImplementedError
