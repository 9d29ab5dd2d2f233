import csv
import importlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rlcourse import experiments
from rlcourse.algorithms import q_learning
from rlcourse.experiments import fingerprints, sweep

pytestmark = pytest.mark.usefixtures("other_tests_unimported")
FIXTURES = Path(__file__).parents[1] / "fixtures"

NOTEBOOK = """
import dataclasses, functools, random
import gymnasium as gym, numpy as np, torch
from rlcourse.algorithms import q_learning

BONUS = 1.0
KINDS = {"x", "y", "z"}
WEIGHTS = torch.ones(3)

class Coin(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, action * BONUS + self.np_random.normal(), True, False, {}

gym.register("NotebookCoin-v0", entry_point=Coin)

@dataclasses.dataclass
class Setting:
    rate: float = 0.5

    @property
    def config(self):
        return q_learning.Config(steps=40, learning_rate=self.rate)

@functools.cache
def helper(n, scale=2):
    return 0 if n == 0 else scale + helper(n - 1)

def trial(setting, seed):
    run = q_learning.train("NotebookCoin-v0", setting.config, seed=seed, watch=[])
    noise = random.random() + np.random.rand() + torch.rand(()).item()
    return {"run": run, "noise": noise, "extra": helper(len(KINDS)) + sum(w for w in WEIGHTS.tolist())}

SETTINGS = {"slow": Setting(0.1), 0.9: Setting(0.9)}
"""


@pytest.fixture
def notebook():
    """Runs source as a kernel does: in a namespace that no other process can import."""

    def run(source=NOTEBOOK):
        gym.registry.pop("NotebookCoin-v0", None)
        namespace = {"__name__": "__main__"}
        exec(compile(source, f"<cell {len(source)}>", "exec"), namespace)
        return namespace["trial"], namespace["SETTINGS"]

    yield run
    gym.registry.pop("NotebookCoin-v0", None)


def plain(results):
    return [
        (o.label, o.seed, o.numbers, {name: np.array(curve).tolist() for name, curve in o.curves.items()})
        for o in results.outcomes
    ]


def stored_runs(folder):
    return len(list(folder.glob("runs/*.json")))


def here(trial, settings, seeds, **options):
    return sweep(trial, settings, seeds, jobs=1, progress=False, **options)


def test_results_keep_the_order_of_settings_and_seeds():
    results = here(lambda setting, seed: setting + seed, {"b": 10, np.float64(0.5): 20}, np.array([3, 1]))
    assert {label: row.tolist() for label, row in results.scores().items()} == {"b": [13, 11], 0.5: [23, 21]}
    assert list(results.only(0.5, "b").scores()) == [0.5, "b"]
    assert repr(results).splitlines()[1].split() == ["b", "2", "12", "11", "to", "13", "11", "13"]
    with pytest.raises(ValueError, match="no curve named 'returns'.*'score'"):
        results.curves()


def test_a_run_gives_its_score_and_curves():
    def trial(config, seed):
        return q_learning.train("FrozenLake-v1", config, seed=seed, watch=[])

    config = q_learning.Config(steps=400)
    results, run = here(trial, {"q": config}, [7]), trial(config, 7)
    assert results.scores()["q"] == [run.recent_return()]
    assert np.array_equal(results.curves("lengths")["q"][0], run.curve("lengths"))
    assert here(lambda c, seed: {"score": 5, "run": run}, {"q": config}, 1).scores()["q"] == [5]


def test_a_run_cannot_change_the_setting_for_the_next():
    def trial(setting, seed):
        setting.append(seed)
        return len(setting)

    assert here(trial, {"list": []}, 3).scores()["list"].tolist() == [1, 1, 1]


def test_progress_is_shown(capsys):
    sweep(lambda setting, seed: 0, {"a": 1, "b": 2}, 3, jobs=1)
    assert "6/6 runs" in "".join(capsys.readouterr())


def test_a_failure_is_reported_and_tried_again_later(tmp_path):
    def trial(setting, seed):
        return {"score": 1 / seed, "curve": ([10, 20], [0.5, 0.25])}

    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="1 of 2 runs failed.*'é, a' on seed 0: ZeroDivisionError"):
            results = here(trial, {"é, a": None}, 2, folder=tmp_path)
    assert results.scores()["é, a"].tolist() == [1] and "1 / seed" in results.failures[0].error
    assert stored_runs(tmp_path) == 1

    results.to_csv(tmp_path / "tidy.csv")
    with (tmp_path / "tidy.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["label", "seed", "metric", "step", "value", "error"],
            ["é, a", "0", "", "", "", "ZeroDivisionError: division by zero"],
            ["é, a", "1", "score", "", "1.0", ""],
            ["é, a", "1", "curve", "10", "0.5", ""],
            ["é, a", "1", "curve", "20", "0.25", ""],
        ]


