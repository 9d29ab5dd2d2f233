"""The exercises of lesson 1."""

import math

import numpy as np

from rlcourse.algorithms import bandits
from rlcourse.checks import Exercise, Mistake, Workbook, array, number
from rlcourse.checks.families import Family, only_where, same

MOVE_TOWARD = Exercise(
    id="bandits.move_toward",
    function=bandits.move_toward,
    difficulty=1,
    minutes=3,
    prompt="""
        This is the update behind nearly every method in the course. Move each estimate a share `step_size` of
        the way to its target: from 2 toward 10 with a step size of 0.25, you arrive at 4. Return a new array.
    """,
    hints=[
        "How far is it from the estimate to the target?",
        "New estimate = old estimate + step size × surprise.",
    ],
    explanation="""
        The bracket is the surprise. With a step size of 1/n the result is the exact mean of n targets, and
        with a constant one it is a mean that slowly forgets.
    """,
    draw=lambda rng, size: (
        array(rng, size),
        array(rng, size),
        number(rng, 0.1, 0.4) if size % 2 else array(rng, size, low=0.1, high=0.4),
    ),
    alternative=lambda old, new, step: (1 - step) * old + step * new,
    mistakes=[
        Mistake(
            lambda old, new, step: old + step * new,
            "You add a share of the target itself, so the estimate grows for ever. Add a share of the gap.",
            "adds_the_target",
        ),
        Mistake(
            lambda old, new, step: old + step * (old - new),
            "This moves away from the target. The surprise is the target minus the estimate.",
            "moves_away",
        ),
        Mistake(
            lambda old, new, step: step * old + (1 - step) * new,
            "The shares are swapped. A small step size should keep most of the old estimate.",
            "swapped_shares",
        ),
        Mistake(
            lambda old, new, step: old + step * abs(new - old),
            "You add the size of the gap, so an estimate can only rise. Keep the gap's sign.",
            "unsigned_gap",
        ),
        Mistake(
            lambda old, new, step: (old + new) * step,
            "You scale the estimate and the target alike. The estimate should keep a share of `1 - "
            "step_size`.",
            "scales_both",
        ),
        Mistake(
            lambda old, new, step: (1 - step) * old + new,
            "The whole target is added. It should get only a share `step_size`.",
            "whole_target",
        ),
        Mistake(
            lambda old, new, step: old + step * np.sign(new - old),
            "You move a distance of `step_size`. Move that share of the gap.",
            "fixed_distance",
        ),
        Mistake(
            lambda old, new, step: (old + new) / 2, "You always move halfway. Use `step_size`.", "halfway"
        ),
        Mistake(
            lambda old, new, step: old * step + new,
            "`step_size` multiplies the estimate, and the whole target is added. It should multiply the gap "
            "between them.",
            "scales_the_estimate",
        ),
        Mistake(
            lambda old, new, step: step * (new - old),
            "That is the change. Add it to the estimate.",
            "change_only",
        ),
    ],
)


def draw_estimates(rng: np.random.Generator, size: int) -> tuple:
    estimates = array(rng, size, size + 2)
    if size >= 2:  # a tie for best
        estimates[0, -2:] = 3.5
    if size >= 4:  # all below zero, and three tied
        estimates[1] -= 4
        estimates[2, :3] = 3.5
    if size == 6:  # untried arms, as UCB scores them
        estimates[3, 1:3] = np.inf
    return estimates, 0.0 if size == 7 else number(rng, 0.1, 0.4)


def tied(estimates: np.ndarray) -> np.ndarray:
    return np.asarray(estimates == estimates.max(axis=1, keepdims=True))


def shared(estimates: np.ndarray) -> np.ndarray:
    return np.asarray(tied(estimates) / tied(estimates).sum(axis=1, keepdims=True))


