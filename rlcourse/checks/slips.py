"""Slips that can be made in any exercise, so that no exercise has to declare them.

`slips` derives wrong answers from the reference, by changing its result, its arguments or one step of its
working. Where none of them matches, a `Family` may, and then `symptom` looks for faults that show whatever
the numbers are, such as a familiar exception.
No hint quotes the reference, which may be a teacher's secret.
"""

import ast
import contextlib
import copy
import dataclasses
import functools
import inspect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcourse.checks.exercise import Exercise, Function, Mistake
from rlcourse.checks.stages import Stage
from rlcourse.checks.trials import Outcome, Trials, observe
from rlcourse.checks.values import difference
from rlcourse.core.seeding import seeded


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
    if isinstance(value, Tensor):
        return (value.double() if value.is_floating_point() else value).numpy()
    return value


def slips(exercise: Exercise) -> list[Mistake]:
    """Wrong answers that are one slip away from the reference, with the plainest slips first."""
    reference = exercise.function
    if not inspect.isfunction(reference) or (isinstance(exercise, Stage) and exercise.call):  # too slow
        return []
    with seeded(0):
        cases = [exercise.draw(np.random.default_rng(0), size) for size in (4, 2)]
    samples = [Trials([case], exercise.parameters, (), exercise.call) for case in cases]

    def tells_something(slip: Mistake) -> bool:
        """An exception, or nothing but zeros, NaN and booleans, could have come about in many other ways."""
        outcomes = (observe(slip.function, sample)[0] for sample in samples)
        return any(has_numbers(o.result) for o in itertools.takewhile(lambda o: not o.error, outcomes))

    names = list(inspect.signature(reference).parameters)
    declared = [known for known in exercise.mistakes if not isinstance(known, Family)]
    found = list(in_the_result(reference))
    if steady_source(reference):
        found += [
            *in_an_argument(reference, names, PLAIN_SLIPS),
            *in_the_roles(reference, names),
            *in_the_working(reference, names),
            *in_an_argument(reference, names, RARER_SLIPS),
            *in_the_scale(reference, names),
            *in_the_working(exercise.alternative, names),
            *(
                both(slip, known)
                for known in declared
                for slip in in_an_argument(known.function, names, IGNORED)
            ),
        ]
    found += [both(next(in_the_result(known.function)), known) for known in declared]  # with the sign flipped
    return list(filter(tells_something, found))


def steady_source(function: Any) -> ast.FunctionDef | ast.Lambda | None:
    """Its syntax tree, unless it has a `while` loop, which a slip might keep from ever ending."""
    if not inspect.isfunction(function):
        return None
    try:
        lines, _ = inspect.findsource(function)
        nodes = definitions("".join(lines)).get(function.__code__.co_firstlineno, [])
    except (OSError, SyntaxError):
        return None
    if len(nodes) != 1 or any(isinstance(node, ast.While) for node in ast.walk(nodes[0])):
        return None
    return nodes[0]


@functools.lru_cache(maxsize=8)
def definitions(source: str) -> dict[int, list[ast.FunctionDef | ast.Lambda]]:
    """A file's functions, by the line on which each starts."""
    found: dict[int, list] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            found.setdefault(node.lineno, []).append(node)
    return found


def has_numbers(result: Any) -> bool:
    if isinstance(result, dict | tuple):
        return any(map(has_numbers, result.values() if isinstance(result, dict) else result))
    numeric = isinstance(result, Tensor | np.ndarray | float)
    return numeric and bool(torch.as_tensor(result).double().nan_to_num(0, 0, 0).any())


def both(slip: Mistake, known: Mistake) -> Mistake:
    """A slip that was made in a declared mistake, and not in the reference."""
    first = "The sign of your result is reversed." if slip.name == "sign_flipped" else slip.hint
    hint = f"{first} With that mended, one slip would remain. {known.hint}"
    return Mistake(slip.function, hint, f"{slip.name}_and_{known.name or known.function.__name__}")


def flipped(values: Any) -> Any:
    return values.flip(0) if isinstance(values, Tensor) else values[::-1]


