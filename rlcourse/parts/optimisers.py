"""Speed tricks for a gradient step. Each gives the result of its plain PyTorch namesake in fewer calls.

With a small network, the time goes on the calls and not on the arithmetic. `Adam` and `backward` use
private parts of torch, so look here first when a new torch breaks something.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

_ONE = torch.ones(())  # a Python 1 would be turned into a tensor once for each parameter
_OPTIONS = ("weight_decay", "amsgrad", "maximize", "capturable", "differentiable")


class Adam(torch.optim.Adam):
    """`torch.optim.Adam`, whose ordinary step goes straight to the fused kernel.

    With a hook, a closure or an option such as `maximize`, it takes the stock step instead.
    """

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            return super().zero_grad(set_to_none)
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        parameters = [p for p in group["params"] if p.grad is not None]
        states = [self.state[p] for p in parameters]
        if closure or not states or not all(states) or not self._is_ordinary():
            stock: Any = torch.optim.Adam.step
            # Torch adds the hooks to a class's step only when it first makes an instance of that very class.
            hooked = stock if getattr(stock, "hooked", False) else self.profile_hook_step(stock)
            return hooked(self, closure) if closure else hooked(self)
        steps = [state["step"] for state in states]
        with torch.no_grad():
            torch._foreach_add_(steps, [_ONE] * len(steps))
            torch._fused_adam_(
                parameters,
                [p.grad for p in parameters],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                steps,
                lr=group["lr"],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=0.0,
                eps=group["eps"],
                amsgrad=False,
                maximize=False,
            )

    step.hooked = True  # type: ignore[attr-defined]  # or torch wraps it in the bookkeeping that it skips

    def _is_ordinary(self) -> bool:
        group, *others = self.param_groups
        own_hooks = self._optimizer_step_pre_hooks or self._optimizer_step_post_hooks
        hooks = own_hooks or _global_optimizer_pre_hooks or _global_optimizer_post_hooks
        scaled = hasattr(self, "found_inf")  # by torch.amp.GradScaler
        return group["fused"] and not (others or hooks or scaled or any(map(group.get, _OPTIONS)))


def adam(
    parameters: Iterable[Tensor], learning_rate: float, betas: tuple[float, float] = (0.9, 0.999)
) -> torch.optim.Adam:
    """`torch.optim.Adam(parameters, learning_rate, betas)`, in the quickest form that this torch has."""
    if not hasattr(torch, "_fused_adam_"):
        return torch.optim.Adam(parameters, learning_rate, betas)
    return Adam(parameters, learning_rate, betas, fused=True)


def backward(loss: Tensor, weights: list[Tensor]) -> None:
    """`loss.backward(inputs=weights)`. For an ordinary loss, it skips the checks on the way to autograd."""
    if type(loss) is not Tensor or loss.ndim or not loss.requires_grad or loss.dtype is not torch.float32:
        return loss.backward(inputs=weights)
    keep_graph = make_graph = False
    torch.autograd.Variable._execution_engine.run_backward(
        (loss,),
        (torch.ones_like(loss),),
        keep_graph,
        make_graph,
        tuple(weights),
        allow_unreachable=True,
        accumulate_grad=True,
    )


def gradients_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    return [p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None]


def clip_gradient_values(optimizer: torch.optim.Optimizer, limit: float) -> None:
    """Clamp each element of each gradient to [-limit, limit], as `nn.utils.clip_grad_value_` does."""
    if (gradients := gradients_of(optimizer)) and limit <= torch.finfo(gradients[0].dtype).max:
        torch._foreach_clamp_min_(gradients, -limit)
        torch._foreach_clamp_max_(gradients, limit)


def clip_gradient_norm(optimizer: torch.optim.Optimizer, limit: float) -> float:
    """Shrink all gradients by one factor, to a joint length of at most `limit` -> the length before."""
    gradients = gradients_of(optimizer)
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))).item() if gradients else 0.0
    if norm > limit:
        torch._foreach_mul_(gradients, gradients[0].new_tensor(limit / norm))  # one tensor, and not one each
    return norm
