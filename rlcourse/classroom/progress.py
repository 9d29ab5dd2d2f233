"""Which exercises pass in a learner's copy, and what to do next. Saved workbooks are marked by the grader."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

from rlcourse import working_copy
from rlcourse.catalogue import LESSONS, NEEDS, ROUTES, Lesson
from rlcourse.checks import Exercise, bank
from rlcourse.checks.stages import WholeAgent
from rlcourse.classroom.assignment import Limits, library_item
from rlcourse.classroom.examiner import Examiner, Worker, library_version
from rlcourse.classroom.files import digest
from rlcourse.classroom.grading import read_own
from rlcourse.files import write_atomically

# {"format": 1, "marks": {digest of an exercise, the code and the library: status}}. It only saves time.
MEMORY, FORMAT = ".rlcourse-progress.json", 1
RANKS = ("not started", "crashed", "timeout", "error", "wrong", "passed")


@dataclasses.dataclass
class Step:
    """A lesson's workbook, or the project that follows it."""

    lesson: Lesson
    name: str  # of its notebook in exercises/
    statuses: dict[str, str]  # by the exercise's name
    latest: Path | None = None  # of the files that hold the learner's work on it
    problems: list[str] = dataclasses.field(default_factory=list)  # with files that are missing or damaged

    @property
    def is_project(self) -> bool:
        return self.name == self.lesson.project

    @property
    def passed(self) -> int:
        return list(self.statuses.values()).count("passed")

    @property
    def is_done(self) -> bool:
        """A project may be built in any way, so its last stage decides."""
        statuses = list(self.statuses.values())
        return set(statuses[-1:] if self.is_project else statuses) == {"passed"}


