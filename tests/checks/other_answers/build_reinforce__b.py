import copy

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

LEARNING_RATE = 1e-2
EPISODES = 6

torch.set_num_threads(1)


class Policy(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, actions))

    def forward(self, states):
        return Categorical(logits=self.net(states))


@torch.no_grad()
def sample_action(policy, state):
    return policy(torch.tensor(state, dtype=torch.float32)).sample().item()


def play_episode(env, policy):
    seen, did, got = [], [], []
    state, _ = env.reset()
    over = False
    while not over:
        seen.append(state.copy())
        action = sample_action(policy, state)
        after, reward, terminated, truncated, _ = env.step(action)
        did.append(action)
        got.append(reward)
        state, over = after, terminated or truncated
    return (
        torch.tensor(np.array(seen), dtype=torch.float32),
        torch.tensor(did),
        torch.tensor(got, dtype=torch.float32),
    )


def step_weights(rewards, gamma):
    everything = []
    for episode in rewards:
        g, backwards = 0.0, []
        for r in reversed(episode.tolist()):
            g = r + gamma * g
            backwards.append(g)
        everything += backwards[::-1]
    returns = torch.tensor(everything)
    return (returns - returns.mean()) / (returns.std() + 1e-8)


def learn(policy, optimizer, episodes, gamma):
    states = torch.cat([e[0] for e in episodes])
    actions = torch.cat([e[1] for e in episodes])
    weights = step_weights([e[2] for e in episodes], gamma)
    loss = -(policy(states).log_prob(actions) * weights).sum() / len(episodes)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Player:
    def __init__(self, policy):
        self.policy = policy

    def act(self, state):
        return self.policy(torch.tensor(state, dtype=torch.float32)).probs.argmax().item()


def train_reinforce(env_id, gamma, steps, seed):
    torch.manual_seed(seed)
    env = gym.make(env_id)
    env.reset(seed=seed)
    policy = Policy(env.observation_space.shape[0], env.action_space.n)
    optimizer = torch.optim.Adam(policy.parameters(), lr=LEARNING_RATE)
    played, record, kept = 0, -float("inf"), None
    while played < steps:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - played / steps)
        episodes = [play_episode(env, policy) for _ in range(EPISODES)]
        played += sum(len(e[1]) for e in episodes)
        total = sum(e[2].sum().item() for e in episodes)
        if total >= record:
            record, kept = total, copy.deepcopy(policy)
        learn(policy, optimizer, episodes, gamma)
    return Player(kept)
