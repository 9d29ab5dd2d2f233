"""Stepping several copies of an environment at once. Resets and time limits are handled only here."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlcourse.stepping.images import require_frames_as_channels
from rlcourse.stepping.making import EnvLike, make_env, make_fast_vector
from rlcourse.stepping.matching import arranged_like, require_same_spaces
from rlcourse.stepping.spaces import MASK, Spaces

MAX_STEPS = 10_000  # for an episode of an environment with no time limit of its own
NO_LEGAL_ACTION = "The action mask allows no action: leave one legal, or end the episode in this state."


class Step(NamedTuple):
    """One real transition from each of N environments."""

    observations: np.ndarray  # [N,W]
    actions: np.ndarray  # [N] or [N,D], as they were chosen: only the env sees them clipped
    rewards: np.ndarray  # [N]
    next_observations: np.ndarray  # [N,W]; where an episode ended, its last one and not the next one's first
    terminated: np.ndarray  # [N] bool: the episode really ended, so nothing follows
    truncated: np.ndarray  # [N] bool: it was cut short, so the next observation still has a value


class Envs:
    """N copies of an environment. A copy whose episode ends is reset within the same step.

    `like` is the spaces of a trained agent. Each named part of an observation then goes where it learned it.
    With the `encoder` "cnn", rows hold an image.
    """

    def __init__(
        self, env: EnvLike, count: int, seed: int, like: Spaces | None = None, encoder: str | None = None
    ) -> None:
        self.count, self._like, self._encoder = count, like, encoder
        self.steps = 0  # transitions so far, over all copies
        self.ended: list[tuple[float, int, int]] = []  # (return, length, self.steps then) of each episode
        self._vector = make_fast_vector(env, count)
        self._copies = [] if self._vector else [make_env(env, quietly=i > 0) for i in range(count)]
        if len({id(copy.unwrapped) for copy in self._copies}) < len(self._copies):
            raise ValueError(
                "The function returned the same environment twice: it must make a new one each time."
            )
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self.spaces: Spaces
        self.observations: np.ndarray  # [N,W]: what to act on next
        self.reset(derive_seeds(seed, count))

    @property
    def time_limit(self) -> int | None:
        spec = self._vector.spec if self._vector else self._copies[0].spec
        return getattr(spec or self._vector, "max_episode_steps", None)

    def reset(self, seeds: list[int] | None = None) -> None:
        """Start a new episode in every copy, and forget those in progress."""
        if self._vector:
            observations, _ = self._vector.reset(seed=seeds[0] if seeds else None)
            if not hasattr(self, "spaces"):
                self._read_spaces(self._vector.single_observation_space, self._vector.single_action_space)
            rows = self._new_rows()
            self.spaces.write(rows, observations)
        else:
            starts = [reset_env(copy, seeds[i] if seeds else None) for i, copy in enumerate(self._copies)]
            if not hasattr(self, "spaces"):
                first = self._copies[0]
                self._read_spaces(first.observation_space, first.action_space, MASK in starts[0][1])
                if self.spaces.image:
                    require_frames_as_channels(self.spaces.image, first)
            rows = self._new_rows()
            for row, (observation, info) in zip(rows, starts):
                self.spaces.write(row, observation, info.get(MASK))
        self._returns[:], self._lengths[:] = 0, 0
        self._move_to(rows, fresh=True)

    def step(self, actions: np.ndarray, only: np.ndarray | None = None) -> Step:
        """Take actions [N] or [N,D]. With `only` [N] bool, the other copies' rows are to be ignored."""
        if self.spaces.kind == "box" and np.count_nonzero(np.isnan(actions)):
            raise diverged("an action", self.steps)
        step = self._step_vector if self._vector else self._step_copies
        rewards, next_rows, terminated, truncated, current_rows = step(self.spaces.decode(actions), only)
        if only is not None:
            rewards, terminated, truncated = np.where(only, rewards, 0), terminated & only, truncated & only
        self.steps += self.count if only is None else int(only.sum())
        self._require_finite("reward", rewards)
        self._require_finite("observation", next_rows)
        self._returns += rewards
        self._lengths += 1 if only is None else only
        self.end_episodes(terminated | truncated)
        result = Step(
            self.observations, actions, rewards.astype(np.float32), next_rows, terminated, truncated
        )
        self._move_to(current_rows, fresh=current_rows is not next_rows)
        return result

    def end_episodes(self, which: np.ndarray) -> None:
        """Record the episodes of these copies [N] bool as over. To cut them short, then call `reset`."""
        for i in which.nonzero()[0]:
            self.ended.append((float(self._returns[i]), int(self._lengths[i]), self.steps))
            self._returns[i], self._lengths[i] = 0, 0

    def close(self) -> None:
        for env in [self._vector] if self._vector else self._copies:
            env.close()

    def _read_spaces(self, observations: gym.Space, actions: gym.Space, mask_in_info: bool = False) -> None:
        if self._like is not None:
            observations = arranged_like(observations, self._like.observation_space)
        self.spaces = Spaces(observations, actions, mask_in_info)
        if self._like is not None:
            self.spaces.shared_intent = self._like.shared_intent
            if self._like.image:  # now, so that another task is refused as that, and not for being no image
                require_same_spaces(self._like, self.spaces)
        self.spaces = self.spaces.read_by("cnn" if self._like and self._like.image else self._encoder)

    def _step_copies(self, actions: Any, only: np.ndarray | None) -> tuple[np.ndarray, ...]:
        write = self.spaces.write
        next_rows = self.observations.copy()
        rewards = np.zeros(self.count)
        terminated, truncated = np.zeros(self.count, bool), np.zeros(self.count, bool)
        if self.spaces.kind == "discrete":
            actions = actions.tolist()
        restarts = {}
        for i in range(self.count) if only is None else only.nonzero()[0]:
            observation, rewards[i], ended, cut, info = step_env(self._copies[i], actions[i])
            mask = info.get(MASK)
            if ended and mask is None:  # nothing is chosen in a terminal state, so it needs no mask
                mask = np.zeros(self.spaces.actions)
            write(next_rows[i], observation, mask)  # copies now: an env may reuse its array
            if ended or cut:
                terminated[i], truncated[i] = ended, cut
                restarts[i] = reset_env(self._copies[i])
        current_rows = next_rows.copy() if restarts else next_rows
        for i, (observation, info) in restarts.items():
            write(current_rows[i], observation, info.get(MASK))
        return rewards, next_rows, terminated, truncated, current_rows

    def _step_vector(self, actions: Any, only: np.ndarray | None) -> tuple[np.ndarray, ...]:
        assert self._vector is not None
        observations, rewards, terminated, truncated, info = self._vector.step(actions)
        next_rows = current_rows = self._new_rows()
        self.spaces.write(current_rows, observations)
        if "final_obs" in info:
            next_rows = current_rows.copy()
            for i in (terminated | truncated).nonzero()[0]:
                self.spaces.write(next_rows[i], info["final_obs"][i])
        return rewards, next_rows, terminated, truncated, current_rows

    def _new_rows(self) -> np.ndarray:
        return np.empty((self.count, self.spaces.width), self.spaces.dtype)

    def _move_to(self, rows: np.ndarray, fresh: bool) -> None:
        if fresh:
            self._require_finite("observation", rows)
        if not self.spaces.can_act(rows):
            raise ValueError(f"{NO_LEGAL_ACTION} (At step {self.steps}.)")
        self.observations = rows

    def _require_finite(self, name: str, values: np.ndarray) -> None:
        # On a few numbers, counting is quicker than `all`.
        if values.dtype != np.uint8 and np.count_nonzero(np.isfinite(values)) < values.size:
            raise not_finite(name, bool(np.isnan(values).any()), self.steps)


