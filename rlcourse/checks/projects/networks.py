"""Checks that several projects make of a learner's networks. They never look at how one is built."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from rlcourse.checks.stages import require


def built(answer: Callable[..., Any], *sizes: int) -> nn.Module:
    network = answer(*sizes)
    require(isinstance(network, nn.Module), "The class is no network. Derive it from `nn.Module`.")
    require(
        list(network.parameters()),
        "The network has no weights that an optimiser could find. Make the layers in `__init__` and assign "
        "them to `self`. A plain list hides them: use `nn.Sequential`.",
    )
    return network


def require_tensor(value: Any, what: str, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> None:
    require(isinstance(value, Tensor), f"{what} should be a tensor. You gave {kind_of(value)}.")
    require(
        value.shape == shape,
        f"{what} should have another shape. Here that is {list(shape)}, and you gave {list(value.shape)}."
        + " A column of width 1 broadcasts against a row, and quietly ruins a loss: `squeeze(-1)` removes it."
        * (value.shape == (*shape, 1))
        + " A bare `squeeze()` also removes a batch of one: name the dimension."
        * (value.shape == tuple(size for size in shape if size != 1)),
    )
    require(value.dtype == dtype, f"{what} should have another dtype. Make it {dtype}, not {value.dtype}.")


def require_tuple(value: Any, count: int, what: str) -> None:
    require(
        isinstance(value, tuple | list) and len(value) == count,
        f"The result should be a tuple of {count} things. They are {what}. You gave {kind_of(value)}.",
    )


def kind_of(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return "None: is there a `return`?" if value is None else f"a value of type `{type(value).__name__}`"


def scramble(network: nn.Module, size: float = 1) -> None:
    """Large random weights, which show what the network could come to say."""
    with torch.no_grad():
        for weights in network.parameters():
            weights.normal_(std=size)


def require_sound(network: nn.Module, outputs: Callable[[Tensor], Tensor], features: int) -> None:
    """`outputs` uses the network to turn rows [B,features] into [B,...]."""
    rows = torch.randn(6, features)
    with torch.no_grad():  # a last layer that starts at zero would hide the rest
        for weights in network.parameters():
            weights.add_(torch.randn_like(weights), alpha=0.02)
    require(
        torch.equal(outputs(rows), outputs(rows)),
        "The network answers the same question in two ways. Make its layers once, in `__init__`, and leave "
        "out dropout.",
    )
    require(
        torch.allclose(outputs(rows)[:2], outputs(rows[:2]), atol=1e-4),
        "One row's answer depends on the other rows of the batch. Look for `BatchNorm`, or for a softmax, "
        "sum or mean over the wrong dimension.",
    )
    require(
        outputs(rows).requires_grad,
        "No gradient reaches the weights. `forward` must not use `no_grad`, `detach` or NumPy.",
    )
    ends = 3 * torch.randn(2, 20, features)
    here, there, between = map(outputs, (*ends, ends.mean(dim=0)))
    require(
        ((here + there) / 2 - between).abs().max() > 1e-3 * here.abs().max(),
        "The network can only draw straight lines. Linear layers in a row are one linear layer: put an "
        "activation between them.",
    )


def require_any_value(network: nn.Module, outputs: Callable[[Tensor], Tensor], features: int) -> None:
    seen = []
    for _ in range(30):
        scramble(network, 1000)
        seen.append(outputs(3 * torch.randn(8, features)).detach().flatten())
    values = torch.cat(seen)
    require(
        values.min() < -200 and values.max() > 200,
        "The output is confined to a range. A value can be any number, so nothing should follow the last "
        "linear layer: no ReLU, tanh or softmax.",
    )


def check_policy(answer: Callable[..., Any], size: int, *blocks: tuple) -> None:
    """A policy over discrete actions. `blocks` are further shapes, before F, that it must take."""
    features, actions = size + 1, size + 2
    policy = built(answer, features, actions)
    for shape in [(5,), (1,), *blocks]:
        chances = policy(states := torch.randn(*shape, features))
        require(
            isinstance(chances, Categorical),
            "`forward` should return a distribution. Wrap the scores in `Categorical`: you gave "
            f"{kind_of(chances)}.",
        )
        require_tensor(chances.probs, "The distribution's `probs`", (*shape, actions))
        require(
            len(shape) == 1
            or torch.allclose(chances.probs.flatten(0, 1), policy(states.flatten(0, 1)).probs, atol=1e-4),
            "A rollout gets other chances than its rows do. Is there a softmax over dimension 1? In [T,N,F] "
            "that is the copies. Leave the softmax to `Categorical(logits=...)`.",
        )
    require_sound(policy, lambda rows: policy(rows).logits.diff(dim=1), features)
    surest = []
    for _ in range(30):
        scramble(policy)
        surest.append(policy(3 * torch.randn(8, features)).probs.max().item())
    require(
        max(surest) > 0.9,
        "The policy could never become sure of an action. `Categorical(logits=...)` takes the softmax "
        "itself, so give it the last linear layer's raw output.",
    )


class Table(nn.Module):
    """Stands in for a network: each state [...,1] is a row's number, and the weights are the answers."""

    def __init__(self, entries: Tensor, wrap: Callable[[Tensor], Any] = lambda rows: rows) -> None:
        super().__init__()
        self.entries, self.wrap = nn.Parameter(entries.clone()), wrap

    def forward(self, states: Tensor) -> Any:
        return self.wrap(self.entries[states[..., 0].long()])


def table_policy(logits: Tensor) -> Table:
    return Table(logits, lambda rows: Categorical(logits=rows))