EPSILON_GREEDY = Exercise(
    id="bandits.epsilon_greedy_probabilities",
    function=bandits.epsilon_greedy_probabilities,
    difficulty=2,
    minutes=10,
    prompt="""
        With chance `epsilon` the player pulls any arm at random, the best included. Otherwise it pulls the
        best, and where several tie, each is equally likely. Return the chance of each arm. For estimates `[1,
        3, 3, 0]` and an epsilon of 0.2, that is `[0.05, 0.45, 0.45, 0.05]`. An estimate may be `np.inf`.
    """,
    hints=[
        "Every arm gets `epsilon / K`. Who shares the remaining `1 - epsilon`?",
        "Comparing with `max(axis=1, keepdims=True)` marks all the best arms of each row.",
    ],
    explanation="""
        `argmax` names only the first of several equal arms, so we compare with the maximum instead. At the
        start every estimate is equal, so ties are the normal case and not a corner.
    """,
    draw=draw_estimates,
    alternative=lambda q, epsilon: epsilon * np.ones_like(q) / q.shape[1] + (1 - epsilon) * shared(q),
    mistakes=[
        Mistake(
            lambda q, e: e / q.shape[1] + (1 - e) * np.eye(q.shape[1])[q.argmax(axis=1)],
            "`argmax` gives a tie to the first arm. Share the greedy chance among all the best arms.",
            "first_of_ties",
        ),
        Mistake(
            lambda q, e: e / q.shape[1] + (1 - e) * tied(q),
            "Each tied arm gets the whole greedy chance, so that row sums to more than 1. Divide by the "
            "number of ties.",
            "ties_not_shared",
        ),
        Mistake(
            lambda q, e: np.where(tied(q), (1 - e) * shared(q), e / (~tied(q)).sum(axis=1, keepdims=True)),
            "You explore among the other arms only. A random pull can land on the best arm too.",
            "explores_others_only",
        ),
        Mistake(
            lambda q, e: (1 - e) / q.shape[1] + e * shared(q),
            "Epsilon is the chance of exploring. You have it as the chance of being greedy.",
            "epsilon_reversed",
        ),
        Mistake(
            lambda q, e: np.where(tied(q), (1 - e) * shared(q), e / q.shape[1]),
            "The best arms miss their share of the random pulls. Every arm gets `epsilon / K`, on top of any "
            "greedy chance.",
            "best_not_explored",
        ),
        Mistake(
            lambda q, e: e / len(q) + (1 - e) * shared(q),
            "You spread epsilon over the number of rows. The arms are the columns: `estimates.shape[1]`.",
            "divides_by_rows",
        ),
        Mistake(
            lambda q, e: e / q.shape[1] + (1 - e) * (q == q.max()) / (q == q.max()).sum(),
            "You look for the best of the whole array. Each row is its own problem, with its own best arms.",
            "one_maximum_for_all",
        ),
        Mistake(
            lambda q, e: e / (q.shape[1] - 1) + (1 - e) * shared(q),
            "You spread epsilon over K - 1 arms. A random pull can land on any of the K.",
            "one_arm_too_few",
        ),
        Family(
            lambda q, e: np.where(tied(q), (1 - e + e / q.shape[1]) * shared(q), e / q.shape[1]),
            "Rows with one best arm are right, and rows with a tie are not. Mark every arm that `==` the "
            "row's maximum, and divide the greedy chance among them.",
            "wrong_on_ties",
            shows=only_where(lambda q, e: (tied(q).sum(axis=1) > 1)[:, None]),
        ),
        Family(
            lambda q, e: np.where(tied(q), 1 - e, e / q.shape[1]),
            "Your rows do not sum to 1. Together the K arms share `epsilon`, and the best of them also share "
            "`1 - epsilon`.",
            "not_chances",
            shows=lambda mine, *_: not same(mine.sum(axis=1), 1),
        ),
        Family(
            lambda q, e: np.where(np.eye(q.shape[1])[q.argmax(axis=1)], 1 - e, e / (q.shape[1] - 1)),
            "An arm that is not the best should get exactly `epsilon / K`, since a random pull can land on "
            "any arm.",
            "wrong_random_share",
            shows=lambda mine, right, q, e: not same(mine[~tied(q)], right[~tied(q)]) or not e,
        ),
        Mistake(
            lambda q, e: (
                e / q.shape[1] + (1 - e) * np.eye(q.shape[1])[q.argmax(axis=1)].max(axis=0) + 0 * q.clip(0, 1)
            ),
            "`[:, best]` marks every row's best arm in all the rows. Compare each row with its own maximum.",
            "columns_for_all_rows",
        ),
        Mistake(
            lambda q, e: e + (1 - e) * shared(q),
            "Each arm gets the whole of epsilon. The K arms share it.",
            "epsilon_for_each",
        ),
        Mistake(
            lambda q, e: e / q.shape[1] + shared(q),
            "The best arms share a chance of 1, so rows sum to more than 1. They should share `1 - epsilon`.",
            "greedy_share_is_one",
        ),
    ],
)


def draw_counts(rng: np.random.Generator, size: int) -> tuple:
    counts = rng.integers(2, 9, (size, size + 1))
    if size >= 2:
        counts[0, :2] = 0, 1
    t, c = int(rng.integers(20, 90)), 0.0 if size == 6 else number(rng, 1.5, 3)
    if size == 5:  # the first step of all
        counts, t = 0 * counts, 1
    return array(rng, size, size + 1), counts, t, c


