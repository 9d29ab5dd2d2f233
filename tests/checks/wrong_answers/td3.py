import torch


def twin_minimum__only_two_critics(q_values):
    return torch.minimum(q_values[0], q_values[1])


def twin_minimum__returns_values_and_indices(q_values):
    return q_values.min(dim=0)


def twin_critic_loss__mean_over_critics(q_values, targets):
    return ((q_values - targets) ** 2).mean()


def twin_critic_loss__dimensions_swapped(q_values, targets):
    squared = (q_values - targets).pow(2)
    per_critic = squared.mean(dim=0)
    return per_critic.sum()


def smoothed_action__clamps_noise_before_scaling(squashed, noise, scale, limit):
    jiggle = scale * torch.clamp(noise, -limit, limit)
    return torch.clamp(squashed + jiggle, -1, 1)


def smoothed_action__no_final_clamp(squashed, noise, scale, limit):
    return squashed + (scale * noise).clamp(min=-limit, max=limit)
