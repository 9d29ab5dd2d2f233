"""The exercises of lesson 14."""

import math

import numpy as np
import torch

from rlcourse.checks import Exercise, Mistake, Workbook, floats, integers, number
from rlcourse.checks.families import Family, only_where, same
from rlcourse.debugging import measures


def draw_chain(rng: np.random.Generator, size: int) -> tuple:
    tenths = rng.multinomial(10, np.ones(size + 2) / (size + 2), size=size + 1)[:, :-1]  # the rest terminates
    if size == 5:  # a state that leads to itself for ever
        tenths[0] = 10 * np.eye(size + 1)[0]
    gamma = 0.85 if size == 5 else number(rng, 0.6, 0.8)
    return torch.tensor(tenths / 10, dtype=torch.float32), floats(rng, size + 1), gamma


EXACT_VALUES = Exercise(
    id="debugging.exact_values",
    function=measures.exact_values,
    difficulty=2,
    minutes=12,
    prompt=r"""
        To design a probe, you need its right answer. Find the $V$ for which $V = r + \gamma P V$, where row
        $s$ of $P$ holds the chances of going from $s$ to each state. One state that pays 1 and leads to
        itself is worth $1/(1-\gamma)$.
    """,
    hints=[
        "Repeating the backup a few hundred times will do.",
        r"Or collect the $V$s on one side, $(I - \gamma P)V = r$, and use `torch.linalg.solve`.",
    ],
    explanation=(
        "For a fixed policy the Bellman equation is linear, so it can be solved outright. It is the "
        "maximum over actions that forces value iteration to iterate."
    ),
    draw=draw_chain,
    alternative=lambda p, r, gamma: sum(torch.linalg.matrix_power(gamma * p, t) @ r for t in range(150)),
    mistakes=[
        Mistake(
            lambda p, r, g: r + g * p @ r,
            "That looks only one step ahead. The next state's value includes everything after it.",
            "one_backup",
        ),
        Mistake(
            lambda p, r, g: measures.exact_values(p.T, r, g),
            "The matrix is transposed, so value flows forward in time. Use `transitions @ values`.",
            "transposed",
        ),
        Mistake(
            lambda p, r, g: g * measures.exact_values(p, r, g),
            "You discount the first reward too.",
            "discounts_the_reward",
        ),
        Mistake(
            lambda p, r, g: r / (1 - g),
            "That is right only for a state that leads to itself. Use `transitions`.",
            "stays_for_ever",
        ),
        Mistake(
            lambda p, r, g: torch.linalg.solve(1 - g * p, r),
            "`1 - ...` subtracts from every entry. You need the identity matrix, `torch.eye`.",
            "one_for_identity",
        ),
        Mistake(
            lambda p, r, g: torch.linalg.solve(torch.eye(len(r)) - p, r),
            "`gamma` is missing: it multiplies `transitions`.",
            "no_discount",
        ),
        Mistake(
            lambda p, r, g: (torch.eye(len(r)) - g * p) @ r,
            "You multiply by the matrix. Solve with it, using `torch.linalg.solve`.",
            "no_inverse",
        ),
        Mistake(
            lambda p, r, g: measures.exact_values(p, p @ r, g),
            "You pay the reward of the state that is reached. Each state pays its own.",
            "reward_on_arrival",
        ),
        Mistake(
            lambda p, r, g: r / (1 - g * p.diag()),
            "You use only each state's chance of leading to itself. Its value depends on the others too.",
            "diagonal_only",
        ),
        Mistake(
            lambda p, r, g: r / (1 - g * p.sum(dim=1)),
            "You treat every next state as worth the same as this one. Use `transitions @ values`.",
            "sums_the_rows",
        ),
        Family(
            lambda p, r, g: sum(torch.linalg.matrix_power(g * p, t) @ r for t in range(10)),
            "You stop before the values have settled. Repeat the backup a few hundred times.",
            "too_few_backups",
            shows=lambda mine, right, p, r, g: any(
                same(mine, right - np.linalg.matrix_power(g * p, n) @ right) for n in range(2, 99)
            ),
        ),
    ],
)


