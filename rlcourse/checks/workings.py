"""Slips inside a formula, made by changing one step of the reference's syntax tree."""

import ast
import contextlib
import copy
import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from rlcourse.checks.exercise import Function, Mistake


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
