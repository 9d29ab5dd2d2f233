"""SAC: twin critics, and a random actor that is paid for its entropy. Run this file to swing up a pendulum.

B is the batch, F the numbers in a state, and D those in an action. To the networks, actions lie in [-1, 1].
"""

import copy
import random

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

ACTOR_RATE, CRITIC_RATE, TEMPERATURE_RATE = 2e-3, 3e-3, 1e-2
REWARD_SCALE = 0.1  # keeps the critics' numbers small
BATCH_SIZE, TAU, WARMUP = 128, 0.05, 200


def mlp(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    return nn.Sequential(*layers)


class Actor(nn.Module):
    """A bell curve for each state, squashed by tanh."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.layers = mlp(features, 2 * actions)

    def forward(self, states: Tensor, explore: bool = True) -> tuple[Tensor, Tensor]:
        """States [B,F] -> drawn actions [B,D], or else the central ones, and their log-probabilities [B]."""
        mean, log_std = self.layers(states).chunk(2, dim=1)
        bell = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
        u = bell.rsample() if explore else mean  # rsample, so that the critics' slope reaches the weights
        log_slopes = 2 * (np.log(2) - u - F.softplus(-2 * u))  # log(1 - tanh(u)^2), without a log of 0
        return u.tanh(), (bell.log_prob(u) - log_slopes).sum(dim=1)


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
    """The networks, the temperature, and an optimiser for each."""

    def __init__(self, features: int, space: gym.spaces.Box) -> None:
        self.low, self.high = space.low, space.high
        self.actor, self.critics = Actor(features, space.shape[0]), Critics(features, space.shape[0])
        self.target_critics = copy.deepcopy(self.critics)
        self.log_temperature = torch.tensor(0.1).log().requires_grad_()  # a log, so that it stays positive
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr=ACTOR_RATE, fused=True)
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), lr=CRITIC_RATE, fused=True)
        self.temperature_optimizer = torch.optim.Adam([self.log_temperature], lr=TEMPERATURE_RATE)

    def act(self, state: np.ndarray) -> np.ndarray:
        actions, _ = self.actor(torch.tensor(state, dtype=torch.float32)[None], explore=False)
        return self.low + (actions[0].detach().numpy() + 1) / 2 * (self.high - self.low)

    def value(self, state: np.ndarray) -> float:
        states = torch.tensor(state, dtype=torch.float32)[None]
        return min(self.critics(states, self.actor(states, explore=False)[0])).item() / REWARD_SCALE


def update_critics(agent: Agent, batch: tuple, gamma: float) -> None:
    """One step on the sum of the two critics' mean squared errors, against the same labels."""
    states, actions, rewards, next_states, terminated = batch
    with torch.no_grad():
        next_actions, log_probs = agent.actor(next_states)
        next_q = torch.minimum(*agent.target_critics(next_states, next_actions))
        next_values = next_q - agent.log_temperature.exp() * log_probs  # future entropy counts as reward
        labels = rewards + gamma * torch.where(terminated, 0.0, next_values)
    first, second = agent.critics(states, actions)
    descend(F.mse_loss(first, labels) + F.mse_loss(second, labels), agent.critic_optimizer)


def update_actor(agent: Agent, states: Tensor) -> float:
    """One step up the mean soft value of fresh actions -> the policy's entropy, as those actions show it."""
    actions, log_probs = agent.actor(states)
    q_values = torch.minimum(*agent.critics(states, actions))
    descend((agent.log_temperature.exp() * log_probs - q_values).mean(), agent.actor_optimizer)
    return -log_probs.mean().item()


def update_temperature(agent: Agent, entropy: float, wanted: float) -> None:
    """The thermostat: cool a policy that is more random than wanted, and warm one that is less."""
    descend(agent.log_temperature * (entropy - wanted), agent.temperature_optimizer)


def train(env_id: str, gamma: float, steps: int, seed: int) -> Agent:
    """Learn from `steps` steps of the environment -> an agent with `act` and `value`."""
    random.seed(seed)
    torch.manual_seed(seed)
    env = gym.make(env_id)
    agent, memories = Agent(env.observation_space.shape[0], env.action_space), []
    env = gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))  # it now takes the actor's units

    state, _ = env.reset(seed=seed)
    for step in range(steps):
        action = agent.actor(torch.tensor(state, dtype=torch.float32)[None])[0][0].detach().numpy()
        next_state, reward, terminated, truncated, _ = env.step(action)
        memories.append((state.copy(), action, REWARD_SCALE * reward, next_state.copy(), terminated))
        state = env.reset()[0] if terminated or truncated else next_state
        if step >= WARMUP:
            batch = sample(memories, BATCH_SIZE)
            update_critics(agent, batch, gamma)
            entropy = update_actor(agent, batch[0])
            update_temperature(agent, entropy, wanted=-len(action))
            follow(agent.target_critics, agent.critics, TAU)
    return agent


if __name__ == "__main__":
    torch.set_num_threads(1)  # for networks this small, more threads only get in each other's way
    agent, env = train("Pendulum-v1", gamma=0.95, steps=5_000, seed=0), gym.make("Pendulum-v1")
    state, total = env.reset(seed=1)[0], 0.0
    for _ in range(200):  # the length of every episode
        state, reward = env.step(agent.act(state))[:2]
        total += float(reward)
    print(f"Return of one new episode: {total:.0f}")