@pytest.mark.parametrize("returned", [None, "3", {"table": np.ones((2, 3))}, {"curve": ([1, 2], [1])}])
def test_a_sweep_in_which_everything_fails_raises(returned):
    with pytest.raises(RuntimeError, match="(?s)Every run.*return a number"):
        here(lambda setting, seed: returned, {"a": 1}, 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("BONUS = 1.0", "BONUS = 2.0"),  # a global, read by a method of an env that is named only by its id
        ("scale=2", "scale=3"),
        ("scale + helper", "scale * helper"),
        ("steps=40", "steps=48"),
        ('"z"}', '"z", "w"}'),
        ("torch.ones(3)", "torch.zeros(3)"),
        ("sum(w for", "sum(-w for"),
        ("Setting(0.1)", "Setting(0.2)"),
        ("entry_point=Coin", "entry_point=Coin, max_episode_steps=1"),
    ],
)
def test_other_code_or_settings_are_never_served_from_the_folder(notebook, tmp_path, old, new):
    here(*notebook(), 1, folder=tmp_path)
    changed = notebook(NOTEBOOK.replace(old, new))
    assert plain(here(*changed, 1, folder=tmp_path)) == plain(here(*changed, 1))
    assert stored_runs(tmp_path) > 2


def test_comments_labels_and_more_seeds_keep_what_is_stored(notebook, tmp_path, capsys):
    first = here(*notebook(), 2, folder=tmp_path)
    trial, settings = notebook("# a comment\n\nUNUSED = 1\n" + NOTEBOOK.replace('"slow"', '"renamed"'))
    second = sweep(trial, settings, 3, jobs=1, folder=tmp_path)
    assert "4 from the folder" in "".join(capsys.readouterr()) and stored_runs(tmp_path) == 6
    assert second.scores()["renamed"][:2].tolist() == first.scores()["slow"].tolist()
    assert plain(experiments.load(tmp_path)) == plain(second)


def test_closures_and_the_library_count_as_code(tmp_path, monkeypatch):
    def adding(number):
        return lambda setting, seed: number

    assert [here(adding(n), {"a": 0}, 1, folder=tmp_path).scores()["a"][0] for n in (1, 2, 1)] == [1, 2, 1]
    assert stored_runs(tmp_path) == 2
    monkeypatch.setattr("rlcourse.experiments.fingerprints.LIBRARY_DIGEST", "a later rlcourse")
    here(adding(1), {"a": 0}, 1, folder=tmp_path)
    assert stored_runs(tmp_path) == 3


@pytest.mark.parametrize("file", ["algorithms/dqn.py", "games/forest.py", "language/transformer.py"])
def test_an_edit_to_what_trains_changes_the_digest_of_the_library(file, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "LIBRARY", tmp_path)
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text("RATE = 1")
    before = fingerprints._library_digest()
    (tmp_path / file).write_text("RATE = 2")
    assert fingerprints._library_digest() != before


def test_a_damaged_run_is_run_again(tmp_path):
    def trial(setting, seed):
        return seed + 0.5

    here(trial, {"a": 0}, 2, folder=tmp_path)
    next(tmp_path.glob("runs/*-1.json")).write_text('{"rlcourse": "sw', encoding="utf-8")
    assert here(trial, {"a": 0}, 2, folder=tmp_path).scores()["a"].tolist() == [0.5, 1.5]


def test_it_resumes_after_being_killed(notebook, tmp_path, capsys):
    """The second half runs in this process, so the fingerprints must agree between processes."""
    source = NOTEBOOK.replace(
        "    run = q_", '    if seed == 1 and os.getenv("DIE"):\n        os._exit(9)\n    run = q_'
    ).replace("import dataclasses", "import os, dataclasses")
    script = (
        source
        + "\nfrom rlcourse.experiments import sweep\n"
        + f"sweep(trial, SETTINGS, 2, jobs=1, folder={str(tmp_path)!r})"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, "DIE": "1"}, capture_output=True
    )
    assert killed.returncode == 9, killed.stderr
    assert [outcome.seed for outcome in experiments.load(tmp_path).outcomes] == [0, 0]

    resumed = sweep(*notebook(source), 2, jobs=1, folder=tmp_path)
    assert "2 from the folder" in "".join(capsys.readouterr())
    assert plain(resumed) == plain(here(*notebook(source), 2))


