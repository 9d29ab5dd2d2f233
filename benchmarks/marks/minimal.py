"""The one-file agents, each with the discount and the steps that it uses when run as a program."""

import importlib
import types
from typing import Any

from benchmarks.marks import Mark


def mark(name: str, env: str, gamma: float, steps: int, target: float, first_seed: int = 1000) -> Mark:
    def train(env: str, seed: int, watch: list) -> Any:
        agent = importlib.import_module(f"rlcourse.minimal.{name}").train(env, gamma, steps, seed)
        return types.SimpleNamespace(agent=agent.act, steps=steps)

    return Mark(f"minimal-{name}", train, env, target, first_seed=first_seed)


MARKS = [
    mark("q_learning", "CliffWalking-v1", 0.99, 20_000, -13),
    mark("dqn", "CartPole-v1", 0.998, 30_000, 475),
    mark("reinforce", "CartPole-v1", 0.99, 120_000, 475, first_seed=2000),
    mark("a2c", "CartPole-v1", 0.99, 300_000, 475),
    mark("ppo", "CartPole-v1", 0.99, 50_000, 475),
    mark("ddpg", "Pendulum-v1", 0.95, 10_000, -200),
    mark("td3", "Pendulum-v1", 0.95, 10_000, -200),
    mark("sac", "Pendulum-v1", 0.95, 5_000, -200),
]
