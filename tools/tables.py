"""The tables that come from the catalogue. Each stands in its page between two comments that name it."""

import importlib
import inspect
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rlcourse.catalogue import ALGORITHMS, LESSONS, NEEDS, PARTS, ROUTES, Algorithm, Lesson, Track
from rlcourse.checks import Exercise, bank, projects
from rlcourse.classroom.setting import weeks
from rlcourse.parts import Equation

ROOT = Path(__file__).resolve().parents[1]
TOUR = "What is reinforcement learning?"
SPACES = {
    "discrete": "Discrete",
    "box": "Box",
    "multi": "Tuple, MultiDiscrete",
    "slate": "slates",
    "text": "text",
    "game": "a board game's moves",
}


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["|" + "".join(f" {cell} |" if cell != "" else " |" for cell in row) for row in [heading, *rows]]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def minutes(exercises: Sequence[Exercise]) -> int:
    """To the nearest five."""
    return 5 * round(sum(exercise.minutes for exercise in exercises) / 5)


def needs(lesson: Lesson) -> str:
    return ", ".join(map(str, NEEDS[lesson.number]))


def syllabus() -> str:
    rows: list[Sequence[object]] = [("", "", "[The tour](notebooks/tour.ipynb)", TOUR, "", 10, "")]
    for part in PARTS:
        for lesson in part.lessons:
            title = f"**{part.title}**" * (lesson.number == part.numbers[0])
            link = f"[{lesson.title}](notebooks/{lesson.notebook}.ipynb)"
            practice = minutes(bank.workbook(lesson.workbook).exercises)
            rows.append(
                (title, lesson.number, link, lesson.question, needs(lesson), lesson.minutes, practice)
            )
    return table(["Part", "", "Lesson", "The question behind it", "Needs", "Reading", "Workbook"], rows)


def hours(route: Track) -> int:
    """Of reading, workbooks and projects."""
    practice = [bank.workbook(lesson.workbook).exercises for lesson in route.lessons]
    practice += [projects.project(lesson.project).exercises for lesson in route.lessons if lesson.project]
    return round((sum(lesson.minutes for lesson in route.lessons) + sum(map(minutes, practice))) / 60)


def route_list(folder: str = "") -> str:
    """`folder` leads from the page to the lessons."""
    rows = []
    for route in ROUTES.values():
        links = [f"[{each.number}]({folder}{each.notebook}.ipynb)" for each in route.lessons]
        rows.append((f"**{route.title}.** {route.about}", ", ".join(links), hours(route)))
    return table(["Route", "Lessons, in order", "Hours, with all the practice"], rows)


def project_list() -> str:
    rows = []
    for lesson in LESSONS:
        if lesson.project:
            project = projects.project(lesson.project)
            link = f"[{project.title}](exercises/{project.name}.ipynb)"
            rows.append((link, lesson.number, project.goal, minutes(project.exercises)))
    return table(["Project", "After lesson", "Your agent must", "Minutes"], rows)


def contents() -> str:
    """For a page that lies beside the lessons."""
    sections = []
    for part in PARTS:
        rows = []
        for lesson in part.lessons:
            practice = f"[workbook](../exercises/{lesson.notebook}.ipynb)"
            if lesson.project:
                practice += f", [project](../exercises/{lesson.project}.ipynb)"
            link = f"[{lesson.number}. {lesson.title}]({lesson.notebook}.ipynb)"
            rows.append((link, lesson.question, needs(lesson), practice))
        heading = ["Lesson", "The question behind it", "Needs", "Practice"]
        sections += [f"### {part.title}", part.about, table(heading, rows)]
    return "\n\n".join(sections)


def as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def algorithm_row(algorithm: Algorithm) -> Sequence[str]:
    """An argument of `train` is an equation if it is an optional one, or has a function's name."""
    names = vars(importlib.import_module(f"rlcourse.algorithms.{algorithm.name}"))
    actions = ", ".join(SPACES[kind] for kind in algorithm.actions)
    if "require_bounded_box" in names:
        actions = actions.replace("Box", "bounded Box")
    arguments = inspect.signature(names["train"]).parameters.values()
    equations = [
        a.name
        for a in arguments
        if callable(names.get(a.name)) or a.annotation in (Equation, Equation | None)
    ]
    return f"`{algorithm.name}`", actions, as_code(equations), as_code(algorithm.also_public)


def algorithm_list() -> str:
    heading = ["Module", "Actions", "Equations that `train` takes as arguments", "Its other equations"]
    return table(heading, map(algorithm_row, ALGORITHMS))


def week_list() -> str:
    titles, rows = {lesson.number: lesson.title for lesson in LESSONS}, []
    for number, week in enumerate(weeks(), start=1):
        own = [f"{week['cases']} diagnoses"] if "cases" in week else [week["task"]] if "task" in week else []
        read = ", ".join(f"{n} {titles[n]}" for n in week["lessons"]) or f"None: {week['title']}"
        rows.append((number, read, as_code(week["exercises"]), "".join(own)))
    return table(["Week", "Lessons", "Exercises", "Personal work"], rows)


def fill(text: str, **tables: str) -> str:
    """`text` with each table put between the comments of its name."""
    for name, content in tables.items():
        start, end = f"<!-- {name}: python -m tools.generate writes this -->", f"<!-- end of {name} -->"
        found = re.search(f"{re.escape(start)}(.*?){re.escape(end)}", text, re.S)
        if not found:
            raise ValueError(f"Put back the lines {start} and {end} around the table.")
        text = f"{text[: found.start(1)]}\n\n{content}\n\n{text[found.end(1) :]}"
    return text


def generate() -> dict[Path, str]:
    """The text of each page that holds a table, by its path in the repository."""
    readme, api, index = Path("README.md"), Path("docs/api.md"), Path("notebooks/index.ipynb")
    teaching = Path("docs/teaching.md")
    notebook = json.loads((ROOT / index).read_bytes())
    cell = notebook["cells"][-1]
    text = fill("".join(cell["source"]), routes=route_list(), lessons=contents())
    cell["source"] = text.splitlines(keepends=True)
    return {
        readme: fill(
            (ROOT / readme).read_text("utf-8"),
            lessons=syllabus(),
            routes=route_list("notebooks/"),
            projects=project_list(),
        ),
        api: fill((ROOT / api).read_text("utf-8"), algorithms=algorithm_list()),
        teaching: fill((ROOT / teaching).read_text("utf-8"), weeks=week_list()),
        index: json.dumps(notebook, indent=1, ensure_ascii=False) + "\n",
    }
