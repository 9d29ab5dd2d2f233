"""PPO: an actor-critic that takes many steps on each rollout, but earns nothing for straying far.

Run this file to balance CartPole. A rollout is T steps of N copies: B = T * N states of F numbers each.
"""

from collections.abc import Iterator

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Categorical
from torch.optim import Adam

LEARNING_RATE = 3e-3  # falls to zero, so that the run ends on a settled policy
COPIES, ROLLOUT_STEPS = 8, 32  # N and T
EPOCHS, BATCH_SIZE = 5, 64
LAMBDA, CLIP = 0.9, 0.2


class Actor(nn.Module):
    """States [B,F] -> for each state, a distribution over the actions."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, actions))

    def forward(self, states: Tensor) -> Categorical:
        return Categorical(logits=self.layers(states))


class Critic(nn.Module):
    """States [B,F] -> their values [B]."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, states: Tensor) -> Tensor:
        # Times 10, so that small weights can reach a value of 100. A column [B,1] would broadcast.
        return 10 * self.layers(states).squeeze(-1)


class Collector:
    """Plays in `count` copies of an environment. Each rollout carries on where the last one stopped."""

    def __init__(self, env_id: str, count: int, seed: int) -> None:
        # With autoreset on, the step after an ending would be a reset, and no transition at all.
        self.envs = gym.make_vec(env_id, count, "sync", vector_kwargs={"autoreset_mode": "Disabled"})
        self.states, _ = self.envs.reset(seed=seed * count)  # copy i gets this seed plus i

    @torch.no_grad()
    def collect(self, actor: nn.Module, steps: int) -> tuple[Tensor, ...]:
        """-> states [T,N,F], actions [T,N], rewards, next states [T,N,F], terminated and truncated."""
        rows = []
        for _ in range(steps):
            actions = actor(torch.tensor(self.states, dtype=torch.float32)).sample().numpy()
            next_states, rewards, terminated, truncated, _ = self.envs.step(actions)
            rows.append((self.states, actions, rewards, next_states, terminated, truncated))
            ended = terminated | truncated
            self.states = self.envs.reset(options={"reset_mask": ended})[0] if ended.any() else next_states
        types = torch.float32, torch.int64, torch.float32, torch.float32, torch.bool, torch.bool
        return tuple(torch.tensor(np.array(column), dtype=dtype) for column, dtype in zip(zip(*rows), types))


@torch.no_grad()
def estimate(critic: nn.Module, rollout: tuple, gamma: float, lam: float) -> tuple[Tensor, Tensor]:
    """Generalised advantage estimation -> each step's advantage [T,N], and the critic's label [T,N]."""
    states, _, rewards, next_states, terminated, truncated = rollout
    values, next_values = critic(states), critic(next_states)
    errors = rewards + gamma * torch.where(terminated, 0.0, next_values) - values
    advantages = errors.clone()
    for t in reversed(range(len(errors) - 1)):  # after either flag, the next row is another episode
        advantages[t] += gamma * lam * torch.where(terminated[t] | truncated[t], 0.0, advantages[t + 1])
    return advantages, advantages + values


@torch.no_grad()
def prepare(actor: nn.Module, critic: nn.Module, rollout: tuple, gamma: float, lam: float) -> tuple:
    """All that stays fixed, as B rows -> states, actions, old log-probabilities, advantages and labels."""
    states, actions = rollout[:2]
    old_log_probs = actor(states).log_prob(actions)  # now, before the actor moves
    advantages, labels = estimate(critic, rollout, gamma, lam)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return tuple(column.flatten(0, 1) for column in (states, actions, old_log_probs, advantages, labels))


def minibatches(batch: tuple, size: int) -> Iterator[tuple]:
    """One pass over the batch's B rows, in a random order, `size` rows at a time."""
    for rows in torch.randperm(len(batch[0])).split(size):
        yield tuple(column[rows] for column in batch)  # one order for all, so that each row stays whole


def learn(
    actor: nn.Module, critic: nn.Module, optimizer: Adam, batch: tuple, epochs: int, size: int, clip: float
) -> None:
    """Several passes over one batch, with a gradient step for both networks on each minibatch."""
    for _ in range(epochs):
        for states, actions, old_log_probs, advantages, labels in minibatches(batch, size):
            ratios = (actor(states).log_prob(actions) - old_log_probs).exp()
            gains = torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)
            loss = -gains.mean() + F.mse_loss(critic(states), labels)  # each part trains its own network
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


class Agent:
    """What training hands back. It answers for one state at a time."""

    def __init__(self, actor: nn.Module, critic: nn.Module) -> None:
        self.actor, self.critic = actor, critic

    def act(self, state: np.ndarray) -> int:
        return int(self.actor(torch.tensor(state, dtype=torch.float32)[None]).probs.argmax())

    def value(self, state: np.ndarray) -> float:
        return self.critic(torch.tensor(state, dtype=torch.float32)[None]).item()


def train(env_id: str, gamma: float, steps: int, seed: int) -> Agent:
    """Learn from about `steps` steps, counted over all the copies -> an agent with `act` and `value`."""
    torch.manual_seed(seed)
    collector = Collector(env_id, COPIES, seed)
    features, actions = collector.envs.single_observation_space.shape[0], collector.envs.single_action_space.n
    actor, critic = Actor(features, actions), Critic(features)
    optimizer = Adam([*actor.parameters(), *critic.parameters()], lr=LEARNING_RATE)

    for step in range(0, steps, COPIES * ROLLOUT_STEPS):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        batch = prepare(actor, critic, collector.collect(actor, ROLLOUT_STEPS), gamma, LAMBDA)
        learn(actor, critic, optimizer, batch, EPOCHS, BATCH_SIZE, CLIP)
    return Agent(actor, critic)


if __name__ == "__main__":
    torch.set_num_threads(1)  # for networks this small, more threads only get in each other's way
    agent, env = train("CartPole-v1", gamma=0.99, steps=50_000, seed=0), gym.make("CartPole-v1")
    state, _ = env.reset(seed=1)
    total, ended = 0.0, False
    while not ended:
        state, reward, terminated, truncated, _ = env.step(agent.act(state))
        total, ended = total + float(reward), terminated or truncated
    print(f"Return of one new episode: {total:.0f}")
