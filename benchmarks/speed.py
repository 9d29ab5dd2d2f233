"""Steps a CPU second beside other libraries', on the same Gymnasium env and at equal settings.

python benchmarks/speed.py [vectors] [images]

It needs Linux, the `peers` extra, and an idle machine.
"""

import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import gymnasium as gym

from benchmarks.atari import pong
from benchmarks.common import compare, peak_megabytes, run_parts
from benchmarks.settings import EQUAL, IMAGES, peer

OURS, SB3, SBX = "rlcourse", "stable_baselines3", "sbx"
IN_SBX = ("dqn", "ppo", "sac")
ROUNDS, IMAGE_ROUNDS = 7, 3


class Stopwatch(gym.Wrapper):
    """Starts after so many steps of this copy. By then a buffer is warm, and JAX has compiled."""

    def __init__(self, env: gym.Env, skipped: int) -> None:
        super().__init__(env)
        self.steps, self.started = -skipped, 0.0

    def step(self, action: Any) -> Any:
        self.steps += 1
        if self.steps == 1:
            self.started = time.process_time()
        return self.env.step(action)


def steps_a_second(
    library: str, name: str, make: Callable[[], gym.Env], config: Any, settings: dict[str, Any], seed: int
) -> float:
    """One run's, over its last two thirds."""
    copies: list[Stopwatch] = []

    def env() -> gym.Env:
        copies.append(Stopwatch(make(), config.steps // config.num_envs // 3))
        return copies[-1]

    if library == OURS:
        importlib.import_module(f"rlcourse.algorithms.{name}").train(env, config, seed=seed, watch=[])
    else:
        peer(library, name, env, config.num_envs, seed, settings).learn(config.steps)
    return sum(copy.steps for copy in copies) / (time.process_time() - copies[0].started)


def vectors() -> dict[str, Any]:
    results = {}
    for name, (env, config, settings) in EQUAL.items():

        def make(env: str = env) -> gym.Env:
            return gym.make(env, disable_env_checker=True)

        libraries = [OURS, SB3, SBX] if name in IN_SBX else [OURS, SB3]
        rounds = [
            {library: steps_a_second(library, name, make, config, settings, seed) for library in libraries}
            for seed in range(ROUNDS)
        ]
        results[name] = compare(name, rounds)
    return results


def on_pong(library: str, name: str, seed: int) -> tuple[float, float]:
    """-> steps a second, and the most megabytes that this process has held."""
    speed = steps_a_second(library, name, pong, *IMAGES[name], seed)
    return speed, peak_megabytes()


def images() -> dict[str, Any]:
    """Each run has a new process, so that its memory is its own."""
    results = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in IMAGES:
            rounds = [
                {library: pool.submit(on_pong, library, name, seed).result() for library in (OURS, SB3)}
                for seed in range(IMAGE_ROUNDS)
            ]
            for column, what in enumerate((name, f"{name} megabytes")):
                results[what] = compare(what, [{k: v[column] for k, v in each.items()} for each in rounds])
    return results


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # or JAX makes a thread for each core
    run_parts("speed", __doc__, vectors, images)
