"""The exercises of lesson 2."""

import numpy as np

from rlcourse.algorithms import value_iteration
from rlcourse.checks import Exercise, Mistake, Workbook, array, number
from rlcourse.checks.families import Family, only_where, same


def draw_rewards(rng: np.random.Generator, size: int) -> tuple:
    rewards = array(rng, 0 if size == 5 else size).tolist()
    if size == 4:  # a reward of nothing, and one that comes twice
        rewards[1:3] = 0.0, rewards[0]
    return rewards, {6: 0.0, 7: 1.0}.get(size, number(rng, 0.6, 0.9))


DISCOUNTED_RETURN = Exercise(
    id="value_iteration.discounted_return",
    function=value_iteration.discounted_return,
    difficulty=1,
    minutes=5,
    prompt=r"""
        Add up a list of rewards, with each counting $\gamma$ times as much as the one before. `[4, 4, 8]`
        with $\gamma = 0.5$ gives $4 + 2 + 2 = 8$. An empty list gives 0.
    """,
    hints=[
        r"The first reward is multiplied by $\gamma^0$.",
        "Or work from the end: a return is a reward plus gamma times the return that follows.",
    ],
    explanation=(
        "Working backward needs no powers, and each pass of the loop is the Bellman equation in miniature."
    ),
    draw=draw_rewards,
    alternative=lambda rewards, gamma: sum(gamma**t * r for t, r in enumerate(rewards)),
    mistakes=[
        Mistake(
            lambda rs, g: sum(g ** (t + 1) * r for t, r in enumerate(rs)),
            "You discount the first reward too. It arrives now, so it counts in full.",
            "discounts_the_first",
        ),
        Mistake(
            lambda rs, g: sum(g**t * r for t, r in enumerate(rs[::-1])),
            "The last reward counts most in yours. A running total must start from the end of the list.",
            "wrong_direction",
        ),
        Mistake(
            lambda rs, g: sum(rs[:1]) + g * sum(rs[1:]),
            "Every later reward gets a single gamma. The discount compounds: two steps away is gamma "
            "squared.",
            "does_not_compound",
        ),
        Mistake(
            lambda rs, g: g * sum(rs),
            "Every reward gets a single gamma. The first counts in full, and each later one gets one more.",
            "one_discount_for_all",
        ),
        Mistake(
            lambda rs, g: sum(g * t * r for t, r in enumerate(rs)),
            "You multiply gamma by the step. Raise it to that power, with `**`.",
            "times_for_power",
        ),
        Mistake(
            lambda rs, g: sum(g ** rs.index(r) * r for r in rs),
            "`rewards.index` finds the first equal reward, so a repeated one gets the wrong power. Use "
            "`enumerate`.",
            "index_of_reward",
        ),
        Mistake(
            lambda rs, g: sum((g * r) ** t for t, r in enumerate(rs)),
            "The reward is raised to the power too. Only gamma should be.",
            "power_of_both",
        ),
        Mistake(
            lambda rs, g: sum(g**t * r for t, r in enumerate(rs[1:])),
            "The first reward is left out, and the second takes its place.",
            "drops_the_first",
        ),
        Mistake(
            lambda rs, g: sum(g**t * r for t, r in enumerate(rs[:-1])),
            "The last reward is left out. `range(n)` already stops at n - 1.",
            "drops_the_last",
        ),
        Mistake(
            lambda rs, g: sum(g**t * rs[t] for t in range(1, len(rs))),
            "Your loop starts at 1, so the first reward is left out.",
            "starts_at_one",
        ),
        Mistake(
            lambda rs, g: value_iteration.discounted_return(rs, g) / max(len(rs), 1),
            "You divide by the number of rewards. A return is a sum.",
            "averages",
        ),
        Mistake(
            lambda rs, g: g ** (len(rs) - 1) * rs[-1] if rs else 0,
            "Only the last reward counts. Add to the total each time, and do not overwrite it.",
            "keeps_only_the_last",
        ),
        Mistake(
            lambda rs, g: sum(g ** (len(rs) - t) * r for t, r in enumerate(rs)),
            "Your powers count down from the length. The first reward gets power 0, and they count up.",
            "powers_count_down",
        ),
        Mistake(
            lambda rs, g: sum(rs[:1]) if rs else None,
            "You return after the first reward. Move the `return` out of the loop.",
            "returns_inside_the_loop",
        ),
        Mistake(
            lambda rs, g: sum(g ** (2**t) * r for t, r in enumerate(rs)),
            "`gamma *= gamma` squares it each time. Keep a separate weight that starts at 1, and multiply "
            "that by gamma.",
            "squares_gamma",
        ),
    ],
)


