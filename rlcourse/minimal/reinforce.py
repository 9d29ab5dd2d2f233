"""REINFORCE: play whole episodes, then make the actions that were followed by more reward more likely.

Run this file to balance CartPole. In shapes, B is the batch, F the numbers in a state and T the steps.
"""

import copy

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

LEARNING_RATE = 1e-2  # falls to zero, so that the run ends on a settled policy
EPISODES = 6  # for each update

Episode = tuple[Tensor, Tensor, Tensor]  # states [T,F], actions [T], rewards [T]


class Policy(nn.Module):
    """States [B,F] -> for each state, a distribution over the actions."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(features, 64), nn.Tanh(), nn.Linear(64, actions))

    def forward(self, states: Tensor) -> Categorical:
        return Categorical(logits=self.layers(states))  # it takes the softmax for us


@torch.no_grad()
def sample_action(policy: nn.Module, state: np.ndarray) -> int:
    """Draw an action with the chances that the policy gives. state [F] -> an action."""
    return int(policy(torch.tensor(state, dtype=torch.float32)[None]).sample())  # a batch of one


def play_episode(env: gym.Env, policy: nn.Module) -> Episode:
    """Play one episode from its start -> states [T,F], actions [T] and rewards [T], in the order played."""
    states, actions, rewards = [], [], []
    state, _ = env.reset()
    ended = False
    while not ended:
        action = sample_action(policy, state)
        states.append(torch.tensor(state, dtype=torch.float32))  # the state in which the action was chosen
        actions.append(action)
        state, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        ended = terminated or truncated
    return torch.stack(states), torch.tensor(actions), torch.tensor(rewards, dtype=torch.float32)


def step_weights(rewards: list[Tensor], gamma: float) -> Tensor:
    """How much better than usual each step turned out. Each episode's rewards [T] -> [B], end to end."""
    returns: list[float] = []
    for episode in rewards:
        to_go = episode.tolist()
        for t in reversed(range(len(to_go) - 1)):  # a step's own reward, and all that followed
            to_go[t] += gamma * to_go[t + 1]
        returns += to_go
    weights = torch.tensor(returns)
    return (weights - weights.mean()) / (weights.std() + 1e-8)  # the batch's mean is the baseline


def learn(policy: nn.Module, optimizer: torch.optim.Optimizer, episodes: list[Episode], gamma: float) -> None:
    """One step up the policy gradient, as estimated from these episodes."""
    states, actions, rewards = zip(*episodes)
    log_probs = policy(torch.cat(states)).log_prob(torch.cat(actions))  # [B], with a gradient this time
    loss = -(log_probs * step_weights(list(rewards), gamma)).sum() / len(episodes)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Agent:
    """What training hands back. It takes the likeliest action. It has no critic, and so no `value`."""

    def __init__(self, policy: nn.Module) -> None:
        self.policy = policy

    def act(self, state: np.ndarray) -> int:
        return int(self.policy(torch.tensor(state, dtype=torch.float32)[None]).probs.argmax())


def train(env_id: str, gamma: float, steps: int, seed: int) -> Agent:
    """Learn from about `steps` steps of the environment -> an agent with `act`."""
    torch.manual_seed(seed)
    env = gym.make(env_id)
    env.reset(seed=seed)  # once: later resets carry on with the same random numbers
    policy = Policy(env.observation_space.shape[0], env.action_space.n)
    optimizer = torch.optim.Adam(policy.parameters(), lr=LEARNING_RATE)

    played, best, best_score = 0, policy, -np.inf
    while played < steps:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - played / steps)
        episodes = [play_episode(env, policy) for _ in range(EPISODES)]
        score = sum(rewards.sum().item() for _, _, rewards in episodes)
        if score >= best_score:  # the steps are noisy, so keep the policy that played best
            best, best_score = copy.deepcopy(policy), score
        learn(policy, optimizer, episodes, gamma)  # one step, and these episodes are thrown away
        played += sum(len(actions) for _, actions, _ in episodes)
    return Agent(best)


if __name__ == "__main__":
    torch.set_num_threads(1)  # for networks this small, more threads only get in each other's way
    agent, env = train("CartPole-v1", gamma=0.99, steps=120_000, seed=0), gym.make("CartPole-v1")
    state, _ = env.reset(seed=1)
    total, ended = 0.0, False
    while not ended:
        state, reward, terminated, truncated, _ = env.step(agent.act(state))
        total, ended = total + float(reward), terminated or truncated
    print(f"Return of one new episode: {total:.0f}")
