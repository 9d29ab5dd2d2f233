"""Q-learning: keep a table of action values, and nudge one entry after every step.

Run this file to find the shortest way along the cliff. It takes any task whose states and actions are few.
"""

import gymnasium as gym
import numpy as np

STEP_SIZE = 0.5
EPSILON = 0.1


class QTable:
    """One value for each action in each state, in `self.q` [S,A]. All start at zero."""

    def __init__(self, states: int, actions: int, step_size: float) -> None:
        self.q = np.zeros((states, actions))
        self.step_size = step_size

    def act(self, state: int) -> int:
        """The best action."""
        return int(self.q[state].argmax())

    def value(self, state: int) -> float:
        """What the best action is worth."""
        return float(self.q[state].max())

    def learn(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool, gamma: float
    ) -> None:
        """Move one entry a share `step_size` of the way to its target."""
        target = reward if terminated else reward + gamma * self.value(next_state)
        self.q[state, action] += self.step_size * (target - self.q[state, action])


def choose(q_row: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """With chance epsilon any action, and otherwise one of the best. q_row [A] -> an action."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q_row)))
    best = np.flatnonzero(q_row == q_row.max())  # a bare argmax would answer every tie with action 0
    return int(rng.choice(best))


def play_episode(env: gym.Env, table: QTable, gamma: float, epsilon: float, rng: np.random.Generator) -> int:
    """Play one episode from its start, learning from each step -> the number of steps."""
    state, _ = env.reset()
    length, ended = 0, False
    while not ended:
        action = choose(table.q[state], epsilon, rng)
        next_state, reward, terminated, truncated, _ = env.step(action)
        table.learn(state, action, float(reward), next_state, terminated, gamma)  # a time limit is no ending
        state, length, ended = next_state, length + 1, terminated or truncated
    return length


def train(env_id: str, gamma: float, steps: int, seed: int) -> QTable:
    """Learn from about `steps` steps of the environment -> an agent with `act` and `value`."""
    env, rng = gym.make(env_id), np.random.default_rng(seed)
    env.reset(seed=seed)  # once: later resets carry on with the same random numbers
    table = QTable(env.observation_space.n, env.action_space.n, STEP_SIZE)
    played = 0
    while played < steps:
        played += play_episode(env, table, gamma, EPSILON, rng)
    return table


if __name__ == "__main__":
    agent = train("CliffWalking-v1", gamma=0.99, steps=20_000, seed=0)
    env = gym.make("CliffWalking-v1", max_episode_steps=100)
    state, _ = env.reset(seed=1)
    total, ended = 0.0, False
    while not ended:
        state, reward, terminated, truncated, _ = env.step(agent.act(state))
        total, ended = total + float(reward), terminated or truncated
    print(f"Return of one new episode: {total:.0f}")
