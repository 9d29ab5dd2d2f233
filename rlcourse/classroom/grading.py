"""Grading a class, or a student's own file. Both read a file alike."""

import contextlib
import os
import queue
import re
import time
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from rlcourse.checks import Result, bank, projects
from rlcourse.classroom.assignment import Assignment, Limits, library_item
from rlcourse.classroom.examiner import MARKING, Examiner, Verdict, Worker
from rlcourse.classroom.gradebook import Gradebook
from rlcourse.classroom.history import Program, used_by
from rlcourse.classroom.papers import Paper, Pile
from rlcourse.classroom.reading import Cell, Unreadable, read_cells
from rlcourse.training.config import Count, checked

SAVE_EVERY = 10.0  # seconds between versions of grades.csv


def grade_class(
    assignment: Assignment, submissions: Path | None, roster: Path | None, encoding: str, jobs: int | None
) -> tuple[list[dict[str, str]], list[str]]:
    """Add these submissions to the earlier ones, and grade whatever needs it -> the rows, and messages."""
    jobs = checked("jobs", jobs, Count | None) or min(os.cpu_count() or 1, 4)
    if submissions and assignment.folder.resolve().is_relative_to(submissions.resolve()):
        raise ValueError(
            f"{submissions} holds the assignment itself: put submissions in a folder of their own."
        )
    if submissions and submissions.resolve().is_relative_to(assignment.folder.resolve() / "received"):
        raise ValueError(f"{submissions} is graded on every run: leave it out of the command.")
    book = Gradebook(assignment, submissions, roster, encoding)
    given, saved = set(book.given), time.monotonic()
    for paper in (paper for pile in book.piles.values() for paper in pile.papers if paper.upload in given):
        for key in paper.versions.keys() & paper.verdicts.keys():
            if paper.verdicts[key].doubt or paper.verdicts[key].result.status in ("timeout", "crashed"):
                del paper.verdicts[key]  # the instructor may have installed what it lacked
    try:
        with contextlib.closing(
            grade_piles(assignment, book.examiners, [*book.piles.values()], jobs)
        ) as done:
            for paper in done:
                paper.save()
                if time.monotonic() > saved + SAVE_EVERY:
                    book.save(with_pages=False)
                    saved = time.monotonic()
    finally:
        rows = book.save()
    return rows, book.messages


def grade_piles(
    assignment: Assignment, examiners: Mapping[str, Examiner], piles: Sequence[Pile], jobs: int
) -> Generator[Paper, None, None]:
    """Each paper that lacked a verdict, once it has them all. The threads mostly wait on workers."""
    todo = [
        (pile, p) for pile in piles for p in pile.papers if p.record and p.versions.keys() - p.verdicts.keys()
    ]
    workers = [Worker() for _ in range(min(jobs, len(todo)))]
    free: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        free.put(worker)

    def examine(pile: Pile, paper: Paper) -> tuple[Paper, dict[str, Verdict]]:
        if assignment.task and "task" in paper.versions:
            with MARKING:
                verdict = Verdict(*assignment.task.mark(assignment.seed, pile.dealt_to, paper.upload.stored))
            return paper, {"task": verdict}
        program, worker = paper.program(), free.get()
        try:
            return paper, {
                k: each.examine(program, worker) for k, each in examiners.items() if k not in paper.verdicts
            }
        finally:
            free.put(worker)

    pool = ThreadPoolExecutor(max(len(workers), 1))
    try:
        futures = as_completed([pool.submit(examine, *each) for each in todo])
        for future in tqdm(futures, "grading", len(todo), leave=False, disable=None):
            paper, verdicts = future.result()
            paper.verdicts |= verdicts
            yield paper
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
        pool.shutdown()


def read_own(path: Path) -> tuple[list[Cell], Program]:
    """A learner's file, with those beside it that it uses."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    limits = Limits()
    try:
        if path.stat().st_size > limits.file_mb * 10**6:
            raise Unreadable(f"is larger than {limits.file_mb:g} MB")
        cells = read_cells(path.name, path.read_bytes())
    except Unreadable as problem:
        raise ValueError(f"The file {path} {problem}.") from None
    source = "\n".join(cell.source for cell in cells)
    near = [each for pattern in ("*", "*/*.py") for each in path.parent.glob(pattern) if each.is_file()]
    small = {p.relative_to(path.parent).as_posix(): p for p in near if p != path and p.stat().st_size < 10**7}
    beside = {name: small[name].read_bytes() for name in used_by(source, small)}
    return cells, Program(cells, beside)


def self_check(path: Path) -> list[Result]:
    """The library's exercises that a file defines, or names in a `check(...)`, on the practice inputs."""
    cells, program = read_own(path)
    source, limits = "\n".join(cell.source for cell in cells), Limits()
    with contextlib.closing(Worker()) as worker:
        named, ids = set(re.findall(r"check\(\s*[\"']([\w.]+)", source)), []
        for project in projects.all_projects():  # a stage's name, such as `learn`, could be anybody's helper
            ids += [stage.id for stage in project.stages if stage.id in named]
            if project.agent.id in named or program.defines(project.agent.name):
                ids.append(project.agent.id)
        # Likewise, an agent's own `descend` or `gae` is no answer to a workbook.
        exercises = [exercise for book in bank.workbooks().values() for exercise in book.exercises]
        ids = [e.id for e in exercises if e.id in named or (not ids and program.defines(e.name))] + ids
        if not ids:
            raise ValueError(f"{path} holds none of the course's exercises: has it been saved?")
        return [Examiner(library_item(key), limits).examine(program, worker).result for key in ids]
