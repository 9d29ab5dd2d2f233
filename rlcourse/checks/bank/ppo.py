"""The exercises of lesson 8."""

import numpy as np
import torch
from torch import Tensor

from rlcourse.algorithms import ppo
from rlcourse.checks import Exercise, Mistake, Workbook, floats, number
from rlcourse.checks.families import Family, only_where, same


def draw_ratios(rng: np.random.Generator, size: int) -> tuple:
    old, moves, advantages = (
        floats(rng, size, high=-1),
        floats(rng, size, low=-0.8, high=0.8),
        floats(rng, size),
    )
    if size >= 5:  # each sign of advantage on each side of the clip, and one inside it
        moves[:5], advantages[:5] = (
            torch.tensor([0.6, 0.7, -0.6, -0.7, 0.05]),
            torch.tensor([1, -2, 1.5, -0.5, 2]),
        )
    return old + moves, old, advantages, number(rng, 0.1, 0.3) + 0.005


def near_the_edge(rng: np.random.Generator, size: int) -> tuple:
    new, old, _, clip = draw_ratios(rng, size)
    if size >= 5:  # past the clip as a ratio, and short of it as a logarithm
        new[4] = old[4] + clip * 0.98
    if size >= 7:  # within the clip as a ratio, and past it as a logarithm
        new[5:7] = old[5:7] - clip * 1.02
    if size == 6:  # a long way off
        new[5] = old[5] + 1
    if size == 8:  # past the clip, though the inverse ratio is within it
        new[7] = old[7] + clip * 1.02
    return new, old, clip


def ratio(new: Tensor, old: Tensor) -> Tensor:
    return (new - old).exp()


