"""A run gives the same result here and in a worker, and no worker or cluster is waited for in vain."""

import dataclasses
import importlib
import os
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.envs.classic_control import CartPoleEnv, pendulum

import rlcourse
from rlcourse import experiments
from rlcourse.algorithms import dqn, q_learning
from rlcourse.experiments import sweep

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.usefixtures("other_tests_unimported"),
]
MINE = """
import gymnasium as gym

PAY = {pay}

class Task(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 0, PAY, True, False, {{}}

gym.register("Mine-v0", "mine:Task")
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module of the user's."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def write(source):
        (tmp_path / "mine.py").write_text(source, encoding="utf-8")
        importlib.invalidate_caches()

    yield write
    sys.modules.pop("mine", None), gym.registry.pop("Mine-v0", None)


def numbers(trial, jobs, **options):
    return [o.numbers for o in sweep(trial, {"a": 3}, 3, jobs=jobs, progress=False, **options).outcomes]


def test_workers_meet_the_presets_patches_folder_and_variables_of_the_moment(tmp_path, monkeypatch):
    def trial(setting, seed):
        return {
            "preset": q_learning.train("CliffWalking-v1", watch=lambda run: True).config.gamma,
            "constant": pendulum.DEFAULT_Y,
            "patch": rlcourse.evaluate(lambda state: 0, "CartPole-v1", 1, max_steps=1)[0],
            "folder": os.path.exists("marker"),
            "variable": int(os.getenv("MY_NUMBER", 0)),
        }

    stock = {"preset": 1, "constant": 1, "patch": 1, "folder": 0, "variable": 0}
    assert numbers(trial, 2) == [stock] * 3
    (tmp_path / "marker").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_NUMBER", "4")
    monkeypatch.setattr(pendulum, "DEFAULT_Y", 2.0)
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, action: (self.state, 9.0, True, False, {}))
    edited = dataclasses.replace(q_learning.PRESETS["CliffWalking-v1"], gamma=0.5)
    monkeypatch.setitem(q_learning.PRESETS, "CliffWalking-v1", edited)
    changed = {"preset": 0.5, "constant": 2, "patch": 9, "folder": 1, "variable": 4}
    assert numbers(trial, 1) == numbers(trial, 2) == [changed] * 3


def test_an_edited_file_is_reported_and_every_run_uses_the_imported_code(write, tmp_path):
    def trial(setting, seed):
        import mine

        built = rlcourse.evaluate(lambda state: 0, ":".join(["mine", "Mine-v0"]), 1)[0]
        return {"imported": mine.PAY, "built": built}

    write(MINE.format(pay=1))
    assert numbers(trial, 1) == [{"imported": 1, "built": 1}] * 3
    write(MINE.format(pay=22))
    for jobs in (2, 1):  # what the workers store must be what the fingerprint names
        with pytest.warns(UserWarning, match=r"mine has changed.*importlib.reload\(mine\)"):
            assert numbers(trial, jobs, folder=tmp_path / "sweep") == [{"imported": 1, "built": 1}] * 3
    gym.registry.pop("Mine-v0"), importlib.reload(sys.modules["mine"])
    assert numbers(trial, 2, folder=tmp_path / "sweep") == [{"imported": 22, "built": 22}] * 3


def test_a_worker_sees_what_the_trial_sets_in_a_module_and_forgets_it_afterwards(write):
    def trial(setting, seed):
        import mine

        mine.PAY += setting
        dqn.PRESETS[f"run {seed}"] = None
        return {"pay": rlcourse.evaluate(lambda state: 0, "Mine-v0", 1)[0], "presets": len(dqn.PRESETS)}

    write(MINE.format(pay=1))
    assert numbers(trial, 2) == [{"pay": 4, "presets": len(dqn.PRESETS) + 1}] * 3


def test_runs_that_share_a_generator_in_one_process_are_told():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="changed something outside itself"):
        numbers(lambda setting, seed: rng.random(), 1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_warnings_of_trials_reach_the_caller_once_and_are_stored(jobs, tmp_path):
    def trial(setting, seed):
        return dqn.train("CartPole-v1", dqn.Config(steps=64), seed=seed, watch=[])

    for _ in range(2):
        with pytest.warns(UserWarning, match="learned nothing.*'a' on seed 0, and 2 more") as caught:
            numbers(trial, jobs, folder=tmp_path)
        assert len(caught) == 1


def test_workers_end_with_the_sweep():
    assert not any(psutil.pid_exists(int(each["score"])) for each in numbers(lambda *_: os.getpid(), 2))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def test_workers_end_with_a_killed_parent(tmp_path):
    program = """
