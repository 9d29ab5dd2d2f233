"""`rlcourse progress` marks what is saved in a learner's copy, and says what to do next."""

import json
import os
import re
import shutil
import types
from pathlib import Path

import nbformat
import pytest

import rlcourse
from rlcourse.classroom import progress
from rlcourse.cli import main
from rlcourse.working_copy import lay_out

FIXTURES = Path(__file__).parents[1] / "fixtures"
RIGHT = "def move_toward(old, target, step):\n    return old + step * (target - old)"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    lay_out(tmp_path / "my-course")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my-course"


@pytest.fixture
def jobs(worker, monkeypatch):
    """All that has been sent to be run."""
    sent = []
    lent = types.SimpleNamespace(run=lambda job: sent.append(job) or worker.run(job), close=lambda: None)
    monkeypatch.setattr(progress, "Worker", lambda: lent)
    return sent


@pytest.fixture
def report(capsys, jobs):
    def run(*arguments):
        assert main(["progress", *map(str, arguments)]) == 0
        return re.sub(" +", " ", capsys.readouterr().out)

    return run


def answer(path, source):
    notebook = nbformat.read(path, 4)
    next(cell for cell in notebook.cells if "move_toward(" in cell.source).source = source
    nbformat.write(notebook, path)


def solve(copy, name):
    shutil.copyfile(copy / "solutions" / f"{name}.ipynb", copy / "exercises" / f"{name}.ipynb")


def test_a_new_copy_is_found_from_beside_it_and_inside_it_and_nothing_is_run(copy, report, jobs, monkeypatch):
    text = report()
    assert "0 of 6 projects" in text and "Next: read notebooks/00_autograd.ipynb" in text and not jobs
    assert report(copy) == text
    monkeypatch.chdir(copy / "notebooks")
    assert report() == report(".") == text


def test_a_mark_follows_the_saved_code_and_is_made_once(copy, report, jobs):
    book = copy / "exercises" / "01_bandits.ipynb"
    answer(book, RIGHT.replace("+", "-"))
    text = report()
    assert "1 Bandits x.... 0 of 5" in text and "Next: `move_toward` (wrong), in exercises/01_bandits" in text
    answer(book, RIGHT)
    text = report()
    assert "1 Bandits #.... 1 of 5" in text and "Next: `epsilon_greedy_probabilities` (not started)" in text
    jobs.clear()
    assert report() == text and not jobs
    (copy / progress.MEMORY).write_text('{"format": 1, "marks": [')
    assert report() == text and jobs


def test_a_change_to_an_imported_file_or_to_the_library_is_seen(copy, report, jobs, monkeypatch):
    answer(copy / "exercises" / "01_bandits.ipynb", "from mine import move_toward")
    for source, marks in [(RIGHT, "#...."), (RIGHT.replace("+", "-"), "x....")]:
        (copy / "exercises" / "mine.py").write_text(source)
        assert f"Bandits {marks}" in report()
    jobs.clear()
    monkeypatch.setattr(progress, "library_version", lambda: "newer")
    assert "Bandits x...." in report() and jobs


def test_work_in_a_renamed_file_counts_and_a_damaged_one_is_named(copy, report):
    book = copy / "exercises" / "01_bandits.ipynb"
    answer(shutil.copy(book, book.with_name("my wörk.ipynb")), RIGHT)
    book.write_text('{"cells": [')
    text = report()
    assert "Bandits #.... 1 of 5" in text and "01_bandits.ipynb is cut short" in text
    assert "in exercises/my wörk.ipynb" in text
    (copy / "exercises" / "00_autograd.ipynb").unlink()
    assert "exercises/00_autograd.ipynb is missing" in report()


def test_work_that_is_begun_is_carried_on(copy, report):
    answer(copy / "exercises" / "01_bandits.ipynb", RIGHT.replace("toward", "towards"))
    assert "Next: `move_toward` (not started), in exercises/01_bandits.ipynb" in report()


def test_a_project_that_is_built_in_another_way_counts(copy, report):
    source = (copy / "solutions" / "build_q_learning.ipynb").read_text("utf-8")
    (copy / "exercises" / "build_q_learning.ipynb").write_text(source.replace("QTable", "Mine"), "utf-8")
    text = report()
    assert "Project: Q-learning ." in text and "1 of 6 projects" in text and "04_dqn.ipynb" in text


def test_the_next_step_follows_the_latest_work_along_the_route(copy, report):
    solve(copy, "03_q_learning")
    assert "Next: write Q-learning from a blank file, in exercises/build_q_learning.ipynb" in report()
    os.utime(copy / "exercises" / "03_q_learning.ipynb", (0, 0))
    solve(copy, "build_q_learning")
    text = report()
    assert "1 of 6 projects" in text and "read notebooks/04_dqn.ipynb" in text
    assert "It builds on lesson 0, where" in text
    text = report("--route", "ppo")
    assert "1 of 3 projects" in text and "read notebooks/06_reinforce.ipynb" in text and "DQN" not in text


def test_a_wrong_folder_or_route_is_refused(copy, capsys):
    assert main(["progress", "my-cuorse"]) == 1 and "no copy of the course" in capsys.readouterr().err
    with pytest.raises(ValueError, match="choose from ppo, language, robotics"):
        rlcourse.show_progress("robots")


def test_remembered_marks_of_format_1_are_read(tmp_path):
    shutil.copy(stored := FIXTURES / "progress_format_1" / progress.MEMORY, tmp_path)
    assert progress.Marks(tmp_path).known == json.loads(stored.read_bytes())["marks"] != {}
