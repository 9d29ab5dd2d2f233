"""An assignment as a notebook: for students, or as a source for nbgrader."""

import json
import re
import textwrap
from pathlib import Path

from rlcourse.checks.cells import (
    Cell,
    code,
    markdown,
    notebook,
    question,
    solution,
    source_of,
    stub,
    with_bodies,
)
from rlcourse.classroom import files
from rlcourse.classroom.assignment import Assignment, Item
from rlcourse.classroom.reading import PLACEHOLDER

HOW_TO = """
    Replace each `raise NotImplementedError` with your answer, and keep the function's name. Each exercise is
    marked all or nothing, on inputs like those of its check but not the same ones. Calling the library's
    own version of a function earns nothing.
"""
BEFORE_SENDING = """
    You may add, move and delete cells: the grader runs only the last definition of each function, with the
    imports, constants and helpers that it needs. Save this file, and run `rlcourse check {name}.ipynb` to see
    it as the grader will.
"""


def write_handout(assignment: Assignment) -> Path:
    cells = _opening(assignment, BEFORE_SENDING.format(name=assignment.name))
    for number, item in enumerate(assignment.exercises, start=1):
        note = _points(item.points) + (" This one has no check." if item.private else "")
        cells += [question(item.exercise, number, note, assignment.hints), code(stub(item.exercise))]
        if not item.private:
            cells.append(code(_check(item)))
    for each in assignment.written:
        cells.append(markdown("## A written question", f"*{_points(each.points)}*", each.prompt))
        cells.append(markdown(f"**Answer ({each.id}):**", PLACEHOLDER))
    return _save(assignment, "handout", cells)


def write_nbgrader(assignment: Assignment) -> Path:
    cells = _opening(assignment)
    for number, item in enumerate(assignment.exercises, start=1):
        exercise = item.exercise
        answer = with_bodies(exercise, _as_solution)
        if helpers := solution(exercise).removesuffix(source_of(exercise)).strip():
            answer = "\n".join([*_as_solution([helpers]), "", "", answer])
        hidden, declared = [], repr(exercise.id)
        if item.private:
            hidden = ["private = {}", f"exec({files.decode(item.private.read_bytes())!r}, private)"]
            declared = f"next(e for e in private['EXERCISES'] if e.id == {exercise.id!r})"
        hidden.append(f"assert check({declared}, {exercise.name}, seed={assignment.seed}).passed")
        shown = (
            "# The tests of this exercise are hidden." if item.private else f"assert {_check(item)}.passed"
        )
        tests = "\n".join([shown, "### BEGIN HIDDEN TESTS", *hidden, "### END HIDDEN TESTS"])
        cells.append(question(exercise, number, _points(item.points), assignment.hints))
        cells.append(_tagged(code(answer), exercise.name, solution=True))
        cells.append(_tagged(code(tests), f"test_{exercise.name}", solution=False, points=item.points))
    for each in assignment.written:
        cells.append(markdown("## A written question", f"*{_points(each.points)}*", each.prompt))
        cells.append(_tagged(markdown(PLACEHOLDER), f"written_{each.id}", solution=True, points=each.points))
    return _save(assignment, "nbgrader", cells)


def _opening(assignment: Assignment, *more: str) -> list[Cell]:
    setups = dict.fromkeys(textwrap.dedent(item.setup).strip() for item in assignment.exercises)
    simple = [s for s in setups if all(re.match(r"(import|from) |$", line) for line in s.split("\n"))]
    imports = sorted({line for setup in simple for line in setup.split("\n") if line}, reverse=True)
    return [
        markdown(f"# {assignment.title}", f"{_points(assignment.most)[:-1]} in all.", HOW_TO, *more),
        code("\n".join([*imports, "from rlcourse import check"]), *(s for s in setups if s not in simple)),
    ]


def _as_solution(lines: list[str]) -> list[str]:
    return ["### BEGIN SOLUTION", *lines, "### END SOLUTION"]


def _check(item: Item) -> str:
    return f'check("{item.exercise.id}", {item.exercise.name})'


def _points(points: float) -> str:
    return f"{points:g} point{'s' * (points != 1)}."


def _tagged(cell: Cell, name: str, solution: bool, points: float | None = None) -> Cell:
    tags = {
        "schema_version": 3,
        "grade_id": name,
        "solution": solution,
        "locked": not solution,
        "task": False,
    }
    tags |= {"grade": False} if points is None else {"grade": True, "points": points}
    return {**cell, "metadata": {"nbgrader": tags}}


def _save(assignment: Assignment, subfolder: str, cells: list[Cell]) -> Path:
    path = assignment.folder / subfolder / f"{assignment.name}.ipynb"
    text = json.dumps(notebook(cells), indent=1, ensure_ascii=False) + "\n"
    files.keep_old_version(path, text, assignment.folder)
    return files.write(path, text)
