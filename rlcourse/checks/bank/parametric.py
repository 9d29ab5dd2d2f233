"""The exercises of lesson 12."""

import numpy as np
import torch

from rlcourse.algorithms import parametric
from rlcourse.checks import Exercise, Mistake, Workbook, flags, floats
from rlcourse.checks.families import Family, only_where, same


def draw_masked(rng: np.random.Generator, size: int, empty_row: bool = True) -> tuple:
    values, mask = floats(rng, size, size + 2), flags(rng, size, size + 2, chance=0.5)
    mask[:, 0] = True
    values[0], mask[0, -1] = -values[0].abs() - 0.1, False  # every legal value is negative
    values[0, -1] = 4.0  # and the best of all is illegal
    if size >= 5:  # a legal value of exactly 0, a lone legal action, and values far below zero
        values[2, 0], values[2, 1:] = 0, -values[2, 1:].abs() - 0.1
        mask[2, 1], mask[3] = True, torch.arange(size + 2) == 1
        values[4] -= 20_000
    if empty_row and size >= 4:
        mask[1] = False
    return values, mask


MASK_SCORES = Exercise(
    id="parametric.mask_scores",
    function=parametric.mask_scores,
    difficulty=1,
    minutes=6,
    prompt=(
        "Replace each illegal action's score with `ILLEGAL`, and leave the rest as they are. Only legal "
        "scores may get a gradient. A `mask` of `None` means that everything is legal."
    ),
    hints=[
        "Deal with `None` first.",
        "`torch.where` or `masked_fill` makes a new tensor. In our masks, True means legal.",
    ],
    explanation=(
        "Replacing, as against adding a large negative number, also cuts the gradient to the illegal "
        "outputs exactly, and works however large they have grown."
    ),
    draw=lambda rng, size: (floats(rng, size, 2), None) if size == 6 else draw_masked(rng, size, False),
    gradients=["scores"],
    alternative=lambda s, m: s if m is None else s.masked_fill(~m, -1e9),
    mistakes=[
        Mistake(
            lambda s, m: s if m is None else s * m,
            "Multiplying gives an illegal action a score of 0, which beats every negative score.",
            "multiplies",
        ),
        Mistake(
            lambda s, m: s if m is None else s.masked_fill(m, -1e9),
            "You have masked the legal actions. `masked_fill` fills where its mask is True.",
            "inverted_mask",
        ),
        Mistake(
            lambda s, m: s if m is None else s.masked_fill(~m, -torch.inf),
            "Minus infinity makes the entropy NaN. Use the finite `ILLEGAL`.",
            "minus_infinity",
        ),
        Mistake(
            lambda s, m: s.masked_fill(~m, -1e9),
            "This fails when `mask` is None. Return the scores as they are in that case.",
            "fails_without_a_mask",
        ),
        Mistake(
            lambda s, m: s if m is None else s + ~m * -1e9,
            "You add `ILLEGAL` to the score, so a gradient still reaches it. Replace the score.",
            "adds_illegal",
        ),
        Mistake(
            lambda s, m: s if m is None else s[m],
            "Indexing with the mask removes entries, and loses the rows. Keep the shape, with `torch.where`.",
            "drops_entries",
        ),
        Mistake(
            lambda s, m: s * m,
            "Multiplying gives illegal actions 0, which beats a negative score, and fails when `mask` is "
            "None.",
            "multiplies_unguarded",
        ),
        Mistake(
            lambda s, m: s.masked_fill(m, -1e9),
            "You fill the legal actions, where `mask` is True. A `mask` of None needs its own case too.",
            "inverted_and_unguarded",
        ),
        Family(
            lambda s, m: s if m is None else s.masked_fill(~m, -1e8),
            "Legal scores are right. Each illegal one should become exactly `ILLEGAL`.",
            "wrong_filler",
            shows=only_where(lambda s, m: m is not None and ~m),
        ),
        Mistake(
            lambda s, m: s if m is None else s * m - 1e9 * m,
            "You put `ILLEGAL` on the legal actions. It belongs where `mask` is False.",
            "fills_the_legal",
        ),
    ],
)

