"""A speed trick: a stock layer's arithmetic can be done without calling the layer, if nobody would notice.

With a small network, PyTorch's bookkeeping for each module's call is a fair share of a forward pass.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Those that were registered for every module at once, as a profiler does.
GLOBAL_HOOKS = [
    getattr(nn.modules.module, f"_global_{kind}_hooks")
    for kind in ("forward", "forward_pre", "backward", "backward_pre")
]


def is_hooked(module: nn.Module) -> bool:
    """Whether a call would run anything but the `forward` of the module's class."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
    )


def plain_weights(layers: nn.Module) -> list[tuple[Tensor, Tensor]] | None:
    """Each layer's (weight, bias), or None if any is hooked, altered or no `nn.Linear`."""
    pairs = []
    for layer in layers._modules.values():
        if type(layer) is not nn.Linear or is_hooked(layer):
            return None
        weight, bias = layer._parameters.get("weight"), layer._parameters.get("bias")
        if weight is None or bias is None:
            return None
        pairs.append((weight, bias))
    return pairs  # type: ignore[return-value]


def through_weights(
    x: Tensor, weights: list[tuple[Tensor, Tensor]], product: Callable, activation: Callable, layer_norm: bool
) -> Tensor:
    """What an MLP with these weights makes of x. `product(x, weight, bias)` is one layer."""
    if activation is torch.relu:
        activation = torch.relu_  # in place: no hook has seen what it overwrites
    elif activation is torch.tanh:
        activation = torch.tanh_
    for weight, bias in weights[:-1]:
        x = product(x, weight, bias)
        x = activation(F.layer_norm(x, x.shape[-1:]) if layer_norm else x)
    outputs: Tensor = product(x, *weights[-1])
    return outputs
