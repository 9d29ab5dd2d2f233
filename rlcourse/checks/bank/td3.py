"""The exercises of lesson 10."""

import numpy as np
import torch

from rlcourse.algorithms import td3
from rlcourse.checks import Exercise, Mistake, Workbook, floats, number
from rlcourse.checks.families import Family, only_where


def draw_opinions(rng: np.random.Generator, size: int) -> tuple:
    q_values = floats(rng, 3 if size == 6 else 2, size + 3)
    q_values[:2, :2] = torch.tensor([[4.0, -4.0], [-3.5, 3.5]])  # each is the gloomier somewhere
    return (q_values[:1] if size == 7 else q_values,)


TWIN_MINIMUM = Exercise(
    id="td3.twin_minimum",
    function=td3.twin_minimum,
    difficulty=1,
    minutes=5,
    prompt=(
        "Each row holds one critic's opinions of a batch. Return the lowest opinion of each transition. "
        "`[[1, 8], [3, 2]]` gives `[1, 2]`. There may be any number of critics, from one up."
    ),
    hints=[
        "Which dimension should disappear?",
        "`amin` returns just the values, where `min` returns indices too.",
    ],
    explanation=(
        "The minimum is taken transition by transition, since each critic has its false peaks in different "
        "places. More critics give a gloomier answer."
    ),
    draw=draw_opinions,
    alternative=lambda q: q.min(dim=0).values,
    mistakes=[
        Mistake(
            lambda q: q.mean(dim=0),
            "A mean reduces noise, but one critic's false peak still counts for half. Take the lowest.",
            "averages",
        ),
        Mistake(
            lambda q: q.amin(dim=1),
            "You take each critic's lowest value over the batch. Take each transition's lowest over the "
            "critics.",
            "wrong_axis",
        ),
        Mistake(
            lambda q: q[q.mean(dim=1).argmin()],
            "You pick one critic for the whole batch. Choose afresh for each transition.",
            "one_critic_for_all",
        ),
        Mistake(
            lambda q: torch.minimum(q[0], q[1]),
            "Right for two critics, but there may be any number.",
            "only_two",
        ),
    ],
)

TWIN_CRITIC_LOSS = Exercise(
    id="td3.twin_critic_loss",
    function=td3.twin_critic_loss,
    difficulty=2,
    minutes=10,
    prompt=(
        "Every critic learns from the same targets. Take each one's mean squared error over the batch, and "
        "add those up. Each critic must get its own gradient."
    ),
    hints=[
        "[C,B] minus [B] broadcasts as you would want.",
        "A mean along one dimension, and a sum along the other.",
    ],
    explanation=(
        "The critics share no weights, so the gradient of the sum gives each exactly what it would get "
        "alone, from one backward pass. The minimum belongs in the targets and nowhere else."
    ),
    draw=lambda rng, size: (*draw_opinions(rng, size), floats(rng, size + 3)),
    gradients=["q_values"],
    alternative=lambda q, targets: sum(torch.nn.functional.mse_loss(row, targets) for row in q),
    mistakes=[
        Mistake(
            lambda q, t: (q.amin(dim=0) - t).square().mean(),
            "You train only the lower critic, so one that is too high is never corrected.",
            "trains_the_minimum",
        ),
        Mistake(
            lambda q, t: (q.mean(dim=0) - t).square().mean(),
            "You train the critics' average, so one may be far too high while the other is far too low.",
            "trains_the_average",
        ),
        Mistake(
            lambda q, t: (q - t).square().mean(),
            "You average over the critics too. Add their losses, so that each learns as fast as it would "
            "alone.",
            "mean_over_critics",
        ),
        Mistake(
            lambda q, t: (q - t).square().mean(dim=0).sum(),
            "You average over the critics and sum over the batch. It should be the other way round.",
            "axes_swapped",
        ),
        Mistake(
            lambda q, t: (q - t).mean(dim=1).square().sum(),
            "You average the errors before squaring, so opposite ones cancel. Square first.",
            "squares_the_mean",
        ),
        Mistake(
            lambda q, t: (q[0] - t).square().mean(),
            "Only the first critic is trained. Add up the losses of all of them.",
            "first_critic_only",
        ),
        Mistake(
            lambda q, t: (q[0] - t).square().mean() + (q[1] - t).square().mean(),
            "Right for two critics, but there may be any number.",
            "only_two",
        ),
        Mistake(
            lambda q, t: (q.sum(dim=0) - t).square().mean(),
            "You add the critics' values before comparing. Compare each with the targets, and add the "
            "losses.",
            "trains_the_sum",
        ),
        Mistake(
            lambda q, t: (q[-1] - t).square().mean(),
            "Only the last critic is trained. Add to the total each time, and do not overwrite it.",
            "last_critic_only",
        ),
        Mistake(
            lambda q, t: (q - t).square().mean(dim=1).min(),
            "You keep only the smallest loss, so the other critics learn nothing. Add them all.",
            "smallest_loss",
        ),
        Mistake(
            lambda q, t: (q - t).square().mean(dim=1).sqrt().sum(),
            "You take a square root of each loss. The mean squared error needs none.",
            "root_of_loss",
        ),
        Mistake(
            lambda q, t: (q - t).square().mean() * 2,
            "Doubling the mean is right for two critics only. Sum over however many there are.",
            "assumes_two",
        ),
        Mistake(
            lambda q, t: (q.amin(dim=0) - t).square().sum(),
            "You train only the lower critic, and sum over the batch. Take every critic's mean squared "
            "error.",
            "sums_the_minimum",
        ),
        Mistake(
            lambda q, t: (q - t).square().sum(),
            "You sum over the batch too. Take each critic's mean, and add those up.",
            "sums_the_batch",
        ),
    ],
)