def test_local_workers_give_the_same_results(notebook):
    assert plain(sweep(*notebook(), 3, jobs=2, progress=False)) == plain(here(*notebook(), 3))


def test_workers_run_an_edited_module_and_not_the_one_they_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for number in (1, 22):
        (tmp_path / "my_helpers.py").write_text(f"def number():\n    return {number}\n", encoding="utf-8")
        importlib.invalidate_caches()
        sys.modules.pop("my_helpers", None)
        helpers = importlib.import_module("my_helpers")

        def imports_inside(setting, seed):
            from my_helpers import number as look_up

            return look_up()

        for trial in (lambda setting, seed, helpers=helpers: helpers.number(), imports_inside):
            results = sweep(trial, {"a": 0}, 2, jobs=2, folder=tmp_path / "sweep", progress=False)
            assert results.scores()["a"].tolist() == [number] * 2
    sys.modules.pop("my_helpers")


def test_a_worker_that_dies_costs_only_its_own_run():
    def trial(setting, seed):
        return os._exit(1) if seed == 2 else seed

    with pytest.warns(RuntimeWarning, match="seed 2: The worker process died"):
        results = sweep(trial, {"a": 0}, 3, jobs=2, progress=False)
    assert results.scores()["a"].tolist() == [0, 1]


def test_a_dask_cluster_gives_the_same_results(notebook, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }

    def patient(seconds, seed):  # long enough for the worker to send a heartbeat meanwhile
        import random
        import time

        time.sleep(seconds)
        return random.random()

    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster:
        draws = sweep(patient, {"draw": 1.5}, 2, cluster=cluster.scheduler_address, progress=False)
        remote = sweep(*notebook(), 4, cluster=cluster.scheduler_address, folder=tmp_path, progress=False)
        with cluster.get_client() as client, pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
            pids = sweep(
                lambda _, seed: os.getpid() + 0 / seed, {"pid": 0}, 8, cluster=client, progress=False
            )
    assert plain(remote) == plain(here(*notebook(), 4)) == plain(experiments.load(tmp_path))
    assert plain(draws) == plain(here(patient, {"draw": 0}, 2))
    assert len(pids.scores()["pid"]) == 7 and os.getpid() not in pids.scores()["pid"]


def test_the_number_of_workers_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("RLCOURSE_JOBS", "1")
    assert set(sweep(lambda setting, seed: os.getpid(), {"a": 0}, 2).scores()["a"]) == {os.getpid()}
    monkeypatch.setenv("RLCOURSE_JOBS", "many")
    with pytest.raises(ValueError, match="RLCOURSE_JOBS must be a whole number"):
        sweep(lambda setting, seed: 0, {"a": 0}, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trial": 3}, "must be a function"),
        ({"settings": [0.1, 0.2]}, "map labels to settings"),
        ({"settings": {(1, 2): 0}}, "label must be a string or a number"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"seeds": [-1]}, "Each seed"),
        ({"jobs": 0}, "jobs must be"),
        ({"cluster": 4}, "dask Client"),
        ({"settings": {"a": threading.Lock()}, "jobs": 2}, "cannot be sent to a worker"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sweep(**{"trial": lambda setting, seed: 0, "settings": {"a": 1}, "seeds": 2, **changes})


def test_a_folder_is_refused_where_it_would_be_unsafe(tmp_path):
    with pytest.raises(TypeError, match="cannot tell when it has changed"):
        here(lambda setting, seed: 0, {"a": threading.Lock()}, 1, folder=tmp_path)
    for content, message in [
        ({"mine": 1}, "not written by a sweep"),
        ({"rlcourse": "sweep", "format": 2}, "upgrade"),
    ]:
        (tmp_path / "sweep.json").write_text(json.dumps(content), encoding="utf-8")
        with pytest.raises(ValueError, match=message):
            here(lambda setting, seed: 0, {"a": 1}, 1, folder=tmp_path)
        assert json.loads((tmp_path / "sweep.json").read_text(encoding="utf-8")) == content


def test_a_folder_of_format_1_still_opens():
    """Never regenerate this fixture: it stands for the sweeps on users' disks."""
    results = experiments.load(FIXTURES / "sweep_format_1")
    assert results.settings == {"slow": {"rate": 1}, 0.5: {"rate": 2}} and results.seeds == [0, 1]
    assert {label: row.tolist() for label, row in results.scores().items()} == {
        "slow": [10, 11],
        0.5: [20, 21],
    }
    assert np.array(results.curves()[0.5][1]).tolist() == [[100, 200], [1, 2.5]]