def untried_first(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 0, scores, np.inf)


UCB_SCORES = Exercise(
    id="bandits.ucb_scores",
    function=bandits.ucb_scores,
    difficulty=2,
    minutes=7,
    prompt=r"""
        Score each arm by how good it might still be: its estimate plus $c \sqrt{\ln t / n}$, where $n$ is how
        often it has been pulled. An arm that has never been pulled scores `np.inf`, even when $t$ is 1 or
        $c$ is 0.
    """,
    hints=[
        "`np.log` is the natural logarithm.",
        "`np.where` computes both branches, so keep the divisor above zero with `np.maximum`.",
    ],
    explanation=r"""
        The bonus shrinks like the error of a mean, as $1/\sqrt n$. The slowly growing $\ln t$ ensures that no
        arm is written off for ever. An infinite score makes the player try everything once.
    """,
    draw=draw_counts,
    alternative=lambda q, n, t, c: untried_first(q + c * (math.log(t) / n.clip(min=1)) ** 0.5, n),
    mistakes=[
        Mistake(
            lambda q, n, t, c: q + c * np.sqrt(np.log(t) / np.maximum(n, 1)),
            "An untried arm gets an ordinary bonus, so it may never be tried. Give it infinity.",
            "untried_is_finite",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + np.sqrt(c * np.log(t) / n), n),
            "`c` belongs outside the square root.",
            "c_inside_root",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(t / n), n),
            "The logarithm is missing. Without it the bonus grows so fast that the player never settles.",
            "no_logarithm",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.log(t) / n, n),
            "The square root is missing. Uncertainty shrinks with the root of the count.",
            "no_root",
        ),
        Mistake(
            lambda q, n, t, c: q + c * np.sqrt(np.log(t) / n),
            "Dividing by a count of 0 gives infinity only by luck: when `t` is 1 or `c` is 0 it gives NaN. "
            "Set untried arms to `np.inf` yourself.",
            "bare_division",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(np.log(t) / (n + 1)), n),
            "You add 1 to every count, which changes the bonus of tried arms too. Use `np.maximum(counts, "
            "1)`.",
            "adds_one_to_counts",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(np.log(t / n)), n),
            "The logarithm is of `t` alone. Divide by the count afterwards.",
            "log_of_the_ratio",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(np.log(t)) / n, n),
            "The count belongs inside the square root.",
            "count_outside_root",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(2 * np.log(t) / n), n),
            "Some books put a 2 under the root. Here `c` does that job.",
            "extra_two",
        ),
        Mistake(
            lambda q, n, t, c: untried_first(q + c * np.sqrt(np.log(n) / t), n),
            "`t` and the count have changed places. The bonus should shrink as an arm is pulled.",
            "t_and_n_swapped",
        ),
        Mistake(
            lambda q, n, t, c: q + c * np.sqrt(t / n),
            "The logarithm of `t` is missing. Also give untried arms `np.inf` outright.",
            "no_logarithm_unguarded",
        ),
        Mistake(
            lambda q, n, t, c: q + c * np.log(t) / n,
            "The square root is missing. Also give untried arms `np.inf` outright.",
            "no_root_unguarded",
        ),
        Mistake(
            lambda q, n, t, c: q + np.sqrt(c * np.log(t) / n),
            "`c` belongs outside the root. Also give untried arms `np.inf` outright.",
            "c_inside_root_unguarded",
        ),
        Mistake(
            lambda q, n, t, c: q + np.sqrt(np.log(t) / n),
            "The bonus is not multiplied by `c`. Also give untried arms `np.inf` outright.",
            "no_c_unguarded",
        ),
        Family(
            lambda q, n, t, c: np.where(n > 0, q + c * np.sqrt(np.log(t) / n), 0),
            "Tried arms are right. An untried arm must score `np.inf` whatever `t` and `c` are, so set that "
            "last.",
            "untried_not_infinite",
            shows=only_where(lambda q, n, *_: n == 0),
        ),
        Family(
            lambda q, n, t, c: np.where(n > 0, np.inf, q),
            "The arms that have been tried score infinity. It is for those with a count of 0.",
            "tried_is_infinite",
            shows=lambda mine, right, q, n, *_: np.isinf(mine[n > 0]).all(),
        ),
    ],
)


