import copy
import random
from collections import deque

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

LEARNING_RATE = 5e-4
REWARD_SCALE = 0.1
BUFFER_SIZE, BATCH_SIZE = 50_000, 128
WARMUP, LEARN_EVERY, COPY_EVERY, VALIDATE_EVERY = 200, 4, 20, 1_000

torch.set_num_threads(1)


class QNetwork(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        self.fc1 = nn.Linear(features, 64)
        self.norm1 = nn.LayerNorm(64)
        self.fc2 = nn.Linear(64, 64)
        self.norm2 = nn.LayerNorm(64)
        self.out = nn.Linear(64, actions)

    def forward(self, states):
        x = F.relu(self.norm1(self.fc1(states)))
        x = F.relu(self.norm2(self.fc2(x)))
        return self.out(x)


class ReplayBuffer:
    def __init__(self, capacity):
        self.items = deque(maxlen=capacity)

    def add(self, state, action, reward, next_state, terminated):
        self.items.append((state.copy(), action, reward, next_state.copy(), terminated))

    def sample(self, size):
        s, a, r, s2, t = zip(*random.sample(self.items, size))
        return (
            torch.tensor(np.array(s), dtype=torch.float32),
            torch.tensor(a, dtype=torch.int64),
            torch.tensor(r, dtype=torch.float32),
            torch.tensor(np.array(s2), dtype=torch.float32),
            torch.tensor(t, dtype=torch.bool),
        )


def epsilon(step, steps):
    return max(0.05, 1 - 0.95 * step / (steps / 5))


@torch.no_grad()
def choose(network, state, epsilon):
    q = network(torch.tensor(state, dtype=torch.float32).unsqueeze(0))[0]
    if random.random() < epsilon:
        return random.randrange(len(q))
    return q.argmax().item()


def frozen_copy(network):
    twin = copy.deepcopy(network)
    for p in twin.parameters():
        p.requires_grad = False
    return twin


def learn(online, target, optimizer, batch, gamma):
    states, actions, rewards, next_states, terminated = batch
    predictions = online(states).gather(1, actions[:, None]).squeeze(1)
    with torch.no_grad():
        next_values = target(next_states).amax(dim=1)
    labels = rewards + gamma * torch.where(terminated, 0.0, next_values)
    loss = F.huber_loss(predictions, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def validate(env, network, episodes):
    returns = []
    for _ in range(episodes):
        state, info = env.reset()
        total, done = 0.0, False
        while not done:
            state, reward, terminated, truncated, info = env.step(choose(network, state, 0))
            total += reward
            done = terminated or truncated
        returns.append(total)
    return np.mean(returns)


class Agent:
    def __init__(self, network):
        self.network = network

    def act(self, state):
        return choose(self.network, state, 0)

    def value(self, state):
        q = self.network(torch.tensor(state, dtype=torch.float32).unsqueeze(0))
        return q.max().item() / REWARD_SCALE


def train_dqn(env_id, gamma, steps, seed):
    random.seed(seed)
    torch.manual_seed(seed)
    env, test_env = gym.make(env_id), gym.make(env_id)
    online = QNetwork(env.observation_space.shape[0], env.action_space.n)
    target = frozen_copy(online)
    optimizer = torch.optim.Adam(online.parameters(), lr=LEARNING_RATE)
    buffer = ReplayBuffer(BUFFER_SIZE)
    best, best_score = None, -float("inf")
    state, _ = env.reset(seed=seed)
    for step in range(steps):
        action = choose(online, state, epsilon(step, steps))
        next_state, reward, terminated, truncated, _ = env.step(action)
        buffer.add(state, action, reward * REWARD_SCALE, next_state, terminated)
        state = next_state
        if terminated or truncated:
            state, _ = env.reset()
        if step >= WARMUP and step % LEARN_EVERY == 0:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
            learn(online, target, optimizer, buffer.sample(BATCH_SIZE), gamma)
        if step % COPY_EVERY == 0:
            target = frozen_copy(online)
        if (step + 1) % VALIDATE_EVERY == 0:
            score = validate(test_env, online, 3)
            if score >= best_score:
                best, best_score = frozen_copy(online), score
    return Agent(best)