MASKED_MAX = Exercise(
    id="parametric.masked_max",
    function=parametric.masked_max,
    difficulty=2,
    minutes=10,
    prompt=(
        "Find the value of each row's best legal action, for use in a DQN label. A row with no legal "
        "action is a terminal state, and is worth 0. You may assume that `mask` is a tensor."
    ),
    hints=[
        "Take the maximum with the illegal values out of the way.",
        "`mask.any(dim=1)` says which rows have a legal action.",
    ],
    explanation=(
        "Minus infinity is safe here because it never leaves the function. The library's version also "
        "accepts `None`, for tasks without masks."
    ),
    draw=draw_masked,
    alternative=lambda q, m: torch.tensor(
        [max(row[legal].tolist(), default=0.0) for row, legal in zip(q, m)]
    ),
    mistakes=[
        Mistake(
            lambda q, m: q.amax(dim=1),
            "The mask is unused. An illegal action's value is never trained, so it must not enter a label.",
            "ignores_the_mask",
        ),
        Mistake(
            lambda q, m: (q * m).amax(dim=1),
            "Multiplying turns illegal values into 0, which wins when every legal value is negative.",
            "multiplies",
        ),
        Mistake(
            lambda q, m: q.masked_fill(~m, -1e9).amax(dim=1),
            "A row with no legal action comes out as -1e9. It should be 0.",
            "empty_row_is_huge",
        ),
        Mistake(
            lambda q, m: q.masked_fill(~m, -torch.inf).amax(dim=1),
            "A row with no legal action comes out as minus infinity, which turns to NaN when multiplied by "
            "0.",
            "empty_row_is_infinite",
        ),
        Mistake(
            lambda q, m: q.masked_fill(~m, -torch.inf).amax(dim=1) * m.any(dim=1),
            "A row with no legal action gives minus infinity times 0, which is NaN. Choose its 0 with "
            "`torch.where`.",
            "infinity_times_zero",
        ),
        Mistake(
            lambda q, m: q.masked_fill(~m, -1e9).amax(dim=1) * m.all(dim=1),
            "You give 0 to every row that has an illegal action. Only a row with no legal one is worth 0.",
            "all_for_any",
        ),
        Mistake(
            lambda q, m: q.amax(dim=1) * m.any(dim=1),
            "Empty rows are right, but in the others illegal values still enter the maximum.",
            "mask_only_for_empty_rows",
        ),
        Mistake(
            lambda q, m: q.masked_fill(~m, -1e9).amax(dim=1) * ~m.any(dim=1),
            "You give 0 to the rows that do have a legal action. It is for those with none.",
            "empty_test_inverted",
        ),
        Family(
            lambda q, m: q.masked_fill(~m, -torch.inf).amax(dim=1).nan_to_num(0),
            "Rows with a legal action are right. A row with none should be exactly 0: find those with "
            "`mask.any(dim=1)`.",
            "wrong_for_empty_rows",
            shows=only_where(lambda q, m: ~m.any(axis=1)),
        ),
        Family(
            lambda q, m: q.masked_fill(~m, -1000).amax(dim=1) * m.any(dim=1),
            "Where the best legal value is negative, something else beats it. Fill the illegal places with a "
            "value below any real one.",
            "filler_too_high",
            shows=lambda mine, right, q, m: (
                (mine >= right - 1e-4).all() and same(mine[right > 0], right[right > 0])
            ),
        ),
    ],
)