def draw_range(rng: np.random.Generator, size: int) -> tuple:
    lowest = (0.5, -4.0, -1.0)[size % 3]  # all positive, all negative, and mixed
    return lowest, lowest + number(rng, 1.5, 3), number(rng, 0.6, 0.9)


VALUE_BOUNDS = Exercise(
    id="debugging.value_bounds",
    function=measures.value_bounds,
    difficulty=2,
    minutes=8,
    prompt=(
        "Every reward lies between `lowest` and `highest`. An episode has at least one step, and may go on "
        "for ever. Return the least and the most that a state can be worth. For CartPole at a gamma of "
        "0.99, that is (1, 100)."
    ),
    hints=[
        "For each bound, consider the shortest episode and the longest.",
        "If all rewards are positive, which of those is the worst case?",
    ],
    explanation=(
        "With positive rewards the worst case is to stop at once, and with negative ones that is the best "
        "case. This is also why shifting rewards can change what an agent wants."
    ),
    draw=draw_range,
    alternative=lambda low, high, g: (
        low / (1 - g) if low < 0 else low,
        high / (1 - g) if high > 0 else high,
    ),
    mistakes=[
        Mistake(
            lambda low, high, g: (low / (1 - g), high / (1 - g)),
            "These assume that the episode never ends. One that ends at once can fall outside them.",
            "never_ends",
        ),
        Mistake(
            lambda low, high, g: (low, high / (1 - g)),
            "Right for positive rewards. A negative one can be paid for ever too.",
            "assumes_positive",
        ),
        Mistake(
            lambda low, high, g: (min(0, low / (1 - g)), max(0, high / (1 - g))),
            "Safe, but loose. There is always at least one reward, so 0 may be out of reach.",
            "allows_no_steps",
        ),
        Mistake(
            lambda low, high, g: (low, high),
            "Those are the bounds for one step. An episode may go on for ever, and collect its reward each "
            "time.",
            "one_step_only",
        ),
        Mistake(
            lambda low, high, g: (max(low, low / (1 - g)), min(high, high / (1 - g))),
            "You take the inner of each pair of cases. The lower bound is the lesser, and the upper the "
            "greater.",
            "min_and_max_swapped",
        ),
        Mistake(
            lambda low, high, g: (min(low, low * (1 - g)), max(high, high * (1 - g))),
            "You multiply by `1 - gamma`. A reward that is paid for ever is divided by it.",
            "times_for_over",
        ),
        Mistake(
            lambda low, high, g: (min(low, low * g / (1 - g)), max(high, high * g / (1 - g))),
            "Your endless episode leaves out its first reward. It is worth the reward over `1 - gamma`.",
            "first_reward_missing",
        ),
        Mistake(
            lambda low, high, g: (0, high / (1 - g)),
            "A state need not be worth 0 or more. Work out each bound for the shortest episode and for the "
            "longest.",
            "lower_bound_zero",
        ),
        Mistake(
            lambda low, high, g: (low / (1 - g), high),
            "Right for negative rewards. A positive one can be paid for ever too.",
            "assumes_negative",
        ),
        Family(
            lambda low, high, g: (min(low, low / (1 - g)), high / (1 - g)),
            "The lower bound is right. The upper is the better of `highest` paid once, and paid for ever.",
            "wrong_upper_bound",
            shows=lambda mine, right, *_: same(mine[0], right[0]),
        ),
        Family(
            lambda low, high, g: (low / (1 - g), max(high, high / (1 - g))),
            "The upper bound is right. The lower is the worse of `lowest` paid once, and paid for ever.",
            "wrong_lower_bound",
            shows=lambda mine, right, *_: same(mine[1], right[1]),
        ),
        Mistake(
            lambda low, high, g: (low / g, high / g),
            "You divide by gamma. A reward paid for ever is divided by `1 - gamma`, and an episode may also "
            "end at once.",
            "over_gamma",
        ),
    ],
)


