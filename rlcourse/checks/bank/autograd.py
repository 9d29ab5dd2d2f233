"""The exercises of lesson 0."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlcourse.algorithms import autograd
from rlcourse.checks import Exercise, Mistake, Workbook, floats
from rlcourse.checks.families import Family, only_where, same

Surface = Callable[[Tensor], Tensor]


def bumpy(x: Tensor, heights: Tensor) -> Tensor:
    """Cubic, so that the step shows in the result, and with each element's slope tied to the others."""
    return (heights * x**3).sum() + x.sum() ** 2


def draw_surface(rng: np.random.Generator, size: int) -> tuple:
    heights = floats(rng, size, low=1, high=3).double()
    return functools.partial(bumpy, heights=heights), floats(rng, size).double(), 0.1 if size % 2 else 0.25


def one_sided(function: Surface, x: Tensor, step: float) -> Tensor:
    return torch.stack([(function(x + nudge) - function(x)) / step for nudge in step * torch.eye(len(x))])


def half_the_distance(function: Surface, x: Tensor, step: float) -> Tensor:
    return 2 * autograd.finite_difference(function, x, step)


def nudges_all_at_once(function: Surface, x: Tensor, step: float) -> Tensor:
    return ((function(x + step) - function(x - step)) / (2 * step)).repeat(len(x))


def downhill(function: Surface, x: Tensor, step: float) -> Tensor:
    return -autograd.finite_difference(function, x, step)


def shares_one_tensor(function: Surface, x: Tensor, step: float) -> Tensor:
    return torch.zeros_like(x)


def nudges_pile_up(function: Surface, x: Tensor, step: float) -> Tensor:
    nudges = step * torch.ones(len(x), len(x)).tril()
    return torch.stack([(function(x + nudge) - function(x - nudge)) / (2 * step) for nudge in nudges])


def never_restores(function: Surface, x: Tensor, step: float) -> Tensor:
    starts = x - step * torch.ones(len(x), len(x)).tril(-1)
    return torch.stack(
        [autograd.finite_difference(function, start, step)[i] for i, start in enumerate(starts)]
    )


def one_at_a_time(function: Surface, x: Tensor, step: float) -> Tensor:
    gradient = torch.zeros_like(x)
    for i in range(len(x)):
        above, below = x.clone(), x.clone()
        above[i] += step
        below[i] -= step
        gradient[i] = (function(above) - function(below)) / (2 * step)
    return gradient


FINITE_DIFFERENCE = Exercise(
    id="autograd.finite_difference",
    function=autograd.finite_difference,
    difficulty=2,
    minutes=10,
    prompt=r"""
        Write the tool that checks every other gradient. For each element of `x` in turn, move that element
        alone up by `step`, then down by `step`, and divide the change in `function` by the distance between
        the two points. For $f(x) = x_0 x_1$ at `x = [2, 5]` the result is `[5, 2]`. Leave `x` unchanged.
    """,
    hints=[
        "Loop over the elements. For each, make two copies of `x` with `x.clone()`, and change one entry.",
        "The two points are `2 * step` apart.",
    ],
    explanation="""
        The rows of an identity matrix, times `step`, are exactly the nudges we need. Stepping both ways
        cancels the error that curvature causes: for $x^2$ at 3 with a step of 0.1, a one-sided difference
        gives 6.1 and this gives exactly 6. It costs two calls for each weight, which is why we check with it
        and never train with it.
    """,
    draw=draw_surface,
    alternative=one_at_a_time,
    mistakes=[
        Mistake(
            one_sided,
            "You compared `x + step` with `x` itself, so the curvature biases the slope. Compare it with "
            "`x - step`.",
        ),
        Mistake(
            shares_one_tensor,
            "Every slope is 0, so your two points are the same. `above = x` copies nothing: use `x.clone()`.",
        ),
        Mistake(
            nudges_pile_up, "Earlier nudges are still there when you make the next. Start from `x` each time."
        ),
        Mistake(
            never_restores,
            "You leave each element at its lower point when you go on to the next. Work on copies.",
        ),
        Mistake(half_the_distance, "Every slope is twice too large. The two points are `2 * step` apart."),
        Mistake(
            nudges_all_at_once,
            "You moved every element together, which gives the sum of all the slopes. Move one at a time.",
        ),
        Mistake(
            downhill, "The signs are reversed. A gradient points uphill: subtract the lower point's value."
        ),
        Mistake(
            lambda f, x, h: torch.stack([(f(x) - f(x - d)) / h for d in h * torch.eye(len(x))]),
            "You compared `x` itself with `x - step`, so the curvature biases the slope. Step both ways.",
            "steps_only_down",
        ),
        Mistake(
            lambda f, x, h: torch.stack([(f(x + d) - f(x)) / (2 * h) for d in h * torch.eye(len(x))]),
            "You divide by `2 * step`, but only one of your points has moved. Move the other down.",
            "one_side_twice_the_distance",
        ),
        Mistake(
            lambda f, x, h: autograd.finite_difference(f, x, 1e-4),
            "That is the exact slope, from autograd or from a tiny step of your own. Use the `step` that you "
            "are given.",
            "ignores_step",
        ),
        Mistake(
            lambda f, x, h: torch.stack(
                [(f(x[i : i + 1] + h) - f(x[i : i + 1] - h)) / (2 * h) for i in range(len(x))]
            ),
            "You call `function` on one element. It needs the whole vector, with one element moved.",
            "passes_one_element",
        ),
    ],
)


