"""The layers that agents are built from."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlcourse.parts.images import Convolutions, Pixels
from rlcourse.parts.masks import embedding_scores
from rlcourse.parts.shortcuts import GLOBAL_HOOKS, plain_weights, through_weights
from rlcourse.stepping import Spaces

# A user's network: a module, or a function from (inputs, outputs) to a module.
# `inputs` is a number of features or, with encoder="cnn", an image's (C, H, W).
Network = nn.Module | Callable[[Any, int], nn.Module]
Builder = Callable[[Any, int], nn.Module]

LEARNED_EMBEDDING_SIZE = 16


class MLP(nn.Module):
    """Linear layers with an activation between them: [B,inputs] -> [B,outputs]."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: tuple[int, ...] = (64, 64),
        activation: Callable[[Tensor], Tensor] = torch.relu,
        layer_norm: bool = False,
        output_gain: float = 1.0,
    ) -> None:
        super().__init__()
        sizes = (inputs, *hidden, outputs)
        count = sum(before * after for before, after in zip(sizes, sizes[1:]))
        # Four bytes each for a weight, its gradient and Adam's two averages.
        if count > 10**7 and 16 * count > psutil.virtual_memory().total:
            raise MemoryError(
                f"Layers of sizes {list(sizes)} need {16 * count / 1e9:,.0f} GB to train, which is more "
                "than this machine has: make hidden smaller."
            )
        layers = [nn.Linear(before, after) for before, after in zip(sizes, sizes[1:])]
        with torch.no_grad():  # a small last layer starts a policy off undecided
            for parameter in layers[-1].parameters():
                parameter.mul_(output_gain)
        self.layers = nn.ModuleList(layers)
        self.activation, self.layer_norm = activation, layer_norm

    def forward(self, x: Tensor) -> Tensor:
        weights = plain_weights(self._modules["layers"])  # type: ignore[arg-type]  # quicker than self.layers
        if weights and not any(GLOBAL_HOOKS):
            return through_weights(x, weights, F.linear, self.activation, self.layer_norm)
        *hidden, last = self.layers
        for layer in hidden:
            x = layer(x)
            if self.layer_norm:
                x = F.layer_norm(x, x.shape[-1:])
            x = self.activation(x)
        outputs: Tensor = last(x)
        return outputs


class CNN(nn.Module):
    """Convolutions, and then an MLP with these options: [B,C,H,W] -> [B,outputs]."""

    def __init__(
        self, shape: tuple[int, int, int], outputs: int, filters: tuple[int, ...], **mlp_options: Any
    ) -> None:
        super().__init__()
        self.convolutions = Convolutions(shape, filters)
        self.head = MLP(self.convolutions.features, outputs, **mlp_options)

    def forward(self, images: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.convolutions(images))
        return outputs


