import torch


def clipped_loss__minimum_before_advantage(log_probs, old_log_probs, advantages, clip):
    ratio = torch.exp(log_probs - old_log_probs)
    clipped = torch.clamp(ratio, 1 - clip, 1 + clip)
    return -(torch.minimum(ratio, clipped) * advantages).mean()


def clipped_loss__ratio_of_logs(log_probs, old_log_probs, advantages, clip):
    rho = log_probs / old_log_probs
    first = rho * advantages
    second = rho.clamp(1 - clip, 1 + clip) * advantages
    return -torch.mean(torch.min(first, second))


def approximate_kl__ratio_upside_down(log_probs, old_log_probs):
    log_ratio = old_log_probs - log_probs
    return (log_ratio.exp() - 1 - log_ratio).mean()


def approximate_kl__no_mean(log_probs, old_log_probs):
    ratio = torch.exp(log_probs) / torch.exp(old_log_probs)
    return ratio - 1 - torch.log(ratio)


def clip_fraction__upper_side_only(log_probs, old_log_probs, clip):
    ratio = (log_probs - old_log_probs).exp()
    return (ratio - 1 > clip).float().mean()


def clip_fraction__compares_log_ratio(log_probs, old_log_probs, clip):
    distance = torch.abs(log_probs - old_log_probs)
    outside = distance > clip
    return outside.sum() / len(outside)


def standardise__lone_value_becomes_zero(values):
    if (values == values[0]).all():
        return torch.zeros_like(values)
    if len(values) == 1:
        return values
    return (values - values.mean()) / values.std()


def standardise__epsilon_trusted_for_lone_value(values):
    return (values - values.mean()) / (values.std() + 1e-8)
