"""Running an answer and recording what it did. Nothing here knows what the right result is."""

import contextlib
import dataclasses
import io
import random
import re
import sysconfig
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlcourse.checks.exercise import Function
from rlcourse.checks.stages import Flaw
from rlcourse.checks.values import fresh, snapshot, state_of, tensors_in
from rlcourse.training.seeding import seeded

# Where code lives that the learner did not write.
INSTALLED = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1])]

PUZZLING = {  # a pattern in the failing line and the message, and what it means
    r"\.step\(.*to unpack \(expected 4": "`env.step` returns five things: next_state, reward, terminated, "
    "truncated and info.",
    r"_autoreset_envs": "A copy that had ended was stepped again. Reset it on `terminated | truncated`.",
    r"Simplex\(\)": "`Categorical` took these numbers for probabilities. Write `Categorical(logits=...)`.",
    r"parameter (logits|loc).*nan": "The network gives NaN, so an earlier loss probably was NaN. Look for a "
    "deviation of 0 or of one number, or the log of 0.",
}


@dataclasses.dataclass(frozen=True)
class Trials:
    """The inputs to try an answer on, and how to call it."""

    cases: Sequence[tuple]
    parameters: Sequence[str]
    gradients: Sequence[str]
    call: Function | None


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What an answer did on one case, as snapshots."""

    result: Any = None
    gradients: dict[str, Any] = dataclasses.field(default_factory=dict)
    arguments: tuple = ()  # as the answer left them
    error: str = ""  # the type of the exception, if it raised one
    message: str = ""
    printed: str = ""


class Printed(io.TextIOBase):
    """Keeps the start of what is written to it, so that endless printing fills no memory."""

    text = ""

    def write(self, text: str) -> int:
        self.text += text[: 1000 - len(self.text)]
        return len(text)


def observe(answer: Function, trials: Trials, filename: str = "") -> list[Outcome]:
    """The outcome of each case. The caller's random state is left as it was."""
    with seeded(0), warnings.catch_warnings(), np.errstate(all="ignore"), torch.enable_grad():
        warnings.simplefilter("ignore")
        return [_observe_case(answer, trials, number, filename) for number in range(len(trials.cases))]


def _observe_case(answer: Function, trials: Trials, number: int, filename: str) -> Outcome:
    arguments, leaves = list(fresh(trials.cases[number])), {}
    for i, name in enumerate(trials.parameters[: len(arguments)]):
        if name in trials.gradients and isinstance(arguments[i], torch.Tensor):
            leaves[name] = arguments[i].detach().requires_grad_()
            arguments[i] = leaves[name].clone()  # not a leaf, so that changing it is reported like any other
    random.seed(number)
    np.random.seed(number)
    torch.default_generator.manual_seed(number)
    printed = Printed()
    try:
        with contextlib.redirect_stdout(printed):
            result = trials.call(answer, *arguments) if trials.call else answer(*arguments)
        return Outcome(
            snapshot(state_of(result)), _gradients(result, leaves), snapshot(arguments), printed=printed.text
        )
    except (Exception, SystemExit) as error:
        message = str(error) if isinstance(error, Flaw) else explain(error, filename)
        return Outcome(error=type(error).__name__, message=message, printed=printed.text)


def _gradients(result: Any, leaves: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The gradient of a weighted sum of the result. Uneven weights tell its elements apart."""
    outputs = [tensor for tensor in tensors_in(result) if tensor.requires_grad]
    if not (outputs and leaves):
        return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
    weights = [torch.arange(1, output.numel() + 1).sqrt().reshape(output.shape) for output in outputs]
    gradients = torch.autograd.grad(outputs, list(leaves.values()), weights, materialize_grads=True)
    return {name: snapshot(gradient) for name, gradient in zip(leaves, gradients)}


def explain(error: BaseException, filename: str = "") -> str:
    """The exception, and the last line that ran in `filename`, or by default in the learner's own code."""
    message = f"{type(error).__name__}: {error}".removesuffix(": ")[:500]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if (frame.filename == filename if filename else _is_the_learners(frame.filename))
    ]
    if not frames:
        return message
    where = f"in {frames[-1].name}, line {frames[-1].lineno}: {frames[-1].line or ''}"
    return f"{message}\n{where}"[:1000] + _advice(error, frames[-1].line or "")


def where(error: BaseException) -> str:
    """What `explain` says after the exception itself."""
    return explain(error).partition("\n")[2]


def _advice(error: BaseException, line: str) -> str:
    """One more line, for the errors of a first agent whose own words do not give their cause."""
    for pattern, advice in PUZZLING.items():
        if re.search(pattern, f"{line}\n{error}", re.DOTALL):
            return f"\n{advice}"
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for name, value in frame.f_locals.items():
            is_pair = type(value) is tuple and len(value) == 2 and isinstance(value[1], dict)
            if is_pair and name in re.findall(r"\w+", line):
                return (
                    f"\n`{name}` is a pair. `env.reset` returns two things: write `state, _ = env.reset()`."
                )
    return ""


def _is_the_learners(filename: str) -> bool:
    return not filename.startswith("<frozen") and not any(map(Path(filename).is_relative_to, INSTALLED))
