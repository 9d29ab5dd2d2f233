"""DQN: Q-learning with a network in place of the table, a replay buffer and a target network.

Run this file to balance CartPole. In shapes, B is the batch, F the numbers in a state and A the actions.
"""

import copy
import random
from collections import deque

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEARNING_RATE = 5e-4  # falls to zero, so that the run ends on a settled network
REWARD_SCALE = 0.1  # the network has to reach values of 10, and not of 100
BUFFER_SIZE, BATCH_SIZE = 50_000, 128
WARMUP, LEARN_EVERY, COPY_EVERY, VALIDATE_EVERY = 200, 4, 20, 1_000  # in steps


class QNetwork(nn.Module):
    """States [B,F] -> one Q-value for each action [B,A]."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        first = nn.Linear(features, 64), nn.LayerNorm(64), nn.ReLU()
        second = nn.Linear(64, 64), nn.LayerNorm(64), nn.ReLU()  # LayerNorm keeps the values from exploding
        self.layers = nn.Sequential(*first, *second, nn.Linear(64, actions))

    def forward(self, states: Tensor) -> Tensor:
        return self.layers(states)


class ReplayBuffer:
    """The latest `capacity` transitions."""

    def __init__(self, capacity: int) -> None:
        self.transitions: deque[tuple] = deque(maxlen=capacity)  # when it is full, the oldest drops out

    def add(
        self, state: np.ndarray, action: int, reward: float, next_state: np.ndarray, terminated: bool
    ) -> None:
        """Remember one transition."""
        # Copies, because an environment may write its next observation into the same array.
        self.transitions.append((state.copy(), action, reward, next_state.copy(), terminated))

    def sample(self, size: int) -> tuple[Tensor, ...]:
        """Draw at random -> states [B,F], actions [B], rewards [B], next states [B,F], terminated [B]."""
        columns = zip(*random.choices(self.transitions, k=size))
        types = torch.float32, torch.int64, torch.float32, torch.float32, torch.bool
        return tuple(torch.tensor(np.array(column), dtype=dtype) for column, dtype in zip(columns, types))


def epsilon(step: int, steps: int) -> float:
    """The chance of a random action: from 1 to 0.05 over the first fifth of the run, and 0.05 after that."""
    return max(0.05, 1 - 0.95 * step / (steps / 5))


@torch.no_grad()
def choose(network: nn.Module, state: np.ndarray, epsilon: float) -> int:
    """With chance epsilon any action, and otherwise the best. state [F] -> an action."""
    q_values = network(torch.tensor(state, dtype=torch.float32)[None])[0]  # a batch of one
    return random.randrange(len(q_values)) if random.random() < epsilon else int(q_values.argmax())


def frozen_copy(network: nn.Module) -> nn.Module:
    """A network that answers as this one does now, whatever this one learns later. It takes no gradient."""
    return copy.deepcopy(network).requires_grad_(False)


def learn(
    online: nn.Module, target: nn.Module, optimizer: torch.optim.Optimizer, batch: tuple, gamma: float
) -> None:
    """One gradient step that moves the online network's predictions toward their labels."""
    states, actions, rewards, next_states, terminated = batch
    predictions = online(states).gather(1, actions[:, None]).squeeze(1)  # [B]: Q of the action taken
    with torch.no_grad():  # a label is a constant
        next_values = target(next_states).amax(dim=1)
        labels = rewards + gamma * torch.where(terminated, 0.0, next_values)
    loss = F.huber_loss(predictions, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def validate(env: gym.Env, network: nn.Module, episodes: int) -> float:
    """The mean return of new episodes, played without exploring."""
    total = 0.0
    for _ in range(episodes):
        state, ended = env.reset()[0], False
        while not ended:
            state, reward, terminated, truncated, _ = env.step(choose(network, state, epsilon=0))
            total, ended = total + float(reward), terminated or truncated
    return total / episodes


class Agent:
    """What training hands back. It answers for one state at a time, in the environment's own units."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def act(self, state: np.ndarray) -> int:
        return choose(self.network, state, epsilon=0)

    def value(self, state: np.ndarray) -> float:
        return self.network(torch.tensor(state, dtype=torch.float32)[None]).max().item() / REWARD_SCALE


def train(env_id: str, gamma: float, steps: int, seed: int) -> Agent:
    """Learn from `steps` steps of the environment -> an agent with `act` and `value`."""
    random.seed(seed)
    torch.manual_seed(seed)
    env, test_env = gym.make(env_id), gym.make(env_id)
    test_env.reset(seed=seed + 1)
    online: nn.Module = QNetwork(env.observation_space.shape[0], env.action_space.n)
    target = frozen_copy(online)
    optimizer = torch.optim.Adam(online.parameters(), lr=LEARNING_RATE, fused=True)  # fused is quicker
    buffer = ReplayBuffer(BUFFER_SIZE)
    best, best_score = online, -np.inf

    state, _ = env.reset(seed=seed)
    for step in range(steps):
        action = choose(online, state, epsilon(step, steps))
        next_state, reward, terminated, truncated, _ = env.step(action)
        buffer.add(state, action, REWARD_SCALE * reward, next_state, terminated)  # a time limit is no ending
        state = env.reset()[0] if terminated or truncated else next_state

        if step >= WARMUP and step % LEARN_EVERY == 0:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
            learn(online, target, optimizer, buffer.sample(BATCH_SIZE), gamma)
        if step % COPY_EVERY == 0:
            target = frozen_copy(online)
        if (step + 1) % VALIDATE_EVERY == 0:  # DQN can lose what it has learned, so keep its best
            score = validate(test_env, online, episodes=3)
            if score >= best_score:
                best, best_score = frozen_copy(online), score
    return Agent(best)


if __name__ == "__main__":
    torch.set_num_threads(1)  # for networks this small, more threads only get in each other's way
    agent = train("CartPole-v1", gamma=0.998, steps=30_000, seed=0)
    print(f"Return of one new episode: {validate(gym.make('CartPole-v1'), agent.network, episodes=1):.0f}")