MASKED_MEAN = Exercise(
    id="parametric.masked_mean",
    function=parametric.masked_mean,
    difficulty=2,
    minutes=8,
    prompt=(
        "A dueling head needs the mean over each row's legal actions. `[1, 3, 50]` with the last one "
        "illegal gives 2. A row with none gives 0. You may assume that `mask` is a tensor."
    ),
    hints=[
        "A mean is a sum over a count, and both should see only legal actions.",
        "Keep the count at 1 or more.",
    ],
    explanation=(
        "Here zero *is* the right filler, because it adds nothing to a sum. For a maximum it was wrong. "
        "The filler must be whatever the operation ignores."
    ),
    draw=draw_masked,
    alternative=lambda v, m: ((v * m).sum(dim=1) / m.sum(dim=1)).nan_to_num(0),
    mistakes=[
        Mistake(
            lambda v, m: (v * m).mean(dim=1),
            "You divide by the number of all actions. Divide by the number of legal ones.",
            "divides_by_all",
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1) / m.sum(dim=1),
            "A row with no legal action gives 0 / 0.",
            "empty_row_is_nan",
        ),
        Mistake(
            lambda v, m: v.mean(dim=1),
            "The mask is unused, so an illegal output shifts every legal Q-value.",
            "ignores_the_mask",
        ),
        Mistake(
            lambda v, m: v.sum(dim=1) / m.sum(dim=1).clamp(min=1),
            "You divide by the legal count, but add up the illegal values too. Make those 0 first.",
            "sums_all",
        ),
        Mistake(
            lambda v, m: v.sum(dim=1) / m.sum(dim=1),
            "Your sum includes the illegal values, and a row with no legal action divides by 0.",
            "sums_all_unguarded",
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1) / (m.sum(dim=1) + 1),
            "You add 1 to every count. Raise only a count of 0, with `clamp(min=1)`.",
            "count_plus_one",
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1) / m.sum(dim=1).clamp(max=1),
            "`clamp(max=1)` keeps the count at 1 or less. You want `min=1`.",
            "count_at_most_one",
        ),
        Mistake(
            lambda v, m: v.masked_fill(~m, -1e9).mean(dim=1),
            "`ILLEGAL` enters your mean. Fill with 0, sum, and divide by the number of legal actions.",
            "mean_of_the_filler",
        ),
        Mistake(
            lambda v, m: v.masked_fill(~m, -1e9).sum(dim=1) / m.sum(dim=1).clamp(min=1),
            "`ILLEGAL` enters your sum. For a sum, the filler that changes nothing is 0.",
            "sum_of_the_filler",
        ),
        Mistake(
            lambda v, m: (v * ~m).sum(dim=1) / m.sum(dim=1).clamp(min=1),
            "You add up the illegal values. In our masks, True means legal.",
            "sums_the_illegal",
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1) / (v * m != 0).sum(dim=1).clamp(min=1),
            "You count the values that are not 0, but a legal value can be 0. Count the mask.",
            "counts_nonzero",
        ),
        Family(
            lambda v, m: ((v * m).sum(dim=1) / m.sum(dim=1)).nan_to_num(-1e9),
            "Rows with a legal action are right. A row with none should be exactly 0.",
            "wrong_for_empty_rows",
            shows=only_where(lambda v, m: ~m.any(axis=1)),
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1) / (~m).sum(dim=1).clamp(min=1),
            "You divide by the number of illegal actions. In our masks, True means legal.",
            "counts_the_illegal",
        ),
        Mistake(
            lambda v, m: (v * m).sum(dim=1),
            "That is the sum of the legal values. Divide by their number.",
            "sums",
        ),
    ],
)

