"""One assignment, and ways to write submissions for it and grade them as the command does."""

import contextlib
import csv
import shutil
import types

import pytest

from rlcourse.classroom import examiner, grading
from rlcourse.cli import main


@pytest.fixture(scope="session")
def make_assignment(tmp_path_factory):
    original = tmp_path_factory.mktemp("original") / "hw1"
    assert main(["assign", str(original), "--exercises", "dqn.taken_q", "dqn.td_target"]) == 0

    def make(parent, more=""):
        folder = shutil.copytree(original, parent / "hw1")
        settings = folder / "assignment.toml"
        settings.write_text(settings.read_text("utf-8").replace("seconds = 5", "seconds = 2") + more, "utf-8")
        return folder

    return make


@pytest.fixture(scope="session")
def grade():
    def run(folder, *arguments):
        assert main(["grade", str(folder), *map(str, arguments), "--jobs", "1"]) == 0
        with (folder / "grades.csv").open(encoding="utf-8", newline="") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    return run


@pytest.fixture(scope="session")
def worker():
    with contextlib.closing(examiner.Worker()) as warm:
        yield warm


@pytest.fixture
def shared_worker(worker, monkeypatch):
    """Every run of the grader uses one worker, which saves three seconds each."""
    lent = types.SimpleNamespace(run=worker.run, close=lambda: None)
    monkeypatch.setattr(grading, "Worker", lambda: lent)
