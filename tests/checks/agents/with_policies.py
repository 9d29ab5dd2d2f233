"""REINFORCE, PPO and SAC, as other people write them."""

import copy
import math
import random
import types

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical


def mlp(inputs, outputs, activation=nn.Tanh):
    return nn.Sequential(
        nn.Linear(inputs, 64), activation(), nn.Linear(64, 64), activation(), nn.Linear(64, outputs)
    )


def reinforce_with_baseline(env_id, gamma, steps, seed):
    """One episode an update, nothing standardised, and it still samples once it is trained."""
    torch.manual_seed(seed)
    env = gym.make(env_id)
    width = env.observation_space.shape[0]
    pi, v = mlp(width, env.action_space.n), mlp(width, 1, nn.ReLU)
    adam = torch.optim.Adam([{"params": pi.parameters(), "lr": 2e-3}, {"params": v.parameters()}], 1e-2)

    def act(s):
        return torch.multinomial(pi(torch.tensor(s)).softmax(0), 1).item()

    env.reset(seed=seed)
    while steps > 0:
        (s, _), trail, over = env.reset(), [], False
        while not over:
            s2, r, done, cut, _ = env.step(a := act(s))
            trail.append((s, a, r))
            s, over, steps = s2, done or cut, steps - 1
        S, A, R = (torch.tensor(np.array(column)) for column in zip(*trail))
        G = torch.stack([(R[t:] * gamma ** torch.arange(len(R) - t)).sum() for t in range(len(R))]).float()
        gap = G - v(S)[:, 0]
        adam.zero_grad()
        (gap.square() - gap.detach() * pi(S).log_softmax(1)[range(len(A)), A]).mean().backward()
        adam.step()
    return types.SimpleNamespace(act=act, value=lambda s: v(torch.tensor(s)).item())


