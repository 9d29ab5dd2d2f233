"""The project of lessons 9 to 11."""

import functools
import itertools
import math
import types
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.checks.draws import flags, floats, number
from rlcourse.checks.projects.experience import numbered_transition, numbers_in, require_all_drawn
from rlcourse.checks.projects.networks import (
    built,
    require_any_value,
    require_sound,
    require_tensor,
    require_tuple,
)
from rlcourse.checks.projects.texts import with_contract
from rlcourse.checks.stages import Flaw, Project, Stage, Task, WholeAgent, mistakes_in, require
from rlcourse.minimal import sac


def require_right_density(actions: Tensor, log_probs: Tensor) -> None:
    """Many draws for one state show their bell curve, and so what their log-probabilities should be."""
    u = actions.double().clamp(-1 + 1e-7, 1 - 1e-7).atanh()
    low, mean, high = u.quantile(torch.tensor([0.1587, 0.5, 0.8413]).double(), dim=0)
    normal = torch.distributions.Normal(mean, (high - low) / 2 + 1e-9)
    bell, slopes = normal.log_prob(u), (1 - u.tanh() ** 2).log()
    candidates = {
        "": (bell - slopes).sum(1),
        "The log-probability ignores the squashing. Subtract the log of tanh's slope.": bell.sum(1),
        "The correction for tanh has the wrong sign. Squeezing raises the density, so subtract the log of "
        "the slope, which is negative.": (bell + slopes).sum(1),
        "The log-probability is a mean over the action's dimensions. Their probabilities multiply, so sum "
        "the logarithms.": (bell - slopes).mean(1),
        "The bell curve is asked about the squashed action. Its density is that of `u`, before the tanh.": (
            normal.log_prob(u.tanh()) - slopes
        ).sum(1),
    }
    errors = {hint: (log_probs - each).abs().median().item() for hint, each in candidates.items()}
    closest = min(errors, key=errors.__getitem__)
    if errors[""] > 0.08:
        other = "The log-probabilities are not those of the actions. Compute both from one Gaussian draw."
        raise Flaw(closest if errors[closest] < 0.08 else other)


def use_actor(answer: Any, rng: np.random.Generator, size: int) -> None:
    features, count = size + 1, 2 + size % 2
    actor = built(answer, features, count)
    for batch, explore in [(5, True), (1, True), (5, False)]:
        found = actor(torch.randn(batch, features), explore=explore)
        require_tuple(found, 2, "the actions and their log-probabilities")
        require_tensor(found[0], "The actions", (batch, count))
        require_tensor(found[1], "The log-probabilities", (batch,))
    state = torch.randn(1, features)
    actions, log_probs = actor(state.expand(20_000, -1))
    require(
        actions.std(dim=0).all(), "The same state always gets the same action. Draw new noise for each row."
    )
    require(
        actions.abs().max() <= 1 and (actions.abs() == 1).float().mean() < 0.01,
        "The actions are not squashed. Pass the draw through `tanh`: a clamp has no gradient outside its "
        "limits.",
    )
    require(
        actions.requires_grad and log_probs.requires_grad,
        "No gradient passes through the draw, so the critics could not steer the actor. Use `rsample`.",
    )
    require_right_density(actions.detach(), log_probs.detach())
    require(
        (actor(state, explore=False)[0] - actions.median(dim=0).values).abs().max() < 0.06
        and torch.equal(*(actor(state, explore=False)[0] for _ in range(2))),
        "Without exploring, the action should be the central one. That is the tanh of the mean.",
    )
    try:
        is_finite = actor(1e4 * torch.randn(50, features))[1].isfinite().all()
    except ValueError:  # Normal refuses a deviation of zero
        is_finite = False
    require(
        is_finite,
        "Far from the origin, the log-probability is not finite. Clamp the log-deviation, and use the stable "
        "form of the correction: once tanh rounds to 1, the plain one is the log of 0.",
    )
    require_sound(actor, lambda rows: actor(rows, explore=False)[0], features)


