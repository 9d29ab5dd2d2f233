"""Q-learning and DQN, as other people write them."""

import collections
import copy
import random
import types

import gymnasium as gym
import numpy as np
import torch
from torch import nn


def q_dict(name, discount, total, seed):
    env, rng = gym.make(name), random.Random(seed)
    actions, q = range(env.action_space.n), collections.defaultdict(float)

    def act(s):
        return max(actions, key=lambda a: q[s, a])

    s, _ = env.reset(seed=seed)
    for t in range(total):
        a = rng.choice(actions) if rng.random() > 2 * t / total - 0.05 else act(s)
        s2, r, done, cut, _ = env.step(a)
        q[s, a] += 0.2 * (r + discount * (1 - done) * q[s2, act(s2)] - q[s, a])
        s = env.reset()[0] if done or cut else s2
    return types.SimpleNamespace(act=act, value=lambda s: q[s, act(s)])


def q_without_value(env_id, gamma, steps, seed):
    return types.SimpleNamespace(act=q_dict(env_id, gamma, steps, seed).act)


def double_dqn(env_id, gamma, steps, seed):
    """Preallocated arrays, unscaled rewards, a long warm-up, and updates in bursts."""
    torch.manual_seed(seed)
    env, rng = gym.make(env_id), np.random.default_rng(seed)
    env.action_space.seed(seed)
    width = env.observation_space.shape[0]
    net = nn.Sequential(
        nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, env.action_space.n)
    )
    slow, adam = copy.deepcopy(net), torch.optim.Adam(net.parameters(), 2e-3, fused=True)
    decay = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps // 4)
    obs, nxt, (act, rew, done) = torch.zeros(steps, width), torch.zeros(steps, width), torch.zeros(3, steps)
    s, _ = env.reset(seed=seed)
    for t in range(steps):
        obs[t] = torch.from_numpy(s)
        a = (
            env.action_space.sample()
            if rng.random() < max(0.04, 1 - 6 * t / steps)
            else net(obs[t]).argmax().item()
        )
        s, r, ended, cut, _ = env.step(a)
        nxt[t], act[t], rew[t], done[t] = torch.from_numpy(s), a, r, ended
        if ended or cut:
            s, _ = env.reset()
        for _ in range(32 * (t >= 1_000 and t % 128 == 0)):
            i = torch.randint(t, (64,))
            with torch.no_grad():
                y = rew[i] + gamma * (1 - done[i]) * slow(nxt[i])[range(64), net(nxt[i]).argmax(1)]
                for a, b in zip(slow.parameters(), net.parameters()):
                    a.lerp_(b, 0.03)
            adam.zero_grad()
            (net(obs[i])[range(64), act[i].long()] - y).square().mean().backward()
            nn.utils.clip_grad_norm_(net.parameters(), 10)
            adam.step()
            decay.step()
    return types.SimpleNamespace(
        act=lambda s: net(torch.as_tensor(s)).argmax().item(), value=lambda s: net(torch.as_tensor(s)).max()
    )


class Best(nn.Module):
    def __init__(self, env):
        super().__init__()
        sizes = env.observation_space.shape[0], 64, 64
        self.hidden = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self.out = nn.Linear(64, env.action_space.n)

    def forward(self, x):
        x = torch.as_tensor(np.array(x))
        for layer in self.hidden:
            x = nn.functional.layer_norm(layer(x), [64]).relu()
        return self.out(x)

    def act(self, s):
        return self(s).argmax().item()

    def value(self, s):
        return 10 * self(s).max().item()


def best_dqn(env_id, gamma, steps, seed):
    """It counts in episodes, prints as it goes, has no target network, and returns its best weights."""
    env, memory, scores, top = gym.make(env_id), [], [], -np.inf
    net = Best(env)
    adam = torch.optim.Adam(net.parameters(), fused=True)
    while len(memory) < steps:
        (s, _), over, total = env.reset(seed=seed + len(scores)), False, 0
        while not over:
            explores = random.random() < max(0.05, 1 - 5 * len(memory) / steps)
            a = random.randrange(env.action_space.n) if explores else net.act(s)
            s2, r, done, cut, _ = env.step(a)
            memory.append((s, a, r / 10, s2, float(done)))
            s, over, total = s2, done or cut, total + r
            if len(memory) > 200 and len(memory) % 4 == 0:
                adam.param_groups[0]["lr"] = 1e-3 * max(0, 1 - len(memory) / steps)
                S, A, R, S2, D = zip(*random.sample(memory, 128))
                y = torch.tensor(R) + gamma * (1 - torch.tensor(D)) * net(S2).detach().max(1).values
                nn.functional.smooth_l1_loss(net(S)[range(128), list(A)], y).backward()
                adam.step()
                adam.zero_grad()
        scores.append(total)
        print(f"episode {len(scores)}: {total}")
        if np.mean(scores[-5:]) >= top:
            top, kept = np.mean(scores[-5:]), {name: w.clone() for name, w in net.state_dict().items()}
    net.load_state_dict(kept)
    return net
