"""Slips that can be made in any exercise, so that no exercise has to declare them.

Each is a wrong answer derived from the reference, by changing its result, its arguments or one step of its
working. No hint quotes the reference, which may be a teacher's secret.
"""

import inspect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcourse.checks.exercise import Exercise, Function, Mistake
from rlcourse.checks.families import Family
from rlcourse.checks.stages import Stage
from rlcourse.checks.trials import Trials, observe
from rlcourse.checks.workings import in_the_working, steady_source
from rlcourse.training.seeding import seeded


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
            involved = [given[i] for i in {*sources, *sources.values()}]
            if len({(kind_of(each), getattr(each, "shape", ())) for each in involved}) > 1:
                raise TypeError("These arguments are too unlike to be confused.")
            return reference(*(given[sources.get(i, i)] for i in range(len(given))))

        return answer

    for (i, first), (j, second) in itertools.combinations(enumerate(names), 2):
        hint = f"`{first}` and `{second}` have changed places: each is doing the other's job."
        yield Mistake(taking({i: j, j: i}), hint, f"swaps_{first}_and_{second}")
    for (i, right), (j, wrong) in itertools.permutations(enumerate(names), 2):
        yield Mistake(taking({i: j}), f"You use `{wrong}` where `{right}` belongs.", f"{wrong}_for_{right}")
