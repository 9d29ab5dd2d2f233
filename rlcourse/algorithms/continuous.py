"""What DDPG, TD3 and SAC share apart from their equations: settings, units, the learner and its data.

Their networks and buffers hold actions in [-1, 1], called squashed. Only the environment sees its own units.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.parts import Batch, Network, ReplayBuffer, Scaler, Target, adam, linear, set_learning_rate
from rlcourse.parts.networks import Builder, builder, has_only_our_layers
from rlcourse.stepping import Spaces, Step
from rlcourse.training import ReplayConfig, Training
from rlcourse.training.config import Count, Layers, Natural, NonNegative, Positive, Rate


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(ReplayConfig):
    """The fields that each of the three Configs starts from."""

    steps: Count = 40_000
    learning_rate: Positive = 1e-3  # the actor's
    critic_learning_rate: Positive = 3e-3
    final_learning_rate: NonNegative | None = 0.0  # both reach it at the last step; None keeps them constant
    hidden: Layers = (64, 64)
    num_envs: Count = 8
    buffer_size: Count = 200_000
    warmup_steps: Natural = 1_000
    tau: Rate = 0.05  # how far a target network moves toward its original each time
    reward_scale: Positive = 0.1  # the critic learns Q in these units; `agent.value` converts back
    normalise_rewards: bool = False  # by the buffer's mean and deviation, before reward_scale
    ignore_ends: bool = False  # bootstrap even where the environment says terminated
    scale_observations: bool = True  # by the statistics of the warm-up
    layer_norm: bool = False  # in the critic

    FIXED = (*ReplayConfig.FIXED, "normalise_rewards", "critics")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("normalise_rewards", "ignore_ends"):
            if self.gamma == 1 and getattr(self, name):
                raise ValueError(f"{name} values an episode as if it never ended, so set gamma below 1.")


def require_bounded_box(algorithm: str, spaces: Spaces) -> None:
    spaces.require(algorithm, "box")
    # Some environments write "no bound" as the largest float.
    if not (np.abs([spaces.low, spaces.high], dtype=np.float64) < 1e30).all():
        raise ValueError(
            f"{algorithm} needs finite action bounds, but the action space is {spaces.action_space}: "
            "give the Box the range that makes sense for the task, or use ppo."
        )


def builders(network: Network | None, config: Settings) -> tuple[Builder, Builder]:
    """How to make the actor and a critic. A function makes both; a module has the sizes of the actor only."""
    for_critic = None if isinstance(network, nn.Module) else network
    return (
        builder(network, hidden=config.hidden, output_gain=0.1),  # start where tanh is steep
        builder(for_critic, hidden=config.hidden, layer_norm=config.layer_norm),
    )


class ActorCritic(nn.Module):
    """An actor and a critic, with the conversions between their units and the environment's."""

    low: Tensor
    high: Tensor
    reward_mean: Tensor
    reward_deviation: Tensor
    scale_action: Callable[[Tensor, Tensor, Tensor], Tensor]

    def __init__(self, spaces: Spaces, config: Settings, actor: nn.Module, critic: nn.Module) -> None:
        super().__init__()
        self.config, self.actor, self.critic = config, actor, critic
        self.scaler = Scaler(spaces, config.scale_observations)
        precision = np.promote_types(spaces.low.dtype, np.float32)
        self.register_buffer("low", torch.tensor(spaces.low.astype(precision)), persistent=False)
        self.register_buffer("high", torch.tensor(spaces.high.astype(precision)), persistent=False)
        self.register_buffer("reward_mean", torch.tensor(0.0))
        self.register_buffer("reward_deviation", torch.tensor(1.0))

    def to_env(self, squashed: Tensor) -> Tensor:
        return self.scale_action(squashed, self.low, self.high)

    def to_reward_units(self, values: Tensor) -> Tensor:
        """A critic's output -> a return. Normalised, the steps after an end count as paying the mean."""
        values = values / self.config.reward_scale
        if not self.config.normalise_rewards:
            return values
        deviation = torch.where(self.reward_deviation > 0, self.reward_deviation, 1.0)
        return values * deviation + self.reward_mean / (1 - self.config.gamma)


