"""The last check of the GRPO project: right agents of another style pass, and planted bugs are named."""

import pytest
import torch

from rlcourse import check
from rlcourse.checks import text_judge
from rlcourse.checks.stages import altered
from rlcourse.minimal import grpo


def plain_reinforce(model, prompts, reward, steps, seed):
    """No ratio, no reference and no deviation, with groups that are not neighbours."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(steps):
        batch = prompts[torch.randint(len(prompts), (24,))].repeat(6, 1)
        written = grpo.sample_completions(model, batch, 10)
        rewards = reward(batch, written).view(6, 24)
        log_probs = grpo.completion_log_probs(model, batch, written) * grpo.mask_after_end(written, 0)
        optimizer.zero_grad()
        (-(rewards - rewards.mean(0)).flatten() @ log_probs.sum(1)).backward()
        optimizer.step()
    return model


def test_an_agent_of_another_style_passes():
    result = check("build.train_grpo", plain_reinforce)
    assert result.passed and "on unseen sums" in result.hint, result


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("beta * kl - clipped", "beta * kl + clipped"), "sign of the loss"),
        (("+ 1e-4", ""), "NaN"),
        (("    return model\n\n\n# That", "    return reference\n\n\n# That"), "hardly changes"),
        (("    return model\n\n\n# That", "    return\n\n\n# That"), "Return the model"),
        (("reward(batch, completions)", "is_right(batch, completions)"), "`reward`"),
        (
            ("reward(batch, completions)", "reward(batch, torch.cat([batch, completions], 1))"),
            "cut those off",
        ),
        (("prompts.shape[1] - 1 : -1", "prompts.shape[1] :"), "next token"),
        (("MAX_TOKENS = 12", "MAX_TOKENS = 3"), "room for 12 tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_bug_is_named(change, words, monkeypatch):
    monkeypatch.setattr(text_judge, "TASK_TRIES", (1,))
    result = check("build.train_grpo", altered(grpo, change).train)
    assert not result.passed and words in result.hint, result


def test_a_function_with_the_other_projects_arguments_is_told_its_own():
    assert "five arguments" in check("build.train_grpo", lambda env_id, gamma, steps, seed: None).hint