ACTOR = Stage(
    id="build_sac.Actor",
    function=sac.Actor,
    helpers=[sac.mlp],
    difficulty=3,
    minutes=25,
    prompt=r"""
        For each of the action's D dimensions (the argument `actions`), the network gives a mean and a
        log-deviation. Two hidden layers of 64 with `nn.ReLU` work. Clamp the log-deviation to $[-5, 2]$.

        `torch.distributions.Normal(mean, std)` is their bell curve. Draw $u$ with `rsample()`, so that
        a gradient can pass through, or take the mean if `explore` is false.
        Return the action $\tanh u$ and its log-probability, which is the sum over the dimensions of

        $$\log \mathcal N(u) - \log(1 - \tanh^2 u).$$

        The first term is the bell curve's `log_prob(u)`. For the second, use this stable form, with
        `np.log(2)` and `F.softplus`:

        $$\log(1 - \tanh^2 u) = 2\,(\log 2 - u - \text{softplus}(-2u)).$$
    """,
    hints=[
        "Give the last layer 2D outputs, and split them with `chunk(2, dim=1)`. The critics will need the "
        "same stack of layers, so write a helper function for it.",
        "`exp` undoes a logarithm. `u` and both terms are [B,D], so sum over the last dimension.",
    ],
    explanation="""
        The network outputs a logarithm because that may be any number, where a deviation must be positive.
        The clamp keeps one bad update from making it zero or infinite.
    """,
    call=use_actor,
)


def use_critics(answer: Any, rng: np.random.Generator, size: int) -> None:
    features, count = size + 1, 1 + size % 2
    critics = built(answer, features, count)
    for batch in (1, 5):
        inputs = torch.randn(batch, features).requires_grad_(), torch.randn(batch, count).requires_grad_()
        found = critics(*inputs)
        require_tuple(found, 2, "the first critic's Q-values and the second's")
        for each in found:
            require_tensor(each, "Each critic's output", (batch,))
    require(
        not torch.equal(*found),
        "The twins are identical, and would stay so for ever. Build each afresh, and call both in `forward`.",
    )
    weights, used = list(critics.parameters()), []
    for each in found:
        slopes = torch.autograd.grad(each.sum(), [*inputs, *weights], allow_unused=True, retain_graph=True)
        require(
            all(slope is not None and slope.any() for slope in slopes[:2]),
            "A critic ignores one of its inputs. Join the state and the action with `torch.cat`.",
        )
        used.append({i for i, slope in enumerate(slopes[2:]) if slope is not None and slope.any()})
    require(
        not used[0] & used[1], "The twins share weights, and so share their errors. Give each its own layers."
    )

    def outputs(which: int, rows: Tensor) -> Tensor:
        return critics(*rows.split([features, count], 1))[which]

    for test, which in itertools.product((require_sound, require_any_value), (0, 1)):
        test(critics, functools.partial(outputs, which), features + count)


CRITICS = Stage(
    id="build_sac.Critics",
    function=sac.Critics,
    minutes=10,
    prompt="""
        One module holds two critics of the same shape, which share no weights and start from different
        ones. Each takes the state and the action side by side, and gives one number. Two hidden layers of
        64 with `nn.ReLU` work. Return a tuple of two tensors [B].
    """,
    hints=[
        "`torch.cat([states, actions], dim=1)` is [B,F+D].",
        "The last layer leaves a column [B,1]. Remove that dimension, and only that one.",
    ],
    explanation="Holding both in one module means one optimiser, one copy and one call to `follow`.",
    call=use_critics,
)


def use_sample(answer: Any, rng: np.random.Generator, size: int) -> None:
    count = 1 + size % 2
    memories = [numbered_transition(number, count) for number in range(1, size + 7)]
    seen = {n for batch in [1, *[4] * 80] for n in numbers_in(answer(memories, batch), batch, count)}
    require(len(memories) == size + 6, "Sampling removes memories. Each should teach many times.")
    require_all_drawn(seen, range(1, size + 7))


