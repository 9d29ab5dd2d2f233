import copy
import random

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

ACTOR_RATE, CRITIC_RATE, TEMPERATURE_RATE = 2e-3, 3e-3, 1e-2
REWARD_SCALE = 0.1
BATCH_SIZE, TAU, WARMUP = 128, 0.05, 200

torch.set_num_threads(1)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, n_out))


class Actor(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        self.mean = nn.Linear(64, actions)
        self.log_std = nn.Linear(64, actions)

    def forward(self, states, explore=True):
        h = self.body(states)
        mean, log_std = self.mean(h), self.log_std(h).clamp(-5, 2)
        bell = torch.distributions.Normal(mean, log_std.exp())
        u = bell.rsample() if explore else mean
        correction = 2 * (np.log(2) - u - F.softplus(-2 * u))
        return torch.tanh(u), (bell.log_prob(u) - correction).sum(dim=1)


class Critics(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        self.q1 = mlp(features + actions, 1)
        self.q2 = mlp(features + actions, 1)

    def forward(self, states, actions):
        x = torch.cat([states, actions], dim=1)
        return self.q1(x).squeeze(1), self.q2(x).squeeze(1)


def sample(memories, size):
    s, a, r, s2, t = zip(*random.sample(memories, size))
    floats = [torch.tensor(np.array(column), dtype=torch.float32) for column in (s, a, r, s2)]
    return (*floats, torch.tensor(t, dtype=torch.bool))


@torch.no_grad()
def follow(target, online, tau):
    for t, o in zip(target.parameters(), online.parameters()):
        t += tau * (o - t)


class Agent:
    def __init__(self, features, space):
        self.space = space
        self.actor = Actor(features, space.shape[0])
        self.critics = Critics(features, space.shape[0])
        self.target_critics = copy.deepcopy(self.critics)
        self.log_temperature = torch.tensor(np.log(0.1), requires_grad=True)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr=ACTOR_RATE)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), lr=CRITIC_RATE)
        self.temperature_optimizer = torch.optim.Adam([self.log_temperature], lr=TEMPERATURE_RATE)

    def to_env(self, action):
        return self.space.low + (action + 1) / 2 * (self.space.high - self.space.low)

    @torch.no_grad()
    def act(self, state):
        action, _ = self.actor(torch.tensor(state, dtype=torch.float32)[None], explore=False)
        return self.to_env(action[0].numpy())

    @torch.no_grad()
    def value(self, state):
        states = torch.tensor(state, dtype=torch.float32)[None]
        action, _ = self.actor(states, explore=False)
        q1, q2 = self.critics(states, action)
        return min(q1.item(), q2.item()) / REWARD_SCALE


def update_critics(agent, batch, gamma):
    states, actions, rewards, next_states, terminated = batch
    with torch.no_grad():
        next_actions, next_logp = agent.actor(next_states)
        t1, t2 = agent.target_critics(next_states, next_actions)
        soft = torch.minimum(t1, t2) - agent.log_temperature.exp() * next_logp
        labels = rewards + gamma * torch.where(terminated, 0.0, soft)
    q1, q2 = agent.critics(states, actions)
    loss = F.mse_loss(q1, labels) + F.mse_loss(q2, labels)
    agent.critic_optimizer.zero_grad()
    loss.backward()
    agent.critic_optimizer.step()


def update_actor(agent, states):
    actions, logp = agent.actor(states)
    q1, q2 = agent.critics(states, actions)
    loss = -(torch.minimum(q1, q2) - agent.log_temperature.exp() * logp).mean()
    agent.actor_optimizer.zero_grad()
    loss.backward()
    agent.actor_optimizer.step()
    return -logp.mean().item()


def update_temperature(agent, entropy, wanted):
    loss = agent.log_temperature * (entropy - wanted)
    agent.temperature_optimizer.zero_grad()
    loss.backward()
    agent.temperature_optimizer.step()


def train_sac(env_id, gamma, steps, seed):
    random.seed(seed)
    torch.manual_seed(seed)
    env = gym.make(env_id)
    agent = Agent(env.observation_space.shape[0], env.action_space)
    memories = []
    state, _ = env.reset(seed=seed)
    for step in range(steps):
        with torch.no_grad():
            action = agent.actor(torch.tensor(state, dtype=torch.float32)[None])[0][0].numpy()
        next_state, reward, terminated, truncated, _ = env.step(agent.to_env(action))
        memories.append((state.copy(), action, reward * REWARD_SCALE, next_state.copy(), terminated))
        state = next_state
        if terminated or truncated:
            state, _ = env.reset()
        if step >= WARMUP:
            batch = sample(memories, BATCH_SIZE)
            update_critics(agent, batch, gamma)
            entropy = update_actor(agent, batch[0])
            update_temperature(agent, entropy, -env.action_space.shape[0])
            follow(agent.target_critics, agent.critics, TAU)
    return agent
