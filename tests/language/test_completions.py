"""A row gets the same numbers in any company, and is drawn with the chances that those numbers give."""

from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from rlcourse import language
from rlcourse.language import completions, reviews, sums
from rlcourse.language.transformer import Attention
from tests.language.small import FAMILIES, agent_of, every_completion, network, ours, tokenizer

each_model = pytest.mark.parametrize("kind", ["ours", *FAMILIES])
PROMPTS = ["a", "b c d e f g h", "a b", "h", "c c", "a b c d"]


def one_at_a_time(model, prompt, tokens):
    """The plainest way: no batch, no padding, no cache, and a new pass for each token."""
    row, found = model.encode(prompt), []
    for token in tokens:
        output = model.network(torch.tensor([row]))
        found.append(getattr(output, "logits", output)[0, -1].log_softmax(0)[token])
        row.append(token)
    return torch.stack(found)


@each_model
def test_a_ragged_batch_gives_each_row_what_it_gets_alone(kind):
    model = agent_of(kind).model
    batch = completions.sample(model, PROMPTS * 8, 5)
    ended = (batch.tokens == 0).any(dim=1)
    assert ended.any() and not ended.all()
    found = completions.log_probs(model, batch)
    for prompt, tokens, text, row in zip(batch.prompts, batch.tokens.tolist(), batch.texts, found):
        length = tokens.index(0) + 1 if 0 in tokens else 5
        torch.testing.assert_close(
            row[:length], one_at_a_time(model, prompt, tokens[:length]), atol=1e-4, rtol=0
        )
        assert not row[length:].any() and model.encode(text) == [token for token in tokens[:length] if token]


@each_model
def test_a_long_prompt_and_another_rows_long_completion_each_fit(kind):
    model, pairs = (
        agent_of(kind).model,
        [("a b c d e f g h a b", "c"), ("a", "b c d e f g h a b c"), ("b", "")],
    )
    found = completions.log_probs(model, completions.written(model, *zip(*pairs))).sum(dim=1)
    alone = [one_at_a_time(model, prompt, [*model.encode(text), 0]).sum() for prompt, text in pairs]
    torch.testing.assert_close(found, torch.stack(alone), atol=1e-4, rtol=0)


@each_model
def test_writing_with_a_cache_gives_the_logits_of_reading_it_all_again(kind):
    model, tokens = agent_of(kind).model, torch.tensor([[1, 2, 0, 4, 5, 6], [8, 7, 6, 5, 0, 3]])
    writing = model.for_writing()
    with torch.no_grad():
        stepwise = torch.stack([writing(tokens[:, :length])[:, -1] for length in range(3, 7)], dim=1)
        torch.testing.assert_close(stepwise, model.for_scoring(4)(tokens)[:, -4:], atol=1e-4, rtol=0)


def test_the_chances_of_every_completion_add_up_to_one_and_are_those_drawn():
    model = ours(["a", "b"]).model
    every = every_completion(model, "a b", 3)
    chances = completions.log_probs(model, every).sum(dim=1).exp().detach()
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    drawn = Counter(completions.sample(model, ["a b"] * 20_000, 3).texts)
    assert [drawn[text] / 20_000 for text in every.texts] == pytest.approx(chances.tolist(), abs=0.012)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), min_size=5, max_size=5), min_size=1), st.integers(0, 3))
def test_the_mask_runs_through_the_first_end(rows, end):
    expected = [[end not in row[:place] for place in range(5)] for row in rows]
    assert completions.completion_mask(torch.tensor(rows), end).tolist() == expected


def test_attention_is_pytorchs_own_with_a_causal_mask():
    torch.manual_seed(0)
    mine, theirs, x = Attention(8, 2), nn.MultiheadAttention(8, 2, batch_first=True), torch.randn(3, 5, 8)
    theirs.in_proj_weight, theirs.in_proj_bias, theirs.out_proj = (
        mine.split.weight,
        mine.split.bias,
        mine.join,
    )
    torch.testing.assert_close(mine(x), theirs(x, x, x, attn_mask=torch.ones(5, 5).triu(1).bool())[0])


@pytest.mark.parametrize(
    ("review", "score"),
    [
        ("the soup was great", 1),
        ("the soup was very good and the view was awful", -0.25),
        ("the view was great", -2),
        ("the soup was great great", -2),
        ("the soup was good and the soup was good", -2),
        ("the soup was good and the view was good and the view was good", -2),
        ("", -2),
    ],
)
def test_the_true_score_of_a_review(review, score):
    assert reviews.true_score("soup view :", review) == score


def test_the_simulated_rater_follows_bradley_and_terry():
    gaps = [reviews.true_score(p, a) - reviews.true_score(p, b) for p, a, b in reviews.comparisons(20_000)]
    assert gaps.count(1) / (gaps.count(1) + gaps.count(-1)) == pytest.approx(0.731, abs=0.025)


def test_only_the_last_answer_to_a_sum_is_paid():
    texts = ["answer 3", "think 1 1 answer 3", "answer 4", "think 3 4 8 9 4 3", "answer 3 answer 4", ""]
    assert [sums.is_right("3 1 4 1 5 9 =", text) for text in texts] == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("family", "changes", "shares"),
    [
        *((family, {}, family != "mamba") for family in FAMILIES),
        ("mistral", FAMILIES["llama"] | {"num_key_value_heads": 1, "sliding_window": 3}, False),
    ],
)
def test_a_groups_prompt_is_read_once_and_gets_the_gradient_of_every_copy(family, changes, shares):
    model, sizes = language.from_pretrained(network(family, **changes), tokenizer()).model, []
    batch = completions.written(model, ["c d e f", "a b c d"] * 2, ["a b", "c d", "e f", "g h"])
    embeddings, weights = model.network.get_input_embeddings(), [*model.parameters()]
    with embeddings.register_forward_hook(lambda _, given, __: sizes.append(given[0].shape)):
        together = completions.log_probs(model, batch)
    alone = torch.stack([one_at_a_time(model, *row) for row in zip(batch.prompts, batch.tokens.tolist())])

    assert (sizes == [(2, 3), (4, 3)]) == shares
    torch.testing.assert_close(together, alone)
    gradients = [torch.autograd.grad(each.sum(), weights) for each in (together, alone)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
