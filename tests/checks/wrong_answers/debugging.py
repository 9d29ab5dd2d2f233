import math

import torch


def exact_values__elementwise_product(transitions, rewards, gamma):
    values = torch.zeros_like(rewards)
    for _ in range(1000):
        values = rewards + gamma * transitions * values
    return values


def exact_values__one_instead_of_identity(transitions, rewards, gamma):
    return torch.linalg.solve(1 - gamma * transitions, rewards)


def value_bounds__only_endless_episodes(lowest, highest, gamma):
    return lowest / (1 - gamma), highest / (1 - gamma)


def value_bounds__assumes_positive_rewards(lowest, highest, gamma):
    least = lowest
    most = highest / (1 - gamma)
    return (least, most)


def entropy_share__nan_at_zero_probability(probabilities):
    entropy = -(probabilities * probabilities.log()).sum(dim=1)
    return entropy.mean() / math.log(probabilities.shape[1])


def entropy_share__divides_by_log_of_batch_size(probabilities):
    terms = torch.where(probabilities > 0, -probabilities * torch.log(probabilities), 0.0)
    most = math.log(len(probabilities))
    return terms.sum(dim=1).mean() / most


def saturated_share__margin_not_scaled_by_range(actions, low, high, margin):
    distance = torch.minimum(actions - low, high - actions)
    return (distance <= margin).float().mean(dim=0)


def saturated_share__averages_over_dimensions_too(actions, low, high, margin):
    gap = margin * (high - low)
    near_low = actions <= low + gap
    near_high = actions >= high - gap
    return (near_low | near_high).float().mean()


def dead_share__all_along_units(activations):
    dead = (activations == 0).all(dim=1)
    return dead.float().mean()


def dead_share__share_of_zero_entries(activations):
    return (activations == 0).sum() / activations.numel()
