"""TD3: DDPG with three changes that stop the actor exploiting the critic's errors.

Run this file to swing up a pendulum. B is the batch, F the numbers in a state, and D those in an action.
"""

import copy
import random

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTOR_RATE, CRITIC_RATE = 2e-3, 3e-3
TAU = 0.1
NOISE, TARGET_NOISE = 0.3, 0.2  # to explore with, and to blur the labels with
REWARD_SCALE = 0.1  # keeps the critic's numbers small
BATCH_SIZE = 128
WARMUP = 300  # steps of loud noise, before the first update


def mlp(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    return nn.Sequential(*layers)


class Critics(nn.Module):
    """States [B,F] and actions [B,D] -> the Q-values [B] of each of two critics, which start out unalike."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.first, self.second = mlp(features + actions, 1), mlp(features + actions, 1)

    def forward(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([states, actions], dim=1)
        return self.first(inputs).squeeze(1), self.second(inputs).squeeze(1)


def sample(memories: list[tuple], size: int) -> tuple[Tensor, ...]:
    """Draw at random -> states [B,F], actions [B,D], rewards [B], next states [B,F], terminated [B]."""
    columns = zip(*random.choices(memories, k=size))
    types = torch.float32, torch.float32, torch.float32, torch.float32, torch.bool
    return tuple(torch.tensor(np.array(column), dtype=dtype) for column, dtype in zip(columns, types))


@torch.no_grad()
def follow(target: nn.Module, online: nn.Module, tau: float) -> None:
    """Move each of the target's weights a share tau of the way to the online network's."""
    for mine, theirs in zip(target.parameters(), online.parameters()):
        mine.add_(tau * (theirs - mine))


def descend(loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()  # moves only this optimiser's weights, whatever else the gradient passed through


class Agent:
    """The networks and their optimisers. They count every action's range as -1 to 1."""

    def __init__(self, features: int, space: gym.spaces.Box) -> None:
        self.space = space
        self.actor = nn.Sequential(mlp(features, space.shape[0]), nn.Tanh())  # states [B,F] -> actions [B,D]
        self.critics = Critics(features, space.shape[0])
        self.target_actor, self.target_critics = copy.deepcopy(self.actor), copy.deepcopy(self.critics)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr=ACTOR_RATE, fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), lr=CRITIC_RATE, fused=True)

    @torch.no_grad()
    def choose(self, state: np.ndarray, noise: float) -> np.ndarray:
        """The actor's choice, plus noise of this deviation. state [F] -> an action [D] in [-1, 1]."""
        action = self.actor(torch.tensor(state, dtype=torch.float32))
        return (action + noise * torch.randn_like(action)).clamp(-1, 1).numpy()

    def to_env(self, action: np.ndarray) -> np.ndarray:
        return self.space.low + (action + 1) / 2 * (self.space.high - self.space.low)

    def act(self, state: np.ndarray) -> np.ndarray:
        return self.to_env(self.choose(state, noise=0))

    def value(self, state: np.ndarray) -> float:
        states = torch.tensor(state, dtype=torch.float32)[None]  # a batch of one
        return min(self.critics(states, self.actor(states))).item() / REWARD_SCALE


def learn(agent: Agent, batch: tuple, gamma: float, actors_turn: bool) -> None:
    """A step for the critics and, when it is their turn, for the actor and the targets."""
    states, actions, rewards, next_states, terminated = batch
    with torch.no_grad():
        jiggle = (TARGET_NOISE * torch.randn_like(actions)).clamp(-0.5, 0.5)  # New: blur the target action
        next_actions = (agent.target_actor(next_states) + jiggle).clamp(-1, 1)
        next_values = torch.minimum(*agent.target_critics(next_states, next_actions))  # New: the gloomier
        labels = rewards + gamma * torch.where(terminated, 0.0, next_values)
    first, second = agent.critics(states, actions)
    descend(F.mse_loss(first, labels) + F.mse_loss(second, labels), agent.critic_optimizer)
    if actors_turn:  # New: let the critics get ahead
        first, _ = agent.critics(states, agent.actor(states))
        descend(-first.mean(), agent.actor_optimizer)
        follow(agent.target_critics, agent.critics, TAU)
        follow(agent.target_actor, agent.actor, TAU)


def train(env_id: str, gamma: float, steps: int, seed: int) -> Agent:
    """Learn from `steps` steps of the environment -> an agent with `act` and `value`."""
    random.seed(seed)
    torch.manual_seed(seed)
    env = gym.make(env_id)
    agent = Agent(env.observation_space.shape[0], env.action_space)
    memories = []  # the replay buffer: a run this short never needs to forget

    state, _ = env.reset(seed=seed)
    for step in range(steps):
        action = agent.choose(state, NOISE if step >= WARMUP else 1.0)
        next_state, reward, terminated, truncated, _ = env.step(agent.to_env(action))
        memories.append((state.copy(), action, REWARD_SCALE * reward, next_state.copy(), terminated))
        state = env.reset()[0] if terminated or truncated else next_state
        if step >= WARMUP:
            learn(agent, sample(memories, BATCH_SIZE), gamma, actors_turn=step % 2 == 1)
    return agent


if __name__ == "__main__":
    torch.set_num_threads(1)  # for networks this small, more threads only get in each other's way
    agent, env = train("Pendulum-v1", gamma=0.95, steps=10_000, seed=0), gym.make("Pendulum-v1")
    state, total = env.reset(seed=1)[0], 0.0
    for _ in range(200):  # the length of every episode
        state, reward = env.step(agent.act(state))[:2]
        total += float(reward)
    print(f"Return of one new episode: {total:.0f}")
