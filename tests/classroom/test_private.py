"""An instructor's own exercises, and what an exercise builds on."""

import json
from pathlib import Path

import pytest

from rlcourse.cli import main
from rlcourse.experiments import sweep
from tests.classroom.papers import hand_in, paper

EXAMPLE = (Path(__file__).parents[2] / "examples" / "private_exercise.py").read_text("utf-8")
BODY = "return (1 - epsilon) * next_q.amax(dim=1) + epsilon * next_q.mean(dim=1)"
ANSWER = "def expected_value(q, e):\n    return q.max(1).values * (1 - e) + e * q.mean(1)"


def assign(folder, text):
    private = hand_in(folder, {"mine.py": text.encode()}) / "mine.py"
    return main(["assign", str(folder / "hw"), "--private", str(private)])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (BODY, "return next_q.amax(dim=2)", "fails on its own inputs"),
        (BODY, "next_q.amax(dim=1)", "returns nothing"),
        (BODY, "return next_q.log().mean(dim=1)", "NaN"),
        (BODY, "return next_q.mul_(2).mean(dim=1)", "changes its inputs"),
        (BODY, "return next_q.mean(dim=1) + np.random.default_rng().random()", "is random"),
        ("int(rng.integers(10, 40)) / 100", "0.5", "shares_swapped would pass"),
        ("draw=draw,", "draw=draw, alternative=never_explores,", "disagree"),
        ('    from torch import Tensor\n"', '"', "SETUP must supply"),
        ("There are two cases.", "Start from `never_explores`.", "students do not get"),
    ],
)
def test_a_flawed_exercise_is_not_handed_out(tmp_path, capsys, old, new, words):
    assert old in EXAMPLE and assign(tmp_path, EXAMPLE.replace(old, new)) == 1
    assert words in capsys.readouterr().err and not (tmp_path / "hw").exists()


@pytest.mark.filterwarnings("error:The file of _private_mine has changed")
def test_a_sweep_does_not_take_a_file_that_was_read_again_for_a_stale_one(tmp_path):
    for name in ("first", "second"):
        assert assign(tmp_path / name, f"{EXAMPLE}# {name}\n") == 0
        sweep(lambda setting, seed: 0, {"a": 0}, 1, jobs=1, progress=False)


def test_a_corrected_reference_changes_every_mark(tmp_path, grade, shared_worker):
    assert assign(tmp_path, EXAMPLE.replace(BODY, f"{BODY} + 1")) == 0
    folder = tmp_path / "hw"
    assert grade(folder, hand_in(tmp_path / "in", {"ann.ipynb": paper(ANSWER)}))["ann"]["total"] == "0"
    (folder / "mine.py").write_text(EXAMPLE, "utf-8")
    rows = grade(folder, hand_in(tmp_path / "late", {"bob.ipynb": paper(ANSWER)}))
    assert [(row["total"], row["status"]) for row in rows.values()] == [("1", "ok")] * 2


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("a2c.gae", ["td_errors", "gae"]),
        ("slateq.next_slate_value", ["slate_value", "best_slate", "next_slate_value"]),
        ("build_ppo.prepare", ["estimate", "prepare"]),
        ("build.train_dqn", ["train_dqn"]),
    ],
)
def test_a_handout_includes_what_an_exercise_builds_on(tmp_path, capsys, key, names):
    assert main(["assign", str(tmp_path / "hw"), "--exercises", key, "--nbgrader"]) == 0
    assert "1 exercises, 1 points" in capsys.readouterr().out
    for kind in ("handout", "nbgrader"):
        sources = [
            "".join(c["source"])
            for c in json.loads((tmp_path / "hw" / kind / "hw.ipynb").read_bytes())["cells"]
        ]
        assert [source.split("`")[1] for source in sources if source.startswith("## ")] == names
