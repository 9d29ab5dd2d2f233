"""The exercises of lesson 15."""

import copy
import math
from collections.abc import Callable

import numpy as np

from rlcourse.checks import Exercise, Mistake, Workbook, array
from rlcourse.checks.families import Family, same
from rlcourse.checks.stages import require
from rlcourse.experiments import statistics


def middle(scores: np.ndarray, dropped: int) -> float:
    return float(scores[dropped : len(scores) - dropped].mean())


def draw_scores(rng: np.random.Generator, size: int) -> tuple:
    scores = array(rng, size + 2 * (size > 2), low=0, high=99)
    if size == 6:  # several runs reach the ceiling, and only some of those are dropped
        scores[1::2] = 100
    return (scores,)


IQM = Exercise(
    id="experiments.iqm",
    function=statistics.iqm,
    difficulty=1,
    minutes=7,
    prompt=(
        "Drop the lowest and the highest quarter of the scores, rounding the number dropped *down*, and "
        "average the rest. With fewer than four scores, nothing is dropped. Leave the caller's array as it "
        "is."
    ),
    hints=[
        "`np.sort` returns a sorted copy.",
        "What does `x[0:-0]` give? Write the end of the slice another way.",
    ],
    explanation=(
        "Slicing to `-quarter` gives an empty array when the quarter is 0, so we count from the front. "
        "`as_scores` only checks the input."
    ),
    draw=draw_scores,
    alternative=lambda x: middle(np.array(sorted(x)), len(x) // 4),
    mistakes=[
        Mistake(
            lambda x: middle(x, len(x) // 4),
            "You drop the first and last scores as they come. Sort them first.",
            "not_sorted",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 : -(len(x) // 4)].mean(),
            "With fewer than four scores your slice ends at -0, and is empty.",
            "minus_zero",
        ),
        Mistake(lambda x: np.median(x), "That is the median. Average the whole middle half.", "median"),
        Mistake(
            lambda x: x.mean(),
            "That is the plain mean. Sort the scores, and drop a quarter from each end first.",
            "plain_mean",
        ),
        Mistake(
            lambda x: middle(np.sort(x), round(len(x) / 4)),
            "You round the quarter to the nearest number. Round it down, with `//`.",
            "rounds_to_nearest",
        ),
        Mistake(
            lambda x: middle(np.sort(x), math.ceil(len(x) / 4)),
            "You round the quarter up. Round it down, with `//`.",
            "rounds_up",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 : 3 * len(x) // 4].mean(),
            "`3 * n // 4` can drop more from the top than from the bottom. End the slice at `n - n // 4`.",
            "uneven_ends",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 : 3 * (len(x) // 4)].mean(),
            "Three rounded quarters fall short of the right end. End the slice at `n - n // 4`.",
            "three_small_quarters",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 :].mean(),
            "You drop only the lowest quarter. Drop the highest too.",
            "keeps_the_top",
        ),
        Mistake(
            lambda x: np.sort(x)[: len(x) - len(x) // 4].mean(),
            "You drop only the highest quarter. Drop the lowest too.",
            "keeps_the_bottom",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 : len(x) - len(x) // 4 + 1].mean(),
            "Your slice keeps one score too many at the top.",
            "one_too_many",
        ),
        Mistake(
            lambda x: x[(x >= np.quantile(x, 0.25)) & (x <= np.quantile(x, 0.75))].mean(),
            "You keep the scores between the quartiles, which is not always the right number of them. Sort, "
            "and drop by position.",
            "between_quartiles",
        ),
        Mistake(
            lambda x: x[(x > np.quantile(x, 0.25)) & (x < np.quantile(x, 0.75))].mean(),
            "You keep the scores strictly between the quartiles, which can leave too few or none. Sort, and "
            "drop by position.",
            "strictly_between_quartiles",
        ),
        Mistake(
            lambda x: np.quantile(x, [0.25, 0.75]).mean(),
            "You average the two quartiles. Average the scores of the middle half.",
            "mean_of_quartiles",
        ),
        Mistake(
            lambda x: middle(np.sort(x), int(len(x) >= 4)),
            "You drop one score from each end. Drop a quarter of them.",
            "drops_one",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 : len(x) - len(x) // 4].sum() / len(x),
            "You divide by the number of all the scores. Divide by the number that are left.",
            "divides_by_all",
        ),
        Mistake(
            lambda x: np.sort(x)[len(x) // 4 + 1 : len(x) - len(x) // 4].mean(),
            "Your slice starts one place late, so one score too many is dropped from the bottom.",
            "drops_one_more",
        ),
    ],
)


def draw_rivals(rng: np.random.Generator, size: int) -> tuple:
    first, second = rng.integers(2, 9, size + 1).astype(float), rng.integers(0, 7, size + 2).astype(float)
    first[:2], second[:2] = (4, 9), (4, 1)  # a tie, and a win
    return first, second


PROBABILITY_OF_IMPROVEMENT = Exercise(
    id="experiments.probability_of_improvement",
    function=statistics.probability_of_improvement,
    difficulty=2,
    minutes=9,
    prompt=(
        "Compare every score of the first method with every score of the second. Return the share of those "
        "pairs that the first wins, with a tie counting half. The two may have different numbers of runs."
    ),
    hints=[
        "A column compared with a row broadcasts to a table of all the pairs.",
        "For once, [N,1] against [M] is what you want.",
    ],
    explanation=(
        "Ties are common wherever scores have a ceiling, such as CartPole's 500. Counting them as half "
        "gives a method a probability of exactly 0.5 against itself."
    ),
    draw=draw_rivals,
    alternative=lambda a, b: np.mean([(np.sign(x - y) + 1) / 2 for x in a for y in b]),
    mistakes=[
        Mistake(
            lambda a, b: (a[:, None] > b).mean(),
            "Ties count as losses, so a method would seem worse than itself.",
            "ties_lose",
        ),
        Mistake(
            lambda a, b: (a[:, None] >= b).mean(),
            "Ties count as wins, so a method would seem better than itself.",
            "ties_win",
        ),
        Mistake(
            lambda a, b: 1 - statistics.probability_of_improvement(a, b),
            "That is the chance that the *second* method wins.",
            "reversed",
        ),
        Mistake(
            lambda a, b: np.mean([(np.sign(x - y) + 1) / 2 for x, y in zip(a, b)]),
            "You pair the runs off one to one. Two methods' seeds have nothing to do with each other, so "
            "compare all the pairs.",
            "pairs_by_seed",
        ),
        Mistake(
            lambda a, b: float(a.mean() > b.mean()),
            "You compare the two means. Compare every run of one with every run of the other.",
            "compares_means",
        ),
        Mistake(
            lambda a, b: statistics.probability_of_improvement(a, b) * len(a) * len(b),
            "That is the number of wins. Divide by the number of pairs.",
            "counts",
        ),
        Mistake(
            lambda a, b: statistics.probability_of_improvement(a, b) * len(b) / len(a),
            "You divide by the first length squared. There are N times M pairs.",
            "first_length_squared",
        ),
        Mistake(
            lambda a, b: statistics.probability_of_improvement(a, b) * len(a) * len(b) / (len(a) + len(b)),
            "You divide by N + M. There are N times M pairs.",
            "adds_the_lengths",
        ),
        Mistake(
            lambda a, b: (a[:, None] >= b).mean() + 0.5 * (a[:, None] == b).mean(),
            "With `>=`, a tie counts as a win and then gets its half too. Use `>`.",
            "ties_counted_twice",
        ),
        Mistake(
            lambda a, b: (a[:, None] > b).sum() / (a[:, None] != b).sum(),
            "You leave the ties out altogether. They stay in the count, as half a win each.",
            "ties_left_out",
        ),
        Mistake(
            lambda a, b: (a[:, None] < b).mean(),
            "You count the pairs that the first method loses. Count its wins, and half of the ties.",
            "losses",
        ),
        Mistake(
            lambda a, b: np.mean([x > y for x, y in zip(a, b)]),
            "You pair the runs off one to one, and give nothing for a tie. Compare all the pairs.",
            "pairs_by_seed_without_ties",
        ),
    ],
)


NO_REPLACEMENT = "No score is ever drawn twice. Without replacement the statistic never changes."
WRONG_SIZE = (
    "The sample has the wrong size. Draw as many scores as there are, or the interval's width is wrong."
)
NEVER_DRAWN = "One score is never drawn. `rng.integers(n)` runs from 0 to n - 1, which is every position."
NOT_SCORES = "You return numbers that are not among the scores. If they are positions, index with them."
IGNORES_RNG = "Your draws do not come from `rng`. Use it and no other generator, so that a seed repeats them."
ONE_SCORE = "You draw one score and repeat it. Draw afresh for each place."


def over_many_draws(answer: Callable[..., np.ndarray], scores: np.ndarray) -> dict:
    """Any way of drawing will do, so look at what 300 draws have in common."""
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    draws = [copy.copy(answer(scores, rng)) for _ in range(300)]
    require(draws[0] is not None, "Nothing is returned. Note that `rng.shuffle` gives None.")
    require(all(np.shape(draw) == scores.shape for draw in draws), WRONG_SIZE)
    require(np.isin(draws, scores).all(), NOT_SCORES)
    require(any(len(set(draw)) < len(draw) for draw in draws), NO_REPLACEMENT)
    require(any(len(set(draw)) > 1 for draw in draws), ONE_SCORE)
    repeats = all(np.array_equal(draw, answer(scores, twin)) for draw in draws[:10])
    require(repeats and len(set(map(tuple, draws))) > 1, IGNORES_RNG)
    require(np.isin(scores, draws).all(), NEVER_DRAWN)
    return {"length": len(draws[0])}


RESAMPLE = Exercise(
    id="experiments.resample",
    function=statistics.resample,
    difficulty=1,
    minutes=7,
    prompt=(
        "Make one pretend experiment: draw as many scores as there are, with replacement, using `rng`. You "
        "need handle only a one-dimensional array."
    ),
    hints=[
        "After each draw, the score goes back in the hat.",
        "Look at `rng.choice`, or index with `rng.integers`.",
    ],
    explanation=(
        "Without replacement you would only shuffle the scores, and every pretend experiment would give "
        "the same statistic. The size must match too, since the width of the interval depends on it."
    ),
    draw=lambda rng, size: (array(rng, size + 3),),
    call=over_many_draws,
    alternative=lambda x, rng: rng.choice(x, len(x)),
    mistakes=[
        Mistake(lambda x, rng: rng.permutation(x), NO_REPLACEMENT, "no_replacement"),
        Mistake(lambda x, rng: rng.choice(x, len(x) // 2), WRONG_SIZE, "too_few"),
        Mistake(lambda x, rng: x[rng.integers(len(x) - 1, size=len(x))], NEVER_DRAWN, "misses_the_last"),
        Mistake(lambda x, rng: rng.integers(len(x), size=len(x)), NOT_SCORES, "returns_positions"),
        Mistake(lambda x, rng: np.random.choice(x, len(x)), IGNORES_RNG, "ignores_rng"),
        Mistake(lambda x, rng: np.full(len(x), rng.choice(x)), ONE_SCORE, "one_score_repeated"),
    ],
)

PERCENTILE_INTERVAL = Exercise(
    id="experiments.percentile_interval",
    function=statistics.percentile_interval,
    difficulty=2,
    minutes=7,
    prompt=(
        "Return the two ends of the range that holds the middle `confidence` share of the estimates. Use "
        "NumPy's usual way of interpolating between them."
    ),
    hints=[
        "For 95%, how much is left out at each end?",
        "`np.quantile` takes shares from 0 to 1, and `np.percentile` takes 0 to 100.",
    ],
    explanation=(
        "What is left out is split between two tails, so a 95% interval runs from 2.5% to 97.5%. It need "
        "not be symmetrical about the estimate, which suits scores with a ceiling."
    ),
    draw=lambda rng, size: (array(rng, 4 * size + 1, low=0, high=99), (0.8, 0.9, 0.95)[size % 3]),
    alternative=lambda x, c: np.percentile(x, [50 - 50 * c, 50 + 50 * c]),
    mistakes=[
        Mistake(
            lambda x, c: tuple(np.quantile(x, [1 - c, c])),
            "You leave out the whole remainder at each end. Split it between the two tails.",
            "tails_not_halved",
        ),
        Mistake(
            lambda x, c: tuple(np.percentile(x, [(1 - c) / 2, (1 + c) / 2])),
            "`np.percentile` expects numbers up to 100, so both of your ends are near the minimum.",
            "percent_for_share",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [0.025, 0.975])),
            "That is always a 95% interval. Use `confidence`.",
            "ignores_confidence",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [(1 - c) / 2, c])),
            "The lower end is right. The upper should leave out the same share, so it lies above "
            "`confidence`.",
            "upper_end_is_confidence",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [0, c])),
            "You leave out the whole remainder at the top. Split it between the two tails.",
            "one_sided",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [c / 2, 1 - c / 2])),
            "You leave out `confidence`, and keep the rest. Each tail is half of `1 - confidence`.",
            "halves_the_confidence",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [50 - 50 * c, 50 + 50 * c])),
            "`np.quantile` takes shares from 0 to 1. It is `np.percentile` that goes up to 100.",
            "share_for_percent",
        ),
        Mistake(
            lambda x, c: (x.mean() - 1.96 * x.std(), x.mean() + 1.96 * x.std()),
            "You assume a bell curve. Take the ends from the estimates themselves, with `np.quantile`.",
            "bell_curve",
        ),
        Mistake(
            lambda x, c: ((1 - c) / 2, (1 + c) / 2),
            "Those are the two shares. Return the estimates that lie at them.",
            "returns_the_shares",
        ),
        Mistake(
            lambda x, c: tuple(np.percentile(x, [1 - c, c])),
            "`np.percentile` expects numbers up to 100, and each tail should be only half of the remainder.",
            "percent_and_whole_tails",
        ),
        Mistake(
            lambda x, c: tuple(np.percentile(x, [(100 - c) / 2, (100 + c) / 2])),
            "`confidence` is a share such as 0.95, and not a percentage.",
            "confidence_as_percent",
        ),
        Family(
            lambda x, c: tuple(np.sort(x)[[int((1 - c) / 2 * len(x)), int((1 + c) / 2 * len(x))]]),
            "Your ends are entries of the list. `np.quantile` interpolates between the two nearest.",
            "no_interpolation",
            shows=lambda mine, right, x, c: np.isin(mine, x).all(),
        ),
        Family(
            lambda x, c: tuple(np.quantile(x, [(1 - c) / 2, 1 - c / 2])),
            "The lower end is right. The upper should leave out the same share above it.",
            "wrong_upper_end",
            shows=lambda mine, right, *_: same(mine[0], right[0]),
        ),
        Mistake(
            lambda x, c: np.quantile(x, c),
            "You return one quantile. An interval has two ends, with half of the remainder outside each.",
            "one_number",
        ),
        Mistake(
            lambda x, c: tuple(np.quantile(x, [0.05, 0.95])),
            "That is always a 90% interval. Use `confidence`.",
            "always_ninety",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="15_experiments",
    title="Experiments",
    intro=(
        "You will write the statistics of an honest comparison, and use them to settle a question about PPO."
    ),
    setup="""
        import numpy as np
        from numpy.typing import ArrayLike

        from rlcourse.experiments.statistics import as_scores  # makes an array, and refuses NaN
    """,
    exercises=[IQM, PROBABILITY_OF_IMPROVEMENT, RESAMPLE, PERCENTILE_INTERVAL],
    finale_text=(
        "Is reusing a rollout worth anything? Compare one epoch with eight, on ten seeds each, with your "
        "own bootstrap."
    ),
    finale_code="""
        from rlcourse import experiments
        from rlcourse.algorithms import ppo

        def trial(epochs, seed):
            config = ppo.Config(steps=6_000, hidden=(32,), rollout_steps=32, epochs=epochs)
            return ppo.train("CartPole-v1", config, seed=seed, watch=[])

        scores = experiments.sweep(trial, {"one": 1, "eight": 8}, seeds=10, jobs=1).scores()
        rng = np.random.default_rng(0)

        def interval(found):
            return percentile_interval(np.array([iqm(resample(found, rng)) for _ in range(500)]), 0.95)

        for name, found in scores.items():
            print(f"{name}: IQM {iqm(found):.0f}, between", np.round(interval(found)))
        chance = probability_of_improvement(scores["eight"], scores["one"])
        print(f"Eight epochs beat one with probability {chance:.2f}.")
    """,
    finale_asserts="assert chance > 0.8",
    experiment=(
        "Compare a method with itself. Draw two sets of scores from one bell curve, and call it a "
        "discovery when their intervals do not overlap. How often do you make one with 2 seeds each? With "
        "10?"
    ),
    experiment_code="""
        false_alarms = {}
        for seeds in (2, 10):
            pairs = [sorted(interval(rng.normal(size=seeds)) for _ in range(2)) for _ in range(60)]
            false_alarms[seeds] = np.mean([first[1] < second[0] for first, second in pairs])
            print(f"{seeds} seeds: {false_alarms[seeds]:.0%} false discoveries")
        assert false_alarms[2] > false_alarms[10]
    """,
    experiment_answer=(
        "With two seeds, an interval is just the range between them, and both of one method's runs beat "
        "both of the other's a third of the time. With ten, false discoveries are rare."
    ),
)
