"""The exercises of lesson 5."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlcourse.algorithms import dqn_extensions
from rlcourse.checks import Exercise, Mistake, Workbook, flags, floats, number
from rlcourse.checks.families import Family, only_where, same


def draw_opinions(rng: np.random.Generator, size: int) -> tuple:
    online = floats(rng, size, size + 2)
    return online, online.roll(1, dims=1) + floats(rng, size, 1)  # the networks never agree


DOUBLE_Q_VALUE = Exercise(
    id="dqn_extensions.double_q_value",
    function=dqn_extensions.double_q_value,
    difficulty=1,
    minutes=6,
    prompt="""
        For each row, let the online network pick the best action, and return the target network's value for
        it. With an online row of `[9, 1]` and a target row of `[2, 5]`, that is 2.
    """,
    hints=[
        "Take an `argmax` along the actions.",
        "Then pick one entry from each row, as you did in `taken_q`.",
    ],
    explanation=(
        "The online network chooses because it is the policy whose value we want. The target network "
        "judges because labels must move slowly."
    ),
    draw=draw_opinions,
    alternative=lambda online, target: target[torch.arange(len(target)), online.argmax(dim=1)],
    mistakes=[
        Mistake(
            lambda o, t: t.amax(dim=1),
            "The target network both chooses and judges here, which is plain DQN.",
            "plain_maximum",
        ),
        Mistake(
            lambda o, t: o.gather(1, t.argmax(dim=1, keepdim=True))[:, 0],
            "The roles are swapped. The online network chooses, and the target network judges.",
            "swapped_roles",
        ),
        Mistake(
            lambda o, t: t.gather(1, o.argmax(dim=1, keepdim=True)),
            "The result is a column [B,1], which would broadcast against the rewards. Make it [B].",
            "column_left",
        ),
        Mistake(
            lambda o, t: o.argmax(dim=1),
            "You return the number of the best action. Look up the target network's value for it.",
            "returns_the_action",
        ),
        Mistake(
            lambda o, t: torch.minimum(o.amax(dim=1), t.amax(dim=1)),
            "You take the smaller of the two maxima. Let the online network choose, and the target network "
            "judge.",
            "smaller_maximum",
        ),
        Mistake(
            lambda o, t: torch.minimum(o, t).amax(dim=1),
            "Taking the smaller opinion is lesson 10's method. Here one network chooses, and the other "
            "judges.",
            "smaller_of_two",
        ),
        Mistake(
            lambda o, t: (o.amax(dim=1) + t.amax(dim=1)) / 2,
            "You average the two maxima. Let the online network choose, and the target network judge.",
            "averages_the_maxima",
        ),
        Mistake(
            lambda o, t: t.mean(dim=1),
            "You average the target network's row. Read its value for the action that the online network "
            "picks.",
            "averages",
        ),
    ],
)


def draw_heads(rng: np.random.Generator, size: int) -> tuple:
    return floats(rng, size), floats(rng, size, size + 2)


def join_heads(values: Tensor, advantages: Tensor) -> Tensor:
    """Q(s, a) = V(s) + A(s, a) - the mean of A over that state's actions.

    values [B], advantages [B,A] -> [B,A]
    """
    return values[:, None] + advantages - advantages.mean(dim=1, keepdim=True)


JOIN_HEADS = Exercise(
    id="dqn_extensions.join_heads",
    function=join_heads,
    difficulty=2,
    minutes=8,
    prompt="""
        Join a dueling network's two heads, so that each row of Q-values has the state's value as its mean. A
        value of 10 and advantages of `[1, 2, 6]` give `[8, 9, 13]`. Gradients must reach both heads.
    """,
    hints=[
        "Each state has its own mean advantage.",
        "`values[:, None]` and `keepdim=True` make columns that broadcast along the actions.",
    ],
    explanation=(
        "After centring, adding a constant to all of a state's advantages changes nothing, so only "
        "`values` can move their level. The library's `dueling_q` is this with a mask, for lesson 12."
    ),
    draw=draw_heads,
    gradients=["values", "advantages"],
    alternative=lambda v, a: (a.T + v - a.mean(dim=1)).T,
    mistakes=[
        Mistake(
            lambda v, a: v[:, None] + a,
            "Nothing centres the advantages, so the two heads can drift apart freely.",
            "not_centred",
        ),
        Mistake(
            lambda v, a: v[:, None] + a - a.mean(),
            "A bare `mean()` averages over the whole batch, so a state's Q-values depend on its "
            "neighbours. Average each row.",
            "mean_of_the_batch",
        ),
        Mistake(
            lambda v, a: v[:, None] + a - a.amax(dim=1, keepdim=True),
            "Subtracting the maximum is a real variant, but this exercise asks for the mean, which changes "
            "more smoothly.",
            "subtracts_the_maximum",
        ),
        Family(
            lambda v, a: v[:, None] + a - a.median(dim=1, keepdim=True).values,
            "The gaps within each row are right, but not its level. Each row's mean should be that state's "
            "value.",
            "wrong_level",
            shows=lambda mine, right, *_: same(np.ptp(mine - right, axis=1), 0),
        ),
    ],
)


def draw_windows(rng: np.random.Generator, size: int) -> tuple:
    steps = {5: 3, 6: 1, 7: 5}.get(size, 4)
    ended = flags(rng, size, steps, chance=0.25)
    if size >= 2:  # an ending part of the way along, and none
        ended[0], ended[1] = torch.arange(steps) == 1, False
    if size >= 4:  # an ending at once, and then another
        ended[2] = torch.arange(steps) % 2 == 0
    return floats(rng, size, steps, low=0.5 if size < 4 else -3), ended, number(rng, 0.6, 0.9)


def discounted(rewards: Tensor, counts: Tensor, gamma: float) -> Tensor:
    return (rewards * counts * gamma ** torch.arange(rewards.shape[1])).sum(dim=1)


def from_the_end(rewards: Tensor, ended: Tensor, gamma: float) -> Tensor:
    total = torch.zeros(len(rewards))
    for step in reversed(range(rewards.shape[1])):
        total = rewards[:, step] + gamma * ~ended[:, step] * total
    return total


N_STEP_RETURN = Exercise(
    id="dqn_extensions.n_step_return",
    function=dqn_extensions.n_step_return,
    difficulty=3,
    minutes=15,
    prompt="""
        Each row holds n rewards in the order they came. `ended` is True at a step that finished an episode.
        Sum each row's discounted rewards, up to and including its first ending. `[1, 10, 100]` with an ending
        at the second step and a gamma of 0.5 gives 6.
    """,
    hints=[
        "A loop over the n columns is fine. Keep the batch whole.",
        "From the last column backward: total = reward + gamma × total, except that an ending forgets the "
        "total.",
    ],
    explanation=(
        "`cumsum` counts the endings so far, and subtracting `ended` leaves those strictly before each "
        "step. A reward counts when that is zero."
    ),
    draw=draw_windows,
    alternative=from_the_end,
    mistakes=[
        Mistake(
            lambda r, e, g: discounted(r, torch.ones_like(e), g),
            "You sum past the end of the episode, into rewards that belong to the next one.",
            "ignores_endings",
        ),
        Mistake(
            lambda r, e, g: discounted(r, e.cumsum(dim=1) == 0, g),
            "You stop one step early. The step that ends an episode has a reward, and often the one that "
            "matters.",
            "loses_the_last_reward",
        ),
        Mistake(
            lambda r, e, g: discounted(r, ~e, g),
            "You skip the ending step and carry on after it. Keep that step, and drop all those that follow.",
            "skips_only_the_ending",
        ),
        Mistake(
            lambda r, e, g: from_the_end(r, e, 1.0),
            "The rewards are not discounted. Column k needs gamma to the power k.",
            "no_discount",
        ),
        Mistake(
            lambda r, e, g: from_the_end(r.flip(1), e.flip(1), g),
            "Your running total goes from the first column to the last, so the last counts most. Start from "
            "the end.",
            "runs_forward",
        ),
        Mistake(
            lambda r, e, g: g * from_the_end(r, e, 1.0),
            "Every reward gets a single gamma. Column k needs gamma to the power k.",
            "one_discount_for_all",
        ),
        Mistake(
            lambda r, e, g: r[:, 0] + g * (from_the_end(r, e, 1.0) - r[:, 0]),
            "Every later reward gets a single gamma. The discount compounds from column to column.",
            "does_not_compound",
        ),
        Mistake(
            lambda r, e, g: discounted(r, F.pad(~e[:, :-1], (1, 0), value=True), g),
            "You drop only the step right after an ending, and then count again. Once a row has ended, it "
            "stays ended.",
            "forgets_the_ending",
        ),
        Mistake(
            lambda r, e, g: discounted(r, e.cumsum(dim=1) <= 1, g),
            "`cumsum <= 1` holds until the second ending. Count only the endings strictly before each step.",
            "stops_at_the_second_ending",
        ),
        Mistake(
            lambda r, e, g: discounted(r, torch.arange(r.shape[1]) <= e.int().argmax(dim=1, keepdim=True), g),
            "`argmax` gives 0 for a row with no ending, so only its first reward counts. Such a row needs "
            "them all.",
            "no_ending_keeps_one",
        ),
        Mistake(
            lambda r, e, g: discounted(r, e, g),
            "You count only the steps that end an episode. `ended` is True where the sum should stop.",
            "only_the_endings",
        ),
        Mistake(
            lambda r, e, g: r.sum(dim=1),
            "That is the plain sum. Discount column k by gamma to the power k, and stop after the first "
            "ending.",
            "plain_sum",
        ),
        Mistake(
            lambda r, e, g: discounted((r * (e.cumsum(dim=1) - e.int() == 0)).flip(1), torch.ones_like(e), g),
            "Your powers run backward. The first column counts in full.",
            "powers_reversed",
        ),
        Mistake(
            lambda r, e, g: from_the_end(r[:, :-1], e[:, :-1], g),
            "The last column is never counted. Check where your loop stops.",
            "drops_the_last_column",
        ),
        Family(
            lambda r, e, g: discounted(r, ~e.any(dim=1, keepdim=True), g),
            "Rows with no ending are right. In the others, count up to and including that row's first "
            "ending, and nothing after it.",
            "wrong_with_an_ending",
            shows=only_where(lambda r, e, g: e.any(axis=1)),
        ),
        Mistake(
            lambda r, e, g: discounted(r, (e.cumsum(dim=1) == e).all(dim=0), g),
            "An ending in one row stops all the rows. Keep track of each row separately.",
            "one_ending_stops_all",
        ),
    ],
)


def draw_errors(rng: np.random.Generator, size: int) -> tuple:
    errors = floats(rng, size, low=0.1) * (-1) ** torch.arange(1, size + 1)
    if size >= 5:  # no error, and one below the floor
        errors[:2] = torch.tensor([0.0, -0.03])
    return errors, number(rng, 0.4, 0.8), number(rng, 0.05, 0.3)


REPLAY_PRIORITY = Exercise(
    id="dqn_extensions.replay_priority",
    function=dqn_extensions.replay_priority,
    difficulty=1,
    minutes=4,
    prompt=(
        "Turn TD errors into priorities: take the size of each error, add the floor, and raise the sum to "
        "the exponent."
    ),
    hints=["A bad surprise is as instructive as a good one.", "The floor goes inside the power."],
    explanation=(
        "Without the floor, a transition whose error was once zero would never be drawn again, although "
        "the network goes on changing."
    ),
    draw=draw_errors,
    alternative=lambda errors, exponent, floor: torch.pow(floor + errors.square().sqrt(), exponent),
    mistakes=[
        Mistake(
            lambda d, e, f: (d + f) ** e,
            "A negative error has no fractional power. Take the absolute value first.",
            "signed_error",
        ),
        Mistake(
            lambda d, e, f: d.abs() ** e,
            "The floor is missing, so an error of zero would never be drawn again.",
            "no_floor",
        ),
        Mistake(lambda d, e, f: d.abs() ** e + f, "Add the floor before taking the power.", "floor_outside"),
        Mistake(
            lambda d, e, f: (d + f).abs() ** e,
            "You add the floor before taking the size, so it can cancel a negative error. Take the size "
            "first.",
            "floor_inside_abs",
        ),
        Mistake(
            lambda d, e, f: d.abs().clamp(min=f) ** e,
            "You use the floor as a lower limit. Here it is added to every error's size.",
            "floor_as_minimum",
        ),
        Mistake(
            lambda d, e, f: e ** (d.abs() + f),
            "The base and the exponent have changed places.",
            "power_reversed",
        ),
        Mistake(
            lambda d, e, f: (d.abs() + f) ** e / ((d.abs() + f) ** e).sum(),
            "You divide by the total. Return the priorities themselves: the buffer turns them into chances.",
            "normalised",
        ),
        Mistake(
            lambda d, e, f: d.abs() ** e + f**e,
            "You raise the error and the floor to the power separately. Add them first.",
            "power_of_each",
        ),
    ],
)

IMPORTANCE_WEIGHTS = Exercise(
    id="dqn_extensions.importance_weights",
    function=dqn_extensions.importance_weights,
    difficulty=2,
    minutes=7,
    prompt="""
        Weight each transition by one over its chance of being drawn, raised to the power `correction`. Then
        divide by the batch's largest weight. Chances of `[0.1, 0.4]` with a correction of 0.5 give `[1,
        0.5]`.
    """,
    hints=[
        "Which should count more: a transition that is drawn often, or one that is drawn rarely?",
        "Compute the raw weights first, and normalise them on a second line.",
    ],
    explanation=(
        "The largest weight belongs to the smallest probability, which gives the short form. Dividing by "
        "it means that weights only ever shrink an update, and any constant such as the buffer's size "
        "cancels."
    ),
    draw=lambda rng, size: (floats(rng, size + 1, low=0.01, high=0.3), number(rng, 0.4, 0.8)),
    alternative=lambda p, c: (1000 * p) ** -c / ((1000 * p) ** -c).max(),
    mistakes=[
        Mistake(
            lambda p, c: (p / p.max()) ** c,
            "You give more weight to those that are drawn more often, which doubles the distortion. Invert "
            "it.",
            "inverted",
        ),
        Mistake(
            lambda p, c: p**-c,
            "These are the raw weights. Divide by the largest, or rare transitions will take enormous steps.",
            "not_normalised",
        ),
        Mistake(
            lambda p, c: p**-c / (p**-c).sum(),
            "You divide by the sum, which shrinks every step as the batch grows. Divide by the largest.",
            "divides_by_the_sum",
        ),
        Mistake(
            lambda p, c: p**-c / p.max(),
            "You divide by the largest probability. Divide by the largest weight.",
            "largest_probability",
        ),
        Mistake(
            lambda p, c: p**-c / (1 / p).max(),
            "You find the largest weight before taking the power. Find it afterwards.",
            "maximum_before_power",
        ),
        Mistake(
            lambda p, c: p**c,
            "You raise the chance itself to the power. Use one over it, and then divide by the largest "
            "weight.",
            "not_inverted",
        ),
        Mistake(
            lambda p, c: (1 - p) ** c / ((1 - p) ** c).max(),
            "You use 1 minus the chance. The weight is 1 over it.",
            "one_minus",
        ),
        Family(
            lambda p, c: p**-c / (p**-c).mean(),
            "The proportions are right, but the largest weight should be exactly 1. Divide by it last.",
            "largest_is_not_one",
            shows=lambda mine, right, *_: same(mine / mine.max(), right),
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="05_dqn_extensions",
    title="Four ways to improve DQN",
    intro=(
        "You will write all four extensions, and train one agent that uses them together. B is the batch, "
        "and A the number of actions."
    ),
    setup="""
        import torch
        from torch import Tensor

        from rlcourse.algorithms.dqn import taken_q  # from workbook 4
    """,
    exercises=[DOUBLE_Q_VALUE, JOIN_HEADS, N_STEP_RETURN, REPLAY_PRIORITY, IMPORTANCE_WEIGHTS],
    finale_text=(
        "Here are your five functions on CartPole. Put `Acrobot-v1` in its place if you have half a minute."
    ),
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import dqn
        from rlcourse.algorithms.dqn_extensions import replay

        mine = {f.__name__: f for f in (n_step_return, replay_priority, importance_weights)}
        run = dqn.train(
            "CartPole-v1",
            watch=plots.LiveCurve(),
            double_q_value=double_q_value,
            dueling_q=lambda values, advantages, mask: join_heads(values, advantages),
            replay=replay(n_steps=3, prioritised=True, **mine),
        )
        score = rlcourse.evaluate(run.agent, "CartPole-v1").mean()
        print(f"Your agent scores {score:.0f} out of 500.")
    """,
    finale_asserts="assert score > 150",
    experiment=(
        "Lesson 4 found Q-values above 100, which CartPole cannot pay. Train with `replay(n_steps=n)` for "
        "n of 1 and 10, and compare the highest `mean_q`. Can you give two reasons for the difference?"
    ),
    experiment_code="""
        peaks = {}
        for n in (1, 10):
            config = dqn.Config(steps=30_000)
            runs = [dqn.train("CartPole-v1", config, seed=s, watch=[], replay=replay(n)) for s in range(2)]
            peaks[n] = [round(max(run.diagnostics["mean_q"])) for run in runs]
        print(peaks)
        assert sum(peaks[10]) < sum(peaks[1])
    """,
    experiment_answer=(
        "The longer return gives lower values. The optimistic maximum enters once in ten steps and not at "
        "every one. And the ten rewards include the falls of an exploring agent, which is a bias in the "
        "other direction."
    ),
)
