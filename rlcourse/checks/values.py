"""Results as inert data: copying them, comparing them and showing them."""

import copy
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

NUMERIC = (Tensor, np.ndarray, bool, int, float)


@dataclasses.dataclass(frozen=True)
class Opaque:
    """Stands for something that is not data, such as a function or a random generator."""

    kind: str


def snapshot(value: Any) -> Any:
    """A copy made only of tensors, arrays, numbers, strings, None, tuples, dicts and `Opaque`s."""
    if isinstance(value, Tensor):
        return value.detach().as_subclass(Tensor).clone()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        return np.array(value) if value.dtype.kind in "biuf" else snapshot(value.tolist())
    if isinstance(value, tuple | list | range):
        return tuple(snapshot(item) for item in value)
    if isinstance(value, set | frozenset):
        return snapshot(sorted(value, key=repr))
    if isinstance(value, dict):
        return {str(snapshot(key)): snapshot(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: snapshot(getattr(value, field.name)) for field in dataclasses.fields(value)}
    for plain in (bool, int, float, str):
        if isinstance(value, plain):
            return plain(value)
    return None if value is None else Opaque(type(value).__name__)


def fresh(arguments: tuple) -> tuple:
    """A deep copy. Plain tensors are cloned, which is twenty times as quick as copying them."""
    plain = (each for each in arguments if type(each) is Tensor and not each.requires_grad)
    return copy.deepcopy(arguments, {id(each): each.clone() for each in plain if each.is_contiguous()})


def state_of(result: Any) -> Any:
    """A result with PyTorch's own networks and distributions opened up: what they hold is what they do."""
    if isinstance(result, tuple | list):
        return [state_of(item) for item in result]
    if isinstance(result, dict):
        return {key: state_of(item) for key, item in result.items()}
    if isinstance(result, torch.nn.Module) and all(map(_is_stock, result.modules())):
        layers = [type(layer).__name__ for layer in result.modules() if not list(layer.children())]
        settings = [layer.extra_repr().replace("inplace=True", "") for layer in result.modules()]
        return {"layers": layers, "sizes": "".join(settings), "weights": list(result.state_dict().values())}
    if isinstance(result, torch.distributions.Distribution) and _is_stock(result) and result.arg_constraints:
        parameters = [getattr(result, name) for name in result.arg_constraints]
        return {"distribution": type(result).__name__, "parameters": parameters}
    return result


def _is_stock(thing: Any) -> bool:
    return type(thing).__module__.startswith("torch.")


def opaque_in(value: Any) -> Opaque | None:
    """The first part of a snapshot that is not data, if there is one."""
    if isinstance(value, dict | tuple):
        return next(filter(None, map(opaque_in, value.values() if isinstance(value, dict) else value)), None)
    return value if isinstance(value, Opaque) else None


def difference(actual: Any, expected: Any, tolerance: float | None, what: str = "The result") -> str:
    """A sentence on how two snapshots differ, or "". With no tolerance, only types and shapes count."""
    if isinstance(expected, tuple) and isinstance(actual, np.ndarray) and actual.ndim:
        actual = snapshot(list(actual))
    if _family(actual) != _family(expected) and not _serves_as_number(actual, expected):
        advice = " Is there a `return`?" if actual is None else ""
        return f"{what} should be {_family(expected)}, but it is {_family(actual)}.{advice}"
    if isinstance(expected, tuple):
        if len(actual) != len(expected):
            return f"{what} should have {len(expected)} items, but it has {len(actual)}."
        parts = [(f"Item {i}", *pair) for i, pair in enumerate(zip(actual, expected))]
    elif isinstance(expected, dict):
        if actual.keys() != expected.keys():
            return f"{what} should have the keys {list(expected)}, but it has {list(actual)[:20]}."
        parts = [(f"`{key}`", actual[key], expected[key]) for key in expected]
    elif isinstance(expected, NUMERIC):
        return _numeric_difference(actual, expected, tolerance, what)
    else:
        return "" if tolerance is None or actual == expected else f"{what} has the wrong value."
    return next(filter(None, (difference(a, e, tolerance, name) for name, a, e in parts)), "")


def show(value: Any) -> str:
    if isinstance(value, Tensor | np.ndarray):
        text = np.array2string(
            as_array(value), precision=4, suppress_small=True, separator=", ", threshold=80
        )
        return text.replace("\n\n", "\n")
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value[:40]))}{', ...' * (len(value) > 40)})"
    if isinstance(value, dict):
        return "\n".join(f"{key}: {show(item)}" for key, item in list(value.items())[:40])
    if isinstance(value, Opaque):
        return f"<{value.kind}>"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)[:200]


def _family(value: Any) -> str:
    if isinstance(value, Opaque):
        return f"a {value.kind}"
    if isinstance(value, bool | int | float):
        return "a number"
    names = {Tensor: "a tensor", np.ndarray: "a NumPy array", tuple: "a tuple or list", dict: "a dict"}
    return "None" if value is None else names.get(type(value), "a string")


def _serves_as_number(actual: Any, expected: Any) -> bool:
    plain = isinstance(expected, bool | int | float) or (
        isinstance(expected, np.ndarray) and not expected.ndim
    )
    return plain and isinstance(actual, NUMERIC)


def as_array(value: Any) -> np.ndarray:
    if isinstance(value, Tensor):
        return (value.double() if value.is_floating_point() else value).numpy()
    return np.asarray(value)


def _numeric_difference(actual: Any, expected: Any, tolerance: float | None, what: str) -> str:
    mine, theirs = as_array(actual), as_array(expected)
    if mine.shape != theirs.shape:
        return f"{what} should have shape {list(theirs.shape)}, but it has shape {list(mine.shape)}."
    if mine.dtype.kind not in "biuf":
        return f"{what} should hold ordinary real numbers."
    if isinstance(expected, Tensor | np.ndarray):  # these may go on to be used as masks or indices
        if theirs.dtype.kind == "b" and mine.dtype.kind != "b":
            return f"{what} should hold booleans."
        if theirs.dtype.kind in "iu" and mine.dtype.kind not in "iu":
            return f"{what} should hold integers."
    if tolerance is None or (mine == theirs).all():  # which is the usual case, and quick to tell
        return ""
    mine, theirs = mine.astype(float), theirs.astype(float)
    with np.errstate(all="ignore"):
        near = np.isfinite(theirs) & (np.abs(mine - theirs) <= tolerance * np.maximum(1, np.abs(theirs)))
    if (near | (mine == theirs) | (np.isnan(mine) & np.isnan(theirs))).all():
        return ""
    if np.isnan(mine).any() and not np.isnan(theirs).any():
        return f"{what} contains NaN: look for 0 / 0, 0 * inf or the log of a negative number."
    return f"{what} has the wrong value{'s' * (theirs.size > 1)}."


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []
