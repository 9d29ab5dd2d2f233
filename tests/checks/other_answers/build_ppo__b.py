import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.optim import Adam

LEARNING_RATE = 3e-3
COPIES, ROLLOUT_STEPS = 8, 32
EPOCHS, BATCH_SIZE = 5, 64
LAMBDA, CLIP = 0.9, 0.2

torch.set_num_threads(1)


def floats(x):
    return torch.tensor(x, dtype=torch.float32)


class Actor(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        self.hidden = nn.Linear(features, 64)
        self.out = nn.Linear(64, actions)

    def forward(self, states):
        return Categorical(logits=self.out(torch.tanh(self.hidden(states))))


class Critic(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.hidden = nn.Linear(features, 64)
        self.out = nn.Linear(64, 1)

    def forward(self, states):
        return 10 * self.out(torch.relu(self.hidden(states))).squeeze(-1)


class Collector:
    def __init__(self, env_id, count, seed):
        self.envs = gym.make_vec(env_id, count, "sync", vector_kwargs={"autoreset_mode": "Disabled"})
        self.now, _ = self.envs.reset(seed=seed)

    @torch.no_grad()
    def collect(self, actor, steps):
        S, A, R, S2, TERM, TRUNC = [], [], [], [], [], []
        for _ in range(steps):
            s = floats(self.now)
            a = actor(s).sample()
            after, r, term, trunc, _ = self.envs.step(a.numpy())
            S.append(s)
            A.append(a)
            R.append(floats(r))
            S2.append(floats(after))
            TERM.append(torch.tensor(term))
            TRUNC.append(torch.tensor(trunc))
            self.now = after
            over = np.logical_or(term, trunc)
            if over.any():
                self.now, _ = self.envs.reset(options={"reset_mask": over})
        return tuple(torch.stack(x) for x in (S, A, R, S2, TERM, TRUNC))


@torch.no_grad()
def estimate(critic, rollout, gamma, lam):
    s, _, r, s2, term, trunc = rollout
    v = critic(s)
    delta = r + gamma * critic(s2) * (~term) - v
    goes_on = ~(term | trunc)
    adv = delta.clone()
    for t in range(len(r) - 2, -1, -1):
        adv[t] += gamma * lam * goes_on[t] * adv[t + 1]
    return adv, adv + v


@torch.no_grad()
def prepare(actor, critic, rollout, gamma, lam):
    s, a = rollout[0], rollout[1]
    adv, labels = estimate(critic, rollout, gamma, lam)
    adv = (adv - adv.mean()) / (adv.std() + 1e-8)
    old = actor(s).log_prob(a)
    return s.reshape(-1, s.shape[-1]), a.reshape(-1), old.reshape(-1), adv.reshape(-1), labels.reshape(-1)


def minibatches(batch, size):
    order = torch.randperm(len(batch[0]))
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        yield tuple(x[rows] for x in batch)


def learn(actor, critic, optimizer, batch, epochs, size, clip):
    for _ in range(epochs):
        for s, a, old, adv, labels in minibatches(batch, size):
            ratio = torch.exp(actor(s).log_prob(a) - old)
            gain = torch.min(ratio * adv, ratio.clamp(1 - clip, 1 + clip) * adv)
            loss = -gain.mean() + ((critic(s) - labels) ** 2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


class Trained:
    def __init__(self, actor, critic):
        self.actor, self.critic = actor, critic

    def act(self, state):
        return self.actor(floats(state)).probs.argmax().item()

    def value(self, state):
        return self.critic(floats(state)).item()


def train_ppo(env_id, gamma, steps, seed):
    torch.manual_seed(seed)
    collector = Collector(env_id, COPIES, seed)
    features = collector.envs.single_observation_space.shape[0]
    actor, critic = Actor(features, collector.envs.single_action_space.n), Critic(features)
    optimizer = Adam(list(actor.parameters()) + list(critic.parameters()), lr=LEARNING_RATE)
    rounds = steps // (COPIES * ROLLOUT_STEPS)
    for i in range(rounds):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - i / rounds)
        rollout = collector.collect(actor, ROLLOUT_STEPS)
        batch = prepare(actor, critic, rollout, gamma, LAMBDA)
        learn(actor, critic, optimizer, batch, EPOCHS, BATCH_SIZE, CLIP)
    return Trained(actor, critic)