class Marks:
    """Marks the files of a copy. Checking a whole agent trains it, so each mark is remembered."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.worker: Worker | None = None  # started only if something is new
        paths = [path for path in folder.glob("exercises/*.ipynb") if path.is_file()]
        self.notebooks = {path: path.read_bytes() for path in sorted(paths, key=os.path.getmtime)}
        self.known: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # then all is marked again
            stored = json.loads((folder / MEMORY).read_bytes())
            if stored["format"] == FORMAT:
                self.known = {key: mark for key, mark in dict(stored["marks"]).items() if mark in RANKS}

    def step(self, lesson: Lesson, name: str) -> Step:
        exercises = bank.exercises_of(name if name == lesson.project else lesson.workbook)
        step = Step(lesson, name, {exercise.name: "not started" for exercise in exercises})
        blank = working_copy.course_root() / "exercises" / f"{name}.ipynb"
        untouched = working_copy.source_digest(blank.read_bytes())
        paths = [path for path in self.notebooks if name in path.name or self.checks(path, exercises)]
        if not paths:
            step.problems.append(f"exercises/{name}.ipynb is missing. `rlcourse start` puts it back.")
        for path in paths:
            try:
                if working_copy.source_digest(self.notebooks[path]) != untouched:
                    for key, status in self.statuses(path, exercises).items():
                        step.statuses[key] = max(step.statuses[key], status, key=RANKS.index)
                    step.latest = path
            except (OSError, ValueError) as problem:
                step.problems.append(str(problem))
        return step

    def checks(self, path: Path, exercises: Sequence[Exercise]) -> bool:
        """A workbook that has been renamed still names its exercises."""
        return any(f'{exercise.id}\\"'.encode() in self.notebooks[path] for exercise in exercises)

    def statuses(self, path: Path, exercises: Sequence[Exercise]) -> dict[str, str]:
        cells, program = read_own(path)
        typed = [cell for cell in cells if cell.is_code and cell.source.strip()]
        # The grader also reads the cells in the order in which they were run.
        code = [cell.source for cell in typed] + [cell.as_run for cell in sorted(typed, key=lambda c: c.turn)]
        beside = [part for name, content in sorted(program.files.items()) for part in (name, content)]
        found = {}
        for exercise in exercises:
            key = digest(exercise.id, library_version(), *code, *beside)
            if key in self.known:
                found[exercise.name] = self.known[key]
                continue
            if isinstance(exercise, WholeAgent):
                print(f"Checking {path.name}. A whole agent is trained, which can take minutes.", flush=True)
            self.worker = self.worker or Worker()
            verdict = Examiner(library_item(exercise.id), Limits()).examine(program, self.worker)
            found[exercise.name] = status = verdict.result.status
            # Anything else may come of a missing package or a busy machine, and deserves another try.
            if status in ("passed", "wrong", "not started") and not verdict.doubt:
                self.known[key] = status
        return found

    def close(self) -> None:
        if self.worker:
            self.worker.close()
            with contextlib.suppress(OSError):  # a folder that is read-only still gets its report
                memory = {"format": FORMAT, "marks": self.known}
                write_atomically(self.folder / MEMORY, json.dumps(memory).encode())


def find_copy(folder: str | os.PathLike[str] | None) -> Path:
    """The folder that holds exercises/. Look in my-course/, in the folder itself, and then above."""
    here = Path(folder or ".").expanduser().resolve()
    for each in [here / "my-course", here, *here.parents] if here.is_dir() else []:
        if any((each / "exercises" / f"{lesson.notebook}.ipynb").exists() for lesson in LESSONS):
            return each
    raise FileNotFoundError(
        f"There is no copy of the course in {here}: name the folder that holds exercises/, "
        "or make one with `rlcourse start`."
    )


def row(step: Step) -> str:
    title = (
        f"   Project: {step.lesson.title}"
        if step.is_project
        else f"{step.lesson.number:>2} {step.lesson.title}"
    )
    marks = "".join({"passed": "#", "not started": "."}.get(each, "x") for each in step.statuses.values())
    state = "done" if step.is_done else "see below" if step.problems else ""
    return f"{title:<25} {marks:<10} {step.passed:>2} of {len(marks):<2} {state}".rstrip()


def advice(steps: Sequence[Step]) -> str:
    """Go on from the work that was saved last, since an earlier lesson may be skipped on purpose."""
    saved = {index: step.latest.stat().st_mtime for index, step in enumerate(steps) if step.latest}
    last = max(saved, key=lambda index: (saved[index], index), default=0)
    step = next((each for each in [*steps[last:], *steps] if not each.is_done), None)
    if step is None:
        return "Everything passes. Next: a task of your own, with docs/own-environment.md."
    if step.latest:
        name, status = next((name, status) for name, status in step.statuses.items() if status != "passed")
        words = f"Next: `{name}` ({status}), in exercises/{step.latest.name}."
        why = "\nThe last saved definition counts. `rlcourse check` on that file says what is wrong with it."
        return words if status == "not started" else words + why
    if step.is_project:
        return f"Next: write {step.lesson.title} from a blank file, in exercises/{step.name}.ipynb."
    words = f"Next: read notebooks/{step.name}.ipynb, and then do exercises/{step.name}.ipynb."
    begun = {each.lesson.number for each in steps if each.latest}
    if skipped := [f"lesson {number}" for number in NEEDS[step.lesson.number] if number not in begun]:
        words += f"\nIt builds on {' and '.join(skipped)}, where you have no saved work."
    return words if saved else f"{words}\nIf you are new to the field, start with notebooks/tour.ipynb."


def show_progress(route: str | None = None, folder: str | os.PathLike[str] | None = None) -> None:
    """Print which exercises and projects pass in your saved workbooks, and what to do next.

    `route` is "ppo", "language" or "robotics", for only its lessons. `folder` is your copy of the course.
    """
    if route not in (None, *ROUTES):
        raise ValueError(f"There is no route {route!r}: choose from {', '.join(ROUTES)}.")
    copy = find_copy(folder)
    print(f"{ROUTES[route].title if route else 'The whole course'}, as saved in {copy}\n", flush=True)
    if copy == working_copy.course_root():
        print("These are the course's originals. `rlcourse start` makes a copy of your own.\n")
    with contextlib.closing(Marks(copy)) as marks:
        lessons = ROUTES[route].lessons if route else LESSONS
        steps = [marks.step(each, name) for each in lessons for name in (each.notebook, each.project) if name]
    books, builds = ([step for step in steps if step.is_project == kind] for kind in (False, True))
    passed, count = sum(step.passed for step in books), sum(len(step.statuses) for step in books)
    built = sum(step.is_done for step in builds)
    print(*map(row, steps), "", *(problem for step in steps for problem in step.problems), sep="\n")
    print(f"{passed} of {count} exercises pass, and {built} of {len(builds)} projects.", end=" ")
    print("(# passes, x does not yet, . not started)", advice(steps), sep="\n")