SAMPLE = Stage(
    id="build_sac.sample",
    function=sac.sample,
    minutes=10,
    prompt="""
        Our runs are short, so the replay buffer can be a plain list of tuples: (state, action, reward, next
        state, terminated). The states and the action are NumPy arrays. Draw `size` of them at random, and
        return five tensors. `terminated` is bool, and the rest are float32.
    """,
    hints=[
        "`random.choices(memories, k=size)` draws, and `zip(*rows)` turns the rows into five columns.",
        "`torch.tensor(np.array(column), dtype=...)` makes one tensor. Without the `np.array` it is very "
        "slow.",
    ],
    explanation="This is DQN's buffer, but for the actions, which are now rows of real numbers.",
    call=use_sample,
)


def draw_weights(rng: np.random.Generator, size: int) -> tuple:
    return floats(rng, size + 1), floats(rng, size + 1), number(rng, 0.05, 0.3)


def use_follow(answer: Any, target: Tensor, online: Tensor, tau: float) -> dict[str, Tensor]:
    networks = [nn.ParameterList(each.clone().tensor_split([1])) for each in (target, online)]
    answer(*networks, tau)
    return {name: torch.cat(list(each)) for name, each in zip(("target", "online"), networks)}


FOLLOW = Stage(
    id="build_sac.follow",
    function=sac.follow,
    minutes=5,
    prompt="""
        Two networks have the same shape. Move every weight of `target`, in place, a share `tau` of the way
        to the same weight of `online`. With a target of 0, an online weight of 10 and a `tau` of 0.1, the
        target becomes 1.
    """,
    hints=[
        "`zip(target.parameters(), online.parameters())` pairs the weights up.",
        "`weight = ...` only rebinds a name. `weight += ...` and `weight.copy_(...)` change the tensor.",
    ],
    explanation="""
        The decorator is needed: PyTorch refuses to change a weight in place while it records gradients.
    """,
    draw=draw_weights,
    call=use_follow,
    mistakes=mistakes_in(
        sac.follow,
        rebinds=(
            "mine.add_(",
            "mine = mine + (",
            "The target never changes. Assigning to the loop's variable only rebinds a name: change the "
            "tensor in place.",
        ),
        wrong_share=(
            "tau * ",
            "(1 - tau) * ",
            "The target moves a share `1 - tau`, which is nearly all the way. It should move `tau`.",
        ),
        wrong_network=(
            "mine.add_(tau * (theirs - mine))",
            "theirs.add_(tau * (mine - theirs))",
            "The online network moves toward the target. It should be the other way round.",
        ),
        grows=(
            "(theirs - mine)",
            "theirs",
            "You add a share of the online weight, so the target grows for ever. Add a share of the gap.",
        ),
    ),
)


