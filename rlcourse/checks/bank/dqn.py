"""The exercises of lesson 4."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlcourse.algorithms import dqn
from rlcourse.checks import Exercise, Mistake, Workbook, flags, floats, integers
from rlcourse.checks.families import Family, only_where


def draw_choices(rng: np.random.Generator, size: int) -> tuple:
    actions = size + 2  # never the batch size, which would hide a swap of the axes
    return floats(rng, size, actions), integers(rng, size, high=actions)


def best_action(q_values: Tensor, actions: Tensor) -> Tensor:
    return q_values.amax(dim=1)


def column_left(q_values: Tensor, actions: Tensor) -> Tensor:
    return q_values.gather(1, actions[:, None])


def every_row_every_action(q_values: Tensor, actions: Tensor) -> Tensor:
    return q_values[:, actions]


def squeezes_the_batch(q_values: Tensor, actions: Tensor) -> Tensor:
    return q_values.gather(1, actions[:, None]).squeeze()


def leaves_the_graph(q_values: Tensor, actions: Tensor) -> Tensor:
    return torch.tensor([row[action].item() for row, action in zip(q_values, actions)])


TAKEN_Q = Exercise(
    id="dqn.taken_q",
    function=dqn.taken_q,
    difficulty=1,
    minutes=5,
    prompt="""
        The network scores every action, but a transition has news about only one: the action that was
        taken. Pick that action's value out of each row. With `q_values = [[1, 5], [7, 2]]` and
        `actions = [1, 1]` the result is `[5, 2]`.

        This is the prediction that we train, so the gradient must flow back through it to `q_values`.
    """,
    hints=[
        "Entry `i` of the result is `q_values[i, actions[i]]`. How can you do that for every `i` at once?",
        "Index with two tensors, one of rows and one of columns. `torch.arange` makes the rows.",
    ],
    explanation="""
        `gather` wants an index with as many dimensions as its input, so `actions[:, None]` makes a column
        [B,1], and `squeeze(1)` takes that dimension away again. Indexing with `torch.arange(B), actions`
        is just as good. Either way the backward pass sends gradient to the chosen entries and zero to the
        rest: a transition says nothing about actions that were not tried.
    """,
    draw=draw_choices,
    gradients=["q_values"],
    alternative=lambda q_values, actions: q_values[torch.arange(len(actions)), actions],
    mistakes=[
        Mistake(
            best_action,
            "You returned the best action's value. The agent may have explored, and the reward belongs to "
            "the "
            "action it took. The maximum is for the next state.",
        ),
        Mistake(
            column_left,
            "The numbers are right, but in a column [B,1]. Subtracting targets [B] from that broadcasts to "
            "[B,B], and compares each prediction with every target. Remove the last dimension.",
        ),
        Mistake(
            every_row_every_action,
            "`q_values[:, actions]` takes all the actions from every row, which gives [B,B]. Pair each row "
            "with its own action.",
        ),
        Mistake(
            squeezes_the_batch,
            "A bare `squeeze()` also removes the batch dimension when B is 1. Say which one to remove.",
        ),
        Mistake(
            leaves_the_graph,
            "The numbers are right, but no gradient reaches `q_values`, so the network would never learn. "
            "`.item()`, `.detach()` and `torch.tensor(...)` all cut the graph.",
        ),
    ],
)


def draw_transitions(rng: np.random.Generator, size: int) -> tuple:
    terminated = torch.ones(size, dtype=torch.bool) if size == 4 else flags(rng, size)
    gamma = floats(rng, size, low=0.6, high=0.99)
    return floats(rng, size), floats(rng, size), terminated, gamma if size == 7 else round(gamma[0].item(), 2)


def bootstraps_past_the_end(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return rewards + gamma * next_values.detach()


def inverted_mask(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return rewards + gamma * terminated * next_values.detach()


def attached_target(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return rewards + gamma * ~terminated * next_values


def loses_the_last_reward(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return ~terminated * (rewards + gamma * next_values.detach())


def no_discount(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return rewards + ~terminated * next_values.detach()


def broadcasts(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    return rewards[:, None] + gamma * ~terminated * next_values.detach()


def fails_if_all_terminal(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    values = torch.zeros_like(rewards)
    values[~terminated] = torch.stack(
        [value for value, end in zip(next_values.detach(), terminated) if not end]
    )
    return rewards + gamma * values


TD_TARGET = Exercise(
    id="dqn.td_target",
    function=dqn.td_target,
    difficulty=2,
    minutes=10,
    prompt=r"""
        Build the label that each prediction is moved toward: $r + \gamma V(s')$, or $r$ alone where the
        episode terminated. `next_values` already holds $V(s')$, the target network's largest Q-value.
        With a reward of 1, a next value of 10 and $\gamma = 0.9$, the label is 10, or 1 if the pole fell.

        A label is a constant, so no gradient may flow back to `next_values`. Leave the inputs unchanged,
        and remember that every transition in a batch could be terminal.
    """,
    hints=[
        "Termination removes the future. It does not remove the reward of the last step.",
        "`torch.where(condition, a, b)` chooses element by element, and `~` negates a bool tensor.",
        "`.detach()` gives the same numbers without their history.",
    ],
    explanation="""
        `where` keeps the batch whole, so a batch that is all terminal needs no special case, as it would if
        we filtered the terminal rows out. `detach` makes the label a constant. Without it, the loss could
        also fall by dragging the next state's value toward the prediction, and news of a reward would no
        longer travel only backward in time.
    """,
    draw=draw_transitions,
    gradients=["next_values"],
    alternative=lambda r, v, ended, gamma: (r + gamma * (1 - ended.float()) * v).detach(),
    mistakes=[
        Mistake(
            bootstraps_past_the_end,
            "You add the next state's value even where the episode terminated. Nothing follows such a step, "
            "so its label is the reward alone. Otherwise the agent never learns that falling is bad.",
        ),
        Mistake(
            inverted_mask,
            "The mask is the wrong way round: you keep the future only where the episode ended. `terminated` "
            "is True where there is no future.",
        ),
        Mistake(
            attached_target,
            "The numbers are right, but the label is still attached to the graph, so `backward` would move "
            "the label as well as the prediction. Detach it.",
        ),
        Mistake(
            loses_the_last_reward,
            "You zero the whole label at termination. The last reward was really received: zero only the "
            "future.",
        ),
        Mistake(
            no_discount, "`gamma` is missing: the next state's value lies one step ahead, so discount it."
        ),
        Mistake(
            broadcasts,
            "A column [B,1] met a row [B], and they broadcast to [B,B]. Every input here is [B], so nothing "
            "needs an extra dimension.",
        ),
        Mistake(
            fails_if_all_terminal,
            "This fails when every transition in the batch is terminal, because nothing is left once you "
            "filter those out. Keep the batch whole, and put zeros where the episode ended.",
        ),
        Mistake(
            lambda r, v, ended, g: torch.where(ended, r, g * (r + v.detach())),
            "You discount the reward too. Only the next state's value is a step away.",
            "discounts_the_reward",
        ),
        Mistake(
            lambda r, v, ended, g: torch.where(ended, r, g * v.detach()),
            "The reward is missing where the episode goes on. Every label includes it.",
            "reward_only_at_the_end",
        ),
        Mistake(
            lambda r, v, ended, g: r + g * ~ended * v.detach().max(),
            "You take a maximum over the batch. `next_values` is already one value for each transition.",
            "maximum_of_the_batch",
        ),
        Mistake(
            lambda r, v, ended, g: r if ended.any() else r + g * v.detach(),
            "One terminal transition ends your whole batch. Choose for each one, with `torch.where`.",
            "any_ends_all",
        ),
        Family(
            lambda r, v, ended, g: r if ended.all() else r + g * v.detach(),
            "Steps that go on are right. Where `terminated` is True, the label should be the reward alone.",
            "wrong_at_the_end",
            shows=only_where(lambda r, v, ended, g: ended),
        ),
        Family(
            lambda r, v, ended, g: torch.where(ended, r, r - g * v.detach()),
            "Terminal steps are right. Each other label should be its own reward plus gamma times its own "
            "next value.",
            "wrong_before_the_end",
            shows=only_where(lambda r, v, ended, g: ~ended),
        ),
    ],
)


def draw_errors(rng: np.random.Generator, size: int) -> tuple:
    targets, errors = floats(rng, size), floats(rng, size)
    if size >= 5:  # both pieces on both sides, and the bottom of the bowl
        errors[:5] = torch.tensor([-2.5, -0.6, 0.0, 0.3, 1.7])
    return targets + errors, targets


def squared_everywhere(predictions: Tensor, targets: Tensor) -> Tensor:
    return 0.5 * (predictions - targets) ** 2


def pieces_do_not_meet(predictions: Tensor, targets: Tensor) -> Tensor:
    size = (predictions - targets).abs()
    return torch.where(size <= 1, 0.5 * size**2, size)


def signed_error(predictions: Tensor, targets: Tensor) -> Tensor:
    error = predictions - targets
    return torch.where(error <= 1, 0.5 * error**2, error - 0.5)


def clamps_the_error(predictions: Tensor, targets: Tensor) -> Tensor:
    return 0.5 * (predictions - targets).clamp(-1, 1) ** 2


def averages(predictions: Tensor, targets: Tensor) -> Tensor:
    return torch.nn.functional.huber_loss(predictions, targets)


def huber_by_clamping(predictions: Tensor, targets: Tensor) -> Tensor:
    size = (targets - predictions).abs()
    inner = size.clamp(max=1)
    return inner**2 / 2 + (size - inner)


HUBER_LOSS = Exercise(
    id="dqn.huber_loss",
    function=dqn.huber_loss,
    difficulty=2,
    minutes=10,
    prompt=r"""
        Write a loss that is $\frac12 \delta^2$ while the error $\delta$ lies between $-1$ and $1$, and that
        carries on outside as a straight line of slope 1, with no jump where the pieces meet. Work out that
        line yourself. Return one loss for each transition, with a gradient for `predictions`.
    """,
    hints=[
        r"The loss depends only on $|\delta|$. What is the parabola's height at $|\delta| = 1$?",
        r"The line passes through $(1, \frac12)$ with slope 1. Choose between the pieces with `torch.where`.",
    ],
    explanation=r"""
        The line is $|\delta| - \frac12$, which meets the parabola with the same height and the same slope.
        So the gradient is the error clamped to $[-1, 1]$: a wild label pulls no harder than one that is
        off by 1. It still pulls, which it would not if we clamped the error itself before squaring it.
    """,
    draw=draw_errors,
    gradients=["predictions"],
    alternative=huber_by_clamping,
    mistakes=[
        Mistake(
            squared_everywhere, "This is the parabola everywhere. Beyond an error of 1, switch to a line."
        ),
        Mistake(
            pieces_do_not_meet,
            "Your loss jumps from 0.5 to 1 at an error of 1. Lower the line until it meets the parabola.",
        ),
        Mistake(
            signed_error,
            "Large errors of one sign still get the parabola. Compare the error's absolute value with 1.",
        ),
        Mistake(
            clamps_the_error,
            "Clamping the error makes the loss flat beyond 1, so the worst predictions get no gradient at "
            "all. "
            "It is the slope that should stop growing.",
        ),
        Mistake(averages, "Return one loss for each transition. The caller weights and averages them."),
        Mistake(
            lambda p, t: (p - t).abs(),
            "This is the absolute error everywhere. Use the parabola up to an error of 1.",
            "absolute_everywhere",
        ),
        Mistake(
            lambda p, t: (p - t) ** 2,
            "This is the plain squared error. Halve it, and switch to a line beyond an error of 1.",
            "plain_square",
        ),
        Mistake(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2, (p - t).abs()),
            "Your pieces meet, but with different slopes. Halve the parabola, and lower the line to meet it.",
            "no_halves",
        ),
        Mistake(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2 / 2, (p - t).abs() / 2),
            "Your line meets the parabola, but with a slope of 1/2. It should have a slope of 1.",
            "half_the_slope",
        ),
        Mistake(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2 / 2, p - t - 0.5),
            "Your line uses the signed error, so large negative errors get a negative loss. Use its size.",
            "signed_line",
        ),
        Mistake(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2 / 2, t - p - 0.5),
            "Your line uses target minus prediction with its sign, so the loss can be negative. Use its "
            "size.",
            "signed_line_reversed",
        ),
        Mistake(
            lambda p, t: torch.where((p - t).abs() > 1, (p - t) ** 2 / 2, (p - t).abs() - 0.5),
            "The pieces are swapped. The parabola is for small errors, and the line for large ones.",
            "pieces_swapped",
        ),
        Mistake(
            lambda p, t: torch.where(t - p <= 1, (p - t) ** 2 / 2, t - p - 0.5),
            "You compare target minus prediction with 1, so large overestimates get the parabola. Compare "
            "its size.",
            "signed_error_reversed",
        ),
        Mistake(
            lambda p, t: torch.minimum((p - t) ** 2 / 2, (p - t).abs() - 0.5),
            "This is the line everywhere, since it lies below the parabola. Choose by the size of the error.",
            "line_everywhere",
        ),
        Family(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2 / 2, (p - t).abs() - 1),
            "Small errors are right, and large ones are not. The line has a slope of 1 in the error's size, "
            "and a height of 1/2 where that is 1.",
            "wrong_line",
            shows=only_where(lambda p, t: abs(p - t) > 1),
        ),
        Family(
            lambda p, t: torch.where((p - t).abs() <= 1, (p - t) ** 2, (p - t).abs() - 0.5),
            "Large errors are right, and small ones are not. Up to a size of 1, the loss is half the squared "
            "error.",
            "wrong_parabola",
            shows=only_where(lambda p, t: abs(p - t) <= 1),
        ),
    ],
)


def draw_regression(rng: np.random.Generator, size: int) -> tuple:
    return floats(rng, size), floats(rng, size, low=4, high=9)


def two_steps(answer: Callable[..., None], weights: Tensor, goal: Tensor) -> dict[str, Tensor]:
    """Two steps of SGD at rate 0.1 on the squared distance to `goal`, with gradients clipped to length 1."""
    weights = weights.clone().requires_grad_()
    optimizer, trail = torch.optim.SGD([weights], lr=0.1), {}

    def clip() -> None:
        if weights.grad is not None:
            weights.grad /= weights.grad.norm().clamp(min=1)

    for step, sign in enumerate((1, -1), start=1):  # the goal flips, so that a stale gradient shows
        answer(((weights - sign * goal) ** 2).sum() / 10, optimizer, clip)
        trail[f"weights after step {step}"] = weights.detach().clone()
    return trail


def in_order(*calls: str) -> Callable[..., None]:
    def answer(loss: Tensor, optimizer: torch.optim.Optimizer, clip: Callable[[], object]) -> None:
        steps: dict = {
            "zero": optimizer.zero_grad,
            "backward": loss.backward,
            "clip": clip,
            "step": optimizer.step,
        }
        for call in calls:
            steps[call]()

    answer.__name__ = "_".join(calls)
    return answer


GRADIENT_STEP = Exercise(
    id="dqn.gradient_step",
    function=dqn.gradient_step,
    difficulty=1,
    minutes=5,
    prompt="""
        Take one step of learning. `loss` is a scalar that has just been computed, `optimizer` holds the
        weights, and calling `clip()` limits whatever gradients they have at that moment. It takes four
        calls, and their order is the exercise. The function runs once for each batch, and each step must
        follow the clipped gradient of that batch alone.
    """,
    hints=[
        "One call computes gradients, one limits them, one uses them and one forgets them.",
        "`loss.backward()` adds to each `.grad`. It does not overwrite it.",
    ],
    explanation="""
        `backward` fills `.grad` and moves nothing; `step` reads `.grad` and knows nothing of the loss. That
        gap is where clipping goes. Clearing can come first or last, so long as it falls between one `step`
        and the next `backward`. First is safer, because it doesn't rely on other code having tidied up.
    """,
    draw=draw_regression,
    call=two_steps,
    alternative=in_order("backward", "clip", "step", "zero"),
    mistakes=[
        Mistake(
            in_order("backward", "clip", "step"),
            "The first step is right and the second is not: `backward` adds to the gradients left by the "
            "last batch. Clear them with `optimizer.zero_grad()`.",
        ),
        Mistake(
            in_order("zero", "clip", "backward", "step"),
            "The step used unclipped gradients. Call `clip()` after `backward` makes them and before `step`.",
        ),
        Mistake(
            in_order("backward", "clip", "zero", "step"),
            "The weights never moved. `optimizer.step()` must run while the gradients exist: after "
            "`backward`, and with no `zero_grad` in between.",
        ),
        Mistake(
            in_order("backward", "step"),
            "Two calls are missing or misplaced. Clear the old gradients first, and clip between `backward` "
            "and `step`.",
        ),
        Mistake(
            in_order("backward", "step", "clip"),
            "You clip after the step has been taken, and never clear the gradients. Clear first, and clip "
            "before `step`.",
        ),
        Mistake(
            in_order("step", "zero", "backward", "clip"),
            "`step` comes before `backward`, so it follows the gradient of the batch before.",
        ),
    ],
)


WORKBOOK = Workbook(
    lesson="04_dqn",
    title="Deep Q-learning",
    intro="""
        One update of DQN is a prediction, a label, a loss and a step. You will write all four, and then they
        will balance the pole. B is the size of the batch and A the number of actions.
    """,
    setup="""
        from collections.abc import Callable

        import torch
        from torch import Tensor
    """,
    exercises=[TAKEN_Q, TD_TARGET, HUBER_LOSS, GRADIENT_STEP],
    finale_text="""
        `dqn.train` takes each of these functions as an argument, so every update below runs your code. A
        random policy keeps the pole up for about 22 steps, and 475 counts as solved.
    """,
    finale_code="""
        import rlcourse
        from rlcourse import plots
        from rlcourse.algorithms import dqn

        mine = {f.__name__: f for f in (taken_q, td_target, huber_loss, gradient_step)}
        run = dqn.train("CartPole-v1", seed=0, watch=plots.LiveCurve(), **mine)
        score = rlcourse.evaluate(run.agent, "CartPole-v1", episodes=100, seed=1).mean()
        print(f"Your agent keeps the pole up for {score:.0f} steps on average, out of 500.")
    """,
    finale_asserts="assert score > 150",
    experiment="""
        Break your agent on purpose. Write a `td_target` that ignores `terminated`, and before you train with
        it, predict two things: the return, and where `run.curve("mean_q")` will go.
    """,
    experiment_code="""
        def never_ends(rewards, next_values, terminated, gamma):
            return rewards + gamma * next_values.detach()

        config = dqn.Config(steps=20_000)
        for seed in range(3):
            run = dqn.train("CartPole-v1", config, seed=seed, watch=[], td_target=never_ends)
            print(f"return {run.recent_return():.0f}, mean Q {run.diagnostics['mean_q'][-1]:.0f}")
            assert 60 < run.diagnostics["mean_q"][-1] < 110
    """,
    experiment_answer="""
        Every step pays 1, and this agent has never heard that the steps can stop. So Q climbs toward 100
        everywhere, even where the pole is about to fall. Its choices rest on leftover differences between
        those values. They may beat a random policy, which makes this bug easy to mistake for slow learning.
    """,
)
