"""The exercises of lesson 11."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlcourse.algorithms import sac
from rlcourse.checks import Exercise, Mistake, Workbook, floats, number
from rlcourse.checks.families import Family

REPARAMETERISE = Exercise(
    id="sac.reparameterise",
    function=sac.reparameterise,
    difficulty=1,
    minutes=5,
    prompt=(
        "Turn standard normal `noise` into a draw from a Gaussian with this mean and *log*-deviation. "
        "Gradients must reach both. Draw no random numbers of your own."
    ),
    hints=["Stretch the noise, and then shift it.", "Undo the logarithm first."],
    explanation=(
        "The network outputs a logarithm because any number is then a valid deviation. With the noise "
        "given, the sample is an ordinary function of the two outputs."
    ),
    draw=lambda rng, size: (floats(rng, size, 2), floats(rng, size, 2, low=-2, high=1), floats(rng, size, 2)),
    gradients=["mean", "log_std"],
    alternative=lambda mean, log_std, noise: torch.addcmul(mean, noise, torch.exp(log_std)),
    mistakes=[
        Mistake(
            lambda m, s, n: m + s * n,
            "`log_std` is a logarithm, and is often negative. Exponentiate it.",
            "no_exponential",
        ),
        Mistake(
            lambda m, s, n: m + (s / 2).exp() * n,
            "Halving is for a log-variance, as in a variational autoencoder. This is already a "
            "log-deviation.",
            "as_log_variance",
        ),
        Mistake(
            lambda m, s, n: (m + s.exp() * n).detach(),
            "The numbers are right, but no gradient gets back to the actor, which is the whole purpose.",
            "cuts_the_graph",
        ),
        Mistake(
            lambda m, s, n: m + (s * n).exp(),
            "The noise is inside the exponential. Exponentiate `log_std` alone, and then multiply.",
            "noise_inside_exp",
        ),
        Mistake(
            lambda m, s, n: m + s.exp() * torch.randn_like(n),
            "You draw new noise. Use the `noise` that you are given.",
            "own_noise",
        ),
        Mistake(
            lambda m, s, n: (m + s.exp() * n).tanh(),
            "You apply tanh. That is a later step: return the Gaussian sample itself.",
            "squashes",
        ),
        Mistake(
            lambda m, s, n: (n - m) / s.exp(),
            "That turns a sample into noise. You need the other direction: stretch, and then shift.",
            "standardises",
        ),
        Mistake(
            lambda m, s, n: m * n + s.exp(),
            "The noise should be multiplied by the deviation, and the mean added.",
            "roles_swapped",
        ),
        Mistake(
            lambda m, s, n: m + 10**s * n,
            "`log_std` is a natural logarithm. Undo it with `exp`.",
            "power_of_ten",
        ),
        Mistake(
            lambda m, s, n: m + s.abs() * n,
            "`abs` makes `log_std` positive, but does not undo the logarithm. Use `exp`.",
            "absolute_value",
        ),
    ],
)


def draw_squashed(rng: np.random.Generator, size: int) -> tuple:
    pre_tanh = floats(rng, size, size + 1, low=-2, high=2)
    if size >= 5:
        pre_tanh[0, :2] = torch.tensor([20.0, -20.0])
    return floats(rng, size), pre_tanh


def log_slopes(pre_tanh: Tensor) -> Tensor:
    return -2 * pre_tanh.cosh().log()


SQUASHED_LOG_PROB = Exercise(
    id="sac.squashed_log_prob",
    function=sac.squashed_log_prob,
    difficulty=3,
    minutes=15,
    prompt=r"""
        You have the log-density of $u$. Return that of $\tanh u$, by subtracting $\log(1 - \tanh^2 u)$ for
        every dimension. The value and the gradient must stay right at $u = \pm 20$, where tanh rounds to $\pm
        1$.
    """,
    hints=[
        r"$1 - \tanh^2 u = 4 / (e^u + e^{-u})^2$. Take the logarithm of that.",
        r"$\log(e^u + e^{-u}) = u + \log(1 + e^{-2u})$, and `F.softplus(x)` is a safe $\log(1 + e^x)$.",
    ],
    explanation=(
        "For large u, the correction is close to 2|u|, so it keeps pushing a saturated actor back toward "
        "the middle. The patched formula goes flat just where that push is needed."
    ),
    draw=draw_squashed,
    gradients=["pre_tanh"],
    alternative=lambda p, u: p - log_slopes(u).sum(dim=1),
    mistakes=[
        Mistake(
            lambda p, u: p - (1 - u.tanh() ** 2).log().sum(dim=1),
            "Right on paper, but at u = 20 this is the log of 0. Rewrite it without forming tanh.",
            "log_of_zero",
        ),
        Mistake(
            lambda p, u: p - (1 - u.tanh() ** 2 + 1e-6).log().sum(dim=1),
            "The small constant keeps it finite, but for large u the value is wrong and the gradient is "
            "gone.",
            "patched",
        ),
        Mistake(
            lambda p, u: p + log_slopes(u).sum(dim=1),
            "The sign is reversed. Squeezing raises the density, and the log of the slope is negative.",
            "adds_the_correction",
        ),
        Mistake(
            lambda p, u: p - log_slopes(u).mean(dim=1),
            "Each dimension is squeezed, so sum the corrections and do not average them.",
            "averages_dimensions",
        ),
        Mistake(
            lambda p, u: p - (1 - u.tanh() ** 2).sum(dim=1),
            "You subtract the slope itself. Subtract its logarithm.",
            "no_logarithm",
        ),
        Mistake(
            lambda p, u: p - (1 - u**2).log().sum(dim=1),
            "`pre_tanh` is u itself, and not tanh(u). The slope is `1 - tanh(u) ** 2`.",
            "no_tanh",
        ),
        Mistake(
            lambda p, u: p - (1 - u.tanh()).log().sum(dim=1),
            "The square is missing: the slope is `1 - tanh(u) ** 2`. It also needs a form that is safe at u "
            "= 20.",
            "no_square",
        ),
        Mistake(
            lambda p, u: (p[:, None] - log_slopes(u)).sum(dim=1),
            "The Gaussian's log-density is counted once for each dimension. Sum the corrections first, and "
            "subtract once.",
            "density_counted_again",
        ),
        Mistake(
            lambda p, u: p - (log_slopes(u) - math.log(4)).sum(dim=1),
            "The constant is missing. The 4 on top of the fraction contributes log 4 in each dimension.",
            "no_log_four",
        ),
        Mistake(
            lambda p, u: p - (log_slopes(u) - math.log(2)).sum(dim=1),
            "Your constant is log 2 in each dimension. The fraction has a 4 on top, so it should be twice "
            "that.",
            "log_two_for_log_four",
        ),
        Mistake(
            lambda p, u: p - 2 * (math.log(2) - u - F.softplus(2 * u)).sum(dim=1),
            "The sign inside `softplus` is wrong. With `- u` outside it, it takes `-2 * u`.",
            "softplus_sign",
        ),
        Mistake(
            lambda p, u: p - 2 * (math.log(2) - u - F.softplus(-u)).sum(dim=1),
            "A 2 is missing inside `softplus`. It takes `-2 * u`.",
            "softplus_factor",
        ),
        Mistake(
            lambda p, u: p + (1 - u.tanh() ** 2).log().sum(dim=1),
            "The correction should be subtracted. It is also the log of 0 at u = 20, so rewrite it without "
            "tanh.",
            "adds_log_of_zero",
        ),
        Mistake(
            lambda p, u: p - (1 - u.tanh() ** 2).sum(dim=1).log(),
            "You add the slopes and then take the log. Take each one's log, and add those.",
            "log_of_the_sum",
        ),
        Mistake(
            lambda p, u: p - (math.log(4) - u - F.softplus(-2 * u)).sum(dim=1),
            "The divisor is squared, so its logarithm counts twice.",
            "square_forgotten",
        ),
        Family(
            lambda p, u: p - (1 - u.tanh() ** 2 + 1e-8).log().sum(dim=1),
            "Close for small u, but not at 20. A clamp or a small constant changes the value there, so "
            "rewrite the formula with `F.softplus`.",
            "wrong_at_extremes",
            shows=lambda mine, right, p, u: (abs(mine - right)[abs(u).max(axis=1) < 10] < 0.02).all(),
        ),
    ],
)

SOFT_VALUE = Exercise(
    id="sac.soft_value",
    function=sac.soft_value,
    difficulty=1,
    minutes=5,
    prompt=(
        "One action has been drawn in each state. Return its Q-value plus `temperature` times its "
        "surprise, which is minus its log-probability. The actor climbs this, so keep both gradients."
    ),
    hints=[
        "An unlikely action should get the larger bonus.",
        "No sum or mean is needed: return one number for each state.",
    ],
    explanation=(
        "Averaged over draws, the surprise is the entropy. The same expression is the next state's value "
        "in the critic's label, and the thing that the actor maximises."
    ),
    draw=lambda rng, size: (floats(rng, size), floats(rng, size), number(rng, 0.1, 0.4)),
    gradients=["q_values", "log_probs"],
    alternative=lambda q, p, t: t * -p + q,
    mistakes=[
        Mistake(
            lambda q, p, t: q + t * p,
            "The sign is reversed, so you pay the agent for being predictable.",
            "rewards_certainty",
        ),
        Mistake(
            lambda q, p, t: q - t * p.detach(),
            "The numbers are right, but with `log_probs` detached the actor never feels the bonus.",
            "detached_bonus",
        ),
        Mistake(
            lambda q, p, t: q - p,
            "`temperature` is unused, so nothing sets the rate of exchange between entropy and reward.",
            "no_temperature",
        ),
        Mistake(
            lambda q, p, t: q - t * p.exp() * p,
            "You weight the surprise by the probability. The action was drawn with that probability already.",
            "entropy_term",
        ),
        Mistake(
            lambda q, p, t: q + t - p,
            "You add the temperature. It should multiply the surprise.",
            "temperature_added",
        ),
        Mistake(lambda q, p, t: q - t * p.log(), "`log_probs` are logarithms already.", "log_twice"),
        Mistake(
            lambda q, p, t: q - t * p.sum(),
            "You sum `log_probs` over the batch. Each state gets the surprise of its own action.",
            "sums_the_batch",
        ),
    ],
)

TEMPERATURE_LOSS = Exercise(
    id="sac.temperature_loss",
    function=sac.temperature_loss,
    difficulty=2,
    minutes=10,
    prompt="""
        Build the thermostat. Estimate the entropy from `log_probs`, and return `log_temperature` times a gap
        between that and the target. Choose the sign so that descent *lowers* the temperature when the entropy
        is above the target. Only `log_temperature` may get a gradient.
    """,
    hints=[
        "The entropy is minus the mean log-probability.",
        "Descent lowers a variable whose gradient is positive. The gradient here is just the gap.",
    ],
    explanation=(
        "Like REINFORCE's loss, this exists only for its gradient. The temperature keeps moving for as "
        "long as there is a gap, and stops when there is none."
    ),
    draw=lambda rng, size: (
        floats(rng, 1, high=-0.2)[0] * (-1 if size == 5 else 1),
        floats(rng, size + 1),
        number(rng, 1, 3) * (1 if size == 6 else -1),
    ),
    gradients=["log_temperature", "log_probs"],
    alternative=lambda t, p, target: -(t * (p + target).detach()).mean(),
    mistakes=[
        Mistake(
            lambda t, p, h: t * (h + p.detach().mean()),
            "The thermostat is wired backward: it heats a policy that is already too random.",
            "reversed_sign",
        ),
        Mistake(
            lambda t, p, h: t * (p.detach().mean() - h),
            "You use the mean log-probability as the entropy. The entropy is minus that.",
            "log_prob_as_entropy",
        ),
        Mistake(
            lambda t, p, h: t * (-p.mean() - h),
            "Gradient flows into `log_probs`, so this loss would train the actor too. Detach them.",
            "attached_log_probs",
        ),
        Mistake(
            lambda t, p, h: t.exp() * (-p.detach().mean() - h),
            "That variant has the same resting point, but it slows to a crawl when cold. Use "
            "`log_temperature` itself.",
            "uses_the_temperature",
        ),
        Mistake(
            lambda t, p, h: t * (h - p.detach().mean()),
            "The gap should be the entropy, which is minus the mean log-probability, minus the target.",
            "both_signs_wrong",
        ),
        Mistake(
            lambda t, p, h: t * (-p.detach().mean() - h).abs(),
            "You use the size of the gap, so the temperature can only fall. Its sign says which way to move.",
            "unsigned_gap",
        ),
        Mistake(
            lambda t, p, h: t * (-p.detach().mean() - h) ** 2,
            "You square the gap, so the temperature can only fall. Its sign says which way to move.",
            "squared_gap",
        ),
        Mistake(
            lambda t, p, h: t * (-(p.exp() * p).detach().sum() - h),
            "These log-probabilities are of sampled actions, so minus their plain mean is the entropy. They "
            "need no weights.",
            "entropy_formula",
        ),
        Mistake(
            lambda t, p, h: t * (-(p.exp() * p).detach().mean() - h),
            "You weight each log-probability by its probability. Sampling has done that already: take the "
            "plain mean.",
            "weighted_mean",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="11_sac",
    title="SAC",
    intro=(
        "You will write the four pieces that SAC adds to TD3's critics. B is the batch, and D the action's "
        "dimensions."
    ),
    setup="""
        import math

        import torch
        import torch.nn.functional as F
        from torch import Tensor
    """,
    exercises=[REPARAMETERISE, SQUASHED_LOG_PROB, SOFT_VALUE, TEMPERATURE_LOSS],
    finale_text="Swing up the pendulum, and watch your thermostat at work.",
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import sac

        mine = {f.__name__: f for f in (reparameterise, squashed_log_prob, soft_value, temperature_loss)}
        run = sac.train("Pendulum-v1", watch=plots.LiveCurve(window=8), **mine)
        score = rlcourse.evaluate(run.agent, "Pendulum-v1").mean()
        print(f"Your agent scores {score:.0f}.")
        plots.diagnostics(run, "entropy", "temperature")
    """,
    finale_asserts="assert score > -600",
    experiment=(
        "Leave out the tanh correction, by passing a `squashed_log_prob` that returns its first argument. "
        "What entropy does the agent report? The most that an action in [-1, 1] can really have is 0.69."
    ),
    experiment_code="""
        config = sac.Config(steps=4_000, learning_rate=3e-3)
        for seed in range(2):
            run = sac.train("Pendulum-v1", config, seed=seed, watch=[], squashed_log_prob=lambda p, u: p)
            print(f"seed {seed}: the highest entropy reported is {max(run.diagnostics['entropy']):.2f}")
            assert max(run.diagnostics["entropy"]) > 2
    """,
    experiment_answer=(
        "It reports an impossible amount. The actor widens the Gaussian as far as it is allowed, and is "
        "paid for randomness that tanh then flattens against the two bounds."
    ),
)
