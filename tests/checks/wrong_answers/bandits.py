import numpy as np


def move_toward__changes_estimates_in_place(estimates, targets, step_size):
    estimates += step_size * (targets - estimates)
    return estimates


def move_toward__share_of_target_not_gap(estimates, targets, step_size):
    return estimates + step_size * targets


def epsilon_greedy_probabilities__ignores_ties(estimates, epsilon):
    n, k = estimates.shape
    probs = np.full((n, k), epsilon / k)
    best = np.argmax(estimates, axis=1)
    probs[np.arange(n), best] += 1 - epsilon
    return probs


def epsilon_greedy_probabilities__best_miss_their_epsilon_share(estimates, epsilon):
    rows = []
    for row in estimates:
        is_best = row == row.max()
        chances = np.ones(len(row)) * epsilon / len(row)
        chances[is_best] = (1 - epsilon) / is_best.sum()
        rows.append(chances)
    return np.array(rows)


def ucb_scores__relies_on_division_by_zero(estimates, counts, t, c):
    return estimates + c * np.sqrt(np.log(t) / counts)


def ucb_scores__infinity_goes_into_bonus_before_c(estimates, counts, t, c):
    safe_counts = np.maximum(counts, 1)
    bonus = np.where(counts == 0, np.inf, np.sqrt(np.log(t) / safe_counts))
    return estimates + c * bonus


def softmax__subtracts_global_max(preferences):
    e = np.exp(preferences - np.max(preferences))
    return e / e.sum(axis=1, keepdims=True)


def softmax__sum_without_keepdims(preferences):
    shifted = preferences - preferences.max(axis=1, keepdims=True)
    exps = np.exp(shifted)
    totals = exps.sum(axis=1)
    return exps / totals


def preference_gradient__marks_whole_columns(probabilities, arms, advantages):
    pulled = np.zeros_like(probabilities)
    pulled[:, arms] = 1
    return advantages[:, None] * (pulled - probabilities)


def preference_gradient__advantages_not_a_column(probabilities, arms, advantages):
    one_hot = np.eye(probabilities.shape[1])[arms]
    return advantages * (one_hot - probabilities)