class Scaler(nn.Module):
    """Takes the features out of observation rows and brings them near unit scale: [B,W] -> [B,F].

    It changes nothing until `fit` is called. Its statistics are buffers, so a checkpoint holds them.
    One that will never be fitted can be made not `active`, and skips the arithmetic. One that is `frozen`
    ignores `fit`, because trained weights expect the scale that they were trained with.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, spaces: Spaces, active: bool = True) -> None:
        super().__init__()
        self.active, self.frozen = active, False
        self.features, self.has_extras = spaces.features, spaces.width > spaces.features
        self.register_buffer("mean", torch.zeros(self.features))
        self.register_buffer("scale", torch.ones(self.features))
        self._flags = np.ones(self.features, bool)  # the features that have only ever been 0 or 1
        self._count = 0
        self._mean, self._squares = np.zeros(self.features), np.zeros(self.features)
        self._low, self._high = np.full(self.features, np.inf), np.full(self.features, -np.inf)

    def forward(self, observations: Tensor) -> Tensor:
        features = observations[..., : self.features] if self.has_extras else observations
        return (features - self.mean) / self.scale if self.active else features

    def fit(self, observations: np.ndarray) -> None:
        """Add rows [B,W] to those seen so far, and scale by the statistics of them all."""
        if self.frozen:
            return
        new = observations[:, : self.features].astype(np.float64)
        total, shift = self._count + len(new), new.mean(axis=0) - self._mean
        self._squares += len(new) * (new.var(axis=0) + shift**2 * self._count / total)
        self._mean += shift * len(new) / total
        self._count = total
        self._low, self._high = (
            np.minimum(self._low, new.min(axis=0)),
            np.maximum(self._high, new.max(axis=0)),
        )
        # A rare spike has a tiny deviation, so the range sets a floor. A constant has neither.
        spread = self._high - self._low
        scale = np.maximum(np.sqrt(self._squares / total), spread / 8)
        scale = np.where(spread > 0, scale, np.maximum(np.abs(self._mean), 1))
        # Flags and one-hot codes are at unit scale already, and scaling would turn a rare 1 into a shout.
        self._flags &= ((new == 0) | (new == 1)).all(axis=0)
        self.mean.copy_(torch.from_numpy(np.where(self._flags, 0, self._mean)))
        self.scale.copy_(torch.from_numpy(np.where(self._flags, 1, scale)))


class ActionScores(nn.Module):
    """One score for each discrete action, which may be a Q-value or a logit. It does not mask.

    Where actions have embeddings or ids, the body's output is an intent to compare with each embedding: one
    for each component of the action. `embedding_size` is that of the vectors that it learns for ids.
    With `value_head`, a last column holds one more number, for the state itself.
    """

    def __init__(
        self,
        spaces: Spaces,
        build: Builder,
        value_head: bool = False,
        embedding_size: int = LEARNED_EMBEDDING_SIZE,
    ) -> None:
        super().__init__()
        self.spaces = spaces
        self.intent_size = embedding_size if spaces.vocabulary else spaces.embedding_size
        self.groups = [spaces.actions] if spaces.shared_intent else list(spaces.sizes)  # one for each intent
        try:
            outputs = len(self.groups) * self.intent_size or spaces.actions
            self.body = build(spaces.inputs, outputs + value_head)
        except ValueError as error:
            self.body, self.groups = self._with_one_intent(build, value_head, error), [spaces.actions]
        if spaces.vocabulary:
            self.table = nn.Embedding(spaces.vocabulary, self.intent_size, padding_idx=0)
            with torch.no_grad():  # so that a dot product starts near the size of one output
                self.table.weight /= self.intent_size**0.5

    def forward(self, features: Tensor, observations: Tensor) -> Tensor:
        """Scaled features [B,F] and the rows they came from [B,W] -> [B,A], or [B,A+1] with a value head."""
        outputs: Tensor = self.body(features)
        if not self.intent_size:
            return outputs
        given = self.spaces.embeddings(observations)
        embeddings = self.table(given) if self.spaces.vocabulary else given
        width = len(self.groups) * self.intent_size
        intents = outputs[:, :width].split(self.intent_size, dim=1)
        scores = map(embedding_scores, intents, embeddings.split(self.groups, dim=1))
        return torch.cat([*scores, outputs[:, width:]], dim=1)

    def _with_one_intent(self, build: Builder, value_head: bool, misfit: ValueError) -> nn.Module:
        """A user's network whose outputs are too few for an intent each may be enough for one to share."""
        if not self.intent_size or len(self.groups) == 1:
            raise misfit
        try:
            return build(self.spaces.inputs, self.intent_size + value_head)
        except ValueError:
            raise misfit from None


def input_layer(spaces: Spaces, active: bool, network: Network | None = None) -> Scaler | Pixels:
    """What turns rows [B,W] into a network's inputs. For a `network`, pixels go by their bounds alone."""
    ours = network is None
    return Scaler(spaces, active) if spaces.image is None else Pixels(spaces, active and ours, ours)


def builder(network: Network | None, filters: tuple[int, ...] = (), **mlp_options: Any) -> Builder:
    """A function from (inputs, outputs) to a module: the user's `network` if given, else an MLP or a CNN."""

    def build(inputs: Any, outputs: int) -> nn.Module:
        if network is not None:
            return _build_custom(network, inputs, outputs)
        if isinstance(inputs, tuple):
            return CNN(inputs, outputs, filters, **mlp_options)
        return MLP(inputs, outputs, **mlp_options)

    return build


