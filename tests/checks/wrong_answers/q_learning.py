import numpy as np


def q_learning_target__argmax_instead_of_max(reward, next_q, terminated, gamma):
    if terminated:
        return reward
    return reward + gamma * np.argmax(next_q)


def q_learning_target__best_starts_at_zero(reward, next_q, terminated, gamma):
    best = 0
    if not terminated:
        for value in next_q:
            if value > best:
                best = value
    return reward + gamma * best


def sarsa_target__ignores_terminated(reward, next_q, next_action, terminated, gamma):
    return reward + gamma * next_q[next_action]


def sarsa_target__no_discount(reward, next_q, next_action, terminated, gamma):
    target = reward if terminated else reward + next_q[next_action]
    return float(target)


def update_entry__updates_a_copy(q, state, action, target, step_size):
    entry = q[state, action]
    error = target - entry
    entry += step_size * error
    return error


def update_entry__error_measured_after_move(q, state, action, target, step_size):
    q[state][action] = q[state][action] + step_size * (target - q[state][action])
    return target - q[state][action]


def double_q_target__value_read_from_choosing_table(reward, choosing_q, judging_q, terminated, gamma):
    if terminated:
        return reward
    action = np.argmax(choosing_q)
    return reward + gamma * choosing_q[action]


def double_q_target__ignores_terminated(reward, choosing_q, judging_q, terminated, gamma):
    next_value = judging_q[choosing_q.argmax()]
    return float(reward + gamma * next_value)