def use_agent(answer: Any, rng: np.random.Generator, size: int) -> None:
    (low, high), state = np.array([[2, -3], [6, 1]], np.float32), floats(rng, size)
    agent = answer(size, gym.spaces.Box(low, high))
    for name in ("actor", "critics", "target_critics"):
        require(
            isinstance(getattr(agent, name, None), nn.Module),
            f"The agent lacks a network. Set `self.{name}`.",
        )
    temperature = getattr(agent, "log_temperature", None)
    require(
        isinstance(temperature, Tensor) and temperature.is_leaf and temperature.requires_grad,
        "`log_temperature` cannot be learned. Make the tensor, logarithm and all, and only then call "
        "`requires_grad_()` on it.",
    )
    assert isinstance(temperature, Tensor)
    require(
        temperature <= 0, "`log_temperature` starts too high. It is a logarithm, and that of 0.1 is -2.3."
    )
    ours, targets = list(agent.critics.parameters()), list(agent.target_critics.parameters())
    require(
        not {each.data_ptr() for each in ours} & {each.data_ptr() for each in targets},
        "The target is the online network. `=` only adds a name: use `copy.deepcopy`.",
    )
    require(
        all(map(torch.equal, ours, targets)), "The target critics start from other weights. Copy the critics."
    )
    owners = {"actor": agent.actor.parameters(), "critic": ours, "temperature": [temperature]}
    for name, weights in owners.items():
        groups = getattr(getattr(agent, f"{name}_optimizer", None), "param_groups", [])
        require(
            {id(each) for group in groups for each in group["params"]} == set(map(id, weights)),
            f"An optimiser is missing, or holds the wrong weights. `{name}_optimizer` needs its own, and no "
            "others.",
        )
    action, central = agent.act(state.numpy()), agent.actor(state[None], explore=False)[0].detach()[0].numpy()
    require(
        isinstance(action, np.ndarray) and action.shape == (2,),
        "`act` should return a NumPy array [D]. Take the row out of its batch, detach it, and call "
        "`numpy()`.",
    )
    require(
        np.array_equal(action, agent.act(state.numpy())), "`act` is random. Ask the actor not to explore."
    )
    require(
        np.allclose(action, low + (central + 1) / 2 * (high - low), atol=1e-4),
        "The action is not in the environment's units. In each dimension, -1 must become `low` and 1 `high`. "
        "Multiplying by `high` works only for a range that is centred on zero.",
    )
    scale = getattr(agent.value, "__globals__", {}).get("REWARD_SCALE", 0.1)  # the learner may have tuned it
    for states in 3 * torch.randn(20, 1, size):
        value = agent.value(states[0].numpy())
        require(isinstance(value, float), "`value` should return a plain number. Use `.item()`.")
        lower = min(agent.critics(states, agent.actor(states, explore=False)[0])).item()
        require(
            math.isclose(value, lower / scale, abs_tol=1e-4),
            "`value` gives the wrong number. For the central action in [-1, 1], the lower critic says "
            f"{lower:.3f}. Divided by `REWARD_SCALE` that is {lower / scale:.3f}, and you gave {value:.3f}.",
        )


HOLDER = Stage(
    id="build_sac.Agent",
    function=sac.Agent,
    difficulty=2,
    minutes=20,
    prompt="""
        SAC has many parts, so one object holds them. `space` is the environment's action space, with arrays
        `low` and `high` of shape [D]. The next three stages use these attributes by name:

        | Attribute | What it is |
        |---|---|
        | `actor`, `critics` | Your two modules |
        | `target_critics` | A separate copy of the critics |
        | `log_temperature` | One number to learn. Take the log of 0.1, and then `requires_grad_()` |
        | `actor_optimizer`, `critic_optimizer` | An Adam for each, at `ACTOR_RATE` and `CRITIC_RATE` |
        | `temperature_optimizer` | An Adam for `log_temperature`, at `TEMPERATURE_RATE` |

        `act` takes one state as a NumPy array, and returns the actor's central action as one [D], mapped
        from [-1, 1] to the space's bounds. `value` returns the lower of the critics' Q-values for the central
        action, as a plain number, divided by `REWARD_SCALE`. The critics see actions in [-1, 1].
    """,
    hints=[
        "`torch.tensor(0.1).log().requires_grad_()` can be learned. An optimiser takes it in a list.",
        "`(action + 1) / 2` runs from 0 to 1. Multiply that by the width of the range, and add `low`.",
        "`fused=True` makes Adam noticeably quicker on small networks.",
    ],
    explanation="""
        There is no target actor. The policy is random, which already blurs the labels as TD3's smoothing
        does.
    """,
    call=use_agent,
)


