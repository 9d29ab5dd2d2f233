"""Probe environments: tasks so small that the right values and actions are known without training.

Each comes in three forms. `rlcourse/ProbeDelay-v0` has one-hot Box observations and two Discrete actions,
`rlcourse/ProbeDelayContinuous-v0` has one Box action instead, and `rlcourse/ProbeDelayTabular-v0` has
Discrete observations too. `rlcourse.debugging.run_probes` trains on them and knows the answers.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

FORMS = ("discrete", "continuous", "tabular")


class ProbeEnv(gym.Env):
    """What the probes share. An action is a push: from -1 (left) to 1 (right), or a choice of the two."""

    states = 1
    random_start = False
    bounds = (-1.0, 1.0)  # of the continuous action

    def __init__(self, form: str = "discrete") -> None:
        if form not in FORMS:
            raise ValueError(f"form must be one of {', '.join(map(repr, FORMS))}, not {form!r}.")
        self.form, self.state = form, 0
        self.observation_space = Discrete(self.states) if form == "tabular" else Box(0, 1, (self.states,))
        self.action_space = Box(*self.bounds, (1,)) if form == "continuous" else Discrete(2)

    def observation_of(self, state: int) -> Any:
        """What the agent sees in a state, to pass to its `act` or `value`."""
        return state if self.form == "tabular" else np.eye(self.states, dtype=np.float32)[state]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(self.states)) if self.random_start else 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        number, (low, high) = np.asarray(action).item(), self.bounds
        if self.form == "continuous":
            push = 2 * (min(max(number, low), high) - low) / (high - low) - 1
        elif number in (0, 1):
            push = 2.0 * number - 1
        else:
            raise ValueError(f"The action must be 0 (left) or 1 (right), not {action!r}.")
        reward, terminated = self._move(push)
        return self._observe(), reward, terminated, False, {}

    def _observe(self) -> Any:
        return self.observation_of(self.state)

    def _move(self, push: float) -> tuple[float, bool]:
        """Change the state -> the reward, and whether the episode is over."""
        raise NotImplementedError

    def _aim(self, push: float, side: int) -> float:
        """1 for the correct one of two actions and 0 for the other; or a peak with its top at side / 2."""
        return 1 - abs(push - side / 2) if self.form == "continuous" else float(push == side)


class Constant(ProbeEnv):
    """One state and one step, which pays 1 whatever the agent does. V = 1."""

    def _move(self, push: float) -> tuple[float, bool]:
        return 1.0, True


class Observation(ProbeEnv):
    """One step from one of two states, which pays -1 in the first and 1 in the second. V = -1, 1."""

    states, random_start = 2, True

    def _move(self, push: float) -> tuple[float, bool]:
        return 2.0 * self.state - 1, True


class Delay(ProbeEnv):
    """Three states in a row, and only the last step pays 1. V = gamma^2, gamma, 1."""

    states = 3

    def _move(self, push: float) -> tuple[float, bool]:
        if self.state == 2:
            return 1.0, True
        self.state += 1
        return 0.0, False


class TimeLimit(ProbeEnv):
    """One state that pays 1 for ever. Its id adds a time limit of 3 steps. V = 1 / (1 - gamma)."""

    def _move(self, push: float) -> tuple[float, bool]:
        return 1.0, False


class LastObservation(ProbeEnv):
    """A first step, then a state that pays 1 for ever, cut after 3 steps in all. V = gamma V', and V'.

    V' is 1 / (1 - gamma). The last observation of an episode is not the first of the next.
    """

    states = 2

    def _move(self, push: float) -> tuple[float, bool]:
        reward, self.state = float(self.state), 1
        return reward, False


class Linger(ProbeEnv):
    """From the first state, left pays 0.5 and ends; right leads to the second, which pays 1 for ever.

    Episodes start in either, and are cut after one step. Right is best if gamma > 1/3.
    """

    states, random_start = 2, True

    def _move(self, push: float) -> tuple[float, bool]:
        if self.state:
            return 1.0, False
        self.state = int(self.np_random.random() < (push + 1) / 2)
        return (0.0, False) if self.state else (0.5, True)


class Left(ProbeEnv):
    """One state and one step. The best action is 0, or -0.5 in the continuous form."""

    def _move(self, push: float) -> tuple[float, bool]:
        return self._aim(push, -1), True


class Right(ProbeEnv):
    """The mirror image of Left. The best action is 1, or 0.5 in the continuous form."""

    def _move(self, push: float) -> tuple[float, bool]:
        return self._aim(push, 1), True


class Context(ProbeEnv):
    """One step from one of two states: the first is Left and the second is Right."""

    states, random_start = 2, True

    def _move(self, push: float) -> tuple[float, bool]:
        return self._aim(push, 2 * self.state - 1), True


class Patience(ProbeEnv):
    """Two steps. Going left pays 0.25 at once; going right pays 1 a step later. Right is best if gamma > 1/4.

    A continuous push mixes the two outcomes, and the second observation shows the mixture.
    """

    states = 3
    _saved = 0.0

    def _observe(self) -> Any:
        if self.state == 0 or self.form != "continuous":
            return super()._observe()
        return np.array([0, 1 - self._saved, self._saved], np.float32)

    def _move(self, push: float) -> tuple[float, bool]:
        if self.state:
            return self._saved, True
        self._saved, self.state = (push + 1) / 2, 1 + int(push > 0)
        return 0.25 * (1 - self._saved), False


class Bounds(Right):
    """Right, with its action range moved from [-1, 1] to [2, 6], so that the best action is 5."""

    bounds = (2.0, 6.0)
