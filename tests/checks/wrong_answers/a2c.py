import torch


def td_errors(rewards, values, next_values, terminated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values) - values


def td_errors__termination_also_drops_value(rewards, values, next_values, terminated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values - values)


def td_errors__mask_not_negated(rewards, values, next_values, terminated, gamma):
    mask = terminated.float()
    target = rewards + gamma * next_values * mask
    return target - values


def gae__truncation_stops_bootstrap(rewards, values, next_values, terminated, truncated, gamma, lam):
    done = terminated | truncated
    deltas = td_errors(rewards, values, next_values, done, gamma)
    advantages = torch.zeros_like(rewards)
    running = torch.zeros(rewards.shape[1])
    for t in reversed(range(len(rewards))):
        running = deltas[t] + gamma * lam * running * (~done[t])
        advantages[t] = running
    return advantages


def gae__trace_cut_by_next_rows_flag(rewards, values, next_values, terminated, truncated, gamma, lam):
    delta = td_errors(rewards, values, next_values, terminated, gamma)
    keep = 1 - (terminated | truncated).float()
    adv = delta.clone()
    for t in range(rewards.shape[0] - 2, -1, -1):
        adv[t] = delta[t] + gamma * lam * keep[t + 1] * adv[t + 1]
    return adv


def value_targets__detaches_only_values(advantages, values):
    return advantages + values.detach()


def value_targets__detach_result_discarded(advantages, values):
    labels = values + advantages
    labels.detach()
    return labels


def advantage_loss__missing_minus(log_probs, advantages):
    return torch.mean(log_probs * advantages.detach())


def advantage_loss__advantages_not_detached(log_probs, advantages):
    losses = -log_probs * advantages
    return losses.mean()


def categorical_entropy__log_of_zero_probability(logits):
    p = torch.softmax(logits, dim=1)
    return -(p * torch.log(p)).sum(dim=1)


def categorical_entropy__where_leaves_nan_gradient(logits):
    probs = logits.softmax(dim=-1)
    terms = torch.where(probs > 0, probs * probs.log(), torch.zeros_like(probs))
    return -terms.sum(dim=-1)
