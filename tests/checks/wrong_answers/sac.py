import math

import torch
import torch.nn.functional as F


def reparameterise__log_std_used_as_std(mean, log_std, noise):
    return mean + log_std * noise


def reparameterise__treated_as_log_variance(mean, log_std, noise):
    std = torch.exp(0.5 * log_std)
    return noise * std + mean


def squashed_log_prob__epsilon_inside_log(gaussian_log_probs, pre_tanh):
    slope = 1 - torch.tanh(pre_tanh) ** 2
    return gaussian_log_probs - torch.log(slope + 1e-6).sum(dim=1)


def squashed_log_prob__square_forgotten_in_log(gaussian_log_probs, pre_tanh):
    u = pre_tanh
    log_slope = math.log(4) - (u + F.softplus(-2 * u))
    return gaussian_log_probs - log_slope.sum(dim=-1)


def soft_value__adds_log_prob(q_values, log_probs, temperature):
    return q_values + temperature * log_probs


def soft_value__averaged_over_batch(q_values, log_probs, temperature):
    surprise = -log_probs
    return (q_values + temperature * surprise).mean()


def temperature_loss__gap_reversed(log_temperature, log_probs, target_entropy):
    entropy = -log_probs.mean().detach()
    return log_temperature * (target_entropy - entropy)


def temperature_loss__log_probs_not_detached(log_temperature, log_probs, target_entropy):
    gap = -torch.mean(log_probs) - target_entropy
    return log_temperature * gap
