"""An instructor's routine, from the assignment to the gradebook."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rlcourse.catalogue import LESSONS
from rlcourse.checks import bank
from rlcourse.checks.cells import solution
from rlcourse.checks.stages import WholeAgent
from rlcourse.classroom import assignment, grading, handout, setting
from rlcourse.classroom.examiner import Examiner
from rlcourse.classroom.history import Program
from rlcourse.classroom.reading import read_cells
from rlcourse.classroom.roster import Roster
from rlcourse.cli import main
from tests.classroom.papers import CLEAN, IMPORTS, TAKEN, TARGET, WHY, WRONG, hand_in, paper, table

ROOT = Path(__file__).parents[2]
EXPECTED_VALUE = "def expected_value(q, e):\n    return q.max(1).values * (1 - e) + e * q.mean(1)"


def test_written_marks_survive_a_regrade_and_a_late_file(
    tmp_path, make_assignment, grade, capsys, shared_worker
):
    folder = make_assignment(tmp_path, WHY)
    roster = hand_in(tmp_path, {"roster.csv": b"id\n01\n02\n"}) / "roster.csv"
    first = paper(IMPORTS, TAKEN, TARGET, prose="**Answer (why):** =A label is a constant.")
    files = {"01.ipynb": paper(IMPORTS, TAKEN, WRONG), "01 (1).ipynb": first}
    rows = grade(folder, hand_in(tmp_path / "in", files), "--roster", roster)
    assert (rows["01"]["total"], rows["01"]["max"], rows["02"]["status"]) == ("", "4", "missing")
    assert (rows["01"]["so_far"], rows["01"]["status"]) == ("2", "unmarked")
    assert "01 (1).ipynb counted, and not 01.ipynb" in rows["01"]["notes"]

    (answer,) = table(folder / "written.csv")
    assert answer["answer"] == "'=A label is a constant."
    answer |= {"mark": "1,5", "student": "1"}  # as a spreadsheet in another locale saves it
    (folder / "written.csv").write_text(
        ";".join(answer) + "\n" + ";".join(answer.values()) + "\n02;wy;;;2", "utf-16"
    )
    rows = grade(folder, hand_in(tmp_path / "late", {"02.ipynb": CLEAN}), "--roster", roster)
    assert (rows["01"]["total"], rows["02"]["total"], rows["02"]["status"]) == ("3.5", "2", "ok")
    assert "Not counted: the mark of '02' for 'wy'" in capsys.readouterr().out
    assert table(folder / "written.csv")[-1]["mark"] == "2"


def test_an_interrupted_run_keeps_what_was_graded(tmp_path, make_assignment, monkeypatch):
    folder, whole = make_assignment(tmp_path), grading.grade_piles

    def interrupted(*arguments):
        records = whole(*arguments)
        yield next(records)
        records.close()
        raise KeyboardInterrupt

    monkeypatch.setattr(grading, "grade_piles", interrupted)
    submissions = hand_in(tmp_path / "in", {"a.ipynb": CLEAN, "b.ipynb": CLEAN})
    assert main(["grade", str(folder), str(submissions), "--jobs", "1"]) == 130
    found = [(row["student"], row["total"], row["status"]) for row in table(folder / "grades.csv")]
    assert found == [("a", "2", "ok"), ("b", "", "outdated")]
    monkeypatch.undo()
    assert main(["grade", str(folder)]) == 0
    assert [row["total"] for row in table(folder / "grades.csv")] == ["2", "2"]


def test_a_private_exercise_is_graded_on_private_inputs_for_gradescope(tmp_path):
    folder, example = tmp_path / "hw2", ROOT / "examples" / "private_exercise.py"
    assert main(["assign", str(folder), "--exercises", "dqn.taken_q", "--private", str(example)]) == 0
    assert "next_q.amax" not in (folder / "handout" / "hw2.ipynb").read_text("utf-8")

    practice = grading.Examiner(assignment.library_item("dqn.taken_q"), assignment.Limits()).practice
    learned = {str(q.tolist()): a.tolist() for q, a in practice.trials.cases}
    by_heart = (
        f"def taken_q(q, a):\n    return q[range(len(a)), {learned}.get(str(q.tolist()), [0] * len(a))]"
    )
    submission = hand_in(tmp_path / "in", {"hw2.ipynb": paper(IMPORTS, by_heart, EXPECTED_VALUE)})
    assert main(["grade", str(folder), str(submission), "--gradescope", str(tmp_path / "results.json")]) == 0
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    scores = {test["name"]: (test["score"], test["max_score"]) for test in results["tests"]}
    assert results["score"] == 1 and scores == {"dqn.taken_q": (0, 1), "sarsa.expected_value": (1, 1)}
    assert "practice inputs" in results["tests"][0]["output"]
    assert [test["visibility"] for test in results["tests"]] == ["visible", "after_published"]


def test_the_grader_passes_the_solution_of_every_workbook(tmp_path, capsys):
    cells = [
        c
        for path in sorted(ROOT.glob("solutions/[0-9]*.ipynb"))
        for c in json.loads(path.read_bytes())["cells"]
    ]
    everything = hand_in(tmp_path, {"all.ipynb": json.dumps({"cells": cells}).encode()}) / "all.ipynb"
    status, count = main(["check", str(everything)]), sum(len(b.exercises) for b in bank.workbooks().values())
    printed = capsys.readouterr().out
    assert status == 0 and f"{count} of {count} passed" in printed, printed


def test_check_shows_an_untouched_workbook_as_not_started(capsys, shared_worker):
    assert main(["check", str(ROOT / "exercises" / "04_dqn.ipynb")]) == 1
    assert capsys.readouterr().out.count("not started") == 4


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 2", "upgrade rlcourse"),
        ("seconds = 2", "seconds = -1", "seconds must be"),
        ("seconds = 2", "secs = 2", "'secs' is not a setting"),
        ('"dqn.td_target"', '"dqn.td_targit"', "did you mean 'dqn.td_target'"),
        ("[points]", "[points", "assignment.toml"),
        ("# [deadline]", "[deadline]", "needs a setting named due"),
        ("# [deadline]", '[deadline]\ndue = "Friday"', "a date without quotes"),
        ("# [deadline]", "[deadline]\ndue = 2027-01-01\npenalty = 10", "from 0 to 1"),
        ("# [deadline]", "[extensions]\nann = 2027-01-01", "needs a setting named due"),
        ("# [deadline]", "[diagnosis]\ncases = 4", "from 1 to 3"),
        ("# [deadline]", '[task]\nenv = "Taxi-v4"\nthresholds = [[1, 1]]', "CartPole-v1 or Pendulum-v1"),
        ("# [deadline]", '[task]\nenv = "CartPole-v1"\nthresholds = [[100, 2], [400, 1]]', "rise with them"),
    ],
)
def test_a_mistyped_setting_is_named(tmp_path, make_assignment, capsys, old, new, words):
    settings = make_assignment(tmp_path) / "assignment.toml"
    settings.write_text(settings.read_text("utf-8").replace(old, new), "utf-8")
    assert main(["assign", str(settings.parent)]) == 1 and words in capsys.readouterr().err


def test_assigning_again_keeps_the_instructors_settings(tmp_path, make_assignment):
    folder = make_assignment(tmp_path, WHY)
    assert main(["assign", str(folder), "--exercises", "ppo"]) == 1
    assert (folder / "assignment.toml").read_text("utf-8").endswith(WHY)


@pytest.mark.parametrize("week", range(1, len(setting.weeks()) + 1))
def test_each_week_can_be_set_and_the_solutions_earn_its_exercises(tmp_path, week, worker):
    roster = Roster(hand_in(tmp_path, {"r.csv": b"id\n1\n"}) / "r.csv")
    loaded = setting.create(tmp_path / "hw", [], [], week, False, None, roster)
    items = [item for item in handout.with_prerequisites(loaded) if not isinstance(item.exercise, WholeAgent)]
    blank = handout.common_cells(loaded)
    solved = [solution(item.exercise) for item in items]
    program = Program(read_cells("hw.ipynb", paper(blank[1]["source"], *solved)))
    assert loaded.written and all(
        Examiner(item, loaded.limits, 1).examine(program, worker).result for item in items
    )


def test_the_weeks_cover_every_lesson_once():
    assert sorted(n for week in setting.weeks() for n in week["lessons"]) == [each.number for each in LESSONS]


def test_real_nbgrader_takes_the_export(tmp_path, make_assignment):
    api = pytest.importorskip("nbgrader.api")
    folder, course = make_assignment(tmp_path, WHY), tmp_path / "course"
    settings = folder / "assignment.toml"
    shutil.copy(ROOT / "examples" / "private_exercise.py", folder)
    text = settings.read_text("utf-8").replace("private = []", 'private = ["private_exercise.py"]')
    settings.write_text(text.replace('"dqn.taken_q"', '"sarsa.expected_value" = 1\n"dqn.taken_q"'), "utf-8")
    assert main(["assign", str(folder), "--nbgrader"]) == 0
    shutil.copytree(folder / "nbgrader", course / "source" / "hw1")

    def nbgrader(command):
        subprocess.run([sys.executable, "-m", "nbgrader", command, "hw1"], cwd=course, check=True)

    nbgrader("generate_assignment")
    released = (course / "release" / "hw1" / "hw1.ipynb").read_text("utf-8")
    assert "gather(" not in released and str(assignment.load(folder).seed) not in released
    filled, answers = (
        json.loads(released),
        {"taken_q": TAKEN, "td_target": WRONG, "expected_value": EXPECTED_VALUE},
    )
    for cell in filled["cells"]:
        name = cell["metadata"].get("nbgrader", {}).get("grade_id")
        cell["source"] = answers.get(name, cell["source"])
    hand_in(course, {"submitted/a/hw1/hw1.ipynb": json.dumps(filled).encode()})
    nbgrader("autograde")
    with api.Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        submission = book.find_submission("hw1", "a")
        assert (submission.score, submission.max_score) == (2, 5)
    nbgrader("generate_feedback")
    page = (course / "feedback" / "a" / "hw1" / "hw1.html").read_text("utf-8")
    assert "passes" in page and "amax" not in page and str(assignment.load(folder).seed) not in page
