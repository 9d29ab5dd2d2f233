"""Checks that several projects make of how a learner chooses actions, plays, and stores what happened."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlcourse.checks.projects.networks import kind_of, require_tensor, require_tuple
from rlcourse.checks.stages import require

COUNTER = "rlcourse/CheckCounter-v0"
NOT_RESET = (
    "An episode that had ended was stepped again. Stop, or reset, on `terminated` and on `truncated` too."
)
ALIASED = (
    "What you stored changed afterwards. An environment may write each observation into the same array, so "
    "copy it before the next step. `torch.tensor` and `.copy()` make a copy, and `torch.from_numpy` and "
    "`np.asarray` do not."
)


class Counter(gym.Env):
    """Each observation tells its own history: (steps so far, the episode's number, the latest action).

    An episode lasts 2 to 4 steps. An even one terminates, and an odd one is truncated.
    """

    observation_space, action_space = gym.spaces.Box(0, 1000, (3,)), gym.spaces.Discrete(3)

    def __init__(self, reuses_array: bool = True) -> None:
        self.now, self.over = np.zeros(3, np.float32), True
        # Some real environments do. It shows a missing copy, and hides a state that is never moved on.
        self.reuses_array = reuses_array

    def observe(self) -> np.ndarray:
        return self.now if self.reuses_array else self.now.copy()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.now[:], self.over = (0, self.np_random.integers(1000), 0), False
        return self.observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        require(not self.over, NOT_RESET)
        self.now[0], self.now[2] = self.now[0] + 1, as_action(action)
        steps, episode, latest = self.now.tolist()
        self.over = steps == length_of(episode)
        return (
            self.observe(),
            reward_for(steps, latest),
            self.over and not episode % 2,
            self.over and episode % 2 > 0,
            {},
        )


gym.register(COUNTER, f"{__name__}:Counter", disable_env_checker=True)


def length_of(episode: Any) -> Any:
    return 2 + episode % 3


def reward_for(steps: Any, action: Any) -> Any:
    return steps + action / 4


def as_action(action: Any) -> int:
    require(
        isinstance(action, int | np.integer) and not isinstance(action, bool),
        f"An action should be a plain `int`. You gave {kind_of(action)}. `int(...)` converts one. For "
        "a vector env, which takes an array of them, use `.numpy()`.",
    )
    return int(action)


def shares(choose: Callable[[], Any], actions: int, draws: int = 400) -> np.ndarray:
    """How often each action is chosen: [A]. With 400 draws, a share is within 0.13 of its chance."""
    chosen = [as_action(choose()) for _ in range(draws)]
    require(
        0 <= min(chosen) <= max(chosen) < actions, "An action was out of range. They run from 0 to A - 1."
    )
    return np.bincount(chosen, minlength=actions) / draws


def require_epsilon_greedy(choose: Callable[[float], Any], q_values: np.ndarray) -> None:
    count, best = len(q_values), q_values.argmax()
    never, always, sometimes = (shares(lambda: choose(chance), count) for chance in (0.0, 1.0, 0.3))  # noqa: B023
    require(
        not (always[best] == 1 and never[best] < 1),
        "The comparison with epsilon is the wrong way round. Explore when the random number is below it.",
    )
    require(
        never[best] == 1,
        "At epsilon 0 it should always take the best action. That is the largest value's index. Do you use "
        "the argument `epsilon`?",
    )
    require(always[best] < 1, "It never explores. At epsilon 1 every action should be a random one.")
    require(
        always.all() and abs(always - 1 / count).max() < 0.13,
        f"Exploring should give every action the same chance, the best one included. Of {count} actions, "
        f"yours had the shares {always.round(2).tolist()}. Read their number from the Q-values.",
    )
    require(
        abs(sometimes[best] - (0.7 + 0.3 / count)) < 0.12,
        "It explores at the wrong rate. Draw one uniform number from 0 to 1, and compare it with epsilon.",
    )


def require_sampled(found: np.ndarray, chances: Tensor) -> None:
    require(
        found.max() < 1,
        "It always takes the same action. A policy gradient needs actions that are drawn: use `sample()`.",
    )
    require(
        abs(found - chances.numpy()).max() < 0.13,
        f"The actions do not follow the policy's chances. Those are {chances.numpy().round(2)}, and yours "
        f"came in the shares {found.round(2)}.",
    )


def numbered_transition(number: int, actions: int | None) -> tuple:
    """Every part gives away the number, from 1. `actions` is D for real-valued actions, or else None."""
    action = number % 3 if actions is None else np.full(actions, number / 64, np.float32)
    state, next_state = np.array([[number, 0], [number, 1]], np.float32)
    return state, action, number / 4, next_state, number % 2 == 0


def numbers_in(batch: Any, size: int, actions: int | None) -> list[int]:
    """Check a batch of numbered transitions -> their numbers."""
    require_tuple(batch, 5, "states, actions, rewards, next states and terminated")
    states, taken, rewards, next_states, terminated = batch
    require_tensor(states, "`states`", (size, 2))
    require_tensor(taken, "`actions`", *(((size,), torch.int64) if actions is None else ((size, actions),)))
    require_tensor(rewards, "`rewards`", (size,))
    require_tensor(next_states, "`next_states`", (size, 2))
    require_tensor(terminated, "`terminated`", (size,), torch.bool)
    require((states >= 0).all() and (next_states >= 0).all(), ALIASED)
    require(
        not torch.equal(states, next_states) or not states.any(),
        "The states and the next states are the same. Do both names refer to one array?",
    )
    numbers = states[:, 0].tolist()
    require(
        all(number in range(1, 64) for number in numbers),
        "The batch holds rows that were never added. Draw only from the part that has been filled.",
    )
    added = zip(*(numbered_transition(int(number), actions) for number in numbers))
    require(
        all(np.array_equal(mine.numpy(), right) for mine, right in zip(batch, added)),
        "A row of the batch is not one transition. Draw the rows once, use them for all five columns, and "
        "keep the columns in order.",
    )
    return [int(number) for number in numbers]


def require_all_drawn(seen: set[int], held: range) -> None:
    require(
        seen >= set(held),
        f"Some transitions are never drawn. It should hold numbers {held[0]} to {held[-1]}, each with the "
        f"same chance, and many batches showed only {sorted(seen)}.",
    )
