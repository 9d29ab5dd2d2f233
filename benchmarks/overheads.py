"""Where the time goes, how it grows, and what watching costs. Run it on an idle machine.

python benchmarks/overheads.py [shares] [growth] [dashboard] [sweep] [crowd] [redraw] [lab]

`shares` needs the `games` extra.
"""

import contextlib
import dataclasses
import functools
import importlib
import io
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import gymnasium as gym
import ipywidgets
import matplotlib.pyplot as plt
import torch
from IPython.core.interactiveshell import InteractiveShell

from benchmarks.atari import pong
from benchmarks.common import run_parts
from benchmarks.settings import EQUAL, IMAGES
from rlcourse import experiments, explore, plots
from rlcourse.algorithms import dqn, ppo, reinforce
from rlcourse.stepping import Envs

ROOT = Path(__file__).resolve().parents[1]
KERNELS = ("mm", "addmm", "bmm", "baddbmm", "mkldnn_convolution", "convolution_backward")
PRODUCTS = {f"aten::{kernel}" for kernel in KERNELS}
GROW = """
import time
import numpy as np
import rlcourse
from benchmarks.common import peak_megabytes
from rlcourse.algorithms import alphazero, dqn, imitation, ppo

def steps_of(module):
    return lambda size: module.train("CartPole-v1", module.Config(steps=size), watch=[])

def dataset(size):
    data = rlcourse.collect(lambda seen: int(seen @ [0.1, 0.3, 2, 1] > 0), "CartPole-v1", size // 500)
    imitation.train("CartPole-v1", imitation.Config(steps=size // 100), data=data, watch=[])

def search(size):
    agent = alphazero.make_agent("connect-four", alphazero.Config())
    agent.moves(np.stack([agent.rules.start] * 64), size)

def used():
    return np.array([time.process_time(), peak_megabytes()])

job = {job}
job({size} // 10)  # so that imports are not counted
before = used()
job({size} * {times})
print(*used() - before)
"""
# name: (a function of the size, the smaller size)
GROWING = {
    "dqn steps": ("steps_of(dqn)", 40_000),
    "ppo steps": ("steps_of(ppo)", 40_000),
    "dataset rows": ("dataset", 40_000),
    "simulations": ("search", 400),
}


def seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


class Timed:
    """Wraps a method, and adds up the time spent in it."""

    def __init__(self, owner: type, name: str) -> None:
        self.total, original = 0.0, getattr(owner, name)

        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = original(*arguments, **options)
            self.total += time.perf_counter() - start
            return result

        self.patch = mock.patch.object(owner, name, timed)