class Toy(nn.Module):
    """Two weights, in the role of the actor or of the critics. It draws nothing at random."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.weights = nn.Parameter(weights.clone())
        self.weights.grad = torch.ones(2)  # as another update would have left it

    def forward(self, states: Tensor, actions: Any = True, explore: bool = True) -> tuple[Tensor, Tensor]:
        first, second = self.weights
        if isinstance(actions, Tensor):
            return first * (states + actions).squeeze(1), second * (actions - states).squeeze(1)
        return (first * states + 0.5 * (actions and explore)).tanh(), second * states.squeeze(1) - first


def toy_agent(actor: Tensor, critics: Tensor, target_critics: Tensor, temperature: float) -> Any:
    agent = types.SimpleNamespace(actor=Toy(actor), critics=Toy(critics), target_critics=Toy(target_critics))
    agent.log_temperature = torch.tensor(math.log(temperature), requires_grad=True)
    agent.log_temperature.grad = torch.ones(())
    agent.actor_optimizer = torch.optim.SGD(agent.actor.parameters(), lr=0.1)
    agent.critic_optimizer = torch.optim.SGD(agent.critics.parameters(), lr=0.1)
    agent.temperature_optimizer = torch.optim.SGD([agent.log_temperature], lr=0.1)
    return agent


def weights_of(agent: Any) -> dict[str, Tensor]:
    found = {name: getattr(agent, name).weights for name in ("actor", "critics", "target_critics")}
    return found | {"log_temperature": agent.log_temperature}


def draw_batch(rng: np.random.Generator, size: int) -> tuple:
    states, actions, next_states = floats(rng, 3, size + 1, 1, low=-1, high=1)
    batch = 2 * states, actions, floats(rng, size + 1), 2 * next_states, flags(rng, size + 1)
    return floats(rng, 3, 2, low=0.3, high=1.5), number(rng, 0.2, 0.7), batch, number(rng, 0.6, 0.9)


def use_critics_update(answer: Any, weights: Tensor, temperature: float, batch: tuple, gamma: float) -> dict:
    agent = toy_agent(*weights, temperature)  # type: ignore[call-arg]
    answer(agent, batch, gamma)
    return weights_of(agent)


STALE = (  # a mistake that each of the three updates can make
    "descend(",
    "(lambda loss, optimizer: (loss.backward(), optimizer.step()))(",
    "Gradients that the other updates left behind leak into this step. Call `zero_grad` before `backward`.",
)
UPDATE_CRITICS = Stage(
    id="build_sac.update_critics",
    function=sac.update_critics,
    helpers=[sac.descend],
    difficulty=3,
    minutes=20,
    prompt=r"""
        Draw an action $a'$ for each next state from `agent.actor`. With $\beta$ the temperature, the label is

        $$r + \gamma \big[\min_i Q_{\text{target},i}(s', a') - \beta \log \pi(a' \mid s')\big],$$

        or just $r$ where the episode terminated. It carries no gradient. Take one step of
        `agent.critic_optimizer` on the sum of the two critics' mean squared errors, for the actions in the
        batch. Leave the targets alone, and use the rewards as they come.

        In this stage and the next two, the check passes a stand-in agent, whose networks have two weights
        each. It has the attributes in the table above, and none of your own methods.
    """,
    hints=[
        "The temperature is `agent.log_temperature.exp()`. Put everything about the label under "
        "`torch.no_grad()`.",
        "`torch.minimum(a, b)` compares element by element. Both critics get the same labels.",
        "All three updates end with `zero_grad`, `backward` and `step`, so write a helper for those.",
    ],
    explanation="""
        The next action is drawn afresh, and is not the one that the buffer saw. That is what makes SAC
        off-policy: old memories teach the value of today's actor.
    """,
    draw=draw_batch,
    call=use_critics_update,
    mistakes=mistakes_in(
        sac.update_critics,
        target_is_online=(
            "agent.target_critics(",
            "agent.critics(",
            "The labels come from the online critics, so they move with every step. Ask `target_critics`.",
        ),
        same_state=(
            "actor(next_states)",
            "actor(states)",
            "The next action is drawn for the state you left. Draw it for the next state.",
        ),
        stored_action=(
            "(next_states, next_actions)",
            "(next_states, actions)",
            "The next state is valued at the stored action. Use the one that you drew for it.",
        ),
        central_action=(
            "actor(next_states)",
            "actor(next_states, explore=False)",
            "The next action is the central one. Draw it, as the policy would.",
        ),
        maximum=(
            "torch.minimum",
            "torch.maximum",
            "You believe the more hopeful critic. Believe the gloomier.",
        ),
        no_entropy=(
            "* log_probs",
            "* 0",
            "The labels leave out the entropy bonus, so the agent would not plan for it.",
        ),
        entropy_sign=(
            "next_q - ",
            "next_q + ",
            "The entropy bonus has the wrong sign. Entropy is minus the log-probability.",
        ),
        log_temperature=(".exp()", "", "You multiply by the log of the temperature. Take its `exp`."),
        no_ending=(
            "torch.where(terminated, 0.0, next_values)",
            "next_values",
            "The labels add the next value even after termination. Nothing follows an ending.",
        ),
        no_discount=("gamma * torch", "torch", "`gamma` is missing. Discount the next state's value."),
        one_critic=(
            " + F.mse_loss(second, labels)",
            "",
            "Only the first critic learns. Add the second one's loss.",
        ),
        mean_of_losses=(
            "F.mse_loss(first, labels) + F.mse_loss(second, labels)",
            "(F.mse_loss(first, labels) + F.mse_loss(second, labels)) / 2",
            "You halve the loss. That is harmless with Adam, but here take the plain sum.",
        ),
        trains_the_minimum=(
            "F.mse_loss(first, labels) + F.mse_loss(second, labels)",
            "F.mse_loss(first.minimum(second), labels)",
            "Only the lower critic learns from each row. The minimum is for the labels: give each critic "
            "its own loss.",
        ),
        stale_gradients=STALE,
    ),
)


def draw_states(rng: np.random.Generator, size: int) -> tuple:
    weights, temperature, batch, _ = draw_batch(rng, size)
    return weights, temperature, batch[0]


def use_actor_update(answer: Any, weights: Tensor, temperature: float, states: Tensor) -> dict:
    agent = toy_agent(*weights, temperature)  # type: ignore[call-arg]
    entropy = answer(agent, states)
    require(isinstance(entropy, float), "It should return the entropy as a plain number. Use `.item()`.")
    return weights_of(agent) | {"entropy": entropy}


UPDATE_ACTOR = Stage(
    id="build_sac.update_actor",
    function=sac.update_actor,
    difficulty=2,
    minutes=10,
    prompt=r"""
        Draw a fresh action for each state. Take one step of `agent.actor_optimizer` to raise the mean of

        $$\min_i Q_i(s, a) - \beta \log \pi(a \mid s),$$

        as judged by `agent.critics`. Return the entropy that this draw showed, which is minus the mean of
        its log-probabilities, as a plain number.
    """,
    hints=[
        "An optimiser goes downhill, so the loss is minus that mean.",
        "Use no `no_grad` here. The gradient must pass through the critics to reach the actor.",
    ],
    explanation="""
        `backward` leaves gradients on the critics and the temperature too. They do no harm, because the
        actor's optimiser does not hold those weights, and each update clears its own gradients first.
    """,
    draw=draw_states,
    call=use_actor_update,
    mistakes=mistakes_in(
        sac.update_actor,
        cut_off=(
            "- q_values)",
            "- q_values.detach())",
            "No gradient passes through the critics, so the actor learns only to be random. Do not detach "
            "them or the actions.",
        ),
        asks_the_targets=(
            "agent.critics(",
            "agent.target_critics(",
            "The actor climbs the target critics. Those are for labels: climb the ones that are up to date.",
        ),
        first_critic=(
            "torch.minimum(*agent.critics(states, actions))",
            "agent.critics(states, actions)[0]",
            "The actor climbs the first critic, as in TD3. SAC climbs the lower of the two.",
        ),
        wrong_sign=(
            "descend((",
            "descend(-(",
            "The actor goes downhill on its value. The loss is minus the soft value.",
        ),
        no_entropy=(
            "* log_probs -",
            "* 0 -",
            "The loss has no gradient for the entropy, so the policy would collapse to one action.",
        ),
        entropy_sign=(
            "* log_probs -",
            "* -log_probs -",
            "The actor is fined for being random. Entropy is minus the log-probability.",
        ),
        log_temperature=(".exp()", "", "You multiply by the log of the temperature. Take its `exp`."),
        returns_log_prob=(
            "return -",
            "return ",
            "The step is right, but you return the mean log-probability. The entropy is minus that.",
        ),
        stale_gradients=STALE,
    ),
)


def draw_entropies(rng: np.random.Generator, size: int) -> tuple:
    return number(rng, 0.2, 0.7), number(rng, -3, 0.6), -1 - size % 2


def use_temperature_update(answer: Any, temperature: float, entropy: float, wanted: float) -> dict:
    agent = toy_agent(*torch.ones(3, 2), temperature)  # type: ignore[call-arg]
    answer(agent, entropy, wanted)
    return {"log_temperature": agent.log_temperature}


UPDATE_TEMPERATURE = Stage(
    id="build_sac.update_temperature",
    function=sac.update_temperature,
    minutes=5,
    prompt=r"""
        Take one step of `agent.temperature_optimizer`, on a loss whose slope with respect to
        `agent.log_temperature` is the entropy minus the entropy that is wanted. Before you run the check,
        say which way the temperature should move when the policy is too random.
    """,
    hints=[
        "The slope of `x * k` with respect to `x` is `k`.",
        "Too random means that `entropy - wanted` is positive, and descent then lowers the temperature.",
    ],
    explanation="""
        The value of this loss means nothing. Like REINFORCE's, it exists only for its gradient.
    """,
    draw=draw_entropies,
    call=use_temperature_update,
    mistakes=mistakes_in(
        sac.update_temperature,
        wrong_sign=(
            "(entropy - wanted)",
            "(wanted - entropy)",
            "The thermostat is wired backward: a policy that is too random gets paid more for it.",
        ),
        adds_the_target=(
            "entropy - wanted",
            "entropy + wanted",
            "You add the wanted entropy. That form is for log-probabilities: from an entropy, subtract it.",
        ),
        not_the_log=(
            "log_temperature *",
            "log_temperature.exp() *",
            "You multiply by the temperature, which works but slows as it cools. Use its logarithm.",
        ),
        stale_gradients=STALE,
    ),
)

AGENT = WholeAgent(
    id="build.train_sac",
    function=sac.train,
    task=Task(
        env="Pendulum-v1",
        gamma=0.95,
        steps=5_000,
        target=-200,
        episodes=50,
        probe_steps=600,
        form="continuous",
        soft=True,
    ),
    difficulty=2,
    minutes=25,
    prompt=with_contract(
        """
        Seed `random` and `torch`, make the environment with `gym.make(env_id)`, and make your agent from
        `env.observation_space.shape[0]` and `env.action_space`. Reset the environment with the seed. Then,
        `steps` times:

        1. Draw an action from the actor, and play it. The environment wants its own units, but the critics
           learn from the action in [-1, 1], so that is the one to remember.
        2. Append the transition to a list, with its reward times `REWARD_SCALE`. Then move on, or reset if
           the episode is over.
        3. From step `WARMUP` on, sample `BATCH_SIZE` memories. Update the critics, the actor and the
           temperature, which wants an entropy of -1 for each of the action's dimensions. Then let the
           target critics follow, by `TAU`.
        """,
        "swing the pendulum up, for a mean return of -200",
    ),
    hints=[
        "Map each action to the bounds as your `act` does. Or, after making the agent, wrap the "
        "environment in `gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))`, which does it for "
        "you.",
        "The pendulum never terminates: every episode is cut after 200 steps. Store `terminated` alone, and "
        "store before you reset.",
    ],
    explanation="""
        There is no schedule of any kind. The actor starts out wide, which is exploration enough, and the
        thermostat narrows it.
    """,
)

PROJECT = Project(
    name="build_sac",
    title="SAC",
    goal="swing up a pendulum",
    file=sac,
    intro="""
        SAC has three things that learn, each from its own loss, and most of the work is in keeping their
        gradients apart. When you finish, these cells pasted into one file need nothing from this course.

        In shapes, B is the batch, F the numbers in a state, and D those in an action. To the networks, every
        action lies in [-1, 1].
    """,
    stages=[ACTOR, CRITICS, SAMPLE, FOLLOW, HOLDER, UPDATE_CRITICS, UPDATE_ACTOR, UPDATE_TEMPERATURE],
    agent=AGENT,
    experiment="""
        Record the temperature and the entropy at each step, and plot them. Then ask for an entropy of 0.5,
        and of -4. For a larger change, turn a copy of your agent into TD3, which takes mostly deleting.
    """,
)
