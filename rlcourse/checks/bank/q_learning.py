"""The exercises of lesson 3."""

from collections.abc import Callable

import numpy as np

from rlcourse.algorithms import q_learning
from rlcourse.checks import Exercise, Mistake, Workbook, array, number
from rlcourse.checks.families import Family, only_where, same


def draw_step(rng: np.random.Generator, size: int) -> tuple:
    reward, next_q = number(rng, 1, 3), array(rng, size + 1)
    if size >= 5:  # as on the cliff, where everything costs
        reward, next_q = -reward, (next_q - 4).round(2)
    return reward, next_q, size in (3, 6), number(rng, 0.6, 0.9)


def draw_next_action(rng: np.random.Generator, size: int) -> tuple:
    reward, next_q, terminated, gamma = draw_step(rng, size)
    return reward, next_q, int(next_q.argsort()[rng.integers(size)]), terminated, gamma  # never the best


def draw_two_rows(rng: np.random.Generator, size: int) -> tuple:
    reward, next_q, terminated, gamma = draw_step(rng, size)
    return reward, next_q, np.roll(next_q, 1) + 0.5, terminated, gamma  # the tables never agree


PAST_THE_END = (
    "You add the next state's value even when the episode terminated. Then the target is the reward alone."
)
WRONG_AT_THE_END = (
    "Steps that go on are right. When the episode terminated, the target is exactly the reward."
)
TILDE = "`~` on a plain Python bool gives -1 or -2. Write `not terminated`."

Q_LEARNING_TARGET = Exercise(
    id="q_learning.q_learning_target",
    function=q_learning.q_learning_target,
    difficulty=1,
    minutes=5,
    prompt="""
        Build Q-learning's target for one step. With a reward of 1, a next row of `[2, 10]` and a gamma of
        0.9, it is 10. If the episode terminated, it is 1.
    """,
    hints=[
        "Assume that the best action will be taken next.",
        "Treat the two cases of `terminated` separately.",
    ],
    explanation=(
        "The maximum is why Q-learning is off-policy: the target does not depend on what the agent really "
        "does next."
    ),
    draw=draw_step,
    alternative=lambda r, q, ended, gamma: r + gamma * max(q) * (not ended),
    mistakes=[
        Mistake(lambda r, q, ended, g: r + g * q.max(), PAST_THE_END, "bootstraps_past_the_end"),
        Mistake(
            lambda r, q, ended, g: r if ended else r + g * q.argmax(),
            "`argmax` is the number of the best action. You want its value.",
            "argmax_for_max",
        ),
        Mistake(
            lambda r, q, ended, g: 0.0 if ended else r + g * q.max(),
            "The last step's reward was really received. Termination removes only the future.",
            "loses_the_last_reward",
        ),
        Mistake(lambda r, q, ended, g: r + g * q.max() * (-1 - ended), TILDE, "tilde_on_a_bool"),
        Mistake(
            lambda r, q, ended, g: g * (r + q.max() * (not ended)),
            "You discount the reward too. Only the next state's value is a step away.",
            "discounts_the_reward",
        ),
        Mistake(
            lambda r, q, ended, g: r if ended else r + g * max(0, q.max()),
            "Your best value never goes below 0, but every action may be worth less than that.",
            "best_starts_at_zero",
        ),
        Mistake(
            lambda r, q, ended, g: r if ended else g * r + q.max(),
            "`gamma` is on the reward. It belongs on the next state's value.",
            "gamma_on_the_reward",
        ),
        Family(
            lambda r, q, ended, g: 1.0 if ended else r + g * q.max(),
            WRONG_AT_THE_END,
            "wrong_at_the_end",
            shows=only_where(lambda r, q, ended, g: ended),
        ),
    ],
)

SARSA_TARGET = Exercise(
    id="q_learning.sarsa_target",
    function=q_learning.sarsa_target,
    difficulty=1,
    minutes=5,
    prompt=(
        "Now SARSA's target. The agent has already chosen `next_action`, perhaps by exploring, and the "
        "target must reflect that choice."
    ),
    hints=["Start from your last answer.", "Only one entry of `next_q` matters."],
    explanation=(
        "Exploratory blunders enter the target at the rate at which they really happen, so SARSA learns "
        "what its own clumsy policy is worth."
    ),
    draw=draw_next_action,
    alternative=lambda r, q, a, ended, gamma: r + (1 - ended) * gamma * q[a],
    mistakes=[
        Mistake(
            lambda r, q, a, ended, g: r if ended else r + g * q.max(),
            "That is Q-learning. SARSA uses the action that will really be taken.",
            "takes_the_maximum",
        ),
        Mistake(lambda r, q, a, ended, g: r + g * q[a], PAST_THE_END, "bootstraps_past_the_end"),
        Mistake(
            lambda r, q, a, ended, g: r if ended else r + q[a],
            "`gamma` is missing from the next value.",
            "no_discount",
        ),
        Mistake(lambda r, q, a, ended, g: r + g * q[a] * (-1 - ended), TILDE, "tilde_on_a_bool"),
        Mistake(
            lambda r, q, a, ended, g: r if ended else r + g * a,
            "`next_action` is the number of an action. Look up its value in `next_q`.",
            "action_for_value",
        ),
        Family(
            lambda r, q, a, ended, g: 0.0 if ended else r + g * q[a],
            WRONG_AT_THE_END,
            "wrong_at_the_end",
            shows=only_where(lambda r, q, a, ended, g: ended),
        ),
    ],
)