def draw_smoothing(rng: np.random.Generator, size: int) -> tuple:
    squashed, noise = floats(rng, size, 2, low=-1, high=1), floats(rng, size, 2)
    if size >= 3:  # past each limit, in each direction
        squashed[:2], noise[:2] = (
            torch.tensor([[0.1, -0.1], [0.9, -0.9]]),
            torch.tensor([[-4.0, 4.0], [1.5, -1.5]]),
        )
    return squashed, noise, number(rng, 0.2, 0.3), number(rng, 0.4, 0.6)


SMOOTHED_ACTION = Exercise(
    id="td3.smoothed_action",
    function=td3.smoothed_action,
    difficulty=2,
    minutes=10,
    prompt=(
        "Jiggle the target actor's action by `scale` times `noise`, but never by more than `limit` in "
        "either direction. The result must be a legal action, in [-1, 1]."
    ),
    hints=["There are two clamps.", "One is on the scaled noise, and one is on the sum."],
    explanation=(
        "The inner clamp keeps the action a neighbour. The outer one keeps it where the critic has data: "
        "it has never seen an action of 1.3, and would invent a value for one."
    ),
    draw=draw_smoothing,
    alternative=lambda a, n, s, limit: (a + s * n).clamp(a - limit, a + limit).clamp(-1, 1),
    mistakes=[
        Mistake(
            lambda a, n, s, c: (a + s * n).clamp(-1, 1),
            "`limit` is unused, so a rare large draw asks about a quite different action.",
            "noise_not_limited",
        ),
        Mistake(
            lambda a, n, s, c: a + (s * n).clamp(-c, c),
            "The sum can leave [-1, 1], where the critic has no data. Clamp it too.",
            "sum_not_clamped",
        ),
        Mistake(
            lambda a, n, s, c: (a + s * n.clamp(-c, c)).clamp(-1, 1),
            "You limit the noise before scaling it, which leaves almost none. Scale first.",
            "limits_before_scaling",
        ),
        Mistake(
            lambda a, n, s, c: (a + s * n).clamp(-c, c),
            "`limit` is for the noise. You have applied it to the whole action.",
            "limits_the_action",
        ),
        Mistake(
            lambda a, n, s, c: (a + (s * n).clamp(0, c)).clamp(-1, 1),
            "Your noise is never negative. Limit it between `-limit` and `limit`.",
            "only_positive_noise",
        ),
        Mistake(
            lambda a, n, s, c: a + s * n,
            "Nothing is limited. Clamp the scaled noise to `limit`, and the sum to [-1, 1].",
            "no_clamps",
        ),
        Mistake(
            lambda a, n, s, c: (a + (s * n).clamp(-c, c)).clamp(-c, c),
            "You clamp the sum to `limit` too. Its limits are -1 and 1.",
            "limit_twice",
        ),
        Mistake(
            lambda a, n, s, c: (a + (s * n).clamp(-c, c)).tanh(),
            "A second tanh shrinks every action. Use a clamp, which leaves legal ones alone.",
            "squashed_twice",
        ),
        Mistake(
            lambda a, n, s, c: (a + (s * torch.randn_like(n)).clamp(-c, c)).clamp(-1, 1),
            "You draw new noise. Use the `noise` that you are given.",
            "own_noise",
        ),
        Family(
            lambda a, n, s, c: torch.where((s * n).abs() > c, a, a + s * n).clamp(-1, 1),
            "Right until a limit is reached. Clamp the scaled noise to plus or minus `limit`, and then the "
            "sum to [-1, 1].",
            "wrong_at_the_limits",
            shows=only_where(lambda a, n, s, c: (abs(s * n) > c) | (abs(a + s * n) > 1)),
        ),
        Mistake(
            lambda a, n, s, c: a + s * n.clamp(-c, c),
            "Your one clamp comes before the scaling. Clamp the scaled noise to `limit`, and then the sum to "
            "[-1, 1].",
            "one_clamp_too_early",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="10_td3",
    title="TD3",
    intro=(
        "Three short functions turn DDPG into TD3. C is the number of critics, B the batch, and D the "
        "action's dimensions."
    ),
    setup="""
        import torch
        from torch import Tensor
    """,
    exercises=[TWIN_MINIMUM, TWIN_CRITIC_LOSS, SMOOTHED_ACTION],
    finale_text="Swing up the pendulum with them. Random torques score about -1200.",
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import td3

        mine = {f.__name__: f for f in (twin_minimum, twin_critic_loss, smoothed_action)}
        run = td3.train("Pendulum-v1", watch=plots.LiveCurve(window=8), **mine)
        score = rlcourse.evaluate(run.agent, "Pendulum-v1").mean()
        print(f"Your agent scores {score:.0f}.")
    """,
    finale_asserts="assert score > -600",
    experiment=(
        "If two critics are good, are eight better? Train on the lesson's casino "
        "(`rlcourse.envs.toys.Casino`), where every value should be 0, with `critics` at 1, 2 and 8."
    ),
    experiment_code="""
        from rlcourse.envs.toys import Casino

        believed = {}
        for critics in (1, 2, 8):
            config = td3.Config(steps=4_000, warmup_steps=400, gamma=0.9, reward_scale=1, critics=critics)
            agents = [td3.train(Casino, config, seed=s, watch=[], **mine).agent for s in range(2)]
            believed[critics] = [round(agent.value([0, 0, 0, 0]), 1) for agent in agents]
        print(believed)
        assert sum(believed[8]) < sum(believed[1])
    """,
    experiment_answer=(
        "More critics give a lower value, and nothing makes the fall stop at the truth. The minimum is a "
        "bias set against another bias. Two is a convention that often lands near enough."
    ),
)