def shares() -> dict[str, Any]:
    """Where each loop of the speed benchmark spends its time."""
    tasks: dict[str, tuple[str, Any, Any]] = {
        name: (name, functools.partial(gym.make, env, disable_env_checker=True), config)
        for name, (env, config, _) in EQUAL.items()
    }
    tasks |= {f"{name} on Pong": (name, pong, config) for name, (config, _) in IMAGES.items()}
    results = {}
    for label, (name, env, config) in tasks.items():
        train = importlib.import_module(f"rlcourse.algorithms.{name}").train
        config, stepping = dataclasses.replace(config, steps=config.steps // 3), Timed(Envs, "step")
        with stepping.patch:
            whole = seconds(train, env, config, watch=[])
        with torch.profiler.profile() as profile:
            train(env, config, watch=[])
        events = profile.key_averages()
        products = sum(each.self_cpu_time_total for each in events if each.key in PRODUCTS) / 1e6
        results[label] = {"env": stepping.total / whole, "products": products / whole}
    return results


def growth() -> dict[str, Any]:
    """CPU seconds and the rise in peak megabytes, at one size and at ten times that, in new processes."""
    results = {}
    for name, (job, size) in GROWING.items():
        for times in (1, 10):
            said = subprocess.check_output(
                [sys.executable, "-c", GROW.format(job=job, size=size, times=times)], cwd=ROOT
            )
            results[f"{name}: {size * times}"] = dict(zip(("seconds", "megabytes"), map(float, said.split())))
    return results


def dashboard() -> dict[str, Any]:
    """Time spent drawing, as a share of the time spent training."""
    InteractiveShell.instance()
    as_notebook = mock.patch("rlcourse.plots.live.in_notebook", lambda: True)  # so that every frame is drawn
    results = {}
    for name, train, env, config, watcher in [
        (
            "Dashboard, lander",
            reinforce.train,
            "LunarLanderContinuous-v3",
            reinforce.Config(),
            plots.Dashboard,
        ),
        ("LiveCurve, DQN", dqn.train, "CartPole-v1", dqn.Config(), plots.LiveCurve),
        ("LiveCurve, a one-second run", ppo.train, "CartPole-v1", None, plots.LiveCurve),
    ]:
        drawing = Timed(watcher, "__call__")
        with as_notebook, drawing.patch, contextlib.redirect_stdout(io.StringIO()):
            whole = seconds(train, env, config, watch=watcher())  # type: ignore[arg-type]
        results[name] = {"training": whole - drawing.total, "share": drawing.total / (whole - drawing.total)}
    return results


def sweep() -> dict[str, Any]:
    """Sixteen runs of DQN, with the time that workers take to start counted in."""

    def trial(steps: int, seed: int) -> float:
        return dqn.train("CartPole-v1", dqn.Config(steps=steps), seed=seed, watch=[]).recent_return()

    one, two = (
        seconds(experiments.sweep, trial, {"dqn": 60_000}, 16, jobs=jobs, progress=False) for jobs in (1, 2)
    )
    return {"one core": one, "two cores": two, "ratio": one / two}


def crowd() -> dict[str, Any]:
    """One lesson alone, then four copies at once, with the thread settings that a learner has."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n0",
        "--nbval-lax",
        "--nbval-current-env",
        "notebooks/07_actor_critic.ipynb",
    ]
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}

    plain_loop = [sys.executable, "-c", "sum(i * i for i in range(30_000_000))"]  # what the cores can share

    def together(command: list[str], count: int) -> None:
        running = [
            subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.DEVNULL)
            for _ in range(count)
        ]
        if sum(abs(each.wait()) for each in running):
            raise RuntimeError("The lesson failed.")

    one, four, loop, loops = (
        seconds(together, each, count) for each in (command, plain_loop) for count in (1, 4)
    )
    return {"one": one, "four": four, "ratio": four / one, "ratio for a plain loop": loops / loop}


def redraw() -> dict[str, Any]:
    """Milliseconds from setting a slider to a finished picture, against `interact` with a new figure."""
    plt.switch_backend("agg")
    plots.use_style()
    return {name: race(getattr(explore, name)()) for name in explore.__all__ if name != "lab"}


def race(explorer: Any) -> dict[str, float]:
    name, control = next(iter(explorer.controls.items()))
    values = {key: each.value for key, each in explorer.controls.items()}

    def from_scratch(value: float) -> None:
        figure = plt.figure(
            figsize=explorer.canvas.figure.get_size_inches(), dpi=explorer.canvas.figure.dpi, layout="none"
        )
        explorer.prepare(figure)
        explorer.draw(figure, **values | {name: value})
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)

    rival, ours, theirs = ipywidgets.FloatText(control.value), [], []
    ipywidgets.interactive(from_scratch, value=rival)
    for step in range(1, 16):
        ours.append(seconds(setattr, control, "value", values[name] * (1 - step / 40) or step / 10))
        theirs.append(seconds(setattr, rival, "value", control.value))
    quick, slow = 1000 * statistics.median(ours), 1000 * statistics.median(theirs)
    return {"ours": quick, "interact": slow, "ratio": slow / quick}


def lab() -> dict[str, Any]:
    """Seconds from pressing Train to the first curve, once the lab has been on screen for a moment."""
    made, results = explore.lab(), {}
    time.sleep(8)
    for _, algorithm in made.algorithm.options:
        made.algorithm.value, start = algorithm, time.perf_counter()
        made.train.click()
        while not made.experiments[-1].curves:
            time.sleep(0.01)
        results[algorithm] = time.perf_counter() - start
        made.stop.click()
        made.idle.wait()
    made.close()
    return results


if __name__ == "__main__":
    run_parts("overheads", __doc__, shares, growth, dashboard, sweep, crowd, redraw, lab)
