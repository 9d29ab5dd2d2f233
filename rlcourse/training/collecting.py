"""Playing a policy, and keeping what happens as a dataset."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.parts.datasets import Transitions
from rlcourse.stepping import EnvLike, Spaces
from rlcourse.stepping.making import make_env
from rlcourse.stepping.spaces import MASK
from rlcourse.stepping.vector import MAX_STEPS, derive_seeds, reset_env, step_env
from rlcourse.training.agent import Agent
from rlcourse.training.config import Count, Natural, checked
from rlcourse.training.evaluation import as_policy, report_cut, require_playable, step_limit
from rlcourse.training.memory import new_episode
from rlcourse.training.seeding import seeded

Policy = Callable[[Any, Any], Any]  # (raw observation, mask or None) -> action


def collect(
    policy: Agent | Callable[..., Any],
    env: EnvLike,
    episodes: int = 50,
    seed: int = 0,
    *,
    explore: bool = False,
    max_steps: int | None = None,
) -> Transitions:
    """Every step of `episodes` new episodes, played by an agent or by a function of the raw observation.

    A function with a parameter `mask` also gets info["action_mask"]. A Box action is clipped to its bounds,
    and then both played and recorded so. An episode is cut after `max_steps`, as in `evaluate`.
    """
    episodes, seed = checked("episodes", episodes, Count), checked("seed", seed, Natural)
    max_steps = checked("max_steps", max_steps, Count | None)
    act, (global_seed, *seeds) = as_policy(policy, explore, "collect"), derive_seeds(seed, episodes + 1)
    if explore and not isinstance(policy, Agent):
        raise ValueError("explore=True needs an agent: a function must add its own randomness.")
    with seeded(global_seed), contextlib.closing(make_env(env)) as made:
        require_playable(policy, made)
        played = [list(play_episode(act, made, each, max_steps)) for each in seeds]
        if not step_limit(made, max_steps):
            report_cut(sum(len(steps) == MAX_STEPS for steps in played), episodes)
    return as_transitions([step for steps in played for step in steps])


def play_episode(
    policy: Policy, env: gym.Env, seed: int, max_steps: int | None = None
) -> Iterator[dict[str, Any]]:
    """A dict for each step as it is played, with an entry for each column of `Transitions`."""
    limit = step_limit(env, max_steps) or MAX_STEPS
    spaces = Spaces(env.observation_space, env.action_space)
    with new_episode():
        observation, info = reset_env(env, seed)
        seen = copy.deepcopy(observation)  # an env may reuse its array, and a policy may write in it
        for count in range(1, limit + 1):
            mask = None if spaces.masked or spaces.kind == "box" else info.get(MASK)
            step = {"observations": seen} | ({} if mask is None else {"masks": spaces.flat_mask(mask)})
            step["actions"] = as_action(policy(observation, mask), spaces)
            observation, reward, terminated, truncated, info = step_env(env, copy.copy(step["actions"]))
            seen, truncated = copy.deepcopy(observation), truncated or (count == limit and not terminated)
            step |= {"rewards": reward, "next_observations": seen}
            yield step | {"terminated": terminated, "truncated": truncated}
            if terminated or truncated:
                break


def as_transitions(steps: list[dict[str, Any]]) -> Transitions:
    return Transitions(**{name: [step.get(name) for step in steps] for name in steps[0]})


def as_action(chosen: Any, spaces: Spaces) -> Any:
    """What a policy returned -> an action in the env's space."""
    with contextlib.suppress(ValueError, TypeError):
        array = np.asarray(chosen.detach().cpu() if hasattr(chosen, "detach") else chosen, float).ravel()
        if spaces.kind == "box" and len(array) == spaces.actions and not np.isnan(array).any():
            return spaces.decode(array[None])[0]
        if spaces.kind != "box" and len(array) == len(spaces.sizes):
            index = array - spaces.starts
            if ((index >= 0) & (index < spaces.sizes) & (index == index.round())).all():
                action = spaces.decode(index.astype(np.int64)[None])[0]
                return action.item() if spaces.kind == "discrete" else action
    raise ValueError(f"The policy returned {chosen!r:.80}, which is no action of {spaces.action_space}.")
