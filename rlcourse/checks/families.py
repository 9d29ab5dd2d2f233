"""Wrong answers that are known by a rule which they all break, and not by their exact results."""

import dataclasses
from typing import Any

import numpy as np
from torch import Tensor

from rlcourse.checks.exercise import Function, Mistake
from rlcourse.checks.values import as_array


@dataclasses.dataclass(frozen=True)
class Family(Mistake):
    """Many wrong answers that break one rule, and so deserve one hint. `function` is one of them.

    An answer belongs if `shows(its result, the right result, *inputs)` on every case that it gets wrong.
    Tensors arrive as NumPy arrays.
    """

    shows: Function = dataclasses.field(kw_only=True)


def same(first: Any, second: Any) -> bool:
    return bool(np.allclose(first, second, rtol=1e-4, atol=1e-4))


def only_where(place: Function) -> Function:
    """For `Family.shows`: the result is right except where `place(*inputs)` is True."""
    return lambda mine, right, *inputs: same(np.where(place(*inputs), right, mine), right)


def as_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: as_arrays(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(as_arrays, value))
    return as_array(value) if isinstance(value, Tensor) else value