def chances(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Rows of tenths that sum to 1."""
    return rng.multinomial(10, np.ones(shape[-1]) / shape[-1], size=shape[:-1]) / 10


def draw_model(rng: np.random.Generator, size: int) -> tuple:
    states, actions = size + 2, 2 if size < 5 else 3
    transitions = chances(rng, states, actions, states)
    if size >= 4:  # an action that ends the episode, and one that may
        transitions[0, :2] *= [[0.0], [0.5]]
    return (
        array(rng, states),
        transitions,
        array(rng, states, actions),
        number(rng, 0.6, 0.9),
    )


ACTION_VALUES = Exercise(
    id="value_iteration.action_values",
    function=value_iteration.action_values,
    difficulty=2,
    minutes=12,
    prompt="""
        Look one step ahead. `transitions[s, a, t]` is the chance that action `a` in state `s` leads to state
        `t`. An action is worth its reward, plus gamma times the mean value of where it leads. Chances that
        sum to less than 1 mean that the episode may end there: the reward is still paid, and nothing follows.
    """,
    hints=[
        "For one `s` and `a`, the mean next value is a dot product of `transitions[s, a]` with `values`.",
        "`@` takes that dot product along the last axis, for every `s` and `a` at once.",
    ],
    explanation=(
        "The product sums over next states, and leaves [S,A]. Termination needs no special case: it is "
        "probability that is missing from a row, so it adds nothing."
    ),
    draw=draw_model,
    alternative=lambda v, p, r, gamma: r + gamma * np.einsum("sat,t->sa", p, v),
    mistakes=[
        Mistake(
            lambda v, p, r, g: g * (r + p @ v),
            "You discount the reward too. Only what comes after it is a step away.",
            "discounts_the_reward",
        ),
        Mistake(
            lambda v, p, r, g: r + p @ v,
            "`gamma` is missing from the value of the next state.",
            "no_discount",
        ),
        Mistake(
            lambda v, p, r, g: r + g * np.einsum("sat,s->ta", p, v),
            "You sum over where the agent came from. The next state is the last axis.",
            "sums_over_origins",
        ),
        Mistake(
            lambda v, p, r, g: r + g * v[:, None],
            "You use the value of the current state. Use the values of the states that the action leads to.",
            "own_value",
        ),
        Mistake(
            lambda v, p, r, g: r + g * (p * v).mean(axis=2),
            "The chances are already the weights of a mean, so `mean` divides twice. Sum the products.",
            "mean_of_products",
        ),
        Mistake(
            lambda v, p, r, g: r + g * v.mean(),
            "You give all next states the same weight. Weight each by its chance in `transitions`.",
            "unweighted",
        ),
        Mistake(
            lambda v, p, r, g: r + g * (p * v).max(axis=2),
            "You take a maximum over next states. The agent cannot choose where it lands, so sum them.",
            "largest_product",
        ),
        Mistake(
            lambda v, p, r, g: r + g * v[p.argmax(axis=2)],
            "You use only the likeliest next state. Each counts, by its chance.",
            "likeliest_state",
        ),
        Mistake(
            lambda v, p, r, g: (p * (r[:, :, None] + g * v)).sum(axis=2),
            "You weight the reward by the chances, so it is lost where the episode ends. Add it outside the "
            "sum.",
            "reward_inside_the_sum",
        ),
        Mistake(
            lambda v, p, r, g: r + g * v.max(),
            "You use the best state's value. Use those that this action leads to, by their chances.",
            "best_state",
        ),
        Mistake(
            lambda v, p, r, g: r + g * (p * v).sum(),
            "Your sum has no axis, so it runs over all states and actions. Sum over the last axis only.",
            "sums_everything",
        ),
        Mistake(
            lambda v, p, r, g: r + g * p.sum(axis=2) * v[:, None],
            "You multiply the chances by the value of the state that they start from. Use that of each next "
            "state.",
            "own_value_by_chances",
        ),
    ],
)

STATE_VALUES = Exercise(
    id="value_iteration.state_values",
    function=value_iteration.state_values,
    difficulty=1,
    minutes=6,
    prompt="""
        `policy[s, a]` is the chance of taking action `a` in state `s`. Find what each state is worth under
        that policy. Q-values of `[10, 0]` and chances of `[0.3, 0.7]` give 3.
    """,
    hints=["It is a weighted mean of each row.", "Multiply element by element, and sum over the actions."],
    explanation=(
        "With a maximum in place of the weighted mean, you would get the value of the best policy. That "
        "one change turns policy evaluation into value iteration."
    ),
    draw=lambda rng, size: (array(rng, size, size + 1), chances(rng, size, size + 1)),
    alternative=lambda q, policy: np.array([row @ p for row, p in zip(q, policy)]),
    mistakes=[
        Mistake(
            lambda q, p: q.max(axis=1),
            "That is the best action's value, and this policy does not always take it.",
            "takes_the_maximum",
        ),
        Mistake(
            lambda q, p: (q * p).mean(axis=1),
            "The chances already sum to 1, so taking a mean divides twice. Use a sum.",
            "divides_twice",
        ),
        Mistake(
            lambda q, p: (q * p).sum(axis=0),
            "You sum over states, which leaves one number for each action. Sum over the actions.",
            "wrong_axis",
        ),
        Mistake(
            lambda q, p: q[np.arange(len(q)), p.argmax(axis=1)],
            "You use only the policy's likeliest action. Each counts, by its chance.",
            "likeliest_action",
        ),
    ],
)


def draw_q(rng: np.random.Generator, size: int) -> tuple:
    q = array(rng, size, size + 2)
    if size >= 2:
        q[0, :2] = 3.5
    if size >= 3:  # a tie that rounding has disturbed
        q[1, -2:] = 3.5, 3.5 - 1e-12
    if size >= 5:  # a near miss among large values, gaps on each side of the margin, and all below zero
        q[2, :2] = 100, 100.0005
        q[3, :3] = 3.5, 3.5 - 8e-10, 3.5 - 5e-9
        q[4] -= 4
    return (q,)


def evenly(best: np.ndarray) -> np.ndarray:
    return np.asarray(best / best.sum(axis=1, keepdims=True))


GREEDY_POLICY = Exercise(
    id="value_iteration.greedy_policy",
    function=value_iteration.greedy_policy,
    difficulty=2,
    minutes=12,
    prompt="""
        Turn Q-values into the policy that takes only the best actions, and shares its chance evenly among
        them. Values that are within `1e-9` of a row's best count as tied with it. `[2, 5, 5]` gives `[0, 0.5,
        0.5]`.
    """,
    hints=[
        "Start with a boolean array that marks the best actions.",
        "`keepdims=True` keeps a column, so that each row is compared with its own maximum and divided by "
        "its own count.",
    ],
    explanation=(
        "Two routes of equal worth can differ in the sixteenth digit, through the order of additions. "
        "Without the margin, rounding would pick one, and policy iteration could flip between them for "
        "ever."
    ),
    draw=draw_q,
    alternative=lambda q: evenly(np.isclose(q, q.max(axis=1)[:, None], rtol=0, atol=1e-9)),
    mistakes=[
        Mistake(
            lambda q: q.argmax(axis=1),
            "You return the best action's number. A policy here is a row of chances for each state.",
            "returns_actions",
        ),
        Mistake(
            lambda q: np.eye(q.shape[1])[q.argmax(axis=1)],
            "`argmax` picks only the first of several best actions. Share the chance among them.",
            "first_of_ties",
        ),
        Mistake(
            lambda q: evenly(q == q.max(axis=1, keepdims=True)),
            "`==` misses values that differ only by rounding. Allow a margin of 1e-9.",
            "exact_comparison",
        ),
        Mistake(
            lambda q: evenly(np.isclose(q, q.max(axis=1, keepdims=True))),
            "`np.isclose` has a relative tolerance too, which ties 100 with 100.0005. Pass `rtol=0, "
            "atol=1e-9`.",
            "default_isclose",
        ),
        Mistake(
            lambda q: 1.0 * (q >= q.max(axis=1, keepdims=True) - 1e-9),
            "Each best action gets a chance of 1, so ties sum to more than 1. Divide by each row's count.",
            "not_shared",
        ),
        Mistake(
            lambda q: evenly(q >= q.max(axis=1, keepdims=True) + 1e-9),
            "Nothing reaches your threshold, because it lies above the row's best. Subtract the margin.",
            "margin_above_the_best",
        ),
        Mistake(
            lambda q: (q >= q.max(axis=1, keepdims=True) - 1e-9) / q.shape[1],
            "You divide by the number of all actions. Divide by the number of best ones in that row.",
            "divides_by_all",
        ),
        Mistake(
            lambda q: evenly(q),
            "You make chances in proportion to the values. A greedy policy gives nothing to any but the "
            "best.",
            "proportional",
        ),
        Family(
            lambda q: evenly(q >= q.max(axis=1, keepdims=True) - 1e-6),
            "Rows with a clear best are right, and close calls are not. Share the chance evenly among just "
            "those within 1e-9 of the row's best.",
            "wrong_margin",
            shows=only_where(
                lambda q: (q > q.max(axis=1, keepdims=True) - 0.001).sum(axis=1, keepdims=True) > 1
            ),
        ),
        Family(
            lambda q: (q >= q.max(axis=1, keepdims=True) - 1e-9) * q,
            "Your rows do not sum to 1. Mark each row's best actions with 1, and divide by how many there "
            "are.",
            "not_chances",
            shows=lambda mine, *_: not same(mine.sum(axis=1), 1),
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="02_value_iteration",
    title="Value iteration",
    intro="Four small functions make a planner. S is the number of states, and A the number of actions.",
    setup="""
        from collections.abc import Sequence

        import numpy as np
    """,
    exercises=[DISCOUNTED_RETURN, ACTION_VALUES, STATE_VALUES, GREEDY_POLICY],
    finale_text=(
        "Here is value iteration on the slippery lake, with nothing but your functions in the loop. The "
        "best policy wins about three times in four."
    ),
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms.value_iteration import read_model

        lake, values = read_model("FrozenLake-v1"), np.zeros(16)
        for _ in range(1000):
            q_values = action_values(values, lake.transitions, lake.rewards, 0.99)
            values = state_values(q_values, greedy_policy(q_values))

        wins = rlcourse.evaluate(lambda s: q_values[s].argmax(), "FrozenLake-v1", episodes=1000).mean()
        print(f"Your plan wins {wins:.0%} of the time.")
        plots.grid(values.reshape(4, 4), q_values.argmax(axis=1), labels=["S...", ".H.H", "...H", "H..G"])
    """,
    finale_asserts="assert wins > 0.68",
    experiment=(
        "Plan again with gamma at 0.5 and at 0.9. The only reward is at the goal, so why should gamma "
        "change how often you get there?"
    ),
    experiment_code="""
        from rlcourse.algorithms.value_iteration import evaluate_policy, solve

        chance = {}
        for gamma in (0.5, 0.9, 0.99):
            chance[gamma] = evaluate_policy(lake, solve(lake, gamma).policy, gamma=1, sweeps=1000)[0]
            print(f"gamma {gamma}: reaches the goal {chance[gamma]:.0%} of the time, given long enough")
        assert chance[0.5] < chance[0.9] < chance[0.99]
    """,
    experiment_answer=(
        "The safest moves are slow: they push against walls and wait for a harmless slip. A low gamma "
        "makes a late win nearly worthless, so the plan takes risks to win sooner."
    ),
)
