"""Scoring a policy on fresh episodes."""

import contextlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.notices import warn
from rlcourse.stepping import EnvLike, Envs, Spaces
from rlcourse.stepping.making import make_env, make_fast_vector
from rlcourse.stepping.matching import arranged_like, require_same_spaces
from rlcourse.stepping.spaces import MASK
from rlcourse.stepping.vector import MAX_STEPS, derive_seeds, not_finite, reset_env, step_env
from rlcourse.training.agent import Agent
from rlcourse.training.config import Count, Natural, checked
from rlcourse.training.memory import new_episode
from rlcourse.training.seeding import seeded


def evaluate(
    agent: Agent | Callable[..., Any],
    env: EnvLike,
    episodes: int = 100,
    seed: int = 0,
    explore: bool = False,
    max_steps: int | None = None,
) -> np.ndarray:
    """The undiscounted return of each of `episodes` new episodes: [episodes].

    `agent` may also be a plain function from an observation to an action. If it has a parameter `mask` with
    no default, it gets the mask in `info`. An episode is cut after `max_steps`, which defaults to the env's
    own time limit or, where it has none, to 10,000 with a warning.
    """
    episodes, seed = checked("episodes", episodes, Count), checked("seed", seed, Natural)
    max_steps = checked("max_steps", max_steps, Count | None)
    (torch_seed, *seeds) = derive_seeds(seed, episodes + 1)
    with seeded(torch_seed):
        if isinstance(agent, Agent):
            require_spaces(agent)
            count = episodes if make_fast_vector(env, min(episodes, 20)) else min(episodes, 20)
            with contextlib.closing(Envs(env, min(count, 1000), seed, like=agent.spaces)) as envs:
                require_same_task(agent, envs)
                returns, cut = play(agent, envs, seeds, explore, max_steps)
        elif callable(agent):
            returns, cut = _play_function(agent, env, seeds, max_steps)
        else:
            raise TypeError(f"evaluate needs an agent, such as run.agent, or a function, not {agent!r}.")
    if max_steps is None:
        report_cut(cut, episodes)
    return returns


def play(
    agent: Agent, envs: Envs, seeds: list[int], explore: bool, max_steps: int | None = None
) -> tuple[np.ndarray, int]:
    """Play one episode a seed -> their returns, and how many had to be cut.

    Each copy plays one episode at a time to its end. Taking the first to finish would favour short ones.
    """
    returns, cut = [], 0
    agent.notice_layers()
    with agent.evaluating():
        for first in range(0, len(seeds), envs.count):
            wave = seeds[first : first + envs.count]
            playing, totals = np.arange(envs.count) < len(wave), np.zeros(envs.count)
            with new_episode():  # around the reset too, in which an opponent inside the env may act
                envs.reset(wave + wave[:1] * (envs.count - len(wave)))
                for _ in range(max_steps or envs.time_limit or MAX_STEPS):
                    step = envs.step(agent.actions(envs.observations, explore), only=playing)
                    totals += step.rewards
                    playing &= ~(step.terminated | step.truncated)
                    if not playing.any():
                        break
            envs.ended.clear()
            returns.append(totals[: len(wave)])
            cut += int(playing.sum())
    return np.concatenate(returns), cut


def step_limit(env: gym.Env, max_steps: int | None) -> int | None:
    """The caller's limit on an episode, or else the env's own. With neither, `MAX_STEPS` applies."""
    return max_steps or getattr(env.spec, "max_episode_steps", None)


def report_cut(cut: int, episodes: int) -> None:
    if cut:
        warn(f"{cut} of {episodes} episodes were cut at {MAX_STEPS:,} steps: set max_steps to choose.")


def as_policy(agent: Agent | Callable[..., Any], explore: bool, user: str) -> Callable[[Any, Any], Any]:
    """An agent or a function, as a function of (observation, the mask in `info` or None)."""
    if isinstance(agent, Agent):
        return lambda observation, mask: agent.act(observation, explore, mask)
    if not callable(agent):
        raise TypeError(f"{user} needs an agent, such as run.agent, or a function, not {agent!r}.")
    if _mask_parameter(agent):
        return lambda observation, mask: agent(observation, mask=mask)
    return lambda observation, mask: agent(observation)


def _mask_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # built-in functions have no signature
        return None
    return next((each for each in parameters[1:] if each.name == "mask"), None)  # after the observation


def require_spaces(agent: Agent) -> None:
    if agent.spaces is None:
        raise ValueError(agent.WITHOUT_SPACES)


def require_same_task(agent: Agent, task: Envs | Agent) -> None:
    require_same_spaces(agent.spaces, task.spaces)


def require_playable(policy: object, env: gym.Env) -> None:
    """The same check for an agent, or its `act`, that is handed raw observations and reads them by name."""
    agent = getattr(policy, "__self__", policy)
    if isinstance(agent, Agent):
        require_spaces(agent)
        seen = arranged_like(env.observation_space, agent.spaces.observation_space, only_known=True)
        require_same_spaces(agent.spaces, Spaces(seen, env.action_space, agent.spaces.mask_in_info))


def _play_function(
    policy: Callable[..., Any], env: EnvLike, seeds: list[int], max_steps: int | None
) -> tuple[np.ndarray, int]:
    """Unlike `collect`, this never reads the spaces, so it plays any task, with the actions as they come."""
    mask = _mask_parameter(policy)
    needs_mask = mask is not None and mask.default is mask.empty
    returns, cut, steps = np.zeros(len(seeds)), 0, 0
    with contextlib.closing(make_env(env)) as made:
        require_playable(policy, made)
        limit = step_limit(made, max_steps) or MAX_STEPS
        for episode, seed in enumerate(seeds):
            with new_episode():
                observation, info = reset_env(made, seed)
                for _ in range(limit):
                    action = policy(observation, mask=info.get(MASK)) if needs_mask else policy(observation)
                    observation, reward, terminated, truncated, info = step_env(made, action)
                    steps += 1
                    if not math.isfinite(reward):
                        raise not_finite("reward", math.isnan(reward), steps)
                    returns[episode] += reward
                    if terminated or truncated:
                        break
                else:
                    cut += 1
    return returns, cut
