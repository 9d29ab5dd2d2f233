"""The settings that the speed benchmarks compare."""

import importlib
from typing import Any

import numpy as np
import torch

from rlcourse.algorithms import a2c, ddpg, dqn, ppo, sac, td3

# Our extras that Stable-Baselines3 lacks are switched off, so that both do the same arithmetic.
PLAIN: dict[str, Any] = {"reward_scale": 1, "scale_observations": False, "final_learning_rate": None}
SMALL = {"policy_kwargs": {"net_arch": [64, 64]}}
ACTOR: dict[str, Any] = PLAIN | {"steps": 8_000, "tau": 0.005, "critic_learning_rate": 1e-3}
REPLAY = SMALL | {
    "batch_size": 128,
    "train_freq": 1,
    "gradient_steps": 1,
    "learning_rate": 1e-3,
    "buffer_size": 100_000,
}
THEIR_ACTOR = REPLAY | {"learning_starts": 1_000, "tau": 0.005}

# name: (env, our config, their settings)
EQUAL: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "dqn": (
        "CartPole-v1",
        dqn.Config(steps=24_000, layer_norm=False, clip_by="norm", gradient_clip=10, tau=0.01, **PLAIN),
        REPLAY
        | {"learning_starts": 2_000, "target_update_interval": 16, "tau": 0.01, "exploration_final_eps": 0.1},
    ),
    "a2c": (
        "CartPole-v1",
        a2c.Config(steps=51_200, learning_rate=1e-3, **PLAIN),
        SMALL
        | {
            "n_steps": 16,
            "gae_lambda": 0.9,
            "ent_coef": 0.01,
            "normalize_advantage": True,
            "use_rms_prop": False,
            "learning_rate": 1e-3,
        },
    ),
    "ppo": (
        "CartPole-v1",
        ppo.Config(steps=25_600, learning_rate=1e-3, **PLAIN),
        SMALL | {"n_steps": 64, "n_epochs": 8, "batch_size": 256, "learning_rate": 1e-3},
    ),
    "ddpg": ("Pendulum-v1", ddpg.Config(**ACTOR), THEIR_ACTOR | {"action_noise": 0.3}),
    "td3": ("Pendulum-v1", td3.Config(**ACTOR), THEIR_ACTOR | {"action_noise": 0.3}),
    "sac": ("Pendulum-v1", sac.Config(**ACTOR), THEIR_ACTOR),
}

# The DQN paper's network, which is Stable-Baselines3's CnnPolicy. Our critic never shares the actor's layers.
NATURE: dict[str, Any] = PLAIN | {"encoder": "cnn", "filters": (32, 64, 64), "hidden": (512,), "num_envs": 4}

# name: (our config, their settings)
IMAGES: dict[str, tuple[Any, dict[str, Any]]] = {
    "dqn": (
        dqn.Config(
            **NATURE,
            steps=2_000,
            warmup_steps=400,
            batch_size=32,
            buffer_size=2_000,
            learning_rate=1e-4,
            layer_norm=False,
            clip_by="norm",
            gradient_clip=10,
            tau=1,
            target_every=250,
        ),
        {
            "learning_starts": 400,
            "batch_size": 32,
            "buffer_size": 2_000,
            "train_freq": 1,
            "target_update_interval": 1_000,
            "exploration_final_eps": 0.1,
        },
    ),
    "ppo": (
        ppo.Config(**NATURE, steps=1_536, rollout_steps=128, epochs=4, learning_rate=2.5e-4),
        {
            "policy_kwargs": {"share_features_extractor": False},
            "n_steps": 128,
            "n_epochs": 4,
            "batch_size": 256,
            "learning_rate": 2.5e-4,
        },
    ),
}

# name: (env, number of envs, steps, the RL Zoo's tuned settings)
ZOO: dict[str, tuple[str, int, int, dict[str, Any]]] = {
    "dqn": (
        "CartPole-v1",
        1,
        50_000,
        {
            "policy_kwargs": {"net_arch": [256, 256]},
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1_000,
            "gamma": 0.99,
            "gradient_steps": 128,
            "train_freq": 256,
            "target_update_interval": 10,
            "exploration_final_eps": 0.04,
            "exploration_fraction": 0.16,
        },
    ),
    "ppo": (
        "CartPole-v1",
        8,
        100_000,
        {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 20,
            "gamma": 0.98,
            "gae_lambda": 0.8,
            "learning_rate": lambda left: 1e-3 * left,
            "clip_range": lambda left: 0.2 * left,
        },
    ),
    "ddpg": (
        "Pendulum-v1",
        1,
        20_000,
        {
            "policy_kwargs": {"net_arch": [400, 300]},
            "learning_rate": 1e-3,
            "gamma": 0.98,
            "buffer_size": 200_000,
            "learning_starts": 10_000,
            "action_noise": 0.1,
            "train_freq": 1,
            "gradient_steps": 1,
        },
    ),
}


def peer(library: str, name: str, env: Any, envs: int, seed: int, settings: dict[str, Any]) -> Any:
    """An untrained model of Stable-Baselines3's, or of SBX's, which takes the same arguments."""
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import DummyVecEnv

    torch.set_num_threads(1)
    if "action_noise" in settings:
        noise = NormalActionNoise(np.zeros(1), np.full(1, settings["action_noise"]))
        settings = settings | {"action_noise": noise}
    copies = DummyVecEnv([env] * envs)
    policy = "CnnPolicy" if len(copies.observation_space.shape or ()) == 3 else "MlpPolicy"
    algorithm = getattr(importlib.import_module(library), name.upper())
    return algorithm(policy, copies, seed=seed, device="cpu", **settings)