def draw_entry(rng: np.random.Generator, size: int) -> tuple:
    return (
        array(rng, size, 2),
        int(rng.integers(size)),
        int(rng.integers(2)),
        number(rng, 4, 9) * (1 if size % 2 else -1),
        number(rng, 0.1, 0.4),
    )


def with_table(
    answer: Callable[..., float], q: np.ndarray, state: int, action: int, target: float, step_size: float
) -> dict:
    return {"returned": answer(q, state, action, target, step_size), "table afterwards": q}


def by_mixing(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
    old = float(q[state][action])
    q[state][action] = (1 - step_size) * old + step_size * target
    return target - old


def changes_a_copy(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
    return by_mixing(q.copy(), state, action, target, step_size)


def error_measured_after(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
    return (1 - step_size) * by_mixing(q, state, action, target, step_size)


def overwrites(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
    return by_mixing(q, state, action, target, 1.0)


def adding(change: Callable[..., float]) -> Callable[..., float]:
    """An answer that returns the right error, and adds `change(entry, error, step_size)` to the entry."""

    def answer(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
        error = float(target - q[state, action])
        q[state, action] += change(q[state, action], error, step_size)
        return error

    return answer


def moves_the_whole_row(q: np.ndarray, state: int, action: int, target: float, step_size: float) -> float:
    error = float(target - q[state, action])
    q[state] += step_size * error
    return error


UPDATE_ENTRY = Exercise(
    id="q_learning.update_entry",
    function=q_learning.update_entry,
    difficulty=2,
    minutes=10,
    prompt="""
        Move one entry of the table toward the target, *changing the table itself*. Return the TD error, which
        is the target minus the entry as it was before. An entry of 2, a target of 10 and a step size of 0.25
        leave 4 in the table, and return 8.
    """,
    hints=[
        "Work out the error first, and keep it in a variable.",
        "Assign to `q[state, action]`. A number read out of an array is a copy.",
    ],
    explanation=(
        "This is the bandit's `move_toward` on one cell. The error is worth returning because it measures "
        "surprise, which lessons 5 and 7 both put to use."
    ),
    draw=draw_entry,
    call=with_table,
    in_place=["q"],
    alternative=by_mixing,
    mistakes=[
        Mistake(
            changes_a_copy, "The error is right, but the table has not changed. Assign to `q[state, action]`."
        ),
        Mistake(
            moves_the_whole_row, "You move every action of the state. Only the one that was taken has news."
        ),
        Mistake(
            lambda q, *rest: (by_mixing(q, *rest), None)[1],
            "The table is right, but nothing is returned. Return the error.",
            "no_return",
        ),
        Mistake(
            lambda q, *rest: (by_mixing(q, *rest), q)[1],
            "The table is right, but you return it. The caller has it already: return the error.",
            "returns_the_table",
        ),
        Mistake(
            error_measured_after, "The table is right, but you measured the error after moving the entry."
        ),
        Mistake(
            overwrites,
            "You replace the entry with the target. One sample may be luck, so move only a share "
            "`step_size` of the way.",
        ),
        Mistake(
            lambda q, s, a, target, step: (by_mixing(q, s, a, target, step), q[s, a])[1],
            "The table is right, but you return the new entry. Return the error.",
            "returns_the_entry",
        ),
        Mistake(
            adding(lambda entry, error, step: step * (entry + error)),
            "You add a share of the target itself, so the entry grows for ever. Add a share of the error.",
            "adds_the_target",
        ),
        Family(
            adding(lambda entry, error, step: step * error - entry),
            "The error is right, but the table is not. Add `step_size` times the error to that one entry, "
            "with `+=`.",
            "wrong_move",
            shows=lambda mine, right, *_: same(mine["returned"], right["returned"]),
        ),
        Family(
            lambda q, s, a, target, step: (by_mixing(q, s, a, target, step), target)[1],
            "The table is right, but not what you return. That should be the target minus the entry before "
            "it moved.",
            "wrong_error",
            shows=lambda mine, right, *_: same(mine["table afterwards"], right["table afterwards"]),
        ),
    ],
)

DOUBLE_Q_TARGET = Exercise(
    id="q_learning.double_q_target",
    function=q_learning.double_q_target,
    difficulty=2,
    minutes=10,
    prompt="""
        One table chooses the next action, and the other says what it is worth. If `choosing_q` is `[9, 1]`
        and `judging_q` is `[2, 5]`, the next state is worth 2.
    """,
    hints=[
        "You need an `argmax` of one row, and no `max` at all.",
        "Use that action to index the other row.",
    ],
    explanation=(
        "The chooser's favourite is probably one that it overrates. The judge's errors are its own, so its "
        "opinion of that action is as likely to be low as high."
    ),
    draw=draw_two_rows,
    alternative=lambda r, chooser, judge, ended, gamma: r + gamma * (not ended) * max(zip(chooser, judge))[1],
    mistakes=[
        Mistake(
            lambda r, c, j, ended, g: r if ended else r + g * j.max(),
            "The judge both chooses and judges, which is plain Q-learning on the other table.",
            "judge_chooses",
        ),
        Mistake(
            lambda r, c, j, ended, g: r if ended else r + g * c[j.argmax()],
            "The roles are swapped: take the argmax of `choosing_q`.",
            "swapped_roles",
        ),
        Mistake(lambda r, c, j, ended, g: r + g * j[c.argmax()], PAST_THE_END, "bootstraps_past_the_end"),
        Mistake(lambda r, c, j, ended, g: r + g * j[c.argmax()] * (-1 - ended), TILDE, "tilde_on_a_bool"),
        Mistake(
            lambda r, c, j, ended, g: r if ended else r + g * (c.max() + j.max()) / 2,
            "You average the two tables' maxima. Let one choose an action, and read the other's value for "
            "it.",
            "averages_the_maxima",
        ),
        Mistake(
            lambda r, c, j, ended, g: r if ended else r + g * c.argmax(),
            "`argmax` is the number of the chosen action. Look up its value in `judging_q`.",
            "action_for_value",
        ),
        Mistake(
            lambda r, c, j, ended, g: j[c.argmax()],
            "That is the next state's value. The target is the reward plus gamma times that, unless the "
            "episode ended.",
            "value_only",
        ),
        Mistake(
            lambda r, c, j, ended, g: r if ended else r + g * np.minimum(c, j).max(),
            "Taking the smaller opinion is lesson 10's method. Here one table chooses, and the other judges.",
            "smaller_of_two",
        ),
        Family(
            lambda r, c, j, ended, g: 0.0 if ended else r + g * j[c.argmax()],
            WRONG_AT_THE_END,
            "wrong_at_the_end",
            shows=only_where(lambda r, c, j, ended, g: ended),
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="03_q_learning",
    title="Q-learning",
    intro=(
        "Three methods differ only in their targets. You will write those, and the update that they share. "
        "Each function handles a single step."
    ),
    setup="import numpy as np",
    exercises=[Q_LEARNING_TARGET, SARSA_TARGET, UPDATE_ENTRY, DOUBLE_Q_TARGET],
    finale_text="Send all three along the cliff. The shortest path scores -13, and a fall costs 100.",
    finale_code="""
        from dataclasses import replace

        from rlcourse import plots
        from rlcourse.algorithms import q_learning

        mine = {f.__name__: f for f in (q_learning_target, sarsa_target, double_q_target, update_entry)}
        cliff = q_learning.PRESETS["CliffWalking-v1"]

        def walk(**changes):
            config = replace(cliff, **changes)
            return [q_learning.train("CliffWalking-v1", config, seed=s, watch=[], **mine) for s in range(3)]

        runs = {method: walk(method=method) for method in ("q_learning", "sarsa", "double_q")}
        plots.compare_curves(runs, window=50)
    """,
    finale_asserts='assert all(abs(run.agent.value(36) + 13) < 0.1 for run in runs["q_learning"])',
    experiment=(
        "SARSA earns more than Q-learning while it explores. What becomes of its lead with `final_epsilon=0`?"
    ),
    experiment_code="""
        for method in ("q_learning", "sarsa"):
            late = [run.recent_return(100) for run in walk(method=method, final_epsilon=0)]
            print(method, late)
            assert min(late) > -18
    """,
    experiment_answer=(
        "It vanishes. With no exploration the next action is the best one, so the two targets are the "
        "same. Both still find a way, because a table of zeros is optimistic when every step costs "
        "something."
    ),
)