def draw_policy(rng: np.random.Generator, size: int) -> tuple:
    probabilities = floats(rng, size, size + 2, low=-1, high=1).softmax(dim=1)
    if size >= 4:
        probabilities[0] = torch.eye(size + 2)[0]
    return (probabilities,)


ENTROPY_SHARE = Exercise(
    id="debugging.entropy_share",
    function=measures.entropy_share,
    difficulty=2,
    minutes=8,
    prompt=(
        "An entropy of 0.6 is nearly uniform for two actions, and nearly certain for a thousand. Return "
        "the batch's mean entropy divided by the most that it could be. A probability of 0 adds nothing."
    ),
    hints=[
        "What is the entropy of a uniform choice among A actions?",
        "`torch.where` can replace the NaN that 0 × log 0 gives.",
    ],
    explanation=(
        "Take each row's entropy first, and then the mean. A policy that is certain everywhere, of "
        "different actions in different states, has a high entropy only if you average the rows first."
    ),
    draw=draw_policy,
    alternative=lambda p: torch.special.entr(p).sum() / len(p) / math.log(p.shape[1]),
    mistakes=[
        Mistake(
            lambda p: -(p * p.log()).sum(dim=1).mean() / math.log(p.shape[1]),
            "A probability of 0 gives 0 times minus infinity, which is NaN.",
            "log_of_zero",
        ),
        Mistake(
            lambda p: torch.special.entr(p).sum(dim=1).mean(),
            "That is the entropy itself. Divide by log A.",
            "not_a_share",
        ),
        Mistake(
            lambda p: torch.special.entr(p.mean(dim=0)).sum() / math.log(p.shape[1]),
            "You average the rows before taking the entropy, which hides a policy that is certain in every "
            "state.",
            "entropy_of_the_mean",
        ),
        Mistake(
            lambda p: torch.special.entr(p).sum(dim=1).mean() / math.log(len(p)),
            "You divide by the log of the batch size. The actions are the columns: `shape[1]`.",
            "log_of_batch_size",
        ),
        Mistake(
            lambda p: torch.special.entr(p).sum(dim=1).mean() / torch.special.entr(p).sum(dim=1).max(),
            "You divide by the batch's largest entropy. The most that is possible is log A.",
            "largest_in_the_batch",
        ),
        Mistake(
            lambda p: torch.special.entr(p).sum(dim=1).mean() / math.log(p.numel()),
            "You divide by the log of the number of all entries. Use the number of actions.",
            "log_of_all_entries",
        ),
        Family(
            lambda p: measures.entropy_share(p[1:]) if p.min() == 0 else measures.entropy_share(p),
            "Right until a probability is 0. Only that one term should become 0: its row still counts in the "
            "mean.",
            "wrong_with_zeros",
            shows=only_where(lambda p: (p == 0).any()),
        ),
        Mistake(
            lambda p: -(p * p.log()).sum(dim=1).mean(),
            "Divide the entropy by log A, and keep a probability of 0 from giving 0 times minus infinity.",
            "plain_entropy_with_nan",
        ),
    ],
)