def pessimistic(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    capped = torch.where(advantages > 0, ratios.clamp(max=1 + clip), ratios.clamp(min=1 - clip))
    return (capped * advantages).mean()


CLIPPED_LOSS = Exercise(
    id="ppo.clipped_loss",
    function=ppo.clipped_loss,
    difficulty=3,
    minutes=15,
    prompt=r"""
        Write PPO's loss, to be minimised: minus the mean of the smaller of $\rho A$ and $\text{clip}(\rho,
        1-c, 1+c)\,A$, where $\rho$ is the new probability over the old. With $c = 0.2$ and $\rho = 1.5$, an
        advantage of 1 gives a loss of $-1.2$, and an advantage of $-1$ gives $1.5$. The gradient must reach
        `log_probs`.
    """,
    hints=[
        "A ratio of probabilities is the exponential of a difference of logarithms.",
        "Multiply by the advantage *before* you take `torch.minimum`. Its sign decides which is smaller.",
    ],
    explanation=(
        "For a good action the minimum caps the ratio from above, and for a bad one from below. Where the "
        "capped term is chosen it is a constant, so that sample has no gradient."
    ),
    draw=draw_ratios,
    gradients=["log_probs"],
    alternative=lambda new, old, a, clip: -pessimistic(ratio(new, old), a, clip),
    mistakes=[
        Mistake(
            lambda n, o, a, c: pessimistic(ratio(n, o), a, c),
            "That is the objective, which we want to raise. A loss needs a minus sign.",
            "no_minus",
        ),
        Mistake(
            lambda n, o, a, c: -(ratio(n, o).clamp(1 - c, 1 + c) * a).mean(),
            "You clip without the minimum, so a sample that has moved far the wrong way gets no gradient "
            "to bring it back.",
            "no_minimum",
        ),
        Mistake(
            lambda n, o, a, c: -(ratio(n, o).clamp(max=1 + c) * a).mean(),
            "You take the minimum of the ratios and then multiply. For a negative advantage that picks the "
            "wrong one, so multiply first.",
            "minimum_of_ratios",
        ),
        Mistake(
            lambda n, o, a, c: -pessimistic(n / o, a, c),
            "You divide the logarithms. Subtract them, and exponentiate.",
            "divides_logs",
        ),
        Mistake(
            lambda n, o, a, c: -pessimistic(ratio(o, n), a, c),
            "The ratio is upside down. It is new over old.",
            "old_over_new",
        ),
        Mistake(
            lambda n, o, a, c: -torch.minimum(ratio(n, o) * a, ratio(n, o).clamp(-c, c) * a).mean(),
            "You clamp the ratio between `-clip` and `clip`. An unchanged policy has a ratio of 1, so clamp "
            "around that.",
            "clipped_around_zero",
        ),
        Mistake(
            lambda n, o, a, c: -torch.maximum(ratio(n, o) * a, ratio(n, o).clamp(1 - c, 1 + c) * a).mean(),
            "You keep the larger of the two objectives. Keep the smaller, and put the minus sign on "
            "afterwards.",
            "larger_of_two",
        ),
        Mistake(
            lambda n, o, a, c: -(ratio(n, o) * a).mean(),
            "Nothing is clipped, so there is credit for moving a ratio any distance.",
            "no_clip",
        ),
        Mistake(
            lambda n, o, a, c: -pessimistic(n - o, a, c),
            "You use the log of the ratio as the ratio. Exponentiate it.",
            "log_ratio",
        ),
        Mistake(
            lambda n, o, a, c: -torch.minimum(ratio(n, o) * a, (ratio(n, o) * a).clamp(1 - c, 1 + c)).mean(),
            "You clamp the ratio times the advantage. Clamp the ratio, and then multiply.",
            "clips_the_product",
        ),
        Mistake(
            lambda n, o, a, c: (
                -torch.minimum((ratio(n, o) * a).mean(), (ratio(n, o).clamp(1 - c, 1 + c) * a).mean())
            ),
            "You average before taking the minimum. Choose for each sample, and then average.",
            "minimum_of_means",
        ),
        Mistake(
            lambda n, o, a, c: -pessimistic(ratio(n, o), a, 0.2),
            "You always clip at 0.2. Use `clip`.",
            "fixed_clip",
        ),
        Mistake(
            lambda n, o, a, c: -pessimistic(n.exp() - o.exp(), a, c),
            "You subtract the probabilities. Subtract their logs, and then exponentiate.",
            "difference_of_probabilities",
        ),
    ],
)

APPROXIMATE_KL = Exercise(
    id="ppo.approximate_kl",
    function=ppo.approximate_kl,
    difficulty=2,
    minutes=7,
    prompt=(
        r"Estimate how far the policy has moved, as the mean of $\rho - 1 - \log\rho$. Before you write "
        r"it, sketch that function. Where is it zero, and can it be negative?"
    ),
    hints=[
        r"You already have $\log\rho$: it is a difference of the two inputs.",
        "Return one number for the batch.",
    ],
    explanation=(
        r"The KL divergence is the mean of $-\log\rho$ over the old policy's actions. The mean of $\rho - "
        r"1$ is zero, so adding it changes nothing on average, but it makes every term non-negative and "
        r"the estimate far steadier."
    ),
    draw=lambda rng, size: draw_ratios(rng, size)[:2],
    alternative=lambda new, old: ratio(new, old).mean() - 1 - new.mean() + old.mean(),
    mistakes=[
        Mistake(
            lambda n, o: (o - n).mean(),
            "That is right on average, but noisy and often negative. Add the `ratio - 1` term.",
            "plain_estimate",
        ),
        Mistake(
            lambda n, o: (ratio(o, n) - 1 - (o - n)).mean(),
            "The ratio is upside down. It is new over old.",
            "old_over_new",
        ),
        Mistake(
            lambda n, o: (ratio(n, o) - 1 - (n - o)).sum(),
            "A sum grows with the batch. Take the mean.",
            "sums",
        ),
        Mistake(
            lambda n, o: (n - o).mean(),
            "That is just the mean of the log-ratio. Each term should be the ratio, minus 1, minus its log.",
            "mean_log_ratio",
        ),
        Mistake(
            lambda n, o: (ratio(n, o) - (n - o)).mean(),
            "The `- 1` is missing, so an unchanged policy would score 1.",
            "no_minus_one",
        ),
        Mistake(
            lambda n, o: (n / o - 1 - (n / o).log()).mean(),
            "You divide the logarithms. Subtract them, and exponentiate.",
            "divides_logs",
        ),
        Mistake(
            lambda n, o: (n / o - 1 - (n - o)).mean(),
            "Your ratio is one logarithm over the other. It should be the exponential of their difference.",
            "ratio_of_logs",
        ),
        Mistake(
            lambda n, o: (n - o - 1 - (n - o).log()).mean(),
            "The difference of the inputs is already the log of the ratio. Exponentiate it to get the ratio.",
            "log_ratio_as_ratio",
        ),
        Mistake(
            lambda n, o: (ratio(n, o) - 1 - n).mean(),
            "You subtract the new log-probability. Subtract the log of the ratio, which is new minus old.",
            "log_of_new_only",
        ),
        Mistake(
            lambda n, o: (ratio(n, o) - 1 - n - o).mean(),
            "The old log-probability has the wrong sign in your last term. Put `new - old` in brackets.",
            "brackets",
        ),
        Mistake(
            lambda n, o: ((n - o) ** 2).mean() / 2,
            "Half the squared log-ratio is another estimate. This exercise asks for the formula above.",
            "half_the_square",
        ),
        Mistake(
            lambda n, o: ratio(n, o).mean() - 1 - ratio(n, o).mean().log(),
            "You average the ratios first. Apply the formula to each, and then take the mean.",
            "averages_first",
        ),
    ],
)

CLIP_FRACTION = Exercise(
    id="ppo.clip_fraction",
    function=ppo.clip_fraction,
    difficulty=1,
    minutes=5,
    prompt=("Find the share of the ratios that lie further than `clip` from 1, on either side."),
    hints=[
        "Compare the distance of each ratio from 1 with `clip`.",
        "The mean of booleans, as floats, is the share that are true.",
    ],
    explanation=(
        "This counts ratios outside the range, whichever way they moved. Those that moved the wrong way "
        "still have a gradient, so slightly fewer samples are silent than this says."
    ),
    draw=near_the_edge,
    alternative=lambda n, o, c: ((ratio(n, o) > 1 + c) | (ratio(n, o) < 1 - c)).sum() / len(n),
    mistakes=[
        Mistake(
            lambda n, o, c: (ratio(n, o) > 1 + c).float().mean(),
            "You count only the ratios that are too high. They can be too low as well.",
            "one_side",
        ),
        Mistake(
            lambda n, o, c: ((n - o).abs() > c).float().mean(),
            "You compare the log of the ratio with `clip`. That is close, but the clip applies to the "
            "ratio itself.",
            "uses_the_log",
        ),
        Mistake(
            lambda n, o, c: (ratio(n, o) > c).float().mean(),
            "Measure each ratio's distance from 1, and not from 0.",
            "distance_from_zero",
        ),
        Mistake(
            lambda n, o, c: ((ratio(o, n) - 1).abs() > c).float().mean(),
            "The ratio is upside down. It is new over old.",
            "old_over_new",
        ),
        Mistake(
            lambda n, o, c: ((n / o - 1).abs() > c).float().mean(),
            "You divide the logarithms. Subtract them, and exponentiate.",
            "divides_logs",
        ),
        Mistake(
            lambda n, o, c: ((n - o - 1).abs() > c).float().mean(),
            "The difference of the inputs is the log of the ratio. Exponentiate it before comparing with 1.",
            "no_exponential",
        ),
        Mistake(
            lambda n, o, c: (ratio(n, o) < 1 - c).float().mean(),
            "You count only the ratios that are too low. They can be too high as well.",
            "low_side_only",
        ),
        Mistake(
            lambda n, o, c: ((ratio(n, o) > 1 + c) & (ratio(n, o) < 1 - c)).float().mean(),
            "You always give 0. No ratio is both too high and too low, so join the two tests with `|`.",
            "never_counts",
        ),
        Mistake(
            lambda n, o, c: ((ratio(n, o) - 1).abs() > 1 + c).float().mean(),
            "You subtract 1 from the ratio and add 1 to `clip` as well. Do only one of those.",
            "one_counted_twice",
        ),
        Mistake(
            lambda n, o, c: ((ratio(n, o) - 1).abs() > 0.2).float().mean(),
            "You always compare with 0.2. Use `clip`.",
            "fixed_clip",
        ),
        Mistake(
            lambda n, o, c: ((n.exp() - o.exp()).abs() > c).float().mean(),
            "You subtract the probabilities. The clip applies to their ratio.",
            "difference_of_probabilities",
        ),
    ],
)


def draw_advantages(rng: np.random.Generator, size: int) -> tuple:
    if size == 4:
        return (torch.full((size,), 2.0),)
    if size == 6:  # a deviation well below 1
        return (floats(rng, size, low=-0.5, high=0.5),)
    return (floats(rng, size, low=0.5 if size < 4 else -9, high=9),)


STANDARDISE = Exercise(
    id="ppo.standardise",
    function=ppo.standardise,
    difficulty=2,
    minutes=8,
    prompt="""
        Shift and scale a batch of advantages to mean 0 and deviation 1, using `Tensor.std` as it comes. Two
        cases have ruined many a long run. If all the values are equal, return zeros. If there is only one,
        return it unchanged.
    """,
    hints=["What does `torch.tensor([3.0]).std()` give?", "Add a tiny number, such as 1e-8, to the divisor."],
    explanation=(
        "A rollout of 65 steps in minibatches of 64 leaves a batch of one, whose sample deviation is NaN. "
        "No small number added to NaN will help, so it needs its own case."
    ),
    draw=draw_advantages,
    alternative=lambda x: x if x.numel() < 2 else (x - x.mean()) / x.std().clamp(min=1e-8),
    mistakes=[
        Mistake(
            lambda x: (x - x.mean()) / (x.std() + 1e-8),
            "A batch of one has no deviation, and gives NaN. Return it as it is.",
            "batch_of_one",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.mean()) / x.std(),
            "Equal values give 0 / 0. Keep the divisor above zero.",
            "divides_by_zero",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.mean()) / (x.var() + 1e-8),
            "You divide by the variance. Divide by its square root, the deviation.",
            "divides_by_variance",
        ),
        Mistake(
            lambda x: (x - x.mean()) / x.std(),
            "The formula is right, but a batch of one and a batch of equal values both give NaN. Handle "
            "each.",
            "neither_case",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.mean()) / (x.std(correction=0) + 1e-8),
            "You divide by the deviation with N in its divisor, as NumPy does. Use `Tensor.std` as it comes.",
            "population_deviation",
        ),
        Mistake(
            lambda x: (x - x.mean()) / (x.std(correction=0) + 1e-8),
            "Use `Tensor.std` as it comes, with N - 1 in its divisor, and return a lone value unchanged.",
            "population_deviation_of_one",
        ),
        Mistake(
            lambda x: x * 0 if len(x) == 1 else ppo.standardise(x),
            "A lone value comes out as 0. Test the length first, and return it unchanged.",
            "lone_value_zeroed",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.min()) / (x.max() - x.min() + 1e-8),
            "You scale to the range from 0 to 1. Subtract the mean, and divide by the deviation.",
            "min_max",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.mean()) / x.std().clamp(min=1),
            "Your divisor is never below 1, so a small spread is not scaled up. The floor should be tiny.",
            "divisor_at_least_one",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else x * 0 if x.std() == 0 else x / x.std(),
            "You scale but do not shift. Subtract the mean first.",
            "not_centred",
        ),
        Mistake(
            lambda x: x if len(x) == 1 else x * 0 if x.std() == 0 else x - x.mean() / x.std(),
            "Only the mean is divided by the deviation. Put the subtraction in brackets.",
            "no_brackets",
        ),
        Family(
            lambda x: x if len(x) == 1 or x.std() == 0 else ppo.standardise(x),
            "Ordinary batches are right. A lone value should come back unchanged, and two or more equal ones "
            "as zeros.",
            "wrong_in_special_cases",
            shows=only_where(lambda x: np.ptp(x) == 0),
        ),
        Mistake(
            lambda x: x if len(x) == 1 else (x - x.mean()) / (x.std() + 1),
            "You add 1 to the deviation, which shrinks every result. Add something tiny, such as 1e-8.",
            "adds_one",
        ),
        Family(
            lambda x: x if len(x) == 1 else (x - x.mean()) / x.abs().max(),
            "The values are centred, but their deviation is not 1. Divide by `values.std()`.",
            "wrong_scale",
            shows=lambda mine, right, x: np.ptp(x) == 0 or same(mine / mine.std(), right / right.std()),
        ),
        Mistake(
            lambda x: x if len(x) == 1 else x / (x.std() + 1e-8),
            "The mean is never subtracted, so the result is scaled but not centred.",
            "not_centred_with_epsilon",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="08_ppo",
    title="PPO",
    intro=(
        "You will write the clipped loss, two of the gauges that watch it, and the scaling that feeds it. "
        "B is the size of a minibatch."
    ),
    setup="""
        import torch
        from torch import Tensor
    """,
    exercises=[CLIPPED_LOSS, APPROXIMATE_KL, CLIP_FRACTION, STANDARDISE],
    finale_text="Train with your loss, and let your `clip_fraction` look at every minibatch on the way.",
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import ppo

        shares = []

        def watched_loss(log_probs, old_log_probs, advantages, clip):
            shares.append(float(clip_fraction(log_probs.detach(), old_log_probs, clip)))
            return clipped_loss(log_probs, old_log_probs, advantages, clip)

        mine = {"clipped_loss": watched_loss, "approximate_kl": approximate_kl, "standardise": standardise}
        run = ppo.train("CartPole-v1", watch=plots.LiveCurve(), **mine)
        score = rlcourse.evaluate(run.agent, "CartPole-v1").mean()
        print(f"Your agent scores {score:.0f}. Clipped in the first rollout's eight epochs:")
        print(*[f"{share:.0%}" for share in shares[:8]])
    """,
    finale_asserts="assert score > 150 and shares[0] == 0 and max(shares) > 0",
    experiment=(
        "Plant the commonest PPO bug: use `log_probs.detach()` as the old log-probabilities. Does the "
        "agent still learn? Which gauge gives the bug away?"
    ),
    experiment_code="""
        def always_one(log_probs, old_log_probs, advantages, clip):
            return clipped_loss(log_probs, log_probs.detach(), advantages, clip)

        moved = []
        for loss in (clipped_loss, always_one):
            config = ppo.Config(steps=15_000)
            runs = [ppo.train("CartPole-v1", config, seed=s, watch=[], clipped_loss=loss) for s in range(2)]
            moved.append(max(max(run.diagnostics["kl"]) for run in runs))
            returns = [round(run.recent_return()) for run in runs]
            print(f"{loss.__name__}: returns {returns}, highest KL {moved[-1]:.2f}")
        assert moved[1] > 3 * moved[0]
    """,
    experiment_answer=(
        "The gradient still points the right way, so the agent may well learn, and that is how this bug "
        "survives. But the clip never acts, and the KL of an update is many times too large."
    ),
)
