import numpy as np


def iqm__empty_slice_below_four_scores(scores):
    ordered = np.sort(scores)
    k = len(ordered) // 4
    return float(ordered[k:-k].mean())


def iqm__upper_cut_rounded_wrongly(scores):
    ordered = sorted(scores)
    n = len(ordered)
    middle = ordered[n // 4 : 3 * n // 4] if n >= 4 else ordered
    return sum(middle) / len(middle)


def probability_of_improvement__ties_count_nothing(first, second):
    a = np.array(first)[:, None]
    b = np.array(second)
    return float((a > b).mean())


def probability_of_improvement__pairs_runs_with_zip(first, second):
    points = []
    for x, y in zip(first, second):
        if x > y:
            points.append(1)
        elif x == y:
            points.append(0.5)
        else:
            points.append(0)
    return sum(points) / len(points)


def resample__ignores_rng(scores, rng):
    return np.random.choice(scores, size=len(scores), replace=True)


def resample__never_draws_last_score(scores, rng):
    n = len(scores)
    indices = rng.integers(0, n - 1, size=n)
    return scores[indices]


def percentile_interval__tail_not_halved(estimates, confidence):
    low = np.quantile(estimates, 1 - confidence)
    high = np.quantile(estimates, confidence)
    return low, high


def percentile_interval__shares_given_to_percentile(estimates, confidence):
    tail = (1 - confidence) / 2
    low, high = np.percentile(estimates, [tail, 1 - tail])
    return float(low), float(high)
