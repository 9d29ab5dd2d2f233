"""The exercises of lesson 9."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlcourse.algorithms import ddpg
from rlcourse.checks import Exercise, Mistake, Workbook, floats, number
from rlcourse.checks.families import Family, only_where, same


def draw_bounds(rng: np.random.Generator, size: int) -> tuple:
    low = floats(rng, size + 1, low=-9, high=4)
    return floats(rng, size, size + 1, low=-1, high=1), low, low + floats(rng, size + 1, low=3, high=9)


SCALE_ACTION = Exercise(
    id="ddpg.scale_action",
    function=ddpg.scale_action,
    difficulty=1,
    minutes=6,
    prompt=(
        "Map actions from [-1, 1] onto the environment's bounds, by a straight line for each dimension. "
        "With bounds of -10 and 30, the inputs -1, 0 and 1 become -10, 10 and 30."
    ),
    hints=["First map [-1, 1] onto [0, 1].", "That is the share of the way from `low` to `high`."],
    explanation=(
        "The bounds are [D] and the actions [B,D], so broadcasting gives each column its own range. "
        "Keeping the networks in [-1, 1] means that one size of noise suits every motor."
    ),
    draw=draw_bounds,
    alternative=lambda a, low, high: (high + low) / 2 + a * (high - low) / 2,
    mistakes=[
        Mistake(
            lambda a, low, high: a * high,
            "Multiplying by `high` works only for bounds that are centred on zero.",
            "times_high",
        ),
        Mistake(
            lambda a, low, high: low + a * (high - low),
            "That formula is for inputs from 0 to 1. Ours start at -1.",
            "assumes_zero_to_one",
        ),
        Mistake(
            lambda a, low, high: a * (high - low) / 2,
            "The width is right, but the range is still centred on zero. Add its midpoint.",
            "not_shifted",
        ),
        Mistake(
            lambda a, low, high: a.clamp(low, high),
            "Clamping does not stretch anything, so most of the range can never be reached.",
            "clamps",
        ),
        Mistake(
            lambda a, low, high: (high + low) / 2 + a * (high - low),
            "The midpoint is right, but the range is twice too wide. From -1 to 1 is a distance of 2.",
            "twice_the_range",
        ),
        Mistake(
            lambda a, low, high: low + a * (high - low) / 2,
            "An input of 0 gives `low`. It should give the midpoint, so add 1 before halving.",
            "starts_at_low",
        ),
        Mistake(
            lambda a, low, high: (high - low) / 2 + a * (high + low) / 2,
            "The midpoint and the half-width have changed places. The midpoint is the one with the sum.",
            "midpoint_and_width_swapped",
        ),
        Mistake(
            lambda a, low, high: a * (high - low),
            "You multiply by the whole width and add nothing. Use half the width, and add the midpoint.",
            "only_stretched",
        ),
        Mistake(
            lambda a, low, high: 2 * (a - low) / (high - low) - 1,
            "That maps the bounds onto [-1, 1]. You need the other direction.",
            "inverse",
        ),
        Mistake(
            lambda a, low, high: low + (a.tanh() + 1) / 2 * (high - low),
            "The input is already in [-1, 1]. A second tanh keeps the action from ever reaching the bounds.",
            "squashed_twice",
        ),
        Mistake(
            lambda a, low, high: torch.where(a > 0, a * high, -a * low),
            "You keep 0 at 0, and stretch each side separately. Use one straight line, on which 0 gives the "
            "midpoint.",
            "two_lines",
        ),
        Family(
            lambda a, low, high: (a + 1) * (high - low) / 2 - low,
            "The width of the range is right, but it is in the wrong place. An input of 0 should give the "
            "midpoint of the bounds.",
            "wrong_offset",
            shows=lambda mine, right, *_: same(np.ptp(mine - right, axis=0), 0),
        ),
        Mistake(
            lambda a, low, high: (a + 1) / 2 * (high - low),
            "Your range starts at 0. Add `low`.",
            "starts_at_zero",
        ),
    ],
)


def draw_noise(rng: np.random.Generator, size: int) -> tuple:
    squashed, noise = floats(rng, size, 2, low=-1, high=1), floats(rng, size, 2)
    if size >= 3:
        squashed[0], noise[0] = torch.tensor([0.9, -0.9]), torch.tensor([2.5, -2.5])
    if size >= 5:  # rare draws, wider than the whole range
        noise[1] = torch.tensor([16.0, -16.0])
    return squashed, noise, number(rng, 0.2, 0.4)


NOISY_ACTION = Exercise(
    id="ddpg.noisy_action",
    function=ddpg.noisy_action,
    difficulty=1,
    minutes=5,
    prompt=(
        "`noise` has already been drawn, with a deviation of 1. Scale it by `scale`, add it to the actor's "
        "choice, and keep the result inside [-1, 1]."
    ),
    hints=["Three operations, and their order matters.", "Clamp last."],
    explanation=(
        "A clamp is harmless here, since no gradient passes through an action that is being played. The "
        "buffer stores the clamped action, because the critic must learn the value of what was really done."
    ),
    draw=draw_noise,
    alternative=lambda a, noise, scale: torch.clip(noise * scale + a, min=-1, max=1),
    mistakes=[
        Mistake(
            lambda a, n, s: a + s * n,
            "The noise can carry the action outside [-1, 1]. Clamp the sum.",
            "not_clamped",
        ),
        Mistake(
            lambda a, n, s: (a + n).clamp(-1, 1),
            "`scale` is unused, so the noise drowns the actor's choice.",
            "not_scaled",
        ),
        Mistake(
            lambda a, n, s: (a + s * n).tanh(),
            "A second tanh shrinks every action, even with no noise. Use a clamp, which leaves legal "
            "actions alone.",
            "squashed_twice",
        ),
        Mistake(
            lambda a, n, s: a + (s * n).clamp(-1, 1),
            "You clamp the noise, so the sum can still leave [-1, 1]. Clamp the sum.",
            "clamps_the_noise",
        ),
        Mistake(
            lambda a, n, s: a + s * n.clamp(-1, 1),
            "You clamp `noise` before scaling it. Leave it alone, and clamp the sum.",
            "clamps_the_raw_noise",
        ),
        Mistake(
            lambda a, n, s: (a + s * torch.randn_like(a)).clamp(-1, 1),
            "You draw new noise. Use the `noise` that you are given.",
            "own_noise",
        ),
        Mistake(
            lambda a, n, s: (a + s * n).clamp(-s, s),
            "You clamp to plus or minus `scale`. The limits are -1 and 1.",
            "clamps_to_scale",
        ),
        Family(
            lambda a, n, s: (a + s * n).clamp(-2, 2),
            "Sums inside [-1, 1] are right. One that lies outside should stop at the nearer of -1 and 1.",
            "wrong_limits",
            shows=only_where(lambda a, n, s: abs(a + s * n) > 1),
        ),
        Mistake(
            lambda a, n, s: (a + n).clamp(-1, 1) * s,
            "You scale the whole action. Only the noise should be scaled, before it is added.",
            "scales_the_action",
        ),
    ],
)


def through_networks(answer: Callable[..., Tensor], states: Tensor, actor_weights: Tensor) -> Tensor:
    """An actor with one layer, and a critic that likes actions near each state's first feature."""
    return answer(
        lambda s: torch.tanh(s @ actor_weights), lambda s, a: 1 - ((a - s[:, :1]) ** 2).sum(dim=1), states
    )


