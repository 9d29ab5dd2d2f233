"""exercises/ and solutions/, from the bank and the projects."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rlcourse.catalogue import LESSONS, Lesson
from rlcourse.checks import Exercise, bank, projects
from rlcourse.checks.cells import Cell, check_call, code, markdown, notebook, question, solution, stub
from rlcourse.checks.stages import Project

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("exercises", "solutions")
WORKBOOK_IMPORTS = "from rlcourse import set_up_notebook\nfrom rlcourse.checks import all_pass, check"
HOW_TO = """
    Run the cell below. Then, for each exercise, replace `raise NotImplementedError` with your answer and run
    its check. If the answer is wrong, the check says how. Open the hints one at a time, and only when stuck.
"""


PROJECT_HOW_TO = """
    The cell below holds the imports, and settings that work. The rest is yours. In each stage, replace every
    `raise NotImplementedError`, run the cell, and run its check. Add any helpers that you like. Later stages
    use earlier ones, so take them in order, and open the hints one at a time, only when stuck.

    For a harder challenge, skip to the last stage and build the agent your own way. Its check needs none of
    the others.
"""


def exercise_cells(exercises: Sequence[Exercise], solved: bool) -> list[Cell]:
    cells = []
    for i, exercise in enumerate(exercises, start=1):
        call = check_call(exercise)
        cells.append(question(exercise, i, hints=not solved))
        if solved:
            cells += [code(solution(exercise)), markdown(exercise.explanation), code(f"assert {call}.passed")]
        else:
            cells += [code(stub(exercise)), code(call)]
    return cells


def showing_cells(project: Project) -> list[Cell]:
    if project.showing:
        words = "Your code trains the model, and this cell notes each batch's reward on the way."
        return [markdown("## Watch it learn", words), code(project.showing)]
    task, name = project.agent.task, project.agent.name
    return [
        markdown(
            "## Watch it learn",
            "Every line that runs now is yours: the course only listens in on the environment, to draw the "
            "curve. It shows every episode that your code plays, exploring or not. If the last "
            "check failed, the curve may show you why.",
        ),
        code(f"""
            agent = plots.watch_training({name}, "{task.env}", gamma={task.gamma}, steps={task.steps:_})
            if agent is not None:
                plots.replay(agent.act, "{task.env}", max_steps=500)
        """),
    ]


def project_cells(lesson: Lesson, solved: bool) -> list[Cell]:
    project = projects.project(lesson.project)
    file = f"{project.name}.ipynb"
    other = f"[project](../exercises/{file})" if solved else f"[solution](../solutions/{file})"
    link = f"[lesson](../notebooks/{lesson.notebook}.ipynb)"
    minutes = sum(stage.minutes for stage in project.exercises)
    imports, settings = re.split(r"\n\n(?=[A-Z])", project.setup, maxsplit=1)
    one_thread = "torch.set_num_threads(1)  # for networks this small, more threads only get in the way"
    return [
        markdown(
            f"# {'Solution' if solved else 'Project'}: build {project.title} from a blank file",
            project.intro,
            f"About {minutes} minutes. See also the {link} and the {other}.",
            "" if solved else PROJECT_HOW_TO,
        ),
        code(
            imports,
            f"from rlcourse import check, {'' if project.showing else 'plots, '}set_up_notebook",
            "set_up_notebook()",
            settings,
            one_thread if "torch" in project.setup else "",
        ),
        *exercise_cells(project.exercises, solved),
        *showing_cells(project),
        markdown("## Make it your own", project.experiment),
        code("# Your experiment"),
    ]


def workbook_cells(lesson: Lesson, solved: bool) -> list[Cell]:
    book = bank.workbook(lesson.workbook)
    file = f"{book.lesson}.ipynb"
    other = f"[workbook](../exercises/{file})" if solved else f"[solutions](../solutions/{file})"
    minutes = sum(exercise.minutes for exercise in book.exercises)
    cells = [
        markdown(
            f"# {'Solutions' if solved else 'Workbook'} {lesson.number}. {book.title}",
            book.intro,
            f"About {minutes} minutes. See also the [lesson](../notebooks/{file}) and the {other}.",
            "" if solved else HOW_TO,
        ),
        code(WORKBOOK_IMPORTS, book.setup, "set_up_notebook()"),
    ]
    cells += exercise_cells(book.exercises, solved)
    ready, finale = f'all_pass("{lesson.workbook}", globals())', textwrap.dedent(book.finale_code).strip()
    cells.append(markdown("## Put your code to work", book.finale_text))
    if solved:
        cells += [code(f"assert {ready}"), code(finale, book.finale_asserts)]
    else:
        cells.append(code(f"if {ready}:\n{textwrap.indent(finale, '    ')}"))
    cells.append(markdown("## An open experiment", book.experiment))
    if solved:
        cells += [code(book.experiment_code), markdown(book.experiment_answer)]
    else:
        cells.append(code("# Your experiment"))
    return [cell for cell in cells if cell["source"]]


def generate(*names: str) -> dict[Path, str]:
    """The text of each notebook, laid out by ruff, by its path in the repository.

    `names` picks workbooks ("dqn") and projects ("build_dqn"). The default is all of them.
    """
    names = names or (*bank.modules(), *projects.NAMES)
    drafts = {}
    for lesson, folder in itertools.product(LESSONS, FOLDERS):
        solved = folder == "solutions"
        if lesson.workbook in names:
            drafts[Path(folder, f"{lesson.notebook}.ipynb")] = notebook(workbook_cells(lesson, solved))
        if lesson.project in names:
            drafts[Path(folder, f"{lesson.project}.ipynb")] = notebook(project_cells(lesson, solved))
    with tempfile.TemporaryDirectory() as scratch:
        for path, draft in drafts.items():
            Path(scratch, path.parent).mkdir(exist_ok=True)
            Path(scratch, path).write_text(json.dumps(draft), encoding="utf-8")
        options = ["--quiet", "--no-cache", "--config", str(ROOT / "pyproject.toml"), scratch]
        for command in (["check", "--select", "I", "--fix"], ["format"]):
            subprocess.run([sys.executable, "-m", "ruff", *command, *options], check=True)
        tidied = {path: json.loads(Path(scratch, path).read_text(encoding="utf-8")) for path in drafts}
    return {
        path: json.dumps(n, indent=1, sort_keys=True, ensure_ascii=False) + "\n" for path, n in tidied.items()
    }
