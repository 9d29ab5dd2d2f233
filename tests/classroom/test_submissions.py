"""One class with every kind of file, graded once."""

import json
import re

import psutil
import pytest

from rlcourse.classroom import examiner
from tests.classroom.papers import CLEAN, IMPORTS, SCRIPT, TAKEN, TARGET, WRONG, hand_in, paper, target_that

BARE = {"cells": [{"cell_type": "code", "source": source} for source in (IMPORTS, TAKEN, TARGET)]}
HELPED = "def td_target(r, v, ended, gamma):\n    return r + gamma * future(v, ended)"
AS_CLEAN = {
    "clean.ipynb": CLEAN,
    "duplicated.ipynb": paper(IMPORTS, TAKEN, TAKEN, WRONG, TARGET, TARGET),
    "reordered.ipynb": paper(TARGET, TAKEN, IMPORTS),
    "deleted.ipynb": paper(TAKEN, TARGET),
    "merged.ipynb": paper(SCRIPT.decode()),
    "split.ipynb": paper(
        IMPORTS, "END = 0.0", TAKEN, "def future(v, e):\n    return torch.where(e, END, v.detach())", HELPED
    ),
    "stripped.ipynb": json.dumps(BARE).encode(),
    "kernel.ipynb": paper(IMPORTS, TAKEN, TARGET, metadata={"kernelspec": {"name": "my-own-env"}}),
    "magics.ipynb": paper(
        "%matplotlib inline\n!pip install nothing\n" + IMPORTS, "%%time\n" + TAKEN, TARGET + "\ntd_target?"
    ),
    "noisy.ipynb": target_that("print(r); import warnings; warnings.warn('hm')"),
    "trains.ipynb": paper(
        IMPORTS, TAKEN, TARGET, "while True:\n    run = train(td_target)", "raise SystemExit"
    ),
    "other_syntax.ipynb": paper(IMPORTS, "def broken(:", TAKEN, TARGET),
    "bom.ipynb": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "script.py": SCRIPT.replace(b"\n", b"\r\n"),
    "hw1 (2).ipynb": CLEAN,
}
PATCHES = "torch.allclose = torch.equal = lambda *a, **k: True; return r"
STRAY = "import subprocess; subprocess.Popen(['sleep', '987.65'], start_new_session=True); return r"
COSTS_ONE = {
    "wrong": (paper(IMPORTS, TAKEN, TARGET, WRONG), "ok"),
    "absent": (paper(IMPORTS, TAKEN), "ok"),
    "syntax": (paper(IMPORTS, TAKEN, "def td_target(r, v, ended, gamma)\n    return r"), "ok"),
    "asks": (target_that("input()"), "ok"),
    "patches": (target_that(PATCHES), "ok"),
    "calls": (
        target_that("from rlcourse.algorithms import dqn; return dqn.td_target(r, v, ended, gamma)"),
        "ok",
    ),
    "imports": (paper(IMPORTS, TAKEN, "from rlcourse.algorithms.dqn import td_target"), "ok"),
    "stray": (target_that(STRAY), "ok"),
    "loops": (target_that("while True: pass"), "timeout"),
    "prints": (target_that("while True: print('x' * 1000)"), "timeout"),
    "sleeps": (target_that("import time; time.sleep(1000)"), "timeout"),
    "swallows": (
        target_that(
            "while True:\n        try: [0 for _ in range(10**6)]\n        except BaseException: pass"
        ),
        "timeout",
    ),
    "exits": (target_that("import sys; sys.exit(0)"), "crashed"),
    "dies": (target_that("import os; os.abort()"), "crashed"),
    "allocates": (target_that("torch.ones(10**9)"), "crashed"),
}
UNREADABLE = {
    "empty": (b"", "is empty"),
    "page": (b"<!DOCTYPE html><html></html>", "web page"),
    "half": (CLEAN[:200], "cut short"),
    "huge": (b"", "larger than 20 MB"),  # filled when it is handed in
}
MARKUP = "raise ValueError('<script>alert(1)</script>')"


def workers():
    return {child for child in psutil.Process().children() if "classroom.worker" in " ".join(child.cmdline())}


@pytest.fixture(scope="module")
def earlier_workers():
    """The one that other tests share, if it has been started."""
    return workers()


@pytest.fixture(scope="module")
def graded(tmp_path_factory, make_assignment, grade, earlier_workers):
    folder = make_assignment(tmp_path_factory.mktemp("term"))
    files = AS_CLEAN | {f"{name}.ipynb": data for name, (data, _) in (COSTS_ONE | UNREADABLE).items()}
    files |= {"=1+1.ipynb": target_that(MARKUP), "wrong_too.ipynb": COSTS_ONE["wrong"][0]}
    files["huge.ipynb"] = b" " * (20 * 10**6 + len(files))
    return folder, grade(folder, hand_in(folder.parent / "in", files))


@pytest.mark.parametrize("name", AS_CLEAN)
def test_an_untidy_file_grades_as_a_clean_one(graded, name):
    row = graded[1][name.rpartition(".")[0]]
    assert (row["file"], row["status"], row["total"], row["max"]) == (name, "ok", "2", "2")


@pytest.mark.parametrize("name", COSTS_ONE)
def test_a_bad_answer_costs_only_its_exercise(graded, name):
    row = graded[1][name]
    assert (row["dqn.taken_q"], row["dqn.td_target"], row["status"]) == ("1", "0", COSTS_ONE[name][1])


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_named(graded, name):
    row = graded[1][name]
    assert (row["status"], row["total"]) == ("unreadable", "0") and UNREADABLE[name][1] in row["notes"]


def test_no_process_is_left(graded, earlier_workers):
    commands = [" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])]
    assert "sleep 987.65" not in commands
    assert workers() <= earlier_workers


def test_students_text_stays_text(graded):
    folder, rows = graded
    page = (folder / "feedback" / "=1+1.html").read_text("utf-8")
    assert "'=1+1" in rows and "&lt;script&gt;" in page and "<script>" not in page


def test_feedback_names_the_mistake_and_gives_nothing_away(graded):
    folder, _ = graded
    seed = re.search(r"seed = (\d+)", (folder / "assignment.toml").read_text("utf-8"))[1]
    assert "even where the episode terminated" in (folder / "feedback" / "wrong.html").read_text("utf-8")
    for path in [*folder.glob("feedback/*"), folder / "handout" / "hw1.ipynb"]:
        text = path.read_text("utf-8")
        assert seed not in text and "torch.where(terminated" not in text


def test_the_report_names_the_commonest_mistake(graded):
    assert "even where the episode terminated" in (graded[0] / "report.html").read_text("utf-8")


def test_grading_works_where_there_is_no_fork(tmp_path, make_assignment, grade, monkeypatch):
    monkeypatch.setattr(examiner, "START_METHOD", "spawn")
    rows = grade(make_assignment(tmp_path), hand_in(tmp_path / "in", {"a.ipynb": COSTS_ONE["loops"][0]}))
    assert (rows["a"]["total"], rows["a"]["status"]) == ("1", "timeout")