def masked_ppo(env_id, gamma, steps, seed):
    """It leaves autoreset on and drops those rows, with orthogonal weights, an entropy bonus and clipping."""
    torch.manual_seed(seed)
    envs, T, N = gym.make_vec(env_id, 4), 128, 4
    width = envs.single_observation_space.shape[0]
    pi, v = mlp(width, envs.single_action_space.n), mlp(width, 1)
    nn.init.orthogonal_(pi[-1].weight, 0.01)
    adam = torch.optim.Adam([*pi.parameters(), *v.parameters()], 1e-3, eps=1e-5)
    obs, over = torch.tensor(envs.reset(seed=seed)[0]), np.zeros(N, bool)
    for update in range(steps // (T * N)):
        adam.param_groups[0]["lr"] = 1e-3 * (1 - update * T * N / steps)
        rows = []
        with torch.no_grad():
            for _ in range(T):
                d = Categorical(logits=pi(obs))
                nxt, r, done, cut, _ = envs.step((a := d.sample()).numpy())
                rows.append((obs, a, d.log_prob(a), *map(torch.tensor, (r / 10, done, done | cut, ~over))))
                obs, over = torch.tensor(nxt), done | cut
            S, A, L, R, D, E, real = map(torch.stack, zip(*rows))
            V, adv, trace = v(torch.cat([S, obs[None]]))[..., 0], torch.zeros(T, N), 0
            for t in reversed(range(T)):
                adv[t] = trace = R[t] + gamma * ~D[t] * V[t + 1] - V[t] + gamma * 0.95 * ~E[t] * trace
        S, A, L, G, adv = S[real], A[real], L[real], (adv + V[:-1])[real], adv[real]
        for i in (i for _ in range(8) for i in torch.randperm(len(A)).chunk(4)):
            d, w = Categorical(logits=pi(S[i])), (adv[i] - adv[i].mean()) / (adv[i].std() + 1e-8)
            ratio = (d.log_prob(A[i]) - L[i]).exp()
            loss = torch.max(-w * ratio, -w * ratio.clamp(0.8, 1.2)) - 0.01 * d.entropy()
            adam.zero_grad()
            (loss + 0.25 * (v(S[i])[:, 0] - G[i]) ** 2).mean().backward()
            nn.utils.clip_grad_norm_(adam.param_groups[0]["params"], 0.5)
            adam.step()
    return types.SimpleNamespace(
        act=lambda s: pi(torch.tensor(s)).argmax().numpy(),
        value=lambda s: 10 * v(torch.tensor(s)).detach().numpy(),
    )


def one_env_ppo(env_id, gamma, steps, seed):
    """One plain env and full batches. It keeps its critic to itself."""
    torch.manual_seed(seed)
    env = gym.make(env_id)
    width = env.observation_space.shape[0]
    pi, v = mlp(width, env.action_space.n), mlp(width, 1)
    adam, (s, _) = torch.optim.Adam([*pi.parameters(), *v.parameters()]), env.reset(seed=seed)
    for start in range(0, steps, 256):
        adam.param_groups[0]["lr"], rows = 3e-3 * (1 - start / steps), []
        with torch.no_grad():
            for _ in range(256):
                a = torch.multinomial(pi(torch.tensor(s)).softmax(0), 1).item()
                s2, r, done, cut, _ = env.step(a)
                rows.append((s, a, np.float32(r / 10), s2, done, done or cut))
                s = env.reset()[0] if done or cut else s2
            S, A, R, S2, D, E = (torch.tensor(np.array(column)) for column in zip(*rows))
            old, adv = Categorical(logits=pi(S)).log_prob(A), R + gamma * ~D * v(S2)[:, 0] - v(S)[:, 0]
            for t in range(254, -1, -1):
                adv[t] += gamma * 0.9 * ~E[t] * adv[t + 1]
            G, adv = adv + v(S)[:, 0], (adv - adv.mean()) / (adv.std() + 1e-8)
        for _ in range(10):
            ratio = (Categorical(logits=pi(S)).log_prob(A) - old).exp()
            adam.zero_grad()
            ((v(S)[:, 0] - G) ** 2 - torch.min(ratio * adv, ratio.clamp(0.8, 1.2) * adv)).mean().backward()
            adam.step()
    return types.SimpleNamespace(act=lambda s: int(pi(torch.tensor(s)).argmax()))


def fixed_sac(env_id, gamma, steps, seed):
    """A temperature of 0.2 throughout, so its values include entropy. Its critics see the env's own units."""
    torch.manual_seed(seed)
    env, memory = gym.make(env_id), []
    env.action_space.seed(seed)
    low, high = torch.tensor(env.action_space.low), torch.tensor(env.action_space.high)
    width, count = env.observation_space.shape[0], len(low)
    pi, qs = mlp(width, 2 * count, nn.ReLU), nn.ModuleList(mlp(width + count, 1, nn.ReLU) for _ in range(2))
    slow = copy.deepcopy(qs)
    pi_adam, q_adam = torch.optim.Adam(pi.parameters(), 1e-3), torch.optim.Adam(qs.parameters(), 3e-3)

    def draw(s, loudness=1):
        mean, log_std = pi(s).chunk(2, -1)
        log_std, noise = -5 + 3.5 * (log_std.tanh() + 1), loudness * torch.randn_like(mean)
        a = (mean + log_std.exp() * noise).tanh()
        log_p = -(noise**2) / 2 - log_std - math.log(2 * math.pi) / 2 - (1 - a**2 + 1e-6).log()
        return low + (high - low) * (a + 1) / 2, log_p.sum(-1)

    def soft(critics, s):
        a, log_p = draw(s)
        return torch.min(*(q(torch.cat([s, a], -1))[..., 0] for q in critics)) - 0.2 * log_p

    s, _ = env.reset(seed=seed)
    for t in range(steps):
        a = env.action_space.sample() if t < 250 else draw(torch.tensor(s))[0].detach().numpy()
        s2, r, done, cut, _ = env.step(a)
        memory.append((s, a, r, s2, done))
        s = env.reset()[0] if done or cut else s2
        if t >= 250:
            S, A, R, S2, D = (torch.tensor(np.array(c)).float() for c in zip(*random.sample(memory, 100)))
            y = R + gamma * (1 - D) * soft(slow, S2).detach()
            q_adam.zero_grad()
            sum((q(torch.cat([S, A], 1))[:, 0] - y).square().mean() for q in qs).backward()
            q_adam.step()
            pi_adam.zero_grad()
            (-soft(qs, S).mean()).backward()
            pi_adam.step()
            for a, b in zip(slow.parameters(), qs.parameters()):
                a.data.lerp_(b.data, 0.02)
    return types.SimpleNamespace(
        act=lambda s: draw(torch.tensor(s), 0)[0].detach().numpy(),
        value=lambda s: soft(qs, torch.tensor(s).expand(500, -1)).mean().item(),
    )
