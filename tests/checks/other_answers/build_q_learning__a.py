import gymnasium as gym
import numpy as np

STEP_SIZE = 0.5
EPSILON = 0.1


class QTable:
    def __init__(self, states, actions, step_size):
        self.q = np.zeros((states, actions))
        self.step_size = step_size

    def act(self, state):
        return int(np.argmax(self.q[state]))

    def value(self, state):
        return np.max(self.q[state])

    def learn(self, state, action, reward, next_state, terminated, gamma):
        target = reward
        if not terminated:
            target += gamma * self.value(next_state)
        self.q[state][action] += self.step_size * (target - self.q[state][action])


def choose(q_row, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q_row)))
    best = [i for i, q in enumerate(q_row) if q == max(q_row)]
    return int(rng.choice(best))


def play_episode(env, table, gamma, epsilon, rng):
    state, info = env.reset()
    count = 0
    while True:
        action = choose(table.q[state], epsilon, rng)
        next_state, reward, terminated, truncated, info = env.step(action)
        table.learn(state, action, reward, next_state, terminated, gamma)
        count += 1
        if terminated or truncated:
            return count
        state = next_state


def train_q_learning(env_id, gamma, steps, seed):
    env = gym.make(env_id)
    rng = np.random.default_rng(seed)
    table = QTable(env.observation_space.n, env.action_space.n, STEP_SIZE)
    env.reset(seed=seed)
    total = 0
    while total < steps:
        total += play_episode(env, table, gamma, EPSILON, rng)
    return table
