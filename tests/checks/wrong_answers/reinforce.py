import math

import torch

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def returns_to_go__left_reversed(rewards, gamma):
    returns = []
    running = 0.0
    for r in reversed(rewards.tolist()):
        running = r + gamma * running
        returns.append(running)
    return torch.tensor(returns)


def returns_to_go__discount_does_not_restart(rewards, gamma):
    steps = len(rewards)
    out = torch.zeros(steps)
    for t in range(steps):
        for k in range(t, steps):
            out[t] += gamma**k * rewards[k]
    return out


def categorical_log_prob__log_of_softmax_underflows(logits, actions):
    probs = torch.softmax(logits, dim=1)
    chosen = probs[torch.arange(len(actions)), actions]
    return torch.log(chosen)


def categorical_log_prob__gather_left_as_column(logits, actions):
    return torch.log_softmax(logits, dim=-1).gather(1, actions.unsqueeze(1))


def reinforce_loss__weights_not_detached(log_probs, weights, episodes):
    return -(log_probs * weights).sum() / episodes


def reinforce_loss__missing_minus(log_probs, weights, episodes):
    total = torch.sum(log_probs * weights.detach())
    return total / episodes


def gaussian_log_prob__not_summed_over_components(actions, mean, std):
    return -((actions - mean) ** 2) / (2 * std**2) - torch.log(std) - LOG_ROOT_TWO_PI


def gaussian_log_prob__constant_counted_once(actions, mean, std):
    z = (actions - mean) / std
    per_component = -0.5 * z**2 - std.log()
    return per_component.sum(dim=1) - LOG_ROOT_TWO_PI