def derive_seeds(seed: int, count: int) -> list[int]:
    """Unrelated seeds. With seed + i instead, runs 0 and 1 would share all but one of their envs."""
    return [int(value) for value in np.random.SeedSequence(seed).generate_state(count)]


def reset_env(env: gym.Env, seed: int | None = None) -> tuple[Any, dict]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise TypeError(
            "Give the environment the signature reset(self, *, seed=None, options=None)."
        ) from error
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise TypeError("The environment's reset() must return (observation, info), where info is a dict.")
    return result


def step_env(env: gym.Env, action: Any) -> tuple[Any, float, bool, bool, dict]:
    reward: Any
    try:
        observation, reward, terminated, truncated, info = env.step(action)
    except ValueError as error:
        if "expected 5, got 4" not in str(error):  # from here, or from a wrapper on the way
            raise
        raise TypeError(
            "The environment's step() returned the old four values: return "
            "(observation, reward, terminated, truncated, info) instead."
        ) from None
    if not isinstance(reward, float):
        if reward is None or np.size(reward) != 1:
            raise ValueError(f"The environment's reward must be one number, not {reward!r}.")
        reward = np.asarray(reward).item()
    return observation, reward, bool(terminated), bool(truncated), info


def not_finite(name: str, is_nan: bool, step: int) -> ValueError:
    return ValueError(
        f"The environment gave {'a NaN' if is_nan else 'an infinite'} {name} at step {step}: "
        "look for a division by zero or an overflow in its step() and reset()."
    )


def diverged(what: str, step: int) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: {what} became NaN or infinite at step {step}. Lower the learning rate or scale "
        "the rewards down, and check any function of your own that you passed to train."
    )
