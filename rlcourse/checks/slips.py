"""Slips that can be made in any exercise, so that no exercise has to declare them.

`slips` derives wrong answers from the reference, by changing its result, its arguments or one step of its
working. `symptom` recognises faults that show whatever the numbers are, such as a familiar exception.
No hint quotes the reference, which may be a teacher's secret.
"""

import __future__

import ast
import copy
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcourse.checks.exercise import Exercise, Function, Mistake
from rlcourse.checks.trials import Outcome, Trials, observe
from rlcourse.checks.values import difference
from rlcourse.core.seeding import seeded


def slips(exercise: Exercise) -> list[Mistake]:
    """Wrong answers that are one slip away from the reference, with the plainest slips first."""
    reference = exercise.function
    if not inspect.isfunction(reference):
        return []
    with seeded(0):
        cases = [exercise.draw(np.random.default_rng(0), size) for size in (2, 5, 8)]
    trials = Trials(cases, exercise.parameters, exercise.gradients, exercise.call)

    def tells_something(slip: Mistake) -> bool:
        """An exception, or nothing but zeros and NaN, could have come about in many other ways."""
        outcomes = observe(slip.function, trials)
        return not any(o.error for o in outcomes) and not all(is_blank(o.result) for o in outcomes)

    found = [*in_the_result(reference), *in_the_arguments(reference), *in_the_working(reference)]
    return list(filter(tells_something, found))


def is_blank(result: Any) -> bool:
    numeric = isinstance(result, Tensor | np.ndarray | float | int)
    return numeric and not torch.as_tensor(result).double().nan_to_num(0, 0, 0).any()


def flipped(values: Any) -> Any:
    return values.flip(0) if isinstance(values, Tensor) else values[::-1]


# Each table below maps a slip's name to how it is made, and to its hint.
RESULT_SLIPS: dict[str, tuple[Function, str]] = {
    "sign_flipped": (lambda x: -x, "Your result is minus the right one. Look for a reversed subtraction."),
    "twice_too_large": (lambda x: 2 * x, "Your result is twice the right one. Look for a factor of 2."),
    "half_the_size": (lambda x: x / 2, "Your result is half the right one. Look for a factor of 2."),
    "percentage": (lambda x: 100 * x, "Your result is 100 times too large. Give a share, not a percentage."),
    "size_only": (abs, "Your result has the right size, but has lost its sign. It can be negative."),
    "never_negative": (lambda x: x * (x > 0), "You give 0 wherever the right result is negative."),
    "complement": (lambda x: 1 - x, "Your result is 1 minus the right one: you have measured the opposite."),
    "upside_down": (lambda x: 1 / x, "Your result is 1 over the right one: a fraction is upside down."),
    "reversed_order": (flipped, "The numbers are right, but in reverse order."),
    "divided_by_length": (
        lambda x: x / len(x),
        "Your result is the right one divided by its own length. Each entry should stand as it is.",
    ),
    "truncated": (
        lambda x: torch.as_tensor(x).trunc() if isinstance(x, Tensor) else np.trunc(x),
        "The fractions have been cut off. An array made of integers stays so, whatever you store in it.",
    ),
    "detached": (
        lambda x: x.detach(),
        "The numbers are right, but no gradient gets back through them. `.item()`, `.detach()`, `no_grad` "
        "and `torch.tensor(...)` all cut the graph.",
    ),
}


def in_the_result(reference: Function) -> Iterator[Mistake]:
    for name, (change, hint) in RESULT_SLIPS.items():
        yield Mistake(lambda *arguments, change=change: change(reference(*arguments)), hint, name)


def is_flag(value: Any) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) in (torch.bool, np.dtype(bool))