def draw_actions(rng: np.random.Generator, size: int) -> tuple:
    widths = torch.tensor([4.0, 20.0, 0.5][: 2 + size // 5])
    low = floats(rng, len(widths))
    places = torch.tensor([0.07, 0.93, 0.17, 0.83, 0.5, 0.0, 1.0, 0.3])  # shares of the way from low to high
    chosen = places[integers(rng, size + 2, len(widths), high=len(places))]
    chosen[:, 0] = places.repeat(2)[: size + 2]
    return low + widths * chosen, low, low + widths, 0.1 if size % 2 else 0.2


SATURATED_SHARE = Exercise(
    id="debugging.saturated_share",
    function=measures.saturated_share,
    difficulty=2,
    minutes=8,
    prompt=(
        "For each dimension, find the share of the actions that are near either bound. Near means within "
        "`margin` times the width of that dimension's range."
    ),
    hints=["Find each action's distance to the nearer bound.", "Average over the batch only."],
    explanation=(
        "One stuck motor among six would vanish in an overall mean, so we keep the dimensions apart. "
        "Saturation is not always a bug: full throttle may be the right answer."
    ),
    draw=draw_actions,
    alternative=lambda a, low, high, m: (
        (((a - low) / (high - low) - 0.5).abs() >= 0.5 - m).sum(dim=0) / len(a)
    ),
    mistakes=[
        Mistake(
            lambda a, low, high, m: (high - a <= m * (high - low)).float().mean(dim=0),
            "You check only the upper bound.",
            "one_side",
        ),
        Mistake(
            lambda a, low, high, m: (torch.minimum(a - low, high - a) <= m).float().mean(dim=0),
            "`margin` is a share of the range, so multiply it by each dimension's width.",
            "absolute_margin",
        ),
        Mistake(
            lambda *arguments: measures.saturated_share(*arguments).mean(),
            "Return one share for each dimension, so that a single stuck motor shows.",
            "one_number",
        ),
        Mistake(
            lambda a, low, high, m: (a - low <= m * (high - low)).float().mean(dim=0),
            "You check only the lower bound.",
            "lower_side",
        ),
        Mistake(
            lambda a, low, high, m: (
                (torch.maximum(a - low, high - a) <= m * (high - low)).float().mean(dim=0)
            ),
            "You always give 0. An action cannot be near both bounds, so take the nearer, or join the tests "
            "with `|`.",
            "both_bounds",
        ),
        Mistake(
            lambda a, low, high, m: (a.abs() >= 1 - m).float().mean(dim=0),
            "You assume bounds of -1 and 1. Use `low` and `high`.",
            "assumes_unit_range",
        ),
        Mistake(
            lambda a, low, high, m: (a.abs() >= (1 - m) * high).float().mean(dim=0),
            "You assume bounds that are centred on 0. Measure from `low` and from `high`.",
            "assumes_centred",
        ),
        Mistake(
            lambda a, low, high, m: ((a <= low * (1 - m)) | (a >= high * (1 - m))).float().mean(dim=0),
            "You take `margin` as a share of each bound. It is a share of the width, `high - low`.",
            "share_of_the_bounds",
        ),
        Mistake(
            lambda a, low, high, m: ((a <= low * (1 + m)) | (a >= high * (1 - m))).float().mean(dim=0),
            "You scale the bounds by `1 + margin` and `1 - margin`. Move each inward by `margin` times the "
            "width.",
            "scales_the_bounds",
        ),
    ],
)


def draw_activations(rng: np.random.Generator, size: int) -> tuple:
    activations = floats(rng, size + 1, size + 3).relu()
    activations[:, 0], activations[:2, 1] = 0, torch.tensor([0.0, 1.0])
    if size >= 4:  # a unit that is only just alive, and a second dead one
        activations[:, 2:4], activations[-1, 2] = 0, 0.0001
    return (activations,)


DEAD_SHARE = Exercise(
    id="debugging.dead_share",
    function=measures.dead_share,
    difficulty=1,
    minutes=4,
    prompt=(
        "A ReLU unit is dead if it gives 0 for *every* input in the batch. Return the share of the H units "
        "that are dead."
    ),
    hints=["Each unit is a column.", "`all` takes a `dim`."],
    explanation=(
        "In a healthy layer about half of all the outputs are zero, but different ones for each input. "
        "Only a unit that is always zero gets no gradient."
    ),
    draw=draw_activations,
    alternative=lambda h: 1 - (h.amax(dim=0) > 0).sum() / h.shape[1],
    mistakes=[
        Mistake(
            lambda h: (h == 0).float().mean(),
            "That is the share of zeros, which is about a half in a healthy layer.",
            "counts_zeros",
        ),
        Mistake(
            lambda h: (h == 0).any(dim=0).float().mean(),
            "You count a unit that is zero for any input. It must be zero for all of them.",
            "any_for_all",
        ),
        Mistake(
            lambda h: (h == 0).all(dim=1).float().mean(),
            "You miss the dead units. Look down each column, with `dim=0`, for one that is all 0.",
            "wrong_axis",
        ),
        Mistake(
            lambda h: (h == 0).all(dim=0).sum() / len(h),
            "You divide the dead units by the size of the batch. Divide by the number of units.",
            "divides_by_batch",
        ),
        Mistake(
            lambda h: (h > 0).all(dim=0).float().mean(),
            "You count the units that are never 0. A dead one is always 0.",
            "always_active",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="14_debugging",
    title="Debugging",
    intro="You will build a small kit of instruments, and use it to examine two agents.",
    setup="""
        import torch
        from torch import Tensor
    """,
    exercises=[EXACT_VALUES, VALUE_BOUNDS, ENTROPY_SHARE, SATURATED_SHARE, DEAD_SHARE],
    finale_text=(
        "Two DDPG agents learn a three-step probe in which the action makes no difference. One has a "
        "learning rate that is far too high. Which of your instruments tell them apart, and does any raise "
        "a false alarm?"
    ),
    finale_code="""
        from rlcourse import debugging
        from rlcourse.algorithms import ddpg

        truth = exact_values(torch.diag(torch.ones(2), 1), torch.tensor([0.0, 0.0, 1.0]), 0.75)
        print("the truth:", truth.numpy().round(2), "and the bounds:", value_bounds(0, 1, 0.75))
        states, errors = torch.eye(3), {}
        for name, rate in [("first", 3.0), ("second", 0.01)]:
            config = debugging.probe_config("ddpg", gamma=0.75, learning_rate=rate, critic_learning_rate=rate)
            model = ddpg.train("rlcourse/ProbeDelayContinuous-v0", config, watch=[]).agent.model
            values, actions = model.value(states).detach(), model.act(states, explore=False).detach()
            hidden = model.critic.body.layers[0](torch.cat([model.scaler(states), actions], dim=1)).relu()
            stuck = saturated_share(actions, model.low, model.high, 0.001).item()
            dead = dead_share(hidden)
            print(f"{name}: values {values.numpy().round(2)}, {stuck:.0%} saturated, {dead:.0%} dead")
            errors[name] = (values - truth).abs().max()
    """,
    finale_asserts='assert errors["second"] < 0.15',
    experiment=(
        "Train PPO on `rlcourse/ProbeRight-v0`, where one of two actions pays 1, with `entropy_weight` at "
        "0, 1 and 10. Measure each policy with your `entropy_share`. Then go hunting, with "
        "`debugging.mystery()`."
    ),
    experiment_code="""
        from rlcourse.algorithms import ppo

        shares = []
        for weight in (0, 1, 10):
            config = debugging.probe_config("ppo", entropy_weight=weight)
            policy = ppo.train("rlcourse/ProbeRight-v0", config, watch=[]).agent.model(torch.ones(1, 1))
            shares.append(float(entropy_share(policy.logits.detach().softmax(dim=1))))
            print(f"entropy_weight {weight}: {shares[-1]:.0%} of the most")
        assert shares[0] < 0.2 and shares[2] > 0.9
    """,
    experiment_answer=(
        "With no bonus the policy becomes certain, as it should here. With a large one it stays close to a "
        "coin toss, although its *best* action is still the right one. That is why a probe of the best "
        "action misses this fault, and the entropy finds it."
    ),
)