def has_only_our_layers(module: nn.Module) -> bool:
    """Whether it is safe to skip `eval()`: our own layers have no dropout and no batch statistics."""
    stock = (nn.Linear, nn.Conv2d, nn.Embedding, nn.ModuleList, nn.ParameterList)
    return all(type(m) in stock or type(m).__module__.startswith("rlcourse.") for m in module.modules())


def layer_kinds(model: nn.Module) -> dict[str, str]:
    """What a `state_dict` leaves out: by its name, each layer's class and any activation that it applies."""
    kinds = {}
    for name, part in model.named_modules():
        lazy_becomes = getattr(part, "cls_to_become", None)  # a lazy layer changes its class when first used
        kinds[name] = (lazy_becomes or type(part)).__name__
        if callable(activation := vars(part).get("activation")):
            kinds[name] += f" with {getattr(activation, '__name__', type(activation).__name__)}"
            kinds[name] += " and layer_norm" * (vars(part).get("layer_norm") is True)
    return kinds


def _build_custom(network: Network, inputs: Any, outputs: int) -> nn.Module:
    shape = inputs if isinstance(inputs, tuple) else (inputs,)
    wanted = f"network must be an nn.Module that maps [B,{','.join(map(str, shape))}] to [B,{outputs}]"
    carry_on = "To carry on from a trained agent, pass start_from=agent."
    generator = torch.get_rng_state()
    module: Any = None
    try:
        if callable(network):
            module = copy.deepcopy(network) if isinstance(network, nn.Module) else network(inputs, outputs)
    except TypeError as error:
        if isinstance(inputs, tuple):
            error.add_note(f'With encoder="cnn", network= is given the shape {inputs}, and not a number.')
        raise
    if not isinstance(module, nn.Module):
        raise TypeError(f"{wanted}, or a function of (inputs, outputs) that returns one. {carry_on}")
    newly_drawn = not torch.equal(generator, torch.get_rng_state())
    try:
        with torch.no_grad():  # also gives lazy layers their sizes
            given = module.cpu().eval()(torch.zeros(3, *shape))
    except (RuntimeError, NotImplementedError) as error:
        advice = f" {carry_on}" * hasattr(module, "act")
        raise ValueError(f"{wanted}, but on such an input it failed: {error}.{advice}") from error
    if not isinstance(given, Tensor):
        raise ValueError(f"{wanted}, but it gave a {type(given).__name__}. {carry_on}")
    if given.shape != (3, outputs):
        raise ValueError(f"{wanted}, but for B=3 it gave {list(given.shape)}.")
    # Weights that were drawn in a way of the user's own may be large, but that leaves the biases small.
    is_new = newly_drawn or _has_only_zero_biases(module)
    vars(module)["came_trained"] = _outgrown(module, ("bias",) if is_new else ("weight", "bias"))
    return module.train()


def _has_only_zero_biases(module: nn.Module) -> bool:
    """As the usual recipes leave them. Weights with zeros among them were set by hand, and not drawn."""
    named = [(name, each) for name, each in module.named_parameters() if not nn.parameter.is_lazy(each)]
    biases = [each for name, each in named if name.endswith("bias")]
    drawn = all(each.all() for name, each in named if not name.endswith("bias"))
    return drawn and bool(biases) and not any(each.any() for each in biases)


def _outgrown(module: nn.Module, names: tuple[str, ...]) -> bool:
    """Whether these tensors of some layer have left the range that PyTorch starts them in: 1 / √inputs."""
    layers = [each for each in module.modules() if isinstance(each, nn.Linear | nn.Conv1d | nn.Conv2d)]
    return any(
        (tensor.abs() * layer.weight[0].numel() ** 0.5 > 1.001).any()
        for layer in layers
        for tensor in (getattr(layer, name) for name in names)
        if tensor is not None and not nn.parameter.is_lazy(tensor)
    )