FLAG_SLIPS: dict[str, tuple[Function, str]] = {
    "never_set": (lambda x: x & False, "`{0}` has no effect: you answer as if it were always False."),
    "always_set": (lambda x: x | True, "You answer as if `{0}` were always True."),
    "inverted": (lambda x: x ^ True, "`{0}` is the wrong way round: you treat True as False."),
}
NUMBER_SLIPS: dict[str, tuple[Function, str]] = {
    "taken_as_one": (lambda x: x * 0 + 1, "`{0}` has no effect: you answer as if it were always 1."),
    "taken_as_zero": (lambda x: x * 0, "`{0}` has no effect: you answer as if it were always 0."),
    "negated": (lambda x: -x, "`{0}` enters your result with the wrong sign."),
    "complement": (lambda x: 1 - x, "You have `1 - {0}` where `{0}` belongs, or the reverse."),
    "divides": (lambda x: 1 / x, "You divide by `{0}` where you should multiply, or the reverse."),
    "squared": (lambda x: x * x, "You answer as if `{0}` were squared. Is it applied twice?"),
    "doubled": (lambda x: 2 * x, "You answer as if `{0}` were twice as large."),
    "halved": (lambda x: x / 2, "You answer as if `{0}` were half as large."),
    "one_too_many": (lambda x: x + 1, "You answer as if `{0}` were larger by 1."),
    "one_too_few": (lambda x: x - 1, "You answer as if `{0}` were smaller by 1."),
    "size_only": (abs, "You use only the size of `{0}`. Its sign matters too."),
    "exponentiated": (lambda x: x.exp(), "You exponentiate `{0}`, which should be used as it is."),
    "softmaxed": (lambda x: x.softmax(-1), "You take a softmax of `{0}`, which should be used as it is."),
    "averaged": (lambda x: x * 0 + x.mean(), "You use the mean of `{0}`, where each entry should count."),
    "first_row": (lambda x: x * 0 + x[0], "You use only `{0}[0]`, where each entry should count."),
    "detached": (lambda x: x.detach(), "The numbers are right, but no gradient reaches `{0}`."),
}


def in_the_arguments(reference: Function) -> Iterator[Mistake]:
    names = list(inspect.signature(reference).parameters)

    def changing(i: int, change: Function, flag: bool) -> Function:
        def answer(*given: Any) -> Any:
            applies = given[i] is not None and is_flag(given[i]) == flag
            return reference(*given[:i], change(given[i]) if applies else given[i], *given[i + 1 :])

        return answer

    def taking(sources: dict[int, int]) -> Function:
        return lambda *given: reference(*(given[sources.get(i, i)] for i in range(len(given))))

    for table in (FLAG_SLIPS, NUMBER_SLIPS):
        for (slip, (change, hint)), (i, name) in itertools.product(table.items(), enumerate(names)):
            yield Mistake(changing(i, change, table is FLAG_SLIPS), hint.format(name), f"{name}_{slip}")
    for (i, first), (j, second) in itertools.combinations(enumerate(names), 2):
        hint = f"`{first}` and `{second}` have changed places: each is doing the other's job."
        yield Mistake(taking({i: j, j: i}), hint, f"swaps_{first}_and_{second}")
    for (i, right), (j, wrong) in itertools.permutations(enumerate(names), 2):
        yield Mistake(taking({i: j}), f"You use `{wrong}` where `{right}` belongs.", f"{wrong}_for_{right}")


OPERATIONS = {  # how a hint speaks of each, and what people write in its place
    "sum": ("a sum", ["mean", "max"]),
    "mean": ("a mean", ["sum"]),
    "max": ("a maximum", ["min", "mean", "sum", "argmax"]),
    "min": ("a minimum", ["max", "mean", "sum", "argmin"]),
    "amax": ("a maximum", ["amin", "mean", "sum", "argmax"]),
    "amin": ("a minimum", ["amax", "mean", "sum", "argmin"]),
    "maximum": ("the larger of two", ["minimum"]),
    "minimum": ("the smaller of two", ["maximum"]),
    "argmax": ("the position of the largest", ["argmin"]),
    "argmin": ("the position of the smallest", []),
    "all": ("`all`", ["any"]),
    "any": ("`any`", ["all"]),
    "log": ("a natural logarithm", ["log2", "log10"]),
    "log2": ("a logarithm to base 2", []),
    "log10": ("a logarithm to base 10", []),
    "abs": ("an absolute value", ["square"]),
    "square": ("a square", ["abs"]),
}
STEPS = {  # that can be left out
    "abs": "an absolute value",
    "clamp": "a clamp",
    "exp": "an exponential",
    "log": "a logarithm",
    "log_softmax": "the step from logits to log-probabilities",
    "sqrt": "a square root",
    "square": "a square",
}


