"""Classes and whole agents, through `rlcourse check`, `assign` and `grade`."""

import json
import re

import pytest

from rlcourse.checks import projects
from rlcourse.checks.cells import solution
from rlcourse.cli import main
from tests.classroom.papers import hand_in, paper
from tools.workbooks import ROOT

PROJECT = projects.project("build_q_learning")
ANSWERS = [solution(exercise) for exercise in PROJECT.exercises]


def test_check_marks_a_solved_project_and_an_untouched_one(capsys, shared_worker):
    assert main(["check", str(ROOT / "solutions" / "build_q_learning.ipynb")]) == 0
    assert "4 of 4 passed" in capsys.readouterr().out
    assert main(["check", str(ROOT / "exercises" / "build_dqn.ipynb")]) == 1
    assert capsys.readouterr().out.count("not started") == 8


@pytest.mark.parametrize("name", projects.NAMES)
def test_the_grader_passes_the_stages_of_every_solution(name, tmp_path, capsys, shared_worker):
    cells = json.loads((ROOT / "solutions" / f"{name}.ipynb").read_bytes())["cells"]
    stages = [cell for cell in cells if "train_" not in "".join(cell["source"])]  # nbval trains the agents
    path = hand_in(tmp_path, {"mine.ipynb": json.dumps({"cells": stages}).encode()}) / "mine.ipynb"
    status, count = main(["check", str(path)]), len(projects.project(name).stages)
    printed = capsys.readouterr().out
    assert status == 0 and f"{count} of {count} passed" in printed, printed


def test_two_projects_in_one_assignment_are_refused(tmp_path, capsys):
    folder = tmp_path / "hw"
    assert main(["assign", str(folder), "--exercises", "build.train_dqn", "build.train_ppo"]) != 0
    assert "an assignment of its own" in capsys.readouterr().err and not folder.exists()
    assert main(["assign", str(folder), "--exercises", "build.train_dqn"]) == 0
    settings = folder / "assignment.toml"
    edited = settings.read_text("utf-8").replace('dqn" = 1', 'dqn" = 1\n"build_ppo.Actor" = 1')
    settings.write_text(edited, "utf-8")
    assert main(["assign", str(folder)]) != 0 and "an assignment of its own" in capsys.readouterr().err


def test_check_judges_a_plain_file_by_its_whole_agent_alone(tmp_path, capsys):
    source = "\n\n".join([PROJECT.setup, *ANSWERS, "agent = train_q_learning('Taxi-v4', 0.9, 10**9, 0)"])
    hand_in(tmp_path, {"mine.py": source.encode()})
    assert main(["check", str(tmp_path / "mine.py")]) == 0
    assert re.search(r"build.train_q_learning +passed\n1 of 1 passed", capsys.readouterr().out)


def test_a_project_is_assigned_and_graded(tmp_path, grade, shared_worker):
    folder = tmp_path / "hw"
    assert main(["assign", str(folder), "--exercises", "build_q_learning", "--nbgrader"]) == 0
    handout, source = ((folder / kind / "hw.ipynb").read_text("utf-8") for kind in ("handout", "nbgrader"))
    assert handout.count("    raise NotImplementedError") == source.count("BEGIN SOLUTION") == 7
    assert "argmax()" not in handout and json.loads(source)

    ending = [a.replace("next_state, terminated, gamma)", "next_state, ended, gamma)") for a in ANSWERS]
    copied = "from rlcourse.minimal.q_learning import QTable, choose, play_episode, train as train_q_learning"
    files = {
        "right.ipynb": paper(*ANSWERS),
        "ending.ipynb": paper(*ending),
        "empty.ipynb": paper("class QTable:\n    pass", ANSWERS[1]),
        "copied.ipynb": paper(copied),
    }
    rows = grade(folder, hand_in(tmp_path / "in", files))
    assert {name: row["total"] for name, row in rows.items()} == {
        "right": "4",
        "ending": "2",
        "empty": "1",
        "copied": "0",
    }


def test_stages_with_networks_and_vector_envs_are_graded(tmp_path, grade, shared_worker):
    stages = projects.project("build_ppo").stages
    assert main(["assign", str(tmp_path / "hw"), "--exercises", *(stage.id for stage in stages)]) == 0
    rows = grade(tmp_path / "hw", hand_in(tmp_path / "in", {"ann.ipynb": paper(*map(solution, stages))}))
    assert rows["ann"]["total"] == "7"
