import numpy as np


def discounted_return__discounts_first_reward(rewards, gamma):
    total = 0.0
    discount = 1.0
    for reward in rewards:
        discount *= gamma
        total += discount * reward
    return total


def discounted_return__recursion_runs_forward(rewards, gamma):
    g = 0
    for r in rewards:
        g = r + gamma * g
    return g


def action_values__mean_instead_of_sum(values, transitions, rewards, gamma):
    mean_next = (transitions * values).mean(axis=2)
    return rewards + gamma * mean_next


def action_values__uses_current_state_value(values, transitions, rewards, gamma):
    n_states, n_actions = rewards.shape
    q = np.zeros((n_states, n_actions))
    for s in range(n_states):
        for a in range(n_actions):
            future = 0.0
            for t in range(n_states):
                future += transitions[s, a, t] * values[s]
            q[s, a] = rewards[s, a] + gamma * future
    return q


def state_values__mean_instead_of_sum(q_values, policy):
    return np.mean(q_values * policy, axis=1)


def state_values__sums_over_states(q_values, policy):
    weighted = policy * q_values
    return weighted.sum(axis=0)


def greedy_policy__exact_ties_only(q_values):
    best = q_values == q_values.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)


def greedy_policy__isclose_keeps_relative_tolerance(q_values):
    policy = np.zeros(q_values.shape)
    for s, row in enumerate(q_values):
        tied = np.isclose(row, row.max(), atol=1e-9)
        policy[s, tied] = 1 / tied.sum()
    return policy
