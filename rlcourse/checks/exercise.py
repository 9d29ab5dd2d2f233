"""The declaration of an exercise. Workbooks, hand-outs, hints and marks all come from it."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Function = Callable[..., Any]
DIFFICULTIES = {1: "easy", 2: "medium", 3: "hard"}


@dataclasses.dataclass(frozen=True)
class Mistake:
    """A wrong answer that people really give, and what a good tutor would say on seeing it. It may raise."""

    function: Function
    hint: str
    name: str = ""  # for the class report; by default the function's own


@dataclasses.dataclass(frozen=True, kw_only=True)
class Exercise:
    """A function or class for a learner to write. Texts are Markdown, and may be indented."""

    id: str  # "module.function"
    function: Function  # the reference: its signature and docstring make the stub, its source the solution
    prompt: str
    # draw(rng, size) -> a tuple of arguments, for each size from 1 to 8. Force edge cases at fixed sizes:
    # every mistake must show on every seed. Arguments may be any objects, and each call gets its own copy.
    draw: Callable[[np.random.Generator, int], tuple]
    hints: Sequence[str] = ()  # from a nudge to nearly the answer
    explanation: str = ""  # shown in the solution only
    difficulty: int = 1  # 1 to 3
    minutes: int = 5
    mistakes: Sequence[Mistake] = ()
    alternative: Function | None = None  # a right answer written another way, which keeps the check fair
    # Arguments with respect to which the result's gradient must match the reference's, even if that is none.
    gradients: Sequence[str] = ()
    in_place: Sequence[str] = ()  # arguments that an answer may change
    # call(answer, *drawn) -> what to compare, for an answer that is a class, returns an object, has side
    # effects or is random. `draw`, `gradients` and `in_place` then refer to the arguments of `call`.
    # It must not use the reference.
    call: Function | None = None
    # canonical(result, *drawn) -> what to compare, where several results are right (any order, ties).
    # It gets only results with the reference's types and shapes.
    canonical: Function | None = None
    tolerance: float = 1e-4  # absolute up to 1, and relative beyond

    def __post_init__(self) -> None:
        if not re.fullmatch(rf"\w+\.{self.name}", self.id):
            raise ValueError(f"Give the exercise {self.id!r} an id like 'topic.{self.name}'.")
        if self.difficulty not in DIFFICULTIES:
            raise ValueError(f"The difficulty of {self.id} must be 1, 2 or 3, not {self.difficulty!r}.")
        for field in ("hints", "gradients", "in_place"):
            if isinstance(getattr(self, field), str):
                raise ValueError(f"Make {field} of {self.id} a list of strings, not one string.")
        for name in (*self.gradients, *self.in_place):
            if name not in self.parameters:
                raise ValueError(f"{self.id} has no argument {name!r}: choose from {self.parameters}.")

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def parameters(self) -> list[str]:
        """The names of the drawn arguments."""
        names = list(inspect.signature(self.call or self.function).parameters)
        return names[1:] if self.call else names


@dataclasses.dataclass(frozen=True, kw_only=True)
class Workbook:
    """A lesson's exercises. Texts are Markdown; texts and code may be indented like a docstring."""

    lesson: str  # the notebook's name, such as "04_dqn"
    title: str
    intro: str
    setup: str  # imports, constants and helpers that the stubs and solutions need; hand-outs get it too
    exercises: Sequence[Exercise]
    finale_text: str
    # Puts the learner's functions to work. It runs inside an `if`, once all pass, so it must print or plot.
    finale_code: str
    finale_asserts: str = ""  # code that follows the finale in the solution only
    experiment: str  # an open question
    experiment_answer: str = ""  # what one finds, for the solution
    experiment_code: str = ""  # the evidence, for the solution
