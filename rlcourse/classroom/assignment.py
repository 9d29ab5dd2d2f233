"""An assignment is a folder with an assignment.toml, which the instructor may edit."""

import dataclasses
import math
import re
import sys
import tomllib
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from rlcourse.checks import Exercise, bank, projects
from rlcourse.checks.trials import explain
from rlcourse.classroom import files
from rlcourse.classroom.deadline import Deadline
from rlcourse.classroom.personal import Diagnosis, Task, draw
from rlcourse.training.config import Natural, NonNegative, Positive, checked, validate

FILE, FORMAT = "assignment.toml", 1
KEYS = ["format", "title", "seed", "hints", "private", "column", "limits", "points", "written"]
KEYS += ["deadline", "extensions", "diagnosis", "task"]


@dataclasses.dataclass(frozen=True)
class Limits:
    seconds: Positive = 5
    memory_mb: Positive = 1024
    file_mb: Positive = 20

    def __post_init__(self) -> None:
        validate(self)


@dataclasses.dataclass(frozen=True)
class Written:
    id: str
    prompt: str
    points: NonNegative = 1

    def __post_init__(self) -> None:
        validate(self)
        if not re.fullmatch(r"[^\W\d]\w*", self.id):
            raise ValueError(f"a written question's id must be one word, such as 'why', not {self.id!r}.")


@dataclasses.dataclass(frozen=True)
class Item:
    """An exercise, the code that a hand-out runs before it, and the file it is from if that is private."""

    exercise: Exercise
    setup: str
    points: float = 1.0
    private: Path | None = None


@dataclasses.dataclass(frozen=True)
class Assignment:
    folder: Path
    title: str
    seed: int
    exercises: list[Item]
    written: list[Written]
    limits: Limits
    hints: bool
    private: list[Path]
    column: str  # in Canvas's gradebook, if it is not named by the title
    deadline: Deadline | None
    diagnosis: Diagnosis | None
    task: Task | None

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def is_personal(self) -> bool:
        return bool(self.diagnosis or self.task)

    @property
    def points(self) -> dict[str, float]:
        """The most that each question gives, by its column in grades.csv."""
        points = {item.exercise.id: item.points for item in self.exercises}
        points |= dict.fromkeys(self.diagnosis.ids, self.diagnosis.points) if self.diagnosis else {}
        points |= {"task": self.task.points_for(math.inf)} if self.task else {}
        return points | {f"written.{each.id}": each.points for each in self.written}

    @property
    def most(self) -> float:
        return sum(self.points.values())

    def stamp(self, student: str) -> str:
        """Printed in a personal hand-out, so that the grader can tell if it would still make that one."""
        work = f"{self.task.env if self.task else ''} {self.diagnosis.cases if self.diagnosis else 0}"
        return files.digest(str(draw(self.seed, student, "stamp")), work, length=8)


def library_item(exercise_id: str) -> Item:
    exercise = bank.exercise(exercise_id)
    return Item(exercise, bank.setup_of(exercise))


def private_items(path: Path) -> dict[str, Item]:
    """Run an instructor's file, which lists its EXERCISES and may have SETUP code for the hand-out."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no exercise file {path}.")
    # With a spec of its own, or a later sweep would take a corrected file for one that is yet to be reloaded.
    module = module_from_spec(ModuleSpec(f"_private_{path.stem}", None))
    sys.modules[module.__name__], module.__file__ = module, str(path)
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except Exception as error:
        raise ValueError(f"{path} failed: {explain(error, filename=str(path))}") from error
    declared = getattr(module, "EXERCISES", None)
    if not (
        isinstance(declared, list | tuple) and declared and all(isinstance(e, Exercise) for e in declared)
    ):
        raise ValueError(f"{path} must end with EXERCISES = [...], a list of rlcourse.checks.Exercise.")
    return {each.id: Item(each, getattr(module, "SETUP", ""), private=path) for each in declared}


def load(folder: Path) -> Assignment:
    path = folder / FILE
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no {path}: make it with `rlcourse assign {folder} --exercises dqn`."
        )
    try:
        return from_text(folder, files.decode(path.read_bytes())[0])
    except ValueError as error:
        raise ValueError(f"In {path}: {error}") from None


def from_text(folder: Path, text: str, private: list[Path] | None = None) -> Assignment:
    settings = tomllib.loads(text)
    if checked("format", settings.get("format"), Natural) > FORMAT:
        raise ValueError(f"format {settings['format']} is newer than this rlcourse reads: upgrade rlcourse.")
    _require_keys(settings, KEYS)
    private = private or [
        folder / n for n in checked("private", settings.get("private", []), tuple[str, ...])
    ]
    own = {key: item for path in private for key, item in private_items(path).items()}
    exercises = [
        dataclasses.replace(own.get(key) or library_item(key), points=checked(key, value, NonNegative))
        for key, value in _flat(checked("points", settings.get("points", {}), dict)).items()
    ]
    written = [
        _table(Written, each) for each in checked("written", settings.get("written", []), tuple[dict, ...])
    ]
    _require_one_notebook(exercises)
    require_distinct([question.id.casefold() for question in written], "written questions")
    if extensions := _flat(checked("extensions", settings.get("extensions", {}), dict)):
        settings["deadline"] = checked("deadline", settings.get("deadline", {}), dict) | {
            "extensions": extensions
        }
    optional = {"deadline": Deadline, "diagnosis": Diagnosis, "task": Task}
    assignment = Assignment(
        folder=folder,
        title=checked("title", settings.get("title", folder.resolve().name), str),
        seed=checked("seed", settings.get("seed"), Natural),
        exercises=exercises,
        written=written,
        limits=_table(Limits, settings.get("limits", {})),
        hints=checked("hints", settings.get("hints", True), bool),
        private=private,
        column=checked("column", settings.get("column", ""), str),
        **{key: _table(kind, settings[key]) if key in settings else None for key, kind in optional.items()},
    )
    if not assignment.points:
        raise ValueError('list at least one exercise under [points], as in "dqn.td_target" = 1.')
    return assignment


def _table(kind: Any, table: Any) -> Any:
    name, fields = kind.__name__.lower(), dataclasses.fields(kind)
    _require_keys(checked(name, table, dict), [field.name for field in fields])
    for field in fields:
        if field.default is field.default_factory and field.name not in table:
            raise ValueError(f"[{name}] needs a setting named {field.name}.")
    return kind(**table)


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    """Without quotes, TOML reads dqn.td_target as a table inside a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _require_one_notebook(items: list[Item]) -> None:
    """The answers will share a notebook, where a later definition replaces an earlier one."""
    ids = {item.exercise.id for item in items if not item.private}
    chosen = [each.name for each in projects.all_projects() if ids & {stage.id for stage in each.exercises}]
    if len(chosen) > 1:
        raise ValueError(
            f"{chosen[0]} and {chosen[1]} use the same names for their parts and settings: give each project "
            "an assignment of its own."
        )
    require_distinct([item.exercise.name for item in items], "exercises")


def _require_keys(table: dict[str, Any], known: list[str]) -> None:
    if unknown := table.keys() - set(known):
        raise ValueError(f"{min(unknown)!r} is not a setting here: choose from {', '.join(known)}.")


def require_distinct(names: list[str], what: str) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two {what} are named {repeated[0]!r}: rename one, or leave it out.")