# Each table below maps a slip's name to how it is made, and to its hint.
RESULT_SLIPS: dict[str, tuple[Function, str]] = {
    "sign_flipped": (lambda x: -x, "Your result is minus the right one. Look for a reversed subtraction."),
    "twice_too_large": (lambda x: 2 * x, "Your result is twice the right one. Look for a factor of 2."),
    "half_the_size": (lambda x: x / 2, "Your result is half the right one. Look for a factor of 2."),
    "percentage": (lambda x: 100 * x, "Your result is 100 times too large. Give a share, not a percentage."),
    "size_only": (
        lambda x: abs(x),
        "Your result has the right size, but has lost its sign. It can be negative.",
    ),
    "never_negative": (lambda x: x * (x > 0), "You give 0 wherever the right result is negative."),
    "complement": (lambda x: 1 - x, "Your result is 1 minus the right one: you have measured the opposite."),
    "upside_down": (lambda x: 1 / x, "Your result is 1 over the right one: a fraction is upside down."),
    "reversed_order": (flipped, "The numbers are right, but in reverse order."),
    "every_row_alike": (
        lambda x: x * 0 + x[0],
        "Every row of your result is the first. If you collect a running total in a list, `+=` and `*=` "
        "change the one tensor that all its entries share. Write `total = ...` to make a new one.",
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


def in_the_scale(reference: Function, names: Sequence[str]) -> Iterator[Mistake]:
    """The right result, combined once too often or too seldom with an argument or with one of its sizes."""

    def combining(i: int, combine: Function) -> Function:
        return lambda *given: combine(reference(*given), given[i])

    for (slip, (combine, hint)), (i, name) in itertools.product(SCALE_SLIPS.items(), enumerate(names)):
        hint = f"Your result is the right one {hint.format(name)}."
        yield Mistake(combining(i, combine), hint, slip.format(name))


SCALE_SLIPS: dict[str, tuple[Function, str]] = {
    "times_{}": (lambda y, x: y * x, "multiplied by `{}`"),
    "over_{}": (lambda y, x: y / x, "divided by `{}`"),
    "plus_{}": (lambda y, x: y + x, "plus `{}`"),
    "minus_{}": (lambda y, x: y - x, "minus `{}`"),
    "times_length_of_{}": (lambda y, x: y * len(x), "times the length of `{}`, as from a sum for a mean"),
    "over_length_of_{}": (lambda y, x: y / len(x), "over the length of `{}`, as from a mean for a sum"),
    "times_width_of_{}": (
        lambda y, x: y * x.shape[-1],
        "times the last size of `{}`, as from a sum for a mean",
    ),
    "over_width_of_{}": (
        lambda y, x: y / x.shape[-1],
        "over the last size of `{}`, as from a mean for a sum",
    ),
}


def kind_of(value: Any) -> str:
    """One of "bool", "int" and "float" for a number or an array of them."""
    found = re.search("bool|int|float", str(getattr(value, "dtype", type(value).__name__)))
    return found[0] if found else ""


ArgumentSlips = dict[str, tuple[str, Function, str]]  # these also say which kinds of argument they suit
PLAIN_SLIPS: ArgumentSlips = {
    "never_set": ("bool", lambda x: x & False, "`{0}` has no effect: you answer as if it were always False."),
    "always_set": ("bool", lambda x: x | True, "You answer as if `{0}` were always True."),
    "inverted": ("bool", lambda x: x ^ True, "`{0}` is the wrong way round: you treat True as False."),
    "taken_as_one": ("int float", lambda x: x * 0 + 1, "`{0}` has no effect: you answer as if it were 1."),
    "taken_as_zero": ("int float", lambda x: x * 0, "`{0}` has no effect: you answer as if it were 0."),
    "detached": ("float", lambda x: x.detach(), "The numbers are right, but no gradient reaches `{0}`."),
}
IGNORED: ArgumentSlips = {  # so common that they often come on top of another mistake
    "never_set": PLAIN_SLIPS["never_set"],
    "taken_as_one": (
        "float",
        lambda x: 1.0 if isinstance(x, float) else None,
        PLAIN_SLIPS["taken_as_one"][2],
    ),
}
RARER_SLIPS: ArgumentSlips = {
    "negated": ("float", lambda x: -x, "`{0}` enters your result with the wrong sign."),
    "complement": ("float", lambda x: 1 - x, "You have `1 - {0}` where `{0}` belongs, or the reverse."),
    "divides": ("int float", lambda x: 1 / x, "You have `1 / {0}` where `{0}` belongs, or the reverse."),
    "squared": ("float", lambda x: x * x, "You answer as if `{0}` were squared. Is it applied twice?"),
    "doubled": ("float", lambda x: 2 * x, "You answer as if `{0}` were twice as large."),
    "halved": ("float", lambda x: x / 2, "You answer as if `{0}` were half as large."),
    "one_too_many": ("int", lambda x: x + 1, "You answer as if `{0}` were larger by 1."),
    "one_too_few": ("int", lambda x: x - 1, "You answer as if `{0}` were smaller by 1."),
    "size_only": ("float", lambda x: abs(x), "You use only the size of `{0}`. Its sign matters too."),
    "exponentiated": ("float", lambda x: x.exp(), "You exponentiate `{0}` once too often."),
    "softmaxed": ("float", lambda x: x.softmax(-1), "You take a softmax of `{0}` once too often."),
    "averaged": ("float", lambda x: x * 0 + x.mean(), "You use the mean of `{0}`, where each entry counts."),
    "first_only": ("int float", lambda x: x * 0 + x[0], "You use `{0}[0]` in place of all the others."),
    "last_only": ("int float", lambda x: x * 0 + x[-1], "You use `{0}[-1]` in place of all the others."),
}


def in_an_argument(reference: Function, names: Sequence[str], table: ArgumentSlips) -> Iterator[Mistake]:
    def changing(i: int, kinds: str, change: Function) -> Function:
        def answer(*given: Any) -> Any:
            if given[i] is not None and kind_of(given[i]) not in kinds.split():
                raise TypeError("This slip does not apply to this argument.")
            return reference(*given[:i], None if given[i] is None else change(given[i]), *given[i + 1 :])

        return answer

    for (slip, (kinds, change, hint)), (i, name) in itertools.product(table.items(), enumerate(names)):
        yield Mistake(changing(i, kinds, change), hint.format(name), f"{name}_{slip}")


def in_the_roles(reference: Function, names: Sequence[str]) -> Iterator[Mistake]:
    """One argument in the place of another that is like it."""

    def taking(sources: dict[int, int]) -> Function:
        def answer(*given: Any) -> Any:
            if (
                len(
                    {
                        (kind_of(given[i]), getattr(given[i], "shape", ()))
                        for i in {*sources, *sources.values()}
                    }
                )
                > 1
            ):
                raise TypeError("These arguments are too unlike to be confused.")
            return reference(*(given[sources.get(i, i)] for i in range(len(given))))

        return answer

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
    "exp": ("an exponential", ["log", "exp2"]),
    "exp2": ("a power of 2", []),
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

SIGNS: dict[type, list[tuple[ast.operator, str, str]]] = {
    ast.Add: [
        (ast.Sub(), "minus_for_plus", "You subtract something that should be added."),
        (ast.Mult(), "times_for_plus", "You multiply where you should add."),
    ],
    ast.Sub: [
        (ast.Add(), "plus_for_minus", "You add something that should be subtracted."),
        (ast.Div(), "over_for_minus", "You divide where you should subtract."),
    ],
    ast.Mult: [
        (ast.Add(), "plus_for_times", "You add where you should multiply."),
        (ast.Div(), "over_for_times", "You divide where you should multiply."),
    ],
    ast.Div: [(ast.Mult(), "times_for_over", "You multiply where you should divide.")],
    ast.Pow: [(ast.Mult(), "times_for_power", "You multiply where you should raise to a power.")],
}


def in_the_working(right: Any, names: Sequence[str]) -> Iterator[Mistake]:
    """A right answer, with one expression of its source changed."""
    if not (tree := steady_source(right)):
        return
    parameters = dict(zip(inspect.signature(right).parameters, names))  # its own names, and the learner's
    body = tree.body if isinstance(tree.body, list) else [tree.body]
    for node in (node for statement in body for node in ast.walk(statement)):
        found = *call_slips(node), *arithmetic_slips(node, parameters)
        for replacement, name, hint in found:
            changed = copy.deepcopy(tree, {id(node): replacement})  # the memo puts it in the node's place
            with contextlib.suppress(NameError):  # a default value may have come from an enclosing function
                yield Mistake(compiled(changed, right.__globals__), hint, name)


def compiled(tree: ast.FunctionDef | ast.Lambda, names: dict[str, Any]) -> Function:
    namespace, source = dict(names), ast.unparse(tree)
    if isinstance(tree, ast.Lambda):
        return eval(source, namespace)
    exec(f"from __future__ import annotations\n{source}", namespace)
    return namespace[tree.name]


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
    if called == "clamp" and len(node.args) == 2:
        (low, high), nothing = node.args, ast.Constant(None)
        for side, limits in {"below": [low, nothing], "above": [nothing, high]}.items():
            hint = f"One of your clamps limits its values only from {side}. It needs both limits."
            yield ast.Call(node.func, limits, []), f"clamped_only_from_{side}", hint
    axes = [word for word in node.keywords if word.arg in ("axis", "dim")]
    if axes and isinstance(axes[0].value, ast.Constant):
        rest = [word for word in node.keywords if word not in axes]
        across = ast.keyword(axes[0].arg, ast.Constant(0 if axes[0].value.value else 1))
        what = right or "an operation"
        hint = f"You take {what} along the wrong axis. Which of the sizes should it run over?"
        yield ast.Call(node.func, node.args, [across, *rest]), "wrong_axis", hint
        hint = f"You take {what} over the whole array, which mixes its rows together. Name the axis."
        yield ast.Call(node.func, node.args, []), "no_axis", hint


def arithmetic_slips(node: ast.AST, parameters: dict[str, str]) -> Iterator[tuple[ast.expr, str, str]]:
    if not isinstance(node, ast.BinOp):
        return
    left, sign, right = node.left, node.op, node.right
    if isinstance(sign, ast.Sub):
        yield ast.BinOp(right, sign, left), "subtraction_reversed", "A subtraction is the wrong way round."
    if isinstance(sign, ast.Div):
        yield ast.BinOp(right, sign, left), "fraction_inverted", "A fraction is upside down."
        yield left, "division_missing", f"A division by {described(right, parameters)} is missing."
    if isinstance(sign, ast.Add | ast.Sub | ast.Mult):
        kind = "factor" if isinstance(sign, ast.Mult) else "term"
        alone = ast.UnaryOp(ast.USub(), right) if isinstance(sign, ast.Sub) else right
        for part, rest in ((right, left), (left, alone)):
            yield rest, f"{kind}_missing", f"A {kind} is missing: {described(part, parameters)}."
    by_one = any(isinstance(side, ast.Constant) and side.value == 1 for side in (left, right))
    for other, name, hint in SIGNS.get(type(sign), []):
        if not (by_one and isinstance(other, ast.Mult | ast.Div)):  # which would only drop the 1
            yield ast.BinOp(left, other, right), name, hint
    if (
        isinstance(sign, ast.Add | ast.Sub)
        and isinstance(right, ast.BinOp)
        and isinstance(right.op, ast.Mult)
    ):
        moved = ast.BinOp(ast.BinOp(right.left, right.op, left), sign, right.right)  # a + k * b to k * a + b
        yield (
            moved,
            "factor_misplaced",
            f"You multiply the wrong term by {described(right.left, parameters)}.",
        )
    for regrouped in regroupings(node):
        hint = "A product or a division covers too much of a sum, or too little. Check your brackets."
        yield regrouped, "brackets", hint


def described(part: ast.expr, parameters: dict[str, str]) -> str:
    used = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
    if named := " and ".join(f"`{name}`" for own, name in parameters.items() if own in used):
        return named if isinstance(part, ast.Name) else f"something that depends on {named}"
    return "something worked out along the way" if used - {"math", "np", "torch"} else "a constant"


def regroupings(node: ast.BinOp) -> Iterator[ast.expr]:
    """The same sum and product, with brackets added or taken away."""
    left, sign, right = node.left, node.op, node.right
    adds = isinstance(sign, ast.Add | ast.Sub)
    if isinstance(left, ast.BinOp) and adds != isinstance(left.op, ast.Add | ast.Sub):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, sign, right))
    if isinstance(right, ast.BinOp) and adds != isinstance(right.op, ast.Add | ast.Sub):
        yield ast.BinOp(ast.BinOp(left, sign, right.left), right.op, right.right)
        if adds and isinstance(right.op, ast.Mult):  # a + k * b becomes k * (a + b)
            yield ast.BinOp(right.left, right.op, ast.BinOp(left, sign, right.right))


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
