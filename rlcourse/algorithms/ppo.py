"""Proximal policy optimisation (Schulman et al. 2017): an actor-critic that learns more from a rollout."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from rlcourse.algorithms.a2c import Settings, explained_variance, gae, value_targets
from rlcourse.algorithms.reinforce import standardise
from rlcourse.parts import (
    ActorCritic,
    Equation,
    Network,
    Rollout,
    adam,
    clip_gradient_norm,
    collect_rollout,
    rescale_inputs,
    set_learning_rate,
)
from rlcourse.parts.schedules import scheduled
from rlcourse.stepping import EnvLike, Spaces
from rlcourse.training import Agent, Run, Training, Watch
from rlcourse.training.config import (
    Count,
    Encoder,
    Fraction,
    Layers,
    NonNegative,
    Positive,
    Threshold,
    choose_config,
)


def clipped_loss(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """Minus the mean of ratio * advantage, with no credit for moving a ratio further than `clip` from 1.

    log_probs, old_log_probs, advantages [B] -> a scalar, to minimise
    """
    ratios = (log_probs - old_log_probs).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


def approximate_kl(log_probs: Tensor, old_log_probs: Tensor) -> Tensor:
    """How far the policy has moved from the one that chose these actions. No term of the mean is negative.

    log_probs, old_log_probs [B] -> a scalar, the mean of ratio - 1 - log(ratio)
    """
    log_ratios = log_probs - old_log_probs
    return (log_ratios.expm1() - log_ratios).mean()


def clip_fraction(log_probs: Tensor, old_log_probs: Tensor, clip: float) -> Tensor:
    """The share of the ratios that are further than `clip` from 1.

    log_probs, old_log_probs [B] -> a scalar
    """
    return ((log_probs - old_log_probs).expm1().abs() > clip).float().mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """A2C's settings, with three new defaults, and what it takes to use a rollout more than once."""

    lam: Fraction = 0.95
    rollout_steps: Count = 64
    entropy_weight: NonNegative = 0.0
    epochs: Count = 8  # passes over each rollout
    batch_size: Count = 256
    clip: Positive = 0.2
    final_clip: NonNegative | None = None  # reached at the last step; None keeps the clip constant
    max_kl: Threshold | None = None  # give up on a rollout once the policy has moved this far
    encoder: Encoder = None  # "cnn" for images (lesson 16)
    filters: Layers = (16, 32)  # in each convolution of that encoder


PRESETS = {
    "CartPole-v1": Config(
        gamma=0.98,
        learning_rate=5e-3,
        hidden=(32, 32),
        num_envs=32,
        rollout_steps=32,
        batch_size=1024,
        validate_every=8_192,
        stop_at=500,
    ),
    "Pendulum-v1": Config(
        steps=160_000,
        gamma=0.97,
        lam=0.9,
        num_envs=32,
        rollout_steps=100,
        log_std=0.0,
        reward_scale=0.03,
        validate_every=9_600,
        validation_episodes=500,  # the starts differ so much that fewer could not rank two policies
    ),
    "LunarLander-v3": Config(steps=400_000, gamma=0.995, entropy_weight=0.01, rollout_steps=128, epochs=6),
    "rlcourse/Catch-v0": Config(
        gamma=0.9,
        encoder="cnn",
        filters=(8, 8),
        hidden=(64,),
        num_envs=64,
        rollout_steps=7,
        epochs=3,
        batch_size=224,
        entropy_weight=0.01,
        reward_scale=1,
    ),
    **{
        f"rlcourse/{kind}CartPole-v0": Config(steps=200_000, validate_every=4_096, stop_at=500)
        for kind in ("Parametric", "Masked")
    },
}


class Batch(NamedTuple):
    """A rollout as B independent rows, with everything that stays fixed while the policy moves."""

    observations: Tensor  # [B,W]
    actions: Tensor  # [B] or [B,D]
    old_log_probs: Tensor  # [B], under the policy that acted
    old_values: Tensor  # [B]
    advantages: Tensor  # [B]
    targets: Tensor  # [B], for the critic


def make_agent(spaces: Spaces, config: Config, network: Network | None = None) -> Agent:
    """An untrained agent."""
    spaces.require("ppo")
    spaces = spaces.read_by(config.encoder)
    return Agent("ppo", config, spaces, ActorCritic(spaces, config, network), network is not None)