class Learner:
    """The networks of one model, with a target copy and an optimiser for each. `update` takes one."""

    def __init__(self, model: ActorCritic, config: Settings) -> None:
        self.model, self.config = model, config
        self.scaler, self.actor, self.critic = model.scaler, model.actor, model.critic
        self.target_actor, self.target_critic = Target(self.actor), Target(self.critic)
        self.actor_optimizer = adam(self.actor.parameters(), config.learning_rate)
        self.critic_optimizer = adam(self.critic.parameters(), config.critic_learning_rate)
        self.updates = 0
        self._custom = not has_only_our_layers(self.critic)
        in_actor = set(self.actor.parameters())  # a layer that both share must go on learning with the actor
        self._critic_alone = [each for each in self.critic.parameters() if each not in in_actor]

    def anneal(self, progress: float) -> None:
        """Set both learning rates for this share of the run."""
        config, final = self.config, self.config.final_learning_rate
        if final is not None:
            set_learning_rate(self.actor_optimizer, linear(config.learning_rate, final, progress))
            set_learning_rate(self.critic_optimizer, linear(config.critic_learning_rate, final, progress))

    @contextlib.contextmanager
    def critic_at_rest(self) -> Iterator[None]:
        """While it judges the actor, the critic needs no gradient, and must not update batch statistics."""
        weights = [each for each in self._critic_alone if each.requires_grad]
        was_training = self._custom and self.critic.training  # ours has no such statistics
        for each in weights:
            each.requires_grad = False
        if self._custom:
            self.critic.eval()
        try:
            yield
        finally:
            for each in weights:
                each.requires_grad = True
            if self._custom:
                self.critic.train(was_training)


class Collector:
    """Plays squashed actions in the training environments, and keeps what happens in a replay buffer."""

    def __init__(self, training: Training, model: ActorCritic, normalise: Callable[..., Tensor]) -> None:
        self.training, self.model, self.normalise = training, model, normalise
        self.envs, self.config, self.agent = training.envs, model.config, training.run.agent
        self.shape = (self.envs.count, self.envs.spaces.actions)  # [N,D]
        self.buffer = ReplayBuffer(self.config.buffer_size, training.rng, self.config.device)
        self._measured_at = 0

    def warm_up(self, explore: Callable[[], Tensor] | None = None) -> None:
        """Act until there is enough to learn from, and fit the scaler to what is seen.

        A new agent acts uniformly at random. One that carries on from another has a better way to explore.
        """
        enough = max(self.config.warmup_steps, self.config.batch_size)
        while self.envs.steps < enough and self.training.continues():
            if explore and self.training.start_from is not None:
                step = self.play(explore())
            else:
                step = self.play(2 * torch.rand(self.shape, device=self.agent.device) - 1)
            if self.config.scale_observations:
                self.model.scaler.fit(np.concatenate([step.observations, step.next_observations]))

    def ask(self, policy: Callable[[Tensor], Tensor]) -> Tensor:
        """What `policy` makes of the current scaled observations [N,F], without a gradient."""
        with torch.no_grad(), self.agent.evaluating():
            return policy(self.model.scaler(self.agent.tensor(self.envs.observations)))

    def play(self, squashed: Tensor) -> Step:
        """Take one step in every environment with actions [N,D] in [-1, 1]."""
        step = self.envs.step(self.model.to_env(squashed).cpu().numpy())
        self.buffer.add(step._replace(actions=squashed.cpu().numpy()))
        return step

    def sample(self) -> Batch:
        """A batch, with its rewards and ends changed if the config asks for that."""
        batch = self.buffer.sample(self.config.batch_size)
        if self.config.normalise_rewards:
            self._measure_rewards()
            rewards = self.normalise(batch.rewards, self.model.reward_mean, self.model.reward_deviation)
            batch = batch._replace(rewards=rewards)
        if self.config.ignore_ends:
            batch = batch._replace(terminated=torch.zeros_like(batch.terminated))
        return batch

    def _measure_rewards(self) -> None:
        # Only when a hundredth of the buffer is new: at every step, the run's time would be quadratic.
        is_due = self.buffer.added - self._measured_at > len(self.buffer) / 100
        if is_due and self.training.start_from is None:  # a trained critic keeps the units that it learned in
            self._measured_at = self.buffer.added
            rewards = self.buffer.columns[Batch._fields.index("rewards")][: len(self.buffer)]
            self.model.reward_mean.fill_(rewards.mean(dtype=np.float64))
            self.model.reward_deviation.fill_(rewards.std(dtype=np.float64))