def draw_preferences(rng: np.random.Generator, size: int) -> tuple:
    preferences = array(rng, size, size + 1)
    if size >= 4:
        preferences[0] += 1000
    if size >= 6:  # a row that is all far below zero, and one that spans both extremes
        preferences[1] -= 1000
        preferences[2, :2] = -1000, 1000
    return (preferences,)


def by_row(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


SOFTMAX = Exercise(
    id="bandits.softmax",
    function=bandits.softmax,
    difficulty=2,
    minutes=7,
    prompt="""
        Turn each row of preferences into chances in proportion to their exponentials. It must work for any
        preferences from -1,000 to 1,000, in one row or in different ones, although `np.exp(1000)` overflows.
    """,
    hints=[
        "What happens to the chances if you add the same number to a whole row?",
        "Subtract each row's own largest preference first.",
    ],
    explanation="""
        A shift multiplies every exponential in the row by one factor, which cancels. After subtracting the
        row's maximum, the largest weight is exactly 1, so nothing overflows and the sum is never zero.
    """,
    draw=draw_preferences,
    alternative=lambda h: np.exp(h - np.logaddexp.reduce(h, axis=1)[:, None]),
    mistakes=[
        Mistake(
            lambda h: by_row(np.exp(h)),
            "Right for small preferences, but `exp(1000)` is infinite. Shift each row first.",
            "overflows",
        ),
        Mistake(
            lambda h: by_row(np.exp(h - h.max())),
            "You subtract the largest of all the rows, so the other rows round to 0 / 0. Use each row's own.",
            "one_maximum_for_all",
        ),
        Mistake(
            lambda h: by_row(h),
            "Preferences can be negative, so they cannot be used as weights. Exponentiate them.",
            "no_exponential",
        ),
        Mistake(
            lambda h: by_row(np.exp(h - h.mean(axis=1, keepdims=True))),
            "Subtracting the mean still overflows on a row such as `[-1000, 1000]`. Subtract the row's "
            "largest.",
            "subtracts_the_mean",
        ),
        Mistake(
            lambda h: np.exp(h) / np.exp(h).sum(),
            "You divide by the sum of the whole array. Use each row's own, and shift each row so that "
            "nothing overflows.",
            "sums_the_array",
        ),
        Mistake(
            lambda h: np.exp(h - h.max()) / np.exp(h - h.max()).sum(),
            "You take one softmax over the whole array. Each row needs its own maximum and its own sum.",
            "softmax_of_the_array",
        ),
        Mistake(
            lambda h: bandits.softmax(h.T).T,
            "Your softmax runs down the columns. Each row should sum to 1, so use `axis=1`.",
            "down_the_columns",
        ),
        Family(
            lambda h: by_row(np.exp(h.clip(-500, 500))),
            "Right for small preferences, but not for extreme ones. Subtracting each row's largest changes "
            "no chance, and is always safe.",
            "wrong_at_extremes",
            shows=only_where(lambda h: abs(h).max(axis=1, keepdims=True) > 100),
        ),
        Family(
            lambda h: np.exp(h - h.max(axis=1, keepdims=True)) / np.exp(h).sum(axis=1, keepdims=True),
            "Your rows do not sum to 1. Shift each row by its largest, and divide its exponentials by their "
            "own sum.",
            "not_chances",
            shows=lambda mine, *_: not same(mine.sum(axis=1), 1),
        ),
        Mistake(
            lambda h: bandits.softmax(h / 1000),
            "Dividing the preferences changes the chances. Subtracting one number from a whole row does not.",
            "divides_to_shrink",
        ),
        Mistake(
            lambda h: np.exp(h - h.max(axis=1, keepdims=True)),
            "These are weights, and not yet chances. Divide each row by its sum.",
            "not_normalised",
        ),
    ],
)


def draw_pulls(rng: np.random.Generator, size: int) -> tuple:
    return (
        bandits.softmax(array(rng, size, size + 2, low=-1, high=1)),
        rng.integers(size + 2, size=size),
        array(rng, size),
    )


def pulled(probabilities: np.ndarray, arms: np.ndarray) -> np.ndarray:
    return np.eye(probabilities.shape[1])[arms]


PREFERENCE_GRADIENT = Exercise(
    id="bandits.preference_gradient",
    function=bandits.preference_gradient,
    difficulty=3,
    minutes=8,
    prompt="""
        After one pull, each preference moves by its `advantage`, which is the reward minus the baseline,
        times (1 if that arm was pulled and 0 if not,
        minus that arm's probability). With chances `[0.5, 0.3, 0.2]`, arm 1 pulled and an advantage of 2,
        that is `[-1, 1.4, -0.4]`.
    """,
    hints=[
        "Build an [N,K] array with a 1 at each pulled arm.",
        "`advantages[:, None]` is a column, which multiplies each row by its own number.",
    ],
    explanation="""
        Each row sums to zero: probability can only be moved from one arm to another. The bracket is the
        gradient of the log of the pulled arm's probability, which lesson 6 turns into a general method.
    """,
    draw=draw_pulls,
    alternative=lambda p, arms, a: ((pulled(p, arms) - p).T * a).T,
    mistakes=[
        Mistake(
            lambda p, arms, a: a[:, None] * pulled(p, arms) * (1 - p),
            "Only the pulled arm moves. The others must move the opposite way, each by its probability.",
            "pulled_arm_only",
        ),
        Mistake(
            lambda p, arms, a: a[:, None] * (p - pulled(p, arms)),
            "The sign is reversed: a good result should raise the pulled arm.",
            "reversed_sign",
        ),
        Mistake(
            lambda p, arms, a: pulled(p, arms) - p,
            "The advantage is missing, so the pulled arm rises even after a bad result.",
            "no_advantage",
        ),
        Mistake(
            lambda p, arms, a: a[:, None] * (1 - p),
            "You treat every arm as pulled. Only the one in `arms` gets the 1.",
            "every_arm_pulled",
        ),
        Mistake(
            lambda p, arms, a: a[:, None] * (pulled(p, arms).max(axis=0) - p),
            "`[:, arms]` marks every row's arm in all the rows. Pair each row with its own, using "
            "`np.arange`.",
            "columns_for_all_rows",
        ),
        Mistake(
            lambda p, arms, a: a[:, None] * (arms[:, None] - p),
            "You use the arm's number as a value. It says which column gets the 1.",
            "arm_number",
        ),
        Family(
            lambda p, arms, a: a[:, None] * np.where(pulled(p, arms), 1 - p, p),
            "The pulled arm is right. Each other arm should move by the advantage times minus its own "
            "probability.",
            "wrong_for_other_arms",
            shows=only_where(lambda p, arms, a: pulled(p, arms) == 0),
        ),
        Family(
            lambda p, arms, a: a[:, None] * np.where(pulled(p, arms), 1, -p),
            "The other arms are right. The pulled arm should move by the advantage times 1 minus its "
            "probability.",
            "wrong_for_pulled_arm",
            shows=only_where(lambda p, arms, a: pulled(p, arms) == 1),
        ),
        Mistake(
            lambda p, arms, a: a[:, None] * -p,
            "The 1 for the pulled arm is missing, so every arm moves the same way.",
            "no_arm_pulled",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="01_bandits",
    title="Bandits",
    intro=(
        "You will write three ways to explore, and then race them. N is the number of problems played at "
        "once, and K the number of arms."
    ),
    setup="import numpy as np",
    exercises=[MOVE_TOWARD, EPSILON_GREEDY, UCB_SCORES, SOFTMAX, PREFERENCE_GRADIENT],
    finale_text=(
        "Your functions now play 300 ten-armed bandits. Random pulls earn 0, and always pulling the best "
        "arm earns about 1.54."
    ),
    finale_code="""
        from rlcourse.algorithms import bandits

        mine = {
            "move_toward": move_toward,
            "epsilon_greedy_probabilities": epsilon_greedy_probabilities,
            "ucb_scores": ucb_scores,
            "preference_gradient": preference_gradient,
        }
        earned = {}
        for method in ("epsilon", "ucb", "gradient"):
            history = bandits.play(bandits.Config(method=method, problems=300), **mine)
            earned[method] = history.rewards[:, -100:].mean()
            print(f"{method:8} earns {earned[method]:.2f} a pull by the end")
    """,
    finale_asserts="assert min(earned.values()) > 1.2",
    experiment=(
        "Let the arms change as you play, with `bandits.Config(drift=0.03)`. Is it now better to keep the "
        "exact mean (`step_size=None`) or to forget (`step_size=0.1`)?"
    ),
    experiment_code="""
        for step_size in (None, 0.1):
            config = bandits.Config(drift=0.03, step_size=step_size, problems=300, steps=3000)
            earned[step_size] = bandits.play(config, **mine).best[:, -500:].mean()
            print(f"step size {step_size}: the best arm {earned[step_size]:.0%} of the time")
        assert earned[0.1] > earned[None] + 0.1
    """,
    experiment_answer=(
        "Forgetting wins. The exact mean gives a pull from long ago the same weight as the latest, so it "
        "keeps backing an arm that used to be good."
    ),
)
