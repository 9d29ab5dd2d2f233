"""Exercises as notebook cells, for workbooks and hand-outs alike."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from rlcourse.checks.exercise import DIFFICULTIES, Exercise
from rlcourse.checks.stages import Stage, WholeAgent

Cell = dict[str, Any]

METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def markdown(*paragraphs: str) -> Cell:
    source = "\n\n".join(inspect.cleandoc(text).strip() for text in paragraphs if text.strip())
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def code(*blocks: str) -> Cell:
    source = "\n\n".join(textwrap.dedent(block).strip() for block in blocks if block.strip())
    return {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": source}


def notebook(cells: Sequence[Cell]) -> dict[str, Any]:
    """The same cells always give the same notebook, ids included."""
    return {
        "cells": [
            {**cell, "id": f"cell-{i}", "source": cell["source"].splitlines(keepends=True)}
            for i, cell in enumerate(cells)
        ],
        "metadata": METADATA,
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def question(exercise: Exercise, number: int, note: str = "", hints: bool = True) -> Cell:
    """The heading, the prompt and the folded hints."""
    facts = (
        f"{DIFFICULTIES[exercise.difficulty].capitalize()}, about {exercise.minutes} minutes. {note}".strip()
    )
    folded = [
        f"<details><summary>Hint {i}</summary>\n\n{inspect.cleandoc(hint).strip()}\n\n</details>"
        for i, hint in enumerate(exercise.hints if hints else (), start=1)
    ]
    return markdown(f"## {number}. `{exercise.name}`", f"*{facts}*", exercise.prompt, *folded)


def check_call(exercise: Exercise) -> str:
    return f'check("{exercise.id}", {exercise.name})'


def source_of(exercise: Exercise) -> str:
    """The reference, under the name that the learner gives it."""
    source = textwrap.dedent(inspect.getsource(exercise.function)).rstrip()
    if isinstance(exercise, WholeAgent):  # what it returns is of the learner's own making
        return re.sub(r"def train(\(.*\)) -> [\w.]+:", rf"def {exercise.name}\1:", source, count=1)
    return source


def solution(exercise: Exercise) -> str:
    helpers = exercise.helpers if isinstance(exercise, Stage) else ()
    return "\n\n\n".join([*(inspect.getsource(helper).rstrip() for helper in helpers), source_of(exercise)])


def with_bodies(exercise: Exercise, rewrite: Callable[[list[str]], list[str]]) -> str:
    """The reference, after `rewrite` has had the unindented lines of its body, or of each method's."""
    source = source_of(exercise)
    definition, lines = ast.parse(source).body[0], source.split("\n")
    members = definition.body if isinstance(definition, ast.ClassDef) else [definition]
    for function in reversed([member for member in members if isinstance(member, ast.FunctionDef)]):
        first = function.body[0]
        indent = lines[first.lineno - 1][: first.col_offset]
        if indent.strip():
            raise ValueError(f"Start the body of {function.name} on a line of its own, below the `def`.")
        start = first.end_lineno if ast.get_docstring(function) else first.lineno - 1
        assert start is not None
        while lines[start - 1].strip()[:1] in ("#", ""):  # a comment above the body is part of the answer
            start -= 1
        body = [line.removeprefix(indent) for line in lines[start : function.end_lineno]]
        lines[start : function.end_lineno] = [line and indent + line for line in rewrite(body)]
    return "\n".join(lines)


def stub(exercise: Exercise) -> str:
    return with_bodies(exercise, lambda body: ["raise NotImplementedError"])