def draw_regression(rng: np.random.Generator, size: int) -> tuple:
    return floats(rng, size + 2), floats(rng, size, size + 2), floats(rng, size)


def summed(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return 2 * inputs.T @ (inputs @ weights - targets)


def no_two(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return inputs.T @ (inputs @ weights - targets) / len(targets)


def error_reversed(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return 2 * inputs.T @ (targets - inputs @ weights) / len(targets)


def stops_at_the_predictions(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return 2 * (inputs @ weights - targets) / len(targets)


def row_by_row(weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    return torch.stack([2 * (row.dot(weights) - y) * row for row, y in zip(inputs, targets)]).mean(dim=0)


LINEAR_GRADIENT = Exercise(
    id="autograd.linear_gradient",
    function=autograd.linear_gradient,
    difficulty=3,
    minutes=15,
    prompt="""
        Be `backward` for one layer. The predictions are `inputs @ weights`, for a batch of B examples with F
        features each, and the loss is the mean of their squared errors. Return the loss's slope for each
        weight, by the chain rule and without autograd. With `weights = [2, 1]`, `inputs = [[3, 1]]` and
        `targets = [10]` this is the lesson's example, and the result is `[-18, -6]`.
    """,
    hints=[
        "Go backward a step at a time. What is the mean's slope for one squared error? And the square's "
        "slope for its error?",
        "Prediction `i` has the slope `inputs[i, j]` for weight `j`. A weight affects all B "
        "predictions, so add up B routes.",
    ],
    explanation="""
        The mean contributes `1 / B`, the square `2 * error`, and the product the input. Each weight reaches
        the loss by B routes, one for each example, and multiplying by `inputs.T` adds them up. Every linear
        layer of every network in this course does just this on its way back.
    """,
    draw=draw_regression,
    alternative=row_by_row,
    mistakes=[
        Mistake(
            summed, "That is the gradient of the sum. The loss is a mean, which divides every slope by B."
        ),
        Mistake(no_two, "Everything is half its size. The slope of `e ** 2` is `2 * e`."),
        Mistake(
            error_reversed,
            "The signs are reversed. If your error is target minus prediction, its slope for the prediction "
            "is -1, and the chain rule needs that factor too.",
        ),
        Mistake(
            stops_at_the_predictions,
            "You have the slope for each prediction, [B]. One step remains, back to the weights.",
        ),
        Mistake(
            lambda w, x, y: x.T @ (x @ w - y),
            "Two factors are missing: the square contributes 2, and the mean 1 / B.",
            "half_the_sum",
        ),
        Mistake(
            lambda w, x, y: 2 * x.T @ (x @ w - y) / len(w),
            "You divide by the number of weights. The mean is over the B examples.",
            "divides_by_features",
        ),
        Mistake(
            lambda w, x, y: 2 * (x @ w - y).mean() * x.mean(dim=0),
            "You average the errors before multiplying. Pair each example's error with its own inputs.",
            "averages_first",
        ),
        Mistake(
            lambda w, x, y: 2 * x.T @ (x @ w - y) ** 2 / len(y),
            "The errors are still squared. The slope of `e ** 2` is `2 * e`.",
            "squares_the_errors",
        ),
        Mistake(
            lambda w, x, y: 2 * (x @ w - y).mean() * w,
            "A prediction's slope for a weight is that weight's input, and not the weight itself.",
            "weights_for_inputs",
        ),
        Mistake(
            lambda w, x, y: (x @ w - y).abs() @ x * 2 / len(y),
            "You use the size of each error. Its sign says which way the weights should move.",
            "unsigned_errors",
        ),
        Family(
            lambda w, x, y: x.T @ (x @ w - y) / 4,
            "The direction is right, but not the size. The square contributes a factor of 2, and the mean 1 "
            "/ B.",
            "wrong_factor",
            shows=lambda mine, right, *_: same(mine / np.linalg.norm(mine), right / np.linalg.norm(right)),
        ),
    ],
)


def draw_step(rng: np.random.Generator, size: int) -> tuple:
    return floats(rng, size), floats(rng, size), round(rng.uniform(0.05, 0.4), 2)


def ascends(weights: Tensor, gradient: Tensor, learning_rate: float) -> Tensor:
    return weights + learning_rate * gradient


def full_step(weights: Tensor, gradient: Tensor, learning_rate: float) -> Tensor:
    return weights - gradient


def change_only(weights: Tensor, gradient: Tensor, learning_rate: float) -> Tensor:
    return -learning_rate * gradient


DESCEND = Exercise(
    id="autograd.descend",
    function=autograd.descend,
    difficulty=1,
    minutes=3,
    prompt="""
        Be `optimizer.step` for plain gradient descent, but return new weights and leave the old ones as they
        are. From `[2, 1]`, with the gradient `[-18, -6]` and a rate of 0.01, you reach `[2.18, 1.06]`.
    """,
    hints=[
        "The gradient says which way the loss rises.",
        "Scale the gradient by the rate, then go against it.",
    ],
    explanation="""
        For a small step the loss changes by about the step times the gradient, so this step changes it by
        minus the rate times the gradient's squared length: always downward, if the rate is small enough.
    """,
    draw=draw_step,
    alternative=lambda weights, gradient, learning_rate: torch.add(weights, gradient, alpha=-learning_rate),
    mistakes=[
        Mistake(ascends, "That step raises the loss. The gradient points uphill, so subtract it."),
        Mistake(
            full_step, "The step ignores `learning_rate`. A gradient holds only nearby, so scale it down."
        ),
        Mistake(change_only, "That is the change in the weights. Return the weights after the change."),
        Mistake(
            lambda w, g, r: w - r * g.sign(),
            "You use only the gradient's sign. A steeper slope should give a longer step.",
            "sign_only",
        ),
        Mistake(
            lambda w, g, r: w - r * g * w,
            "The step should not be multiplied by the weights. It is the rate times the gradient.",
            "times_the_weights",
        ),
    ],
)


def draw_gradient(rng: np.random.Generator, size: int) -> tuple:
    limit = round(rng.uniform(1.5, 2.5), 1)
    gradient = floats(rng, size)
    if size == 3:  # too long, with elements over the limit on both sides and one within it
        gradient = limit * floats(rng, 3, low=1, high=1.4) * torch.tensor([2.0, -3.0, 0.5])
    elif size == 4:  # short enough already
        gradient = floats(rng, 4, low=0.1, high=0.5)
    elif size == 5:
        gradient = torch.zeros(5)
    elif size in (6, 7):  # a little too long, though no element is; and only just short enough
        gradient = ((1.2 if size == 6 else 0.95) * limit * gradient.sign() / size**0.5).round(decimals=2)
    elif size == 8:  # too long for a small limit, though shorter than 1
        gradient, limit = floats(rng, 8, low=0.2, high=0.3), 0.5
    return gradient, limit


def only_from_above(gradient: Tensor, limit: float) -> Tensor:
    return gradient.clamp(max=limit)


def loses_the_signs(gradient: Tensor, limit: float) -> Tensor:
    return gradient.abs().clamp(max=limit)


def zeroes_the_large(gradient: Tensor, limit: float) -> Tensor:
    return gradient * (gradient.abs() <= limit)


CLIP_BY_VALUE = Exercise(
    id="autograd.clip_by_value",
    function=autograd.clip_by_value,
    difficulty=1,
    minutes=3,
    prompt="""
        Limit the size of each element separately. With a limit of 5, `[-18, 2, 7]` becomes `[-5, 2, 5]`.
    """,
    hints=["There is a floor as well as a ceiling.", "Look up `Tensor.clamp`."],
    explanation="""
        Each element keeps its sign, so the step still goes downhill. But -18 and 7 come out the same size,
        so it no longer goes the steepest way.
    """,
    draw=draw_gradient,
    alternative=lambda gradient, limit: torch.where(
        gradient.abs() > limit, limit * gradient.sign(), gradient
    ),
    mistakes=[
        Mistake(only_from_above, "Large negative slopes got through. Limit them at `-limit` too."),
        Mistake(
            loses_the_signs, "The negative slopes became positive, so those weights would climb. Keep signs."
        ),
        Mistake(zeroes_the_large, "Large slopes became 0, which stops the weights that most need to move."),
        Mistake(
            lambda g, c: torch.where(g.abs() > c, c, g),
            "A large negative slope became `+limit`. It should stop at `-limit`.",
            "negatives_flip",
        ),
        Mistake(
            lambda g, c: autograd.clip_by_norm(g, c),
            "That is clipping by norm, which shrinks every element. Limit each one separately.",
            "by_norm",
        ),
        Mistake(
            lambda g, c: g.sign() * c,
            "Every element became plus or minus `limit`. Those within the limit should stay as they are.",
            "all_to_the_limit",
        ),
        Mistake(
            lambda g, c: torch.where(g < c, -c, g.clamp(max=c)),
            "Your test for the floor uses `limit`, so every smaller element drops to `-limit`. Test against "
            "`-limit`.",
            "floor_test_without_minus",
        ),
        Family(
            lambda g, c: g / g.abs().max() * c,
            "Only elements beyond the limit should change, each on its own. The others must stay as they "
            "are.",
            "changes_small_ones",
            shows=lambda mine, right, g, c: not same(mine[abs(g) <= c], g[abs(g) <= c]) or (abs(g) > c).all(),
        ),
        Family(
            lambda g, c: g.clamp(-c, c) * (g < c),
            "Small elements are right. A large one should stop at `limit` or `-limit`, whichever is nearer.",
            "wrong_beyond_the_limit",
            shows=only_where(lambda g, c: abs(g) > c),
        ),
    ],
)


def always_rescales(gradient: Tensor, limit: float) -> Tensor:
    return gradient * limit / (gradient.norm() + 1e-8)


def to_length_one(gradient: Tensor, limit: float) -> Tensor:
    return gradient / gradient.norm() if gradient.norm() > limit else gradient


def by_the_largest_element(gradient: Tensor, limit: float) -> Tensor:
    return gradient * (limit / gradient.abs().max()).clamp(max=1)


def each_element(gradient: Tensor, limit: float) -> Tensor:
    return gradient.clamp(-limit, limit)


CLIP_BY_NORM = Exercise(
    id="autograd.clip_by_norm",
    function=autograd.clip_by_norm,
    difficulty=2,
    minutes=5,
    prompt="""
        Limit the gradient's length: the square root of the sum of its squares. With a limit of 5, `[6, -8]`
        has length 10 and becomes `[3, -4]`. One that is short enough, even all zeros, stays as it is.
    """,
    hints=["Multiply every element by one and the same factor.", "The factor is `limit / length`, or 1."],
    explanation="""
        One factor for every element keeps their ratios, and so the direction. Testing the length first does
        two jobs: a short gradient is not stretched, and a zero gradient is not divided by zero.
    """,
    draw=draw_gradient,
    alternative=lambda gradient, limit: gradient / max(1.0, gradient.square().sum().sqrt().item() / limit),
    mistakes=[
        Mistake(
            always_rescales,
            "You also stretched short gradients up to the limit, so steps would never shrink near the "
            "bottom.",
        ),
        Mistake(to_length_one, "A long gradient came out with length 1. It should have length `limit`."),
        Mistake(
            by_the_largest_element, "You measured the largest element. Measure the whole vector's length."
        ),
        Mistake(
            each_element, "That is clipping by value, which turns the gradient. Scale all of it together."
        ),
        Mistake(
            lambda g, c: g * c / g.norm(),
            "You rescale every gradient, so short ones are stretched and a zero one gives NaN. Rescale only "
            "if the length is above `limit`.",
            "always_rescales_unguarded",
        ),
        Mistake(
            lambda g, c: g / g.norm(),
            "You scale every gradient to length 1. Scale to `limit`, and only those that are longer.",
            "always_length_one",
        ),
        Mistake(
            lambda g, c: g * (c / g.square().sum()).clamp(max=1),
            "You use the sum of the squares as the length. Take its square root.",
            "no_root",
        ),
        Mistake(
            lambda g, c: g * (c / g.abs().sum()).clamp(max=1),
            "You add up the elements' sizes. The length is the root of the sum of their squares.",
            "sums_sizes",
        ),
        Mistake(
            lambda g, c: g * c / g.norm() if g.norm() < c else g,
            "The test is the wrong way round: you stretch short gradients, and leave long ones.",
            "comparison_reversed",
        ),
        Mistake(
            lambda g, c: g * max(1, c / (g.norm() + 1e-8)),
            "You take the larger of 1 and `limit / length`. The factor must never be above 1.",
            "larger_factor",
        ),
        Family(
            lambda g, c: g * c / g.norm() if g.square().sum() > c else g,
            "Long gradients come out right. One that is within the limit, even all zeros, must stay as it "
            "is.",
            "rescales_short_ones",
            shows=only_where(lambda g, c: np.linalg.norm(g) <= c),
        ),
        Family(
            lambda g, c: g * (c / g.square().mean().sqrt()).clamp(max=1),
            "The direction is kept, but the length is wrong. Check how you measure it, and that a long "
            "gradient ends at exactly `limit`.",
            "wrong_length",
            shows=lambda mine, right, *_: same(mine / np.linalg.norm(mine), right / np.linalg.norm(right)),
        ),
    ],
)


WORKBOOK = Workbook(
    lesson="00_autograd",
    title="What does backward do?",
    intro="""
        Here you do the jobs of `backward` and `step` yourself, and then fit a model with no autograd and no
        optimiser at all. In the shapes, N is a number of weights, B of examples and F of features.
    """,
    setup="""
        from collections.abc import Callable

        import torch
        from torch import Tensor
    """,
    exercises=[FINITE_DIFFERENCE, LINEAR_GRADIENT, DESCEND, CLIP_BY_VALUE, CLIP_BY_NORM],
    finale_text="""
        Your functions now recover the hidden weights `[2, -3]` from examples, eight at a time. But batch 40
        has a label from a faulty sensor: 1,000 too high. First your two gradients check each other, and then
        we see what that one batch does with and without your clipping.
    """,
    finale_code="""
        import matplotlib.pyplot as plt

        from rlcourse import plots

        plots.use_style()
        hidden, start = torch.tensor([2.0, -3.0]), torch.zeros(2)
        examples = torch.tensor([[1.0, 2.0], [3.0, -1.0]])
        answers = examples @ hidden
        print("by the chain rule:", linear_gradient(start, examples, answers))
        nudged = finite_difference(lambda w: ((examples @ w - answers) ** 2).mean(), start, 0.5)
        print("by nudging:       ", nudged)

        def fit(clip, limit, seed):
            torch.manual_seed(seed)
            weights, distances = start, []
            for batch in range(80):
                inputs = torch.randn(8, 2)
                targets = inputs @ hidden
                targets[0] += 1000 * (batch == 40)
                weights = descend(weights, clip(linear_gradient(weights, inputs, targets), limit), 0.1)
                distances.append((weights - hidden).norm().item())
            return distances

        clips = {"none": lambda gradient, limit: gradient, "by value": clip_by_value, "by norm": clip_by_norm}
        fits = {name: [(range(80), fit(clip, 2.0, s)) for s in range(10)] for name, clip in clips.items()}
        plots.compare_curves(fits, window=1, xlabel="batch", ylabel="distance from the hidden weights")
        plt.show()
    """,
    finale_asserts="""
        thrown = {name: sum(distances[40] for _, distances in runs) / 10 for name, runs in fits.items()}
        assert thrown["none"] > 5 and thrown["by value"] < 0.5 and thrown["by norm"] < 0.5
    """,
    experiment="""
        Clipping is not free. Call `fit(clip_by_norm, limit, seed)` with limits from 0.1 to 100. Predict
        first: how far can one step move the weights? What goes wrong at each end of the range?
    """,
    experiment_answer="""
        A step is at most the learning rate times the limit. At a limit of 0.1 that is 0.01, and 40 batches
        cannot cover the distance of 3.6 to the hidden weights. At 100 the weights arrive quickly, and the bad
        batch can throw them as far as 10. A good limit is about the size of an ordinary gradient.
    """,
    experiment_code="""
        for limit in (0.1, 2.0, 100.0):
            before, after = torch.tensor([fit(clip_by_norm, limit, seed)[39:41] for seed in range(10)]).T
            print(f"limit {limit:5}: {before.min():.2f} to {before.max():.2f} away before,", end=" ")
            print(f"{after.min():.2f} to {after.max():.2f} after the bad batch")
            assert (before.mean() > 3) == (limit == 0.1) and (after.mean() < 0.5) == (limit == 2)
    """,
)
