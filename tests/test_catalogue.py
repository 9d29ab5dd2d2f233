"""The catalogue agrees with the files on disk and with the code, and what comes from it is current."""

import importlib
import json
import re
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rlcourse.catalogue import ALGORITHMS, LESSONS, NEEDS, PARTS, ROUTES
from rlcourse.checks import bank
from rlcourse.classroom.setting import weeks
from rlcourse.cli import main
from rlcourse.stepping.spaces import ACTION_KINDS, SUITED, Spaces
from tools import generate, questions, tables

ROOT = Path(__file__).parents[1]
ANY = Box(-1, 1, (2,))
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.name)


def modules_with(line, folder):
    """The modules and packages in a folder of rlcourse/ that have a line which starts so."""
    folder = ROOT / "rlcourse" / folder
    paths = [*folder.glob("*.py"), *folder.glob("*/__init__.py")]
    found = [path for path in paths if re.search(f"^{re.escape(line)}", path.read_text("utf-8"), re.M)]
    return {Path(path.relative_to(folder).parts[0]).stem for path in found}


def assert_listed(found, listed, entry, file):
    assert len(listed) == len(set(listed)), "rlcourse/catalogue.py lists a name twice"
    advice = [f"Add {entry.format(name)} in rlcourse/catalogue.py." for name in found - set(listed)]
    advice += [f"Write {file.format(name)}, which the catalogue lists." for name in set(listed) - found]
    assert not advice, "\n".join(advice)


def test_every_lesson_is_listed():
    found = {path.stem for path in ROOT.glob("notebooks/[0-9]*.ipynb")}
    listed = [lesson.notebook for lesson in LESSONS]
    assert_listed(found, listed, 'Lesson("{}", ...) to LESSONS', "notebooks/{}.ipynb")
    assert len({lesson.number for lesson in LESSONS}) == len(LESSONS), "two lessons have one number"


def test_every_lesson_is_in_one_part():
    assert [number for part in PARTS for number in part.numbers] == [lesson.number for lesson in LESSONS]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.notebook)
def test_a_lesson_needs_what_it_says_that_it_needs(lesson):
    opening = "".join(
        json.loads((ROOT / f"notebooks/{lesson.notebook}.ipynb").read_bytes())["cells"][0]["source"]
    )
    (line,) = re.findall(r"\*\*You need\*\*.*", opening)
    assert NEEDS.get(lesson.number) == tuple(sorted(map(int, re.findall(r"\]\((\d\d)_", line))))


WEEKS = [week["lessons"] for week in weeks()]
ORDERS = {name: route.numbers for name, route in ROUTES.items()}
ORDERS["the course"] = [lesson.number for lesson in LESSONS]
ORDERS |= {f"the core, and week {n}": sum(WEEKS[:9], []) + week for n, week in enumerate(WEEKS[9:], start=10)}


@pytest.mark.parametrize("name", ORDERS)
def test_no_route_and_no_term_reaches_a_lesson_before_those_that_it_needs(name):
    for place, number in enumerate(ORDERS[name]):
        assert set(NEEDS[number]) <= set(ORDERS[name][:place]), f"lesson {number} comes too soon"


def test_every_workbook_is_listed():
    found, listed = modules_with("WORKBOOK =", "checks/bank"), [lesson.workbook for lesson in LESSONS]
    assert_listed(found, listed, 'Lesson(..., "{}", ...) to LESSONS', "rlcourse/checks/bank/{}.py")
    assert [book.lesson for book in bank.workbooks().values()] == [lesson.notebook for lesson in LESSONS]


def test_every_project_is_listed():
    found = modules_with("PROJECT =", "checks/projects")
    listed = [lesson.project.removeprefix("build_") for lesson in LESSONS if lesson.project]
    assert_listed(found, listed, 'project="build_{}" to its Lesson', "rlcourse/checks/projects/{}.py")


def test_every_module_that_trains_is_listed():
    found, listed = modules_with("def train(", "algorithms"), [algorithm.name for algorithm in ALGORITHMS]
    assert_listed(found, listed, 'Algorithm("{}", ...) to ALGORITHMS', "train in rlcourse/algorithms/{}.py")


@pytest.mark.parametrize("folder", ["exercises", "solutions"])
def test_no_generated_notebook_is_left_over(folder):
    listed = {name for lesson in LESSONS for name in (lesson.notebook, lesson.project)}
    assert {path.stem for path in ROOT.glob(f"{folder}/*.ipynb")} <= listed


def test_released_notebooks_keep_their_names():
    """A learner's copy is updated by name, so a renamed notebook would be there twice."""
    released = json.loads((ROOT / "tests/fixtures/working_copy_format_1/copy/.rlcourse.json").read_bytes())
    assert [name for name in released["files"] if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("tool", [questions, tables], ids=["questions", "tables"])
def test_generated_pages_are_current(tool):
    assert not generate.stale(tool.generate()), "run python -m tools.generate"


def test_the_lessons_questions_are_found():
    assert questions.index().count("\n- [") >= 100


def test_a_table_whose_comments_are_gone_is_not_skipped():
    with pytest.raises(ValueError, match="Put back the lines <!-- lessons"):
        tables.fill("# A page", lessons="| a |")


def test_a_lesson_can_be_assigned_by_the_name_of_its_notebook(tmp_path):
    assert main(["assign", str(tmp_path / "hw"), "--exercises", "07_actor_critic"]) == 0
    assert '"a2c.gae"' in (tmp_path / "hw" / "assignment.toml").read_text("utf-8")


@each_algorithm
def test_an_algorithm_has_what_the_commands_and_the_docs_expect(algorithm):
    module = importlib.import_module(f"rlcourse.algorithms.{algorithm.name}")
    writes_text = algorithm.actions == ("text",)  # its agent is a copy of a language model
    names = ["Config", "PRESETS", "train", *algorithm.also_public, *["make_agent"] * (not writes_text)]
    assert [name for name in names if not hasattr(module, name)] == []
    assert algorithm.actions and set(algorithm.actions) <= {*ACTION_KINDS, "text", "game"}


@pytest.mark.parametrize("algorithm", [a for a in ALGORITHMS if a.steps_env], ids=lambda a: a.name)
def test_an_algorithm_takes_the_listed_actions_and_refuses_the_rest_with_advice(algorithm):
    module = importlib.import_module(f"rlcourse.algorithms.{algorithm.name}")
    users = gym.make("rlcourse/InterestEvolution-v0")
    examples = [Spaces(Discrete(3), actions) for actions in (Discrete(2), ANY, MultiDiscrete([2, 3]))]
    for spaces in [*examples, Spaces(users.observation_space, users.action_space)]:
        if spaces.kind in algorithm.actions:
            assert module.make_agent(spaces, module.Config()).algorithm == algorithm.name
        else:
            with pytest.raises(ValueError, match=f"{algorithm.name} needs .* use {SUITED[spaces.kind]} inst"):
                module.make_agent(spaces, module.Config())


def test_an_algorithm_outside_the_catalogue_states_its_own_actions():
    spaces = Spaces(ANY, Discrete(2))
    spaces.require("mine", "box", "discrete")
    with pytest.raises(ValueError, match="mine needs Box actions.* use dqn or ppo instead"):
        spaces.require("mine", "box")
    with pytest.raises(ValueError, match="say which actions it takes"):
        spaces.require("mine")
    assert all(SUITED.values()), "recommend an algorithm for each kind of action"
