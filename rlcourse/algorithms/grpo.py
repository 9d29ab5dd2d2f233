"""Group relative policy optimisation (Shao et al. 2024): PPO, with a group of attempts for a critic.

In shapes, P is the prompts, G the completions of each, B = P x G, and T the tokens of a completion.
"""

import dataclasses

import torch
from torch import Tensor

from rlcourse.language.completions import completion_mask, log_probs, sample
from rlcourse.language.frame import LanguageTraining, descend
from rlcourse.language.tasks import Task
from rlcourse.notices import warn
from rlcourse.parts import Equation, adam
from rlcourse.training import Agent, Run, RunConfig, Watch
from rlcourse.training.config import Count, NonNegative, Positive, Threshold

PATIENCE = 5  # updates with nothing to learn from, before a warning


def group_advantages(rewards: Tensor) -> Tensor:
    """How much better each completion did than its group, in deviations. Zeros for an all-equal group.

    rewards [P,G] -> [P,G]
    """
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    # Compare the rewards themselves: the mean of equal numbers can be off by a rounding error.
    differ = (rewards != rewards[:, :1]).any(dim=1, keepdim=True)
    return torch.where(differ, centred / rewards.std(dim=1, keepdim=True), 0.0)


def clipped_token_losses(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's clipped loss for each token, all of which share their completion's advantage.

    log_probs, old_log_probs [B,T]; advantages [B] -> [B,T]
    """
    ratios, advantages = (log_probs - old_log_probs).exp(), advantages[:, None]
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def kl_estimate(log_probs: Tensor, reference_log_probs: Tensor) -> Tensor:
    """For tokens that the policy drew, terms whose mean is its KL from the reference. None is negative.

    log_probs, reference_log_probs [B,T] -> [B,T]
    """
    log_ratios = reference_log_probs - log_probs
    return log_ratios.expm1() - log_ratios


def mean_over_answers(values: Tensor, mask: Tensor) -> Tensor:
    """Each completion's own mean, and then the mean of those. values [B,T], bool mask [B,T] -> a scalar"""
    return (values.masked_fill(~mask, 0).sum(dim=1) / mask.sum(dim=1)).mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunConfig):
    """The defaults are for a small pretrained model on a CPU. The preset is for our own."""

    steps: Count = 20  # batches
    prompts: Count = 3  # in a batch
    group_size: Count = 8  # completions of each prompt
    learning_rate: Positive = 1e-4
    epochs: Count = 1  # gradient steps on a batch. On the first, every ratio is 1
    clip: Threshold = 0.2
    beta: NonNegative = 0.0  # the weight of the KL from the model that the run began with
    trained_blocks: Count | None = 6  # only the last so many learn; None for every weight

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_size < 2:
            raise ValueError("group_size must be at least 2: one completion has nothing to be compared with.")


PRESETS = {"sums": Config(steps=80, prompts=16, learning_rate=5e-4, trained_blocks=None)}


def train(
    task: str | Task,
    config: Config | None = None,
    *,
    seed: int = 0,
    watch: Watch = None,
    start_from: Agent | None = None,
    completion_mask: Equation = completion_mask,
    group_advantages: Equation = group_advantages,
    clipped_token_losses: Equation = clipped_token_losses,
    kl_estimate: Equation = kl_estimate,
    average: Equation = mean_over_answers,
) -> Run:
    """Train a copy of `start_from` for the task's reward. For our tasks, the default is a new base model."""
    training = LanguageTraining("grpo", task, config, Config, PRESETS, seed, watch, start_from)
    config, task, any_differed = training.config, training.text_task, False
    with training:
        model = training.begin(config.trained_blocks).model
        reference = training.reference() if config.beta else None
        optimizer = adam([each for each in model.parameters() if each.requires_grad], config.learning_rate)
        while training.continues():
            prompts = training.draw_prompts(config.prompts, copies=config.group_size)
            batch = sample(model, prompts, task.max_tokens, completion_mask=completion_mask)
            rewards = task.rewards(prompts, batch.texts).view(config.prompts, config.group_size)
            advantages = group_advantages(rewards).flatten().to(model.device, torch.float32)
            before = None if reference is None else log_probs(reference, batch)
            training.advance()
            for epoch in range(config.epochs):
                now = log_probs(model, batch)
                if epoch == 0:
                    old = now.detach()  # the model has not moved since it wrote these
                losses = clipped_token_losses(now, old, advantages, config.clip)
                if before is not None:
                    kl = kl_estimate(now, before)
                    losses = losses + config.beta * kl
                    training.log(kl=mean_over_answers(kl, batch.mask).item())
                training.log(policy_loss=descend(optimizer, average(losses, batch.mask)))

            equal = (rewards == rewards[:, :1]).all(dim=1)
            training.log(equal_groups=equal.float().mean().item())
            training.log_completions(batch, rewards.flatten())
            any_differed |= not equal.all()
            if not any_differed and training.steps == min(PATIENCE, config.steps):
                warn(
                    f"In every group so far, all the completions got the same reward, so there is nothing to "
                    f"learn from. For example, {batch.texts[0]!r:.120} got {rewards[0, 0]:g}. Check the "
                    "reward function, raise max_tokens or group_size, or use prompts that the model gets "
                    "right only some of the time."
                )
    return training.run


# Published variants. Pass one to `train`, as `group_advantages=` or `average=`.


def centred_advantages(rewards: Tensor) -> Tensor:
    """Dr. GRPO's (Liu et al. 2025): no division by the deviation. rewards [P,G] -> [P,G]"""
    gaps = rewards - rewards[:, :1]  # exactly 0 in an all-equal group, where Adam would magnify a rounding
    return gaps - gaps.mean(dim=1, keepdim=True)


def leave_one_out_advantages(rewards: Tensor) -> Tensor:
    """RLOO's (Ahmadian et al. 2024): each reward less the mean of the others. rewards [P,G] -> [P,G]"""
    size = rewards.shape[1]
    return centred_advantages(rewards) * size / (size - 1)


def mean_over_tokens(values: Tensor, mask: Tensor) -> Tensor:
    """DAPO's (Yu et al. 2025): every token of the batch counts alike. values, mask [B,T] -> a scalar"""
    return values.masked_fill(~mask, 0).sum() / mask.sum()


def pass_at_k(right: Tensor, k: int) -> Tensor:
    """The chance that k of a prompt's N tries, picked without repeats, include a right one.

    bool right [P,N], k from 1 to N -> [P]
    """
    tries, wrong = right.shape[1], (~right).sum(dim=1)
    if not 1 <= k <= tries:
        raise ValueError(f"k must be from 1 to the {tries} tries that each prompt had, not {k}.")
    all_wrong = torch.ones(len(right), device=right.device)
    for picked in range(k):
        all_wrong = all_wrong * (wrong - picked).clamp(min=0) / (tries - picked)
    return 1 - all_wrong
