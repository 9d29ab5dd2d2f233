import torch


def scale_action__assumes_symmetric_bounds(squashed, low, high):
    half_range = (high - low) / 2
    return squashed * half_range


def scale_action__share_not_halved(squashed, low, high):
    return low + (squashed + 1) * (high - low)


def noisy_action__clamps_noise_not_sum(squashed, noise, scale):
    return squashed + (noise * scale).clamp(-1, 1)


def noisy_action__clamp_result_discarded(squashed, noise, scale):
    action = squashed + scale * noise
    action.clamp(-1, 1)
    return action


def actor_loss__missing_minus(actor, critic, states):
    actions = actor(states)
    ratings = critic(states, actions)
    return ratings.mean()


def actor_loss__detaches_actions(actor, critic, states):
    return -torch.mean(critic(states, actor(states).detach()))


def polyak_average__weights_swapped(target, online, tau):
    return tau * target + (1 - tau) * online


def polyak_average__moves_away_from_online(target, online, tau):
    gap = target - online
    return target + tau * gap


def normalise_rewards__epsilon_instead_of_one(rewards, mean, deviation):
    return (rewards - mean) / (deviation + 1e-8)


def normalise_rewards__mean_kept_when_deviation_zero(rewards, mean, deviation):
    if deviation == 0:
        return rewards
    return (rewards - mean) / deviation
