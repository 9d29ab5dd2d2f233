"""Faults that show whatever the numbers are, such as a familiar exception or a wrong shape."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcourse.checks.exercise import Function
from rlcourse.checks.families import as_arrays, same
from rlcourse.checks.slips import RESULT_SLIPS, kind_of
from rlcourse.checks.trials import Outcome
from rlcourse.checks.values import difference

EXCEPTIONS = {  # a pattern in the message, and what it means
    "subtracts_a_mask": (
        r"Subtraction, the `-` operator, with|Negation, the `-` operator|numpy boolean (subtract|negative)",
        "Booleans cannot be subtracted or negated. Write `~mask` for the opposite, or convert to floats.",
    ),
    "many_truth_values": (
        r"Boolean value of Tensor with|truth value of an array",
        "`if`, `and`, `or`, `not` and Python's own `min` and `max` want one value, and yours got many. "
        "Work entry by entry, with `where`, `&`, `|`, `~`, `minimum` and `maximum`.",
    ),
    "many_values_as_one": (
        r"only one element tensors|cannot be converted to Scalar|arrays can be converted to Python scalars"
        r"|only integer (tensors of a single|scalar arrays)|can only convert an array of size 1",
        "Something that takes one number, such as `math.exp`, `float` or `.item()`, was given many. Use the "
        "torch or NumPy function, which works on every entry. `torch.stack` joins a list of tensors.",
    ),
    "values_and_indices": (
        r"torch\.return_types",
        "With a `dim`, torch's `max`, `min`, `sort` and `topk` return values and indices together. Take "
        "`.values` or `.indices`.",
    ),
    "numpy_on_a_tensor": (
        r"call numpy\(\) on Tensor|invalid combination of arguments - got \(.*out=NoneType"
        r"|'Tensor' object has no attribute '(copy|astype)'|'numpy.ndarray' and 'Tensor'",
        "These are tensors, so use torch and not NumPy, which also keeps the gradient. A tensor has "
        "`.clone()` for `.copy()`, and `.float()` for `.astype(float)`.",
    ),
    "torch_on_an_array": (
        r"unexpected keyword argument '(dim|keepdim)'|not numpy\.ndarray|got \(numpy\.ndarray"
        r"|'numpy.ndarray' object has no attribute '(abs|clamp|clone|exp|float|gather|log|sqrt|unsqueeze)'",
        "This is a NumPy array and not a tensor. NumPy writes `axis`, `keepdims`, `np.exp(x)` and "
        "`x[:, None]`.",
    ),
    "number_for_a_tensor": (
        r"must be Tensor, not (float|int)|expected Tensor as element|^TypeError: (min|max)\(\) received an "
        r"invalid combination of arguments - got \((Tensor, )?float",
        "A torch function was given a plain number where it needs a tensor. `math` works on numbers, "
        "`clamp` takes them as limits, and `torch.tensor` converts them.",
    ),
    "list_for_an_array": (
        r"must be Tensor, not list|multiply sequence by non-int|'list' object has no attribute '(mean|sum)'"
        r"|unsupported operand type.*'list'",
        "A Python list does no arithmetic. Make it an array or a tensor first.",
    ),
    "mean_of_booleans": (
        r"mean\(\): could not infer output dtype",
        "Torch takes no mean of booleans or integers. Convert them with `.float()` first.",
    ),
    "gather_index": (
        r"Index tensor must have the same number of dimensions",
        "`gather` needs an index with as many dimensions as its input. `index[:, None]` adds one.",
    ),
    "negative_step": (
        r"step must be greater than zero",
        "A tensor cannot be sliced with `[::-1]`. Use `.flip(0)`.",
    ),
    "caret_for_power": (
        r"bitwise_xor|for \^",
        "In Python `^` is exclusive or. A power is written `**`.",
    ),
    "float_as_index": (
        r"used as indices must be|only integers, slices|Expected dtype int.* for index"
        r"|indices must be integers",
        "An index must be a whole number. Have you used a value, such as a `max`, in place of its position?",
    ),
    "index_out_of_range": (
        r"out of bounds for|(list|tuple) index out of range",
        "An index runs past the end. Check which axis it is for, and what happens at the last step.",
    ),
    "no_such_axis": (
        r"Dimension out of range|^AxisError|too many indices",
        "You use an axis that is not there. Check the shapes in the docstring: axes count from 0.",
    ),
    "matrix_product": (
        r"^ValueError: (matmul|shapes .* not aligned)|shapes cannot be multiplied|size mismatch, got"
        r"|1D tensors expected|inconsistent tensor size|batch2 tensor|must be a 3D tensor",
        "The shapes do not fit a matrix product, which pairs the last axis on its left with the rows on "
        "its right. Do you need a transpose, or `*` to multiply entry by entry?",
    ),
    "shapes_do_not_line_up": (
        r"must match the size of tensor|could not be broadcast|match the broadcast shape"
        r"|non-broadcastable output",
        "Two shapes do not line up. Broadcasting matches axes from the right, so one number for each row "
        "must be a column: use `x[:, None]`, or keep the axis that you reduce.",
    ),
    "joins_unlike_shapes": (
        r"Tensors must have same number of dimensions|Sizes of tensors must match|zero-dimensional tensor .*"
        r"cannot be concatenated|stack expects each tensor",
        "`cat` joins tensors along an axis that they already have, and all their other sizes must agree. "
        "`stack` makes a new axis, and needs equal shapes.",
    ),
    "overwrites_the_graph": (
        r"modified by an inplace operation",
        "You changed a tensor in place that `backward` still needs. Write `x = x + y` and not `x += y`.",
    ),
    "method_not_called": (
        r"builtin_function_or_method|'(method|function)' (object|and)|not function",
        "A function or a method has been named but not called. Add its brackets, as in `.mean()`.",
    ),
    "calls_a_value": (
        r"'(Tensor|float|int|numpy\.\w+|torch\.Size|tuple)' object is not callable",
        "Round brackets after a value try to call it. Do you mean `*`, or `[...]`?",
    ),
    "uses_none": (
        r"'NoneType'|not NoneType|got \(NoneType",
        "You compute with None. An optional argument needs its own case, and methods that work in place, "
        "such as NumPy's `sort`, return None.",
    ),
    "wrong_number_of_arguments": (
        r"takes \d+ positional argument|missing \d+ required positional argument",
        "A function is called with too many arguments or too few. The docstring shows what each one takes.",
    ),
    "no_such_method": (
        r"^AttributeError",
        "You call a method on an object that does not have it. Check which object it belongs to, and its "
        "spelling.",
    ),
    "length_of_a_number": (
        r"'(int|float)' (has no len|object is not (iterable|subscriptable))",
        "You treat a plain number as if it were a list. The signature says which arguments are numbers.",
    ),
    "nothing_left": (
        r"input.numel\(\) == 0|zero-size array|empty sequence|iterable argument is empty"
        r"|non-empty TensorList",
        "You take the maximum, or the like, of nothing at all. Give the empty case its own answer.",
    ),
    "divides_by_zero": (
        r"^ZeroDivisionError",
        "You divide by zero on this input. Give that case its own answer.",
    ),
    "ambiguous_reshape": (
        r"cannot reshape tensor of 0 elements",
        "`reshape` cannot work out a -1 when another size is 0. Give both sizes, or use `flatten`.",
    ),
    "view_of_scattered_memory": (
        r"view size is not compatible",
        "`view` cannot rearrange a tensor that has been expanded or transposed. Use `reshape`.",
    ),
    "unknown_name": (
        r"^NameError|^UnboundLocalError",
        "You use a name that has no value yet. Check its spelling, and that it is imported or set before.",
    ),
}
SHAPES: dict[str, tuple[Function, str]] = {  # how the answer's shape stands to the right one
    "not_reduced": (
        lambda mine, right: mine and not right,
        "One number is wanted, and you return an array. A last step, such as a sum or a mean, is missing.",
    ),
    "reduced_to_a_number": (
        lambda mine, right: not mine,
        "You return one number, where an array is wanted. A sum, a mean or a maximum with no axis takes in "
        "the whole batch.",
    ),
    "bare_squeeze": (
        lambda mine, right: mine == tuple(n for n in right if n != 1),
        "A bare `squeeze()` removes every axis of size 1, even that of a batch of one. Name the axis.",
    ),
    "stray_dimension": (
        lambda mine, right: mine in ((*right, 1), (1, *right)),
        "Your result has an extra axis of size 1, which would broadcast where it is used. Remove it.",
    ),
    "every_pair": (
        lambda mine, right: right and mine in ((right[0], *right), (*right, right[0])),
        "Each row of the batch has been combined with every other row, as when a column [B,1] meets a row "
        "[B]. Pair each with its own.",
    ),
    "transposed": (lambda mine, right: mine == right[::-1], "Your result has its axes the wrong way round."),
    "axis_left_over": (
        lambda mine, right: mine[:-1] == right,
        "Your result has one axis too many. The last should have been summed, or otherwise reduced.",
    ),
    "axis_lost": (
        lambda mine, right: mine == right[:-1],
        "You return one number for each row, where a whole row is wanted.",
    ),
    "wrong_length": (
        lambda mine, right: len(mine) == len(right) == 1 and mine != right,
        "Your result has the wrong number of entries. If you take a sum, a mean or the like, check its axis.",
    ),
    "off_by_one_row": (
        lambda mine, right: mine and right and abs(mine[0] - right[0]) == 1 and mine[1:] == right[1:] != (),
        "Your result has one row too many or too few. Check where your loop or slice starts and stops.",
    ),
}


def symptom(number: int, outcomes: Sequence[Outcome], expected: Sequence[Outcome]) -> tuple[str, str] | None:
    """The name and the hint of a fault that is plain from case `number`'s exception or its result's form."""
    if outcomes[number].error:
        message, known = outcomes[number].message.partition("\nin ")[0], EXCEPTIONS.items()
        return next(((name, hint) for name, (words, hint) in known if re.search(words, message)), None)
    if outcomes[number].result is None:
        return "no_return", "Your function returns None. Does every path through it end in a `return`?"
    if "method" in getattr(outcomes[number].result, "kind", ""):
        return "method_not_called", EXCEPTIONS["method_not_called"][1]
    pairs = [(mine.result, right.result) for mine, right in zip(outcomes, expected) if not mine.error]
    if not any(difference(mine, right, None) for mine, right in pairs):
        return NOT_FINITE if right_where_finite(pairs) else None
    if all(isinstance(right, float | int) and isinstance(mine, tuple) for mine, right in pairs):
        return "not_reduced", SHAPES["not_reduced"][1]
    if all(isinstance(right, Tensor) for _, right in pairs):
        if all(isinstance(mine, tuple) and is_values_and_indices(mine) for mine, _ in pairs):
            return "values_and_indices", EXCEPTIONS["values_and_indices"][1]
        if any(isinstance(mine, tuple | np.ndarray) for mine, _ in pairs):
            return "not_a_tensor", "Return a tensor. `torch.stack` makes one from a list of tensors."
        if expected[number].gradients and isinstance(outcomes[number].result, float | int):
            return "plain_number", "Return a tensor. A plain number, as from `.item()`, has no gradient."
        if all(kind_of(right) == "int" and kind_of(mine) == "float" for mine, right in pairs):
            return "not_indices", "Whole numbers are wanted here. Have you returned values and not indices?"
    if all(isinstance(right, np.ndarray) and isinstance(mine, tuple | Tensor) for mine, right in pairs):
        return "not_an_array", "Return a NumPy array. `np.array` makes one from a list."
    if all(isinstance(result, Tensor | np.ndarray | float | int) for pair in pairs for result in pair):
        shapes = [(tuple(np.shape(mine)), tuple(np.shape(right))) for mine, right in pairs]
        for name, (fits, hint) in SHAPES.items():
            if any(mine != right for mine, right in shapes) and all(fits(*pair) for pair in shapes):
                return name, hint
    return None


def gradient_symptom(name: str, mine: Sequence[Any], right: Sequence[Any]) -> tuple[str, str]:
    """For an answer whose every value is right, given the gradients for one argument on each case."""
    if not all(gradient.isfinite().all() for gradient in mine):
        return "gradient_not_finite", (
            f"The numbers are right, but the gradient for `{name}` is NaN or infinite. `backward` also goes "
            "through the branch that `where` or `nan_to_num` discards, so keep that finite too."
        )
    if not any(gradient.any() for gradient in right):
        return "not_detached", f"The numbers are right, but no gradient should reach `{name}`. Detach it."
    if not any(gradient.any() for gradient in mine):
        return "detached", RESULT_SLIPS["detached"][1]
    return "partly_detached", (
        f"The numbers are right, but the gradient for `{name}` is not. Has one of its routes to the result "
        "been cut by `.detach()` or `.item()`, or one left open that should be cut?"
    )


NOT_FINITE = (
    "not_finite",
    "Your formula is right wherever it gives a number, but on this input it gives NaN or infinity. Look for "
    "a division by 0, the log of 0, an exponential that overflows, or 0 times infinity.",
)


def right_where_finite(pairs: Sequence[tuple[Any, Any]]) -> bool:
    if not all(isinstance(right, Tensor | np.ndarray | float) for _, right in pairs):
        return False
    mine, right = (
        np.concatenate([np.ravel(result) for result in run]) for run in zip(*as_arrays(tuple(pairs)))
    )
    finite = np.isfinite(mine)
    return bool(finite.mean() > 0.5) and same(mine[finite], right[finite])


def is_values_and_indices(result: tuple) -> bool:
    dtypes = [getattr(item, "dtype", None) for item in result]
    return dtypes == [torch.float32, torch.int64]