import os, time
from rlcourse.experiments import sweep
sweep(lambda setting, seed: (open(str(os.getpid()), "w").close(), time.sleep(90)), {"a": 0}, 2, jobs=2)
"""

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as parent:
        started = wait_until(lambda: len(os.listdir(tmp_path)) == 2)
        parent.kill()
    assert started
    workers = [psutil.Process(int(name)) for name in os.listdir(tmp_path) if psutil.pid_exists(int(name))]
    assert wait_until(lambda: not any(map(alive, workers)), 30)


@pytest.fixture
def lone_worker():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, dashboard_address=None, **local
    ) as cluster:
        yield cluster


def test_a_cluster_of_one_thread_does_the_work_and_keeps_no_trace(lone_worker, monkeypatch):
    def trial(setting, seed):
        return {"pid": os.getpid(), "patch": CartPoleEnv().close() or 0}

    with monkeypatch.context() as patched:
        patched.setattr(CartPoleEnv, "close", lambda self: 7)
        first, *_ = numbers(trial, None, cluster=lone_worker)
    assert first["pid"] != os.getpid() and first["patch"] == 7
    assert numbers(trial, None, cluster=lone_worker) == [first | {"patch": 0}] * 3


def test_large_data_reaches_a_cluster_once_and_with_no_warning(lone_worker):
    table = np.arange(3_000_000.0)

    def memory():
        return psutil.Process().memory_info().rss

    before, most = memory(), []
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("tqdm.tqdm.update", lambda bar, n=1: most.append(memory()))
        results = sweep(lambda setting, seed: table[seed], {"a": 0}, 40, cluster=lone_worker)
    assert results.scores()["a"].tolist() == list(range(40))
    assert max(most) - before < 40 * table.nbytes  # the scheduler runs in this process


def test_a_cluster_that_loses_its_workers_is_an_error_that_keeps_the_runs(lone_worker, tmp_path, monkeypatch):
    def lose_the_worker(bar, n=1):
        lone_worker.scale(0)

    monkeypatch.setattr("rlcourse.experiments.dask_cluster.PATIENCE", 3, raising=False)
    monkeypatch.setattr("tqdm.tqdm.update", lose_the_worker)
    with pytest.raises(ConnectionError, match="no workers"):
        sweep(
            lambda setting, seed: time.sleep(1) or seed, {"a": 0}, 100, cluster=lone_worker, folder=tmp_path
        )
    with pytest.warns(UserWarning, match="never finished"):
        assert len(experiments.load(tmp_path).outcomes) == len(experiments.last_sweep().outcomes) > 0


PROJECT = {
    "__init__.py": "import gymnasium\ngymnasium.register('Project-v0', 'project.task:Task')\nTASKS = []\n",
    "price.txt": "7",
    "unused.py": "import functools\n@functools.cache\ndef cached(): ...\n",
    "task.py": """
import decimal, enum, functools, random
import gymnasium as gym
from . import TASKS

decimal.getcontext().prec = 5
random.seed(0)
TASKS.append("task")
LOG, PAY = open(__file__), 1.0

class Move(enum.Enum):
    UP = 0, 3

    def __init__(self, dx, dy):
        self.dy = dy

class Task(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    bonus = 0

    @functools.cached_property
    def pay(self):
        return PAY + self.bonus

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}
""",
    "plugins.py": """
class Plugin:
    def __init_subclass__(cls, *, number):
        cls.number = number

class Four(Plugin, number=4): ...
""",
}
SCRIPT = """
import decimal, importlib.resources, pkgutil, random, warnings
import project.task, project.unused, rlcourse
from rlcourse.experiments import sweep

warnings.simplefilter("error", UserWarning)
project.task.PAY, project.task.Task.bonus = 5.0, 10

def trial(setting, seed):
    from project.task import LOG, TASKS, Move
    data = importlib.resources.files("project").joinpath("price.txt").read_text()
    pay = rlcourse.evaluate(lambda state: 0, "Project-v0", 1)[0]
    found = [pay, Move.UP.dy, len(TASKS), decimal.getcontext().prec, LOG.closed, int(data)]
    return {"found": [*found, int(pkgutil.get_data("project", "price.txt"))], "draw": random.random()}

two, one = (sweep(trial, {"a": 0}, 3, jobs=jobs) for jobs in (2, 1))
for results in (one, two):
    assert [list(found) for _, found in results.curves("found")["a"]] == [[15, 3, 1, 5, 0, 7, 7]] * 3
assert list(one.scores("draw")["a"]) == list(two.scores("draw")["a"])

def with_plugin(setting, seed):
    from project.plugins import Four
    return Four.number

with warnings.catch_warnings(record=True, action="always") as caught:
    assert list(sweep(with_plugin, {"a": 0}, 2, jobs=2).scores()["a"]) == [4, 4]
assert any("read their files instead" in str(warning.message) for warning in caught)
"""


def test_a_package_with_data_set_up_and_things_that_cannot_be_pickled(tmp_path):
    (tmp_path / "project").mkdir()
    for name, text in PROJECT.items():
        (tmp_path / "project" / name).write_text(text, encoding="utf-8")
        os.utime(tmp_path / "project" / name, (1e9, 1e9))
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_training_on_a_shared_instance_changes_nothing_outside_the_trial():
    env = gym.make("CliffWalking-v1")
    numbers(lambda setting, seed: q_learning.train(env, q_learning.Config(steps=16), watch=[]).steps, 1)
