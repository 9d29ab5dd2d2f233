"""Several networks of one shape, given the same input: [B,inputs] -> [C,B,outputs].

A speed trick: MLPs run as one, with their weights stacked. Any other network runs the plain way.
"""

import torch
from torch import Tensor, nn

from rlcourse.parts.networks import MLP
from rlcourse.parts.shortcuts import is_hooked, plain_weights, through_weights


def side_by_side(members: list[nn.Module]) -> nn.Module:
    """One module that runs all C members. They share no weights."""
    plain = [member for member in members if type(member) is MLP and _is_untouched(member)]
    kinds = {(member.activation, member.layer_norm, repr(member.layers)) for member in plain}
    return StackedMLPs(plain) if len(kinds) == 1 and len(plain) == len(members) else OneByOne(members)


def _is_untouched(mlp: MLP) -> bool:
    """Stacking keeps only the numbers, so it would lose a hook, a frozen weight or another kind of layer."""
    learns = all(weights.requires_grad for weights in mlp.parameters())
    return learns and not is_hooked(mlp) and plain_weights(mlp.layers) is not None


class OneByOne(nn.ModuleList):
    """The plain way, which suits any module."""

    def forward(self, x: Tensor, only_first: bool = False) -> Tensor:
        return torch.stack([member(x) for member in ([self[0]] if only_first else self)])


class StackedMLPs(nn.Module):
    """The same result for MLPs, from one batched product a layer. Small layers cost mostly by the call.

    It also takes [C,B,inputs], which gives each member rows of its own.
    """

    def __init__(self, members: list[MLP]) -> None:
        super().__init__()
        self.activation, self.layer_norm = members[0].activation, members[0].layer_norm
        self.count = len(members)
        depths = list(zip(*(member.layers for member in members)))
        self.weights = nn.ParameterList(torch.stack([layer.weight.T for layer in depth]) for depth in depths)
        self.biases = nn.ParameterList(torch.stack([layer.bias[None] for layer in depth]) for depth in depths)

    def forward(self, x: Tensor, only_first: bool = False) -> Tensor:
        weights, biases = self.weights._parameters, self.biases._parameters  # quicker to walk than the lists
        layers: list = list(zip(weights.values(), biases.values()))  # [C,before,after], [C,1,after]
        if only_first:
            layers = [(weight[:1], bias[:1]) for weight, bias in layers]
        x = x.expand(1 if only_first else self.count, *x.shape[-2:])
        return through_weights(x, layers, _batched_linear, self.activation, self.layer_norm)


def _batched_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.baddbmm(bias, x, weight)
