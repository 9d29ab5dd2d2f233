"""An assignment as a notebook: for students, or as a source for nbgrader."""

import json
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rlcourse.checks import bank
from rlcourse.checks.cells import (
    Cell,
    check_call,
    code,
    markdown,
    notebook,
    question,
    solution,
    source_of,
    stub,
    with_bodies,
)
from rlcourse.checks.stages import WholeAgent
from rlcourse.classroom import files
from rlcourse.classroom.assignment import Assignment, Item, library_item, private_items
from rlcourse.classroom.prose import HEADING, PLACEHOLDER
from rlcourse.classroom.statements import statements

HOW_TO = """
    Replace each `raise NotImplementedError` with your answer, and keep the function's name. Each exercise is
    marked all or nothing, on inputs like those of its check but not the same ones. Calling the library's
    own version of a function earns nothing.
"""
BEFORE_SENDING = """
    You may add, move and delete cells. The grader takes each function as your check saw it, unless you define
    it again further on, and it skips training. Hand in any files that you import, too. Save this file, and
    run `rlcourse check {name}` to see it as the grader will.
"""
UNMARKED = "No points: an exercise below builds on it."
ANY_WAY = (
    "The text speaks of a project's earlier stages. Write those parts yourself, in any way that you like."
)


def common_cells(assignment: Assignment, personal: Sequence[Cell] = (), *top: str) -> list[Cell]:
    items, file = with_prerequisites(assignment), f"{assignment.name}.ipynb"
    cells = _opening(
        assignment,
        *([BEFORE_SENDING.format(name=f'"{file}"' if " " in file else file)] if items else []),
        *top,
    )
    for number, item in enumerate(items, start=1):
        note = points_text(item.points) if item in assignment.exercises else UNMARKED
        note += " This one has no check." * bool(item.private)
        note += f" {ANY_WAY}" * (isinstance(item.exercise, WholeAgent) and len(items) == 1)
        cells += [question(item.exercise, number, note, assignment.hints), code(stub(item.exercise))]
        if not item.private:
            cells.append(code(check_call(item.exercise)))
    cells += personal
    for each in assignment.written:
        cells.append(markdown(HEADING, f"*{points_text(each.points)}*", each.prompt))
        cells.append(markdown(f"**Answer ({each.id}):**", PLACEHOLDER))
    return cells


def with_prerequisites(assignment: Assignment) -> list[Item]:
    """The exercises, each after any others that its reference or its text uses."""
    chosen, items = {item.exercise.name: item for item in assignment.exercises}, dict[str, Item]()

    def add(item: Item, waiting: frozenset[str]) -> None:
        exercise = item.exercise
        if item.private:
            siblings = list(private_items(item.private).values())
        else:
            siblings = [library_item(each.id) for each in bank.exercises_of(exercise.id.partition(".")[0])]
        used = {name for each in statements(solution(exercise)) for name in each.reads}
        used |= set(re.findall(r"`(\w+)", " ".join([exercise.prompt, *exercise.hints]))) - {
            *exercise.parameters
        }
        for other in siblings:
            name = other.exercise.name
            if name in used and name not in waiting and name not in items:
                add(chosen.get(name, other), waiting | {name})
        items[exercise.name] = item

    for name, item in chosen.items():
        if name not in items:
            add(item, frozenset([name]))
    return list(items.values())


def write_handout(assignment: Assignment) -> Path:
    return save(assignment, "handout", common_cells(assignment))


def write_nbgrader(assignment: Assignment) -> Path:
    """nbgrader shows hidden tests in its feedback, so they only say where the assignment is."""
    if assignment.is_personal:
        raise ValueError("nbgrader gives everyone one notebook, so it cannot set a diagnosis or a task.")
    cells = _opening(assignment)
    for number, item in enumerate(with_prerequisites(assignment), start=1):
        exercise, is_marked = item.exercise, item in assignment.exercises
        answer = with_bodies(exercise, _as_solution)
        if helpers := solution(exercise).removesuffix(source_of(exercise)).strip():
            answer = "\n".join([*_as_solution([helpers]), "", "", answer])
        hidden = [
            "from rlcourse.classroom.hidden import passes",
            f"assert passes({str(assignment.folder.resolve())!r}, {exercise.id!r}, {exercise.name})",
        ]
        shown = (
            "# The tests of this exercise are hidden."
            if item.private
            else f"assert {check_call(exercise)}.passed"
        )
        tests = "\n".join([shown, "### BEGIN HIDDEN TESTS", *hidden, "### END HIDDEN TESTS"])
        cells.append(
            question(exercise, number, points_text(item.points) if is_marked else UNMARKED, assignment.hints)
        )
        cells.append(_tagged(code(answer), exercise.name, solution=True))
        if is_marked:
            cells.append(_tagged(code(tests), f"test_{exercise.name}", solution=False, points=item.points))
    for each in assignment.written:
        cells.append(markdown(HEADING, f"*{points_text(each.points)}*", each.prompt))
        cells.append(_tagged(markdown(PLACEHOLDER), f"written_{each.id}", solution=True, points=each.points))
    return save(assignment, "nbgrader", cells)


def _opening(assignment: Assignment, *more: str) -> list[Cell]:
    setups = dict.fromkeys(textwrap.dedent(item.setup).strip() for item in assignment.exercises)
    simple = [s for s in setups if all(re.match(r"(import|from) |$", line) for line in s.split("\n"))]
    imports = sorted({line for setup in simple for line in setup.split("\n") if line}, reverse=True)
    terms = f"{points_text(assignment.most)[:-1]} in all."
    if deadline := assignment.deadline:
        terms += f" Due {deadline.due_for(''):%Y-%m-%d at %H:%M %Z}".rstrip() + "."
        terms += f" Each day begun after that takes off {100 * deadline.penalty:g}%." * bool(deadline.penalty)
    setup = code("\n".join([*imports, "from rlcourse import check"]), *(s for s in setups if s not in simple))
    return [markdown(f"# {assignment.title}", terms, HOW_TO * bool(setups), *more), *[setup] * bool(setups)]


def _as_solution(lines: list[str]) -> list[str]:
    return ["### BEGIN SOLUTION", *lines, "### END SOLUTION"]


def points_text(points: float) -> str:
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


def save(assignment: Assignment, subfolder: str, cells: list[Cell]) -> Path:
    path = assignment.folder / subfolder / f"{assignment.name}.ipynb"
    text = json.dumps(notebook(cells), indent=1, ensure_ascii=False) + "\n"
    files.keep_old_version(path, text, assignment.folder)
    return files.write(path, text)