EMBEDDING_SCORES = Exercise(
    id="parametric.embedding_scores",
    function=parametric.embedding_scores,
    difficulty=2,
    minutes=6,
    prompt=(
        "Each row of the batch has one intent and its own A embeddings. Score every action by the dot "
        "product of the two. Both may be learned, so keep both gradients."
    ),
    hints=[
        "Which dimension is summed away?",
        "`intents[:, None, :]` lines an intent up with each of its row's embeddings.",
    ],
    explanation=(
        "`@` on three-dimensional tensors does one matrix product for each row of the batch: [A,E] times "
        "[E,1]. That avoids building a second [B,A,E] tensor, which matters with thousands of actions."
    ),
    draw=lambda rng, size: (floats(rng, size, 2 + size // 5), floats(rng, size, size + 2, 2 + size // 5)),
    gradients=["intents", "embeddings"],
    alternative=lambda i, e: (i[:, None] * e).sum(dim=2),
    mistakes=[
        Mistake(
            lambda i, e: (i[:, None] * e).sum(dim=1),
            "You sum over the actions. Sum over the embedding's E numbers, which is the last dimension.",
            "wrong_axis",
        ),
        Mistake(
            lambda i, e: i @ e[0].T,
            "Every row is scored against the first row's embeddings. Each has its own.",
            "first_row_only",
        ),
        Mistake(
            lambda i, e: (e @ i[:, :, None]).squeeze(),
            "A bare `squeeze()` also removes the batch when B is 1. Name the dimension.",
            "squeezes_the_batch",
        ),
        Mistake(
            lambda i, e: (i[:, None] + e).sum(dim=2),
            "You add the intent to the embedding. A dot product multiplies them, and then sums.",
            "adds",
        ),
        Mistake(
            lambda i, e: torch.cosine_similarity(i[:, None], e, dim=2),
            "You divide by the vectors' lengths. The score is the plain dot product.",
            "cosine",
        ),
        Mistake(
            lambda i, e: (i[:, None] * e).sum(dim=2).softmax(dim=1),
            "You turn the scores into probabilities. Return the dot products themselves.",
            "softmax",
        ),
        Mistake(
            lambda i, e: torch.einsum("be,cae->ba", i, e),
            "Each intent is scored against the embeddings of all the rows. Use only its own.",
            "every_row",
        ),
        Mistake(
            lambda i, e: i.sum(dim=1, keepdim=True) * e.sum(dim=2),
            "You sum each vector before multiplying. Multiply entry by entry, and then sum.",
            "sums_first",
        ),
    ],
)

WORKBOOK = Workbook(
    lesson="12_parametric_actions",
    title="Parametric actions",
    intro=(
        "You will write three ways to respect a mask, and one way to score an embedding. B is the batch, A "
        "the number of action slots, and E the length of an embedding."
    ),
    setup="""
        import torch
        from torch import Tensor

        ILLEGAL = -1e9
    """,
    exercises=[MASK_SCORES, MASKED_MAX, MASKED_MEAN, EMBEDDING_SCORES],
    finale_text=(
        "First your `masked_max` makes the labels, and your `masked_mean` centres a dueling head. Then we "
        "play an episode by hand, with your other two functions choosing each action. One illegal move "
        "would raise an error."
    ),
    finale_code="""
        import gymnasium as gym

        from rlcourse import plots
        from rlcourse.algorithms import dqn

        def dueling_q(values, advantages, mask):
            return advantages + (values - masked_mean(advantages, mask))[:, None]

        GAME = "rlcourse/ParametricCartPole-v0"
        run = dqn.train(GAME, watch=plots.LiveCurve(), masked_max=masked_max, dueling_q=dueling_q)
        model = run.agent.model

        def play(choose):
            env, steps, over = gym.make(GAME), 0, False
            seen, _ = env.reset(seed=0)
            while not over:
                seen = {name: torch.tensor(part)[None] for name, part in seen.items()}
                intent = model.scores.body(model.scaler(seen["observation"]))[:, :2]
                scores = embedding_scores(intent, seen["action_embeddings"])
                seen, _, terminated, truncated, _ = env.step(choose(scores, seen["action_mask"] > 0))
                steps, over = steps + 1, terminated or truncated
            return steps

        steps = play(lambda scores, mask: mask_scores(scores, mask).argmax().item())
        print(f"The pole stayed up for {steps} steps.")
    """,
    finale_asserts="assert steps > 100",
    experiment=(
        "Play again with no mask at all. Empty slots have an embedding of zeros, so what do they score? "
        "When would the agent choose one?"
    ),
    experiment_code="""
        try:
            print("It lasted", play(lambda scores, mask: scores.argmax().item()), "steps.")
        except ValueError as error:
            print(error)
    """,
    experiment_answer=(
        "An empty slot scores exactly 0, so it wins whenever both real scores are negative. Nothing in "
        "training discourages that, since a dueling head sees only the difference between the two. Whether "
        "you get away with it is luck, which is the worst kind of bug."
    ),
)