ACTOR_LOSS = Exercise(
    id="ddpg.actor_loss",
    function=ddpg.actor_loss,
    difficulty=2,
    minutes=10,
    prompt=(
        "`actor` and `critic` are functions that you can call. Return one number whose descent makes the "
        "actor choose actions that the critic rates more highly, averaged over the batch."
    ),
    hints=[
        "No stored action is passed in. Which actions should the critic judge?",
        "Feed one network's output to the other, and do not cut the graph between them.",
    ],
    explanation=(
        "The replayed actions are for training the critic. The actor is judged on what it would do *now*, "
        "and the gradient reaches it only by passing through the critic's input."
    ),
    draw=lambda rng, size: (floats(rng, size + 1, 3), floats(rng, 3, 2, low=-0.5, high=0.5)),
    call=through_networks,
    gradients=["actor_weights"],
    alternative=lambda actor, critic, s: (-critic(s, actor(s))).sum() / len(s),
    mistakes=[
        Mistake(
            lambda actor, critic, s: critic(s, actor(s)).mean(),
            "The minus sign is missing, so the actor would seek the worst action.",
            "no_minus",
        ),
        Mistake(
            lambda actor, critic, s: -critic(s, actor(s).detach()).mean(),
            "No gradient reaches the actor. Do not detach, and do not use `no_grad`: a separate optimiser "
            "is what protects the critic.",
            "cuts_the_graph",
        ),
        Mistake(
            lambda actor, critic, s: -critic(s, actor(s)),
            "`backward` needs one number. Take the mean over the batch.",
            "no_mean",
        ),
        Mistake(
            lambda actor, critic, s: critic(s, actor(s)).sum(),
            "Take the mean and not the sum, and add a minus sign: the optimiser goes downhill.",
            "sum_without_minus",
        ),
        Mistake(
            lambda actor, critic, s: -critic(actor(s), s).mean(),
            "The critic takes the states first, and then the actions.",
            "arguments_swapped",
        ),
        Mistake(
            lambda actor, critic, s: -actor(s).mean(),
            "You average the actions themselves. Ask the critic what they are worth.",
            "no_critic",
        ),
        Mistake(
            lambda actor, critic, s: critic(s, actor(s)).square().mean(),
            "Squaring pulls the critic's value toward 0. The actor should raise it, so negate it.",
            "squares_the_value",
        ),
        Mistake(
            lambda actor, critic, s: -critic(s, actor(s)).max(),
            "You use only the batch's best value. Take the mean, so that every state trains the actor.",
            "best_only",
        ),
        Mistake(
            lambda actor, critic, s: -critic(s, actor(s).tanh()).mean(),
            "The actor's output is already squashed. Give it to the critic as it is.",
            "squashed_twice",
        ),
    ],
)