def in_the_working(reference: Function) -> Iterator[Mistake]:
    """The reference, with one expression of its source changed."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(reference)))
    except (OSError, SyntaxError):
        return
    if any(isinstance(node, ast.While) for node in ast.walk(tree)):  # changed, it might never end
        return
    parameters = list(inspect.signature(reference).parameters)
    for node in ast.walk(tree):
        for replacement, name, hint in (*call_slips(node), *arithmetic_slips(node, parameters)):
            changed = copy.deepcopy(tree, {id(node): replacement})  # the memo puts it in the node's place
            flags, namespace = __future__.annotations.compiler_flag, dict(reference.__globals__)
            try:
                exec(compile(ast.fix_missing_locations(changed), "<slip>", "exec", flags), namespace)
            except Exception:  # such as a default value that came from an enclosing function
                continue
            yield Mistake(namespace[reference.__name__], hint, name)


def call_slips(node: ast.AST) -> Iterator[tuple[ast.expr, str, str]]:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return
    owner, called = node.func.value, node.func.attr
    right, others = OPERATIONS.get(called, ("", []))
    for other in others:
        call = ast.Call(ast.Attribute(owner, other, ast.Load()), node.args, node.keywords)
        yield call, f"{other}_for_{called}", f"You take {OPERATIONS[other][0]} where {right} is needed."
    if called in STEPS:
        in_module = ast.unparse(owner) in ("math", "np", "torch") and node.args
        yield node.args[0] if in_module else owner, f"no_{called}", f"You have left out {STEPS[called]}."
    if called == "detach":
        yield owner, "not_detached", "The numbers are right, but a gradient flows where none should. Detach."
    axes = [word for word in node.keywords if word.arg in ("axis", "dim")]
    if axes and isinstance(axes[0].value, ast.Constant):
        rest = [word for word in node.keywords if word not in axes]
        across = ast.keyword(axes[0].arg, ast.Constant(0 if axes[0].value.value else 1))
        what = right or "an operation"
        hint = f"You take {what} along the wrong axis. Which of the sizes should it run over?"
        yield ast.Call(node.func, node.args, [across, *rest]), "wrong_axis", hint
        hint = f"You take {what} over the whole array, which mixes its rows together. Name the axis."
        yield ast.Call(node.func, node.args, []), "no_axis", hint


def arithmetic_slips(node: ast.AST, parameters: Sequence[str]) -> Iterator[tuple[ast.expr, str, str]]:
    if not isinstance(node, ast.BinOp):
        return
    left, sign, right = node.left, node.op, node.right
    adds = isinstance(sign, ast.Add | ast.Sub)
    if not (adds or isinstance(sign, ast.Mult | ast.Div)):
        return
    for part, rest in (
        (right, left),
        (left, ast.UnaryOp(ast.USub(), right) if isinstance(sign, ast.Sub) else right),
    ):
        used = {name.id for name in ast.walk(part) if isinstance(name, ast.Name)}
        if named := " and ".join(f"`{name}`" for name in parameters if name in used):
            kind = "term" if adds else "divisor" if isinstance(sign, ast.Div) and part is right else "factor"
            if not (isinstance(sign, ast.Div) and part is left):
                yield rest, f"{kind}_missing", f"A {kind} that involves {named} is missing."
            if adds:
                twice = ast.BinOp(ast.Constant(2), ast.Mult(), rest)
                hint = f"A term that involves {named} has the wrong sign."
                yield ast.BinOp(twice, ast.Sub(), node), "sign_of_a_term", hint
    if isinstance(sign, ast.Sub):
        yield ast.BinOp(left, ast.Add(), right), "adds_for_subtracts", "You add where you should subtract."
        yield ast.BinOp(right, sign, left), "subtraction_reversed", "A subtraction is the wrong way round."
    if isinstance(sign, ast.Add):
        yield ast.BinOp(left, ast.Mult(), right), "times_for_plus", "You multiply where you should add."
    if isinstance(sign, ast.Mult):
        yield ast.BinOp(left, ast.Add(), right), "plus_for_times", "You add where you should multiply."
    if isinstance(sign, ast.Div):
        yield ast.BinOp(left, ast.Mult(), right), "times_for_over", "You multiply where you should divide."
        yield ast.BinOp(right, sign, left), "fraction_inverted", "A fraction is upside down."
    hint = "A product or a division covers too much of a sum, or too little. Check your brackets."
    if isinstance(left, ast.BinOp) and adds != isinstance(left.op, ast.Add | ast.Sub):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, sign, right)), "brackets", hint
    if isinstance(right, ast.BinOp) and adds != isinstance(right.op, ast.Add | ast.Sub):
        yield ast.BinOp(ast.BinOp(left, sign, right.left), right.op, right.right), "brackets", hint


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
        r"used as indices must be|only integers, slices|Expected dtype int.* for index|indices must be integers",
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
        r"cannot be concatenated",
        "`cat` joins tensors along an axis that they already have, and all their other sizes must agree.",
    ),
    "overwrites_the_graph": (
        r"modified by an inplace operation",
        "You changed a tensor in place that `backward` still needs. Write `x = x + y` and not `x += y`.",
    ),
    "method_not_called": (
        r"builtin_function_or_method|'method' (object|and)",
        "A method has been named but not called. Add its brackets, as in `.mean()`.",
    ),
    "calls_a_value": (
        r"'(Tensor|float|int|numpy\.\w+|torch\.Size|tuple)' object is not callable",
        "Round brackets after a value try to call it. Do you mean `*`, or `[...]`?",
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
    "off_by_one_row": (
        lambda mine, right: mine and right and abs(mine[0] - right[0]) == 1 and mine[1:] == right[1:] != (),
        "Your result has one row too many or too few. Check where your loop or slice starts and stops.",
    ),
}


def symptom(outcomes: Sequence[Outcome], expected: Sequence[Outcome]) -> tuple[str, str] | None:
    """The name and the hint of a fault that is plain from an exception, or from the results' form."""
    if messages := [outcome.message.partition("\nin ")[0] for outcome in outcomes if outcome.error]:
        known = EXCEPTIONS.items()
        return next(((name, hint) for name, (words, hint) in known if re.search(words, messages[0])), None)
    pairs = [(mine.result, right.result) for mine, right in zip(outcomes, expected)]
    if any(mine is None and right is not None for mine, right in pairs):
        return "no_return", "Your function returns None. Does every path through it end in a `return`?"
    if not any(difference(mine, right, None) for mine, right in pairs):
        return None
    if all(isinstance(right, Tensor) for _, right in pairs):
        if all(isinstance(mine, tuple) and is_values_and_indices(mine) for mine, _ in pairs):
            return "values_and_indices", EXCEPTIONS["values_and_indices"][1]
        if any(isinstance(mine, tuple | np.ndarray) for mine, _ in pairs):
            return "not_a_tensor", "Return a tensor. `torch.stack` makes one from a list of tensors."
        if any(isinstance(mine, float | int) and not right.ndim for mine, right in pairs):
            return "plain_number", "Return a tensor. A plain number, as from `.item()`, has no gradient."
    if all(isinstance(right, np.ndarray) and isinstance(mine, tuple | Tensor) for mine, right in pairs):
        return "not_an_array", "Return a NumPy array. `np.array` makes one from a list."
    if all(isinstance(result, Tensor | np.ndarray | float | int) for pair in pairs for result in pair):
        shapes = [(tuple(np.shape(mine)), tuple(np.shape(right))) for mine, right in pairs]
        for name, (fits, hint) in SHAPES.items():
            if any(mine != right for mine, right in shapes) and all(fits(*pair) for pair in shapes):
                return name, hint
    return None


def is_values_and_indices(result: tuple) -> bool:
    dtypes = [getattr(item, "dtype", None) for item in result]
    return dtypes == [torch.float32, torch.int64]
