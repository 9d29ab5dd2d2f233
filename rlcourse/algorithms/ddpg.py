"""Deep deterministic policy gradient (Lillicrap et al. 2016): DQN for continuous actions.

DQN finds the best action by trying them all. Here an actor learns to name it, by climbing the critic's slope.
"""

import dataclasses
import functools
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlcourse.algorithms.continuous import (
    ActorCritic,
    Collector,
    Learner,
    Settings,
    builders,
    require_bounded_box,
)
from rlcourse.algorithms.dqn import td_target
from rlcourse.parts import Batch, Equation, Network, Noise
from rlcourse.parts.networks import Builder
from rlcourse.parts.optimisers import backward
from rlcourse.stepping import EnvLike, Spaces
from rlcourse.training import Agent, Run, Training, Watch
from rlcourse.training.config import NonNegative, Rate, choose_config


def scale_action(squashed: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """From [-1, 1] to the environment's bounds, each dimension by its own: -1 becomes low and 1 becomes high.

    squashed [B,D], low [D], high [D] -> [B,D]
    """
    return low + (squashed + 1) / 2 * (high - low)


def noisy_action(squashed: Tensor, noise: Tensor, scale: float) -> Tensor:
    """An action to explore with: the actor's choice plus `scale` times unit noise, kept inside [-1, 1].

    squashed [B,D], noise [B,D] -> [B,D]
    """
    return (squashed + scale * noise).clamp(-1, 1)


def actor_loss(actor: Equation, critic: Equation, states: Tensor) -> Tensor:
    """Minus the mean of what the critic thinks of the actions that the actor would now choose.

    actor(states [B,F]) -> [B,D], critic(states, actions) -> [B]. Returns one number, to minimise.
    """
    return -critic(states, actor(states)).mean()


def polyak_average(target: Tensor, online: Tensor, tau: float) -> Tensor:
    """The target's next weights: a fraction `tau` of the way to the online ones. All three have one shape."""
    return target + tau * (online - target)


def normalise_rewards(rewards: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """Rewards less the buffer's mean, over its deviation. If all were alike that is 0, so divide by 1.

    rewards [B], mean [], deviation [] -> [B]
    """
    return (rewards - mean) / torch.where(deviation > 0, deviation, 1.0)


def improve(loss: Tensor, optimizer: torch.optim.Optimizer) -> float:
    """One gradient step for the optimiser's weights. Others that the loss depends on get no gradient."""
    optimizer.zero_grad()
    weights = [weight for weight in optimizer.param_groups[0]["params"] if weight.requires_grad]
    if weights:  # a network may be frozen for fine-tuning
        backward(loss, weights)  # loss.backward(inputs=weights)
        optimizer.step()
    return loss.item()


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoiseSettings(Settings):
    """How a deterministic actor explores, here and in TD3."""

    noise: Literal["gaussian", "ou"] = "gaussian"
    noise_scale: NonNegative = 0.3  # its deviation, as a share of half the width of each action's range
    noise_pull: Rate = 0.15  # how much of its past Ornstein-Uhlenbeck noise forgets at each step


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(NoiseSettings):
    """DDPG adds nothing more. The fields that it shares with TD3 and SAC are in `continuous.py`."""


PRESETS = {
    "Pendulum-v1": Config(steps=12_000, gamma=0.95, learning_rate=3e-3, critic_learning_rate=1e-2, tau=0.1),
}


class Actor(nn.Module):
    """States [B,F], which are scaled observations -> actions [B,D] in [-1, 1]."""

    def __init__(self, spaces: Spaces, build: Builder) -> None:
        super().__init__()
        self.body = build(spaces.features, spaces.actions)

    def forward(self, states: Tensor) -> Tensor:
        return torch.tanh(self.body(states))


class Critic(nn.Module):
    """States [B,F] and actions [B,D] in [-1, 1] -> Q-values [B]. Unlike in DQN, the action is an input."""

    def __init__(self, spaces: Spaces, build: Builder) -> None:
        super().__init__()
        self.body = build(spaces.features + spaces.actions, 1)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        q_values: Tensor = self.body(torch.cat([states, actions], dim=1))
        return q_values.squeeze(1)


class Model(ActorCritic):
    """A deterministic actor and its critic. A watcher may change `noise_scale` while it trains."""

    noise_scale: float
    scale_action = staticmethod(scale_action)

    def act(self, observations: Tensor, explore: bool) -> Tensor:
        squashed = self.actor(self.scaler(observations))
        if explore:  # a lone call has no past, and without one both kinds of noise are Gaussian
            squashed = noisy_action(squashed, torch.randn_like(squashed), self.noise_scale)
        return self.to_env(squashed)

    def value(self, observations: Tensor) -> Tensor:
        states = self.scaler(observations)
        q_values = torch.atleast_2d(self.critic(states, self.actor(states)))  # TD3 has a row for each critic
        return self.to_reward_units(q_values.amin(dim=0))


def make_agent(spaces: Spaces, config: Config, network: Network | None = None) -> Agent:
    """An untrained agent."""
    require_bounded_box("ddpg", spaces)
    for_actor, for_critic = builders(network, config)
    model = Model(spaces, config, Actor(spaces, for_actor), Critic(spaces, for_critic))
    model.noise_scale = config.noise_scale
    return Agent("ddpg", config, spaces, model, network is not None)


def update(
    learner: Learner,
    batch: Batch,
    config: Config,
    *,
    actor_loss: Equation = actor_loss,
    polyak_average: Equation | None = None,
) -> dict[str, float]:
    """A step for the critic, a step for the actor, then both targets follow -> what to record.

    Given no `polyak_average`, the targets apply the same rule to all their tensors in one call.
    """
    states, next_states = learner.scaler(batch.observations), learner.scaler(batch.next_observations)

    with torch.no_grad():  # the actor's choice stands in for DQN's maximum
        next_values = learner.target_critic(next_states, learner.target_actor(next_states))
    targets = td_target(batch.rewards * config.reward_scale, next_values, batch.terminated, config.gamma)
    critic_error = improve(
        F.mse_loss(learner.critic(states, batch.actions), targets), learner.critic_optimizer
    )

    with learner.critic_at_rest():
        actor_error = improve(actor_loss(learner.actor, learner.critic, states), learner.actor_optimizer)

    learner.target_critic.follow(config.tau, polyak_average)
    learner.target_actor.follow(config.tau, polyak_average)
    return {"critic_loss": critic_error, "actor_loss": actor_error}


def train(
    env: EnvLike,
    config: Config | None = None,
    *,
    seed: int = 0,
    watch: Watch = None,
    start_from: Agent | None = None,
    network: Network | None = None,
    scale_action: Equation = scale_action,
    noisy_action: Equation = noisy_action,
    actor_loss: Equation = actor_loss,
    polyak_average: Equation | None = None,
    normalise_rewards: Equation = normalise_rewards,
) -> Run:
    """Train on a task whose actions are a Box with finite bounds."""
    config = choose_config(config, Config, PRESETS, env, start_from)
    learn = functools.partial(update, actor_loss=actor_loss, polyak_average=polyak_average)
    with Training(env, config, seed, watch, start_from=start_from) as training:
        agent = training.start(make_agent(training.envs.spaces, config, network))
        model = agent.model
        assert isinstance(model, Model)
        model.scale_action = scale_action
        learner, collector = Learner(model, config), Collector(training, model, normalise_rewards)
        noise = Noise(collector.shape, config.noise_pull if config.noise == "ou" else 1.0, training.rng)

        def explore() -> Tensor:
            return noisy_action(collector.ask(learner.actor), agent.tensor(noise.sample()), model.noise_scale)

        collector.warm_up(explore)
        while training.continues():
            step = collector.play(explore())
            noise.reset(step.terminated | step.truncated)

            learner.anneal(training.progress)
            for _ in range(config.updates_per_step):
                training.log(**learn(learner, collector.sample(), config), noise_scale=model.noise_scale)
    return training.run