POLYAK_AVERAGE = Exercise(
    id="ddpg.polyak_average",
    function=ddpg.polyak_average,
    difficulty=1,
    minutes=5,
    prompt=(
        "Return a target tensor's next value. A small `tau` should change it only a little: from 0 toward "
        "10 with a tau of 0.1, it becomes 1."
    ),
    hints=[
        "You wrote this in workbook 1, under another name.",
        "Check your formula at tau = 0 and at tau = 1.",
    ],
    explanation=(
        "Some papers give the share that is *kept*, such as 0.995, and others the share that moves. Mixing "
        "the two gives a target that hardly lags at all, and no error."
    ),
    draw=lambda rng, size: (floats(rng, size, 2), floats(rng, size, 2), number(rng, 0.05, 0.3)),
    alternative=torch.lerp,
    mistakes=[
        Mistake(
            lambda t, o, tau: tau * t + (1 - tau) * o,
            "The shares are swapped, so a small tau all but copies the online network.",
            "swapped_shares",
        ),
        Mistake(
            lambda t, o, tau: t + tau * o,
            "You add to the target and take nothing away, so its weights grow for ever.",
            "only_adds",
        ),
        Mistake(
            lambda t, o, tau: t + tau * (t - o),
            "This moves the target away from the online network.",
            "moves_away",
        ),
        Mistake(
            lambda t, o, tau: (1 - tau) * t + o,
            "The whole of `online` is added. It should get only a share `tau`.",
            "whole_online",
        ),
        Mistake(lambda t, o, tau: (t + o) / 2, "You always move halfway. Use `tau`.", "halfway"),
        Mistake(
            lambda t, o, tau: tau * (t + o),
            "You scale both by `tau`. The target should keep a share of `1 - tau`.",
            "scales_both",
        ),
        Mistake(
            lambda t, o, tau: o + tau * (o - t),
            "You start from `online`. Start from `target`, and move a share of the gap.",
            "starts_from_online",
        ),
        Mistake(
            lambda t, o, tau: t * tau + o,
            "`tau` multiplies the target, and the whole of `online` is added. It should multiply the gap "
            "between them.",
            "scales_the_target",
        ),
        Mistake(lambda t, o, tau: tau * (o - t), "That is the change. Add it to the target.", "change_only"),
    ],
)

