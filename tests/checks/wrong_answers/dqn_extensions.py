import torch


def taken_q(q_values, actions):
    return q_values[torch.arange(len(actions)), actions]


def double_q_value__argmax_without_dim(next_q_online, next_q_target):
    best = torch.argmax(next_q_online)
    return next_q_target[torch.arange(len(next_q_target)), best]


def double_q_value__gather_left_as_column(next_q_online, next_q_target):
    actions = next_q_online.argmax(dim=1, keepdim=True)
    return next_q_target.gather(1, actions)


def join_heads__mean_over_whole_batch(values, advantages):
    return values[:, None] + advantages - advantages.mean()


def join_heads__values_not_a_column(values, advantages):
    centred = advantages - torch.mean(advantages, dim=1, keepdim=True)
    return values + centred


def n_step_return__drops_reward_of_ending_step(rewards, ended, gamma):
    batch, n = rewards.shape
    result = torch.zeros(batch)
    for b in range(batch):
        for t in range(n):
            if ended[b, t]:
                break
            result[b] += gamma**t * rewards[b, t]
    return result


def n_step_return__ending_forgotten_after_one_step(rewards, ended, gamma):
    total = torch.zeros(rewards.shape[0])
    alive = torch.ones(rewards.shape[0])
    for k in range(rewards.shape[1]):
        total = total + alive * gamma**k * rewards[:, k]
        alive = (~ended[:, k]).float()
    return total


def replay_priority__no_abs(td_errors, exponent, floor):
    return (td_errors + floor) ** exponent


def replay_priority__floor_outside_power(td_errors, exponent, floor):
    size = torch.abs(td_errors)
    return size.pow(exponent) + floor


def importance_weights__normalised_by_sum(probabilities, correction):
    weights = (1 / probabilities) ** correction
    return weights / weights.sum()


def importance_weights__max_taken_before_power(probabilities, correction):
    inverse = 1.0 / probabilities
    largest = torch.max(inverse)
    return inverse**correction / largest