@torch.no_grad()
def prepare(
    model: ActorCritic,
    rollout: Rollout,
    config: Config,
    gae: Equation = gae,
    standardise: Equation = standardise,
) -> Batch:
    """Work out the old log-probabilities and the advantages, before the first gradient step changes them."""
    observations, actions = rollout.observations.flatten(0, 1), rollout.actions.flatten(0, 1)
    policy, values = model.policy_and_values(observations)
    advantages = gae(
        rollout.rewards * config.reward_scale,
        values.view_as(rollout.rewards),
        model.scaled_value(rollout.next_observations),
        rollout.terminated,
        rollout.truncated,
        config.gamma,
        config.lam,
    ).flatten()
    targets = value_targets(advantages, values)  # first, while the advantages are still in reward units
    if config.standardise:
        advantages = standardise(advantages)
    return Batch(observations, actions, policy.log_prob(actions), values, advantages, targets)


def minibatches(batch: Batch, size: int, epochs: int) -> Iterator[Batch]:
    """Every row once an epoch, in a new order each time. An epoch's last minibatch may be smaller."""
    for _ in range(epochs):
        order = torch.randperm(len(batch.actions), device=batch.actions.device)
        for columns in zip(*(column.index_select(0, order).split(size) for column in batch)):
            yield Batch(*columns)


def update(
    model: ActorCritic,
    optimizer: torch.optim.Optimizer,
    batch: Batch,
    config: Config,
    clip: float,
    *,
    clipped_loss: Equation = clipped_loss,
    approximate_kl: Equation = approximate_kl,
) -> dict[str, float]:
    """Several epochs of gradient steps on one rollout -> the mean losses, and how far the policy moved."""
    losses: list[tuple[float, float]] = []
    for rows in minibatches(batch, config.batch_size, config.epochs):
        policy, values = model.policy_and_values(rows.observations)
        log_probs = policy.log_prob(rows.actions)
        if config.max_kl and losses and approximate_kl(log_probs, rows.old_log_probs) > config.max_kl:
            break
        policy_loss = clipped_loss(log_probs, rows.old_log_probs, rows.advantages, clip)
        value_loss = F.mse_loss(values, rows.targets)
        loss = policy_loss + config.value_weight * value_loss
        if config.entropy_weight:
            loss = loss - config.entropy_weight * policy.entropy().mean()

        optimizer.zero_grad()
        loss.backward()
        if config.gradient_clip:
            clip_gradient_norm(optimizer, config.gradient_clip)
        optimizer.step()
        losses.append((policy_loss.item(), value_loss.item()))

    mean_losses = torch.tensor(losses).mean(dim=0).tolist()
    with torch.no_grad():
        policy = model(batch.observations)
        log_probs = policy.log_prob(batch.actions)
        return {
            "policy_loss": mean_losses[0],
            "value_loss": mean_losses[1],
            "kl": float(approximate_kl(log_probs, batch.old_log_probs)),
            "clip_fraction": clip_fraction(log_probs, batch.old_log_probs, clip).item(),
            "entropy": policy.entropy().mean().item(),
            "explained_variance": explained_variance(batch.old_values, batch.targets).item(),
        }


def train(
    env: EnvLike,
    config: Config | None = None,
    *,
    seed: int = 0,
    watch: Watch = None,
    start_from: Agent | None = None,
    network: Network | None = None,
    clipped_loss: Equation = clipped_loss,
    approximate_kl: Equation = approximate_kl,
    standardise: Equation = standardise,
    gae: Equation = gae,
) -> Run:
    """Train on a task with Discrete, Box, Tuple or MultiDiscrete actions, masked or not."""
    config = choose_config(config, Config, PRESETS, env, start_from)
    learn = functools.partial(update, clipped_loss=clipped_loss, approximate_kl=approximate_kl)
    with Training(env, config, seed, watch, start_from=start_from, encoder=config.encoder) as training:
        envs = training.envs
        agent = training.start(make_agent(envs.spaces, config, network))
        model = agent.model
        assert isinstance(model, ActorCritic)
        optimizer = adam(model.parameters(), config.learning_rate)
        rescale_inputs(agent, envs.observations)

        while training.continues():
            rate = scheduled(config.learning_rate, config.final_learning_rate, training.progress)
            clip = scheduled(config.clip, config.final_clip, training.progress)
            set_learning_rate(optimizer, rate)

            rollout = collect_rollout(agent, envs, config.rollout_steps)
            batch = prepare(model, rollout, config, gae, standardise)
            training.log(**learn(model, optimizer, batch, config, clip))
            rescale_inputs(agent, rollout.observations)
    return training.run