NORMALISE_REWARDS = Exercise(
    id="ddpg.normalise_rewards",
    function=ddpg.normalise_rewards,
    difficulty=2,
    minutes=9,
    prompt=(
        "Subtract the buffer's `mean` from each reward, and divide by its `deviation`. Where the deviation "
        "is zero, divide by 1."
    ),
    hints=[
        "Use the statistics that you are given, and not those of this batch.",
        "An `if` will do, or `torch.where` on the divisor.",
    ],
    explanation=(
        "A deviation of zero is common: in a task with one rare prize, every reward is the same until it "
        "is found. Adding 1e-8 would then turn that first prize into a hundred million."
    ),
    draw=lambda rng, size: (
        floats(rng, size + 1),
        floats(rng, 1, low=3.1, high=4)[0],
        floats(rng, 1, low=1.5)[0] * {3: 0, 5: 0.1}.get(size, 1),  # none at all, and less than 1
    ),
    alternative=lambda r, mean, deviation: (r - mean) / (deviation.item() or 1),
    mistakes=[
        Mistake(
            lambda r, m, d: (r - m) / d,
            "When all the buffer's rewards are alike, you divide by zero.",
            "divides_by_zero",
        ),
        Mistake(
            lambda r, m, d: (r - m) / (d + 1e-8),
            "With a deviation of zero, the first different reward becomes enormous. Divide by 1 in that "
            "case.",
            "tiny_divisor",
        ),
        Mistake(
            lambda r, m, d: (r - r.mean()) / r.std(),
            "You use this batch's own statistics, so one reward would mean something different in every "
            "batch.",
            "batch_statistics",
        ),
        Mistake(
            lambda r, m, d: (r - m) / d.clamp(min=1),
            "Your divisor is never below 1. Replace the deviation only when it is exactly 0.",
            "divisor_at_least_one",
        ),
        Mistake(
            lambda r, m, d: (r - m) / (d + 1),
            "You add 1 to every deviation. Use 1 only in place of a deviation of 0.",
            "adds_one",
        ),
        Mistake(
            lambda r, m, d: (r - r.mean()) / (d or 1),
            "You subtract this batch's own mean. Use the `mean` that you are given.",
            "batch_mean",
        ),
        Mistake(
            lambda r, m, d: (r - m) / r.std(),
            "You divide by this batch's own deviation. Use the `deviation` that you are given.",
            "batch_deviation",
        ),
        Mistake(
            lambda r, m, d: (r - m) / (d or 1) ** 0.5,
            "`deviation` is not a variance, so it needs no square root.",
            "root_of_deviation",
        ),
        Family(
            lambda r, m, d: (r - m) / d if d else r,
            "Right, except when the deviation is 0. Then still subtract the mean, and divide by 1.",
            "wrong_without_spread",
            shows=only_where(lambda r, m, d: d == 0),
        ),
        Mistake(
            lambda r, m, d: (r - m) / torch.where(d == 0, d, 1),
            "You divide by 1 where the deviation is fine, and by the deviation where it is 0. Swap the two.",
            "branches_swapped",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="09_ddpg",
    title="DDPG",
    intro=(
        "DDPG's critic learns as DQN's does. You will write everything that is new. B is the batch, D the "
        "action's dimensions, and F the state's features."
    ),
    setup="""
        from collections.abc import Callable

        import torch
        from torch import Tensor

        Equation = Callable[..., Tensor]
    """,
    exercises=[SCALE_ACTION, NOISY_ACTION, ACTOR_LOSS, POLYAK_AVERAGE, NORMALISE_REWARDS],
    finale_text=(
        "Swing up the pendulum. It never terminates, so normalising its rewards is safe, and we switch "
        "that on. Random torques score about -1200."
    ),
    finale_code="""
        from dataclasses import replace

        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import ddpg

        answers = scale_action, noisy_action, actor_loss, polyak_average, normalise_rewards
        mine = {f.__name__: f for f in answers}
        # With these rewards, the preset's quick actor now and then gets stuck. A slower one is dependable.
        config = replace(ddpg.PRESETS["Pendulum-v1"], steps=16_000, learning_rate=1e-3)
        config = replace(config, normalise_rewards=True)
        run = ddpg.train("Pendulum-v1", config, seed=0, watch=plots.LiveCurve(window=8), **mine)
        score = rlcourse.evaluate(run.agent, "Pendulum-v1").mean()
        print(f"Your agent scores {score:.0f}.")
    """,
    finale_asserts="assert score > -600",
    experiment=(
        "Add a penalty on large actions to your `actor_loss`, such as a weight times the mean squared "
        "action. How heavy must it be before the pendulum stays down?"
    ),
    experiment_code="""
        scores = {}
        for weight in (0.01, 10):

            def thrifty(actor, critic, states, weight=weight):
                return actor_loss(actor, critic, states) + weight * actor(states).square().mean()

            runs = [ddpg.train("Pendulum-v1", seed=s, watch=[], actor_loss=thrifty) for s in range(2)]
            scores[weight] = [round(rlcourse.evaluate(run.agent, "Pendulum-v1").mean()) for run in runs]
        print(scores)
        assert min(scores[0.01]) > max(scores[10])
    """,
    experiment_answer=(
        "A light penalty does no harm, and it keeps the tanh away from its flat ends. A heavy one "
        "outweighs the critic's slope, and the actor will not push hard enough to swing up. The scale that "
        "matters is that of Q, so changing `reward_scale` moves the tipping point."
    ),
)
