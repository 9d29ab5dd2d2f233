"""CPU seconds to a trained agent: our presets beside Stable-Baselines3 with the RL Zoo's settings.

python benchmarks/time_to_train.py
"""

import functools
import importlib
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import rlcourse
from benchmarks.common import save
from benchmarks.settings import ZOO, peer

SEEDS = (1000, 1001, 1002)


class SameEarlyStop(BaseCallback):
    """Validates as our preset does, and notes when it would have stopped. One run gives both times."""

    def __init__(self, env: str, preset: Any, start: float) -> None:
        super().__init__()
        self.env, self.preset, self.start = env, preset, start
        self.validated_at, self.validating = 0, 0.0
        self.stopped: dict[str, float] | None = None

    def _on_step(self) -> bool:
        every, episodes = self.preset.validate_every, self.preset.validation_episodes
        if every and not self.stopped and self.num_timesteps - self.validated_at >= every:
            self.validated_at, before = self.num_timesteps, time.process_time()
            envs = make_vec_env(self.env, episodes, self.num_timesteps)
            if np.mean(evaluate_policy(self.model, envs, episodes)[0]) >= self.preset.stop_at:
                self.stopped = {
                    "seconds": time.process_time() - self.start,
                    "score": score(self.model, self.env),
                }
            self.validating += time.process_time() - before
        return True


def monitored(env: str) -> gym.Env:
    return Monitor(gym.make(env))  # as the Zoo has it


def score(model: Any, env: str) -> float:
    """Both libraries' agents go in as plain functions, so that they meet the same starts."""
    policy = getattr(model, "act", None) or (lambda seen: model.predict(seen, deterministic=True)[0])
    return float(rlcourse.evaluate(policy, env, episodes=30, seed=10**6).mean())


def main() -> None:
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of torch
    results: dict[str, Any] = {}
    for name, (env, envs, steps, settings) in ZOO.items():
        module, runs = importlib.import_module(f"rlcourse.algorithms.{name}"), []
        for seed in SEEDS:
            start = time.process_time()
            agent = module.train(env, seed=seed, watch=[]).agent
            ours = {"seconds": time.process_time() - start, "score": score(agent, env)}
            stop = SameEarlyStop(env, module.PRESETS[env], start := time.process_time())
            model = peer("stable_baselines3", name, functools.partial(monitored, env), envs, seed, settings)
            model.learn(steps, callback=stop)
            spent = time.process_time() - start
            whole = {"seconds": spent - stop.validating, "score": score(model, env)}
            runs.append(
                {
                    "seed": seed,
                    "ours": ours,
                    "zoo": whole,
                    "zoo_stopped": stop.stopped or whole | {"seconds": spent},
                }
            )
            print(name, runs[-1], flush=True)
        results[name] = runs
        save("time_to_train", results)


if __name__ == "__main__":
    main()
