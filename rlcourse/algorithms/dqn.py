"""Deep Q-learning (Mnih et al. 2015): Q-learning with a network, a replay buffer and a target network."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlcourse.parts import (
    Batch,
    Equation,
    Network,
    ReplayBuffer,
    Target,
    adam,
    clip_gradient_norm,
    mask_scores,
    masked_max,
    set_learning_rate,
)
from rlcourse.parts.bonuses import Bonus, CheckedBonus
from rlcourse.parts.dueling import DuelingScores, dueling_q
from rlcourse.parts.networks import ActionScores, builder, input_layer
from rlcourse.parts.optimisers import clip_gradient_values
from rlcourse.parts.schedules import falling_epsilon, scheduled
from rlcourse.stepping import EnvLike, Spaces
from rlcourse.training import Agent, ReplayConfig, Run, Training, Watch
from rlcourse.training.config import (
    Count,
    Encoder,
    Fraction,
    Layers,
    NonNegative,
    Positive,
    Rate,
    Threshold,
    choose_config,
)


def taken_q(q_values: Tensor, actions: Tensor) -> Tensor:
    """From each row of Q-values, the one for the action that was taken.

    q_values [B,A], actions [B] int64 -> [B]
    """
    return q_values.gather(1, actions[:, None]).squeeze(1)


def td_target(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float | Tensor) -> Tensor:
    """The label Q(s, a) is moved toward: r + gamma * V(s'), or just r where the episode really ended.

    rewards [B], next_values [B], terminated [B] bool, gamma a float or [B] -> [B]
    A label carries no gradient.
    """
    return rewards + gamma * torch.where(terminated, 0.0, next_values.detach())


def huber_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error up to an error of 1, and a straight line of slope 1 beyond it.

    predictions [B], targets [B] -> [B], one loss for each transition
    """
    errors = predictions - targets
    sizes = errors.abs()
    return torch.where(sizes <= 1, 0.5 * errors**2, sizes - 0.5)  # at an error of 1, both pieces are 0.5


def gradient_step(loss: Tensor, optimizer: torch.optim.Optimizer, clip: Callable[[], object]) -> None:
    """Move the optimiser's weights one step down the gradient of `loss`. `clip()` limits the gradients."""
    optimizer.zero_grad()  # backward adds to whatever is there
    loss.backward()
    clip()  # after the gradients exist, and before they are used
    optimizer.step()


def epsilon_greedy(q_values: Tensor, epsilon: float, mask: Tensor | None = None) -> Tensor:
    """For each row, a uniformly random legal action with probability epsilon, and otherwise the best.

    q_values [B,A], mask [B,A] bool or None -> [B]
    """
    explores = torch.rand(len(q_values), 1, device=q_values.device) < epsilon
    scores = torch.where(explores, torch.rand_like(q_values), q_values)  # the best of random scores is random
    return mask_scores(scores, mask).argmax(dim=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(ReplayConfig):
    learning_rate: Positive = 1e-3
    final_learning_rate: NonNegative | None = 0.0  # reached at the last step; None keeps the rate constant
    hidden: Layers = (64, 64)
    tau: Rate = 0.2  # how far the target network moves toward the online one, each time that it moves
    target_every: Count = 1  # updates between the target's moves; with tau=1, each is the paper's hard copy
    final_epsilon: Fraction = 0.1
    exploration_fraction: Fraction = 0.1  # the share of the steps over which epsilon falls from 1
    loss: Literal["huber", "mse"] = "huber"
    clip_by: Literal["value", "norm"] = "value"
    gradient_clip: Threshold = 100.0
    reward_scale: Positive = 0.1  # the network learns Q in these units; `agent.value` converts back
    scale_observations: bool = True  # by the statistics of the warm-up
    layer_norm: bool = True
    embedding_size: Count = 16  # of the vectors that it learns, where the env gives action ids
    encoder: Encoder = None  # "cnn" for images (lesson 16)
    filters: Layers = (16, 32)  # in each convolution of that encoder


PRESETS = {
    "CartPole-v1": Config(steps=160_000, validate_every=2_048, stop_at=500),
    "Acrobot-v1": Config(
        steps=300_000,
        batch_size=256,
        tau=0.1,
        exploration_fraction=0.05,
        validate_every=15_000,
        validation_episodes=100,  # enough to notice a policy that gets stuck from a few starts
        stop_at=-86,
    ),
    "rlcourse/Catch-v0": Config(
        steps=60_000,
        gamma=0.9,
        encoder="cnn",
        filters=(16, 16),
        hidden=(128,),
        num_envs=32,
        batch_size=64,
        learning_rate=2e-3,
        exploration_fraction=0.3,
        final_epsilon=0.05,
        reward_scale=1,
    ),
    "rlcourse/DeepSea-v0": Config(
        steps=16_800,
        hidden=(64,),
        num_envs=8,
        batch_size=256,
        warmup_steps=256,
        learning_rate=3e-3,
        exploration_fraction=0.02,
        final_epsilon=0.05,
        reward_scale=1,
        scale_observations=False,
        layer_norm=False,
    ),
    **{
        f"rlcourse/{kind}CartPole-v0": Config(steps=240_000, validate_every=2_048, stop_at=500)
        for kind in ("Parametric", "Masked")
    },
}


class QNetwork(nn.Module):
    """Observation rows [B,W] -> one Q-value for each action [B,A], in scaled reward units."""

    def __init__(
        self,
        spaces: Spaces,
        config: Config,
        network: Network | None = None,
        dueling_q: Equation | None = None,
    ) -> None:
        super().__init__()
        self.spaces, self.config, self.dueling_q = spaces, config, dueling_q
        self.epsilon = config.final_epsilon
        self.updates = 0  # counted by `update`, to time the target network's moves
        self.scaler = input_layer(spaces, config.scale_observations, network)
        build = builder(network, config.filters, hidden=config.hidden, layer_norm=config.layer_norm)
        scores = functools.partial(DuelingScores, dueling_q=dueling_q) if dueling_q else ActionScores
        self.scores = scores(spaces, build, embedding_size=config.embedding_size)

    def forward(self, observations: Tensor) -> Tensor:
        q_values: Tensor = self.scores(self.scaler(observations), observations)
        return q_values

    def act(self, observations: Tensor, explore: bool) -> Tensor:
        q_values, mask = self(observations), self.spaces.mask(observations)
        if explore:
            return epsilon_greedy(q_values, self.epsilon, mask)
        return mask_scores(q_values, mask).argmax(dim=1)

    def value(self, observations: Tensor) -> Tensor:
        return masked_max(self(observations), self.spaces.mask(observations)) / self.config.reward_scale


def make_agent(
    spaces: Spaces, config: Config, network: Network | None = None, dueling: Equation | bool = False
) -> Agent:
    """An untrained agent. `dueling` is the function that joins the two heads, or True for the library's."""
    spaces.require("dqn")
    spaces = spaces.read_by(config.encoder)
    model = QNetwork(spaces, config, network, dueling_q if dueling is True else dueling or None)
    return Agent("dqn", config, spaces, model, network is not None, {"dueling": bool(dueling)})


def update(
    online: QNetwork,
    target: Target[QNetwork],
    optimizer: torch.optim.Optimizer,
    batch: Batch,
    config: Config,
    *,
    taken_q: Equation = taken_q,
    td_target: Equation = td_target,
    huber_loss: Equation = huber_loss,
    gradient_step: Callable[..., None] = gradient_step,
    masked_max: Equation = masked_max,
    double_q_value: Equation | None = None,
    bonus: Bonus | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """One gradient step on one batch -> the loss, and the predictions [B] and targets [B] it compared."""
    predictions = taken_q(online(batch.observations), batch.actions)

    with torch.no_grad():
        next_q = target(batch.next_observations)
        if online.spaces.masked or double_q_value or bonus:
            next_values = _chosen_values(online, batch, next_q, masked_max, double_q_value, bonus)
        else:
            next_values = next_q.amax(dim=1)
    rewards = batch.rewards * config.reward_scale
    targets = td_target(rewards, next_values, batch.terminated, batch.discount(config.gamma))

    loss = batch.mean(_losses(predictions, targets, huber_loss if config.loss == "huber" else None))
    clip = clip_gradient_values if config.clip_by == "value" else clip_gradient_norm
    gradient_step(loss, optimizer, functools.partial(clip, optimizer, config.gradient_clip))

    online.updates += 1
    if online.updates % config.target_every == 0:
        target.follow(config.tau)
    return loss.detach(), predictions.detach(), targets.detach()


def uniform_replay(config: Config, rng: np.random.Generator) -> ReplayBuffer:
    return ReplayBuffer(config.buffer_size, rng, config.device)


def train(
    env: EnvLike,
    config: Config | None = None,
    *,
    seed: int = 0,
    watch: Watch = None,
    start_from: Agent | None = None,
    network: Network | None = None,
    taken_q: Equation = taken_q,
    td_target: Equation = td_target,
    huber_loss: Equation = huber_loss,
    gradient_step: Callable[..., None] = gradient_step,
    masked_max: Equation = masked_max,
    double_q_value: Equation | None = None,
    dueling_q: Equation | None = None,
    replay: Callable[[Config, np.random.Generator], ReplayBuffer] = uniform_replay,
    bonus: Callable[[Spaces], Bonus] | None = None,
) -> Run:
    """Train on a task with Discrete actions. For the last four, see `dqn_extensions` and `exploration`."""
    config = choose_config(config, Config, PRESETS, env, start_from)
    learn = functools.partial(
        update,
        taken_q=taken_q,
        td_target=td_target,
        huber_loss=huber_loss,
        gradient_step=gradient_step,
        masked_max=masked_max,
        double_q_value=double_q_value,
    )
    if dueling_q is None:  # a dueling agent carries on as one
        dueling_q = getattr(getattr(start_from, "model", None), "dueling_q", None)
    with Training(env, config, seed, watch, start_from=start_from, encoder=config.encoder) as training:
        envs = training.envs
        agent = training.start(make_agent(envs.spaces, config, network, dueling_q or False))
        online = agent.model
        assert isinstance(online, QNetwork)
        target = Target(online)
        optimizer = adam(online.parameters(), config.learning_rate)
        buffer = replay(config, training.rng)
        novelty = None if bonus is None else CheckedBonus(bonus, envs.spaces, config)

        online.epsilon = first_epsilon = 1.0 if start_from is None else config.final_epsilon
        while (envs.steps < config.warmup_steps or len(buffer) < config.batch_size) and training.continues():
            step = envs.step(_explore(agent, envs.observations, novelty))
            buffer.add(step)
            if config.scale_observations:
                online.scaler.fit(np.concatenate([step.observations, step.next_observations]))
        target.follow(tau=1.0)

        while training.continues():
            online.epsilon = falling_epsilon(
                first_epsilon, config.final_epsilon, config.exploration_fraction, training.progress
            )
            buffer.add(envs.step(_explore(agent, envs.observations, novelty)))

            rate = scheduled(config.learning_rate, config.final_learning_rate, training.progress)
            set_learning_rate(optimizer, rate)
            for _ in range(config.updates_per_step):
                batch = buffer.sample(config.batch_size)
                loss, predictions, targets = learn(online, target, optimizer, batch, config, bonus=novelty)
                buffer.report(batch, predictions, targets)
                mean_q = predictions.mean().item() / config.reward_scale
                training.log(q_loss=loss.item(), mean_q=mean_q, epsilon=online.epsilon)
        online.epsilon = config.final_epsilon
    return training.run


def _losses(predictions: Tensor, targets: Tensor, huber: Equation | None) -> Tensor:
    """This Huber loss or, with none, the squared error: [B], [B] -> [B]."""
    if huber is huber_loss:  # PyTorch's gives the same numbers as ours, in one operation and not seven
        return F.huber_loss(predictions, targets, reduction="none")
    return (predictions - targets) ** 2 if huber is None else huber(predictions, targets)


def _explore(agent: Agent, observations: np.ndarray, bonus: Bonus | None) -> np.ndarray:
    """Rows [N,W] -> epsilon-greedy actions [N], on Q plus any bonus (lesson 18)."""
    if bonus is None:
        return agent.actions(observations, explore=True)
    online: Any = agent.model
    rows = agent.tensor(observations)
    with torch.no_grad(), agent.evaluating():
        actions = epsilon_greedy(online(rows) + bonus(rows), online.epsilon, agent.spaces.mask(rows))
    bonus.visit(rows, actions)
    return actions.cpu().numpy()


def _chosen_values(
    online: QNetwork,
    batch: Batch,
    next_q: Tensor,
    masked_max: Equation,
    double_q_value: Equation | None,
    bonus: Bonus | None,
) -> Tensor:
    """The maximum of next_q [B,A] as double DQN (lesson 5), masks (12) or a bonus (18) change it -> [B]."""
    legal = online.spaces.mask(batch.next_observations)
    extra = 0.0 if bonus is None else bonus(batch.next_observations)  # as it is now, and not as it was then
    if double_q_value is None:
        return masked_max(next_q + extra, legal)
    return double_q_value(mask_scores(online(batch.next_observations) + extra, legal), next_q + extra)
