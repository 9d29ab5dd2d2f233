"""Between an environment's spaces and a network's vectors.

Whatever its space, an observation becomes one float32 row: [features | action mask | action embeddings].
Buffers and loops only ever see rows, so none of them needs to know about dictionaries or masks.
For convolutions the features are an image's pixels, and the row is uint8 wherever they fit in that.
"""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import gymnasium.spaces as gym_spaces
import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from rlcourse.catalogue import actions_of, recommended_for
from rlcourse.stepping.images import Image, read_image

MASK, EMBEDDINGS, IDS = "action_mask", "action_embeddings", "action_ids"
ACTION_KINDS = {
    "discrete": "Discrete actions",
    "box": "Box actions",
    "multi": "Tuple or MultiDiscrete actions",
    "slate": "slates",
}
SUITED = {kind: " or ".join(recommended_for(kind)) for kind in ACTION_KINDS}


@dataclasses.dataclass(frozen=True)
class Part:
    """One array inside an observation, and the columns of the row that hold it."""

    path: tuple[str | int, ...]  # the keys that lead to it
    columns: slice
    # For one-hot parts, column j is 1 where component owner[j] equals equals[j].
    owner: np.ndarray | None = None
    equals: np.ndarray | None = None
    is_mask: bool = False

    def find(self, observation: Any) -> np.ndarray:
        for key in self.path:
            observation = observation[key]
        return np.asarray(observation)

    def write(self, rows: np.ndarray, observation: Any) -> None:
        values = self.find(observation).reshape(*rows.shape[:-1], -1)
        if self.owner is not None:
            if values.shape[-1] != self.owner[-1] + 1:
                raise ValueError("wrong number of components")
            hot = values[..., self.owner] == self.equals
            if np.count_nonzero(hot) != values.size:
                raise ValueError("a value is outside its Discrete space")
            values = hot
        elif values.shape[-1] != self.columns.stop - self.columns.start:
            raise ValueError("wrong size")
        # A byte would turn a mask's -1 into 255, and its 0.5 into 0.
        rows[..., self.columns] = values > 0 if self.is_mask and rows.dtype == np.uint8 else values


class Spaces:
    """What an agent sees and does: sizes for building networks, and conversions both ways.

    A row has `width` (W) columns, of which the first `features` (F) feed the network. `kind` is "discrete",
    "box", "multi" or "slate". `actions` counts the discrete actions, or the D numbers of a Box action, whose
    bounds are `low` and `high` [D].
    """

    def __init__(self, observation_space: Space, action_space: Space, mask_in_info: bool = False) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.kind = action_kind(action_space)
        self._read_actions(action_space)
        # Each component of an action has its own intent, but for an agent from a checkpoint of format 1.
        self.shared_intent = False
        self.image: Image | None = None  # set by `read_by`
        self.dtype: type = np.float32  # of a row

        special: dict[str, Space] = {}
        if isinstance(observation_space, gym_spaces.Dict) and MASK in observation_space.spaces:
            special = {k: v for k, v in observation_space.spaces.items() if k in (MASK, EMBEDDINGS, IDS)}
        self.mask_in_info = mask_in_info and not special and self.kind in ("discrete", "multi")
        self.masked = bool(special) or self.mask_in_info

        self.parts: list[Part] = []
        self.width = 0  # of a whole row
        for path, space in leaves(observation_space):
            if not (path and path[0] in special):
                self._add(path, space)
        self.features = self.width  # how many columns feed the network
        if not self.features:
            raise ValueError('The observation holds nothing to learn from: add an "observation" entry.')
        self._read_mask(special)
        self._read_embeddings(special)
        self._is_one_vector = isinstance(observation_space, gym_spaces.Box) and not self.masked

    @property
    def inputs(self) -> Any:
        """What a network takes for one observation: F numbers, or an image of shape (C, H, W)."""
        return self.features if self.image is None else self.image.shape

    def feature_spaces(self) -> dict[tuple, Any]:
        """The space of each part that feeds the network, by its keys, in the order of the columns."""
        found = dict(leaves(self.observation_space))
        return {part.path: found[part.path] for part in self.parts if part.columns.stop <= self.features}

    def read_by(self, encoder: str | None) -> "Spaces":
        """These spaces, with the features as an image for the encoder "cnn", and otherwise as numbers."""
        if (encoder == "cnn") == (self.image is not None):
            return self
        spaces = copy.copy(self)
        spaces.image = read_image([*self.feature_spaces().values()]) if encoder == "cnn" else None
        has_embeddings = self.width > self.mask_columns.stop
        spaces.dtype = (
            np.uint8 if spaces.image and spaces.image.fits_bytes and not has_embeddings else np.float32
        )
        return spaces

    def require(self, algorithm: str, *kinds: str) -> None:
        """Refuse an action space that `algorithm` cannot handle, and name one that can.

        Your own algorithm gives its `kinds`: "discrete", "box", "multi" (Tuple or MultiDiscrete) or "slate".
        Those of ours are in the catalogue.
        """
        kinds = kinds or actions_of(algorithm)
        if not set(kinds) <= ACTION_KINDS.keys():
            raise ValueError(f"The kinds of action are {', '.join(map(repr, ACTION_KINDS))}, not {kinds}.")
        if self.kind not in kinds:
            wanted = " or ".join(ACTION_KINDS[kind] for kind in kinds)
            raise ValueError(
                f"{algorithm} needs {wanted}, but this environment's action space is "
                f"{self.action_space}: use {SUITED[self.kind]} instead."
            )

    def write(self, rows: np.ndarray, observation: Any, mask: Any = None) -> None:
        """Fill one row [W] from one observation, or rows [N,W] from a vector env's batch of them."""
        try:
            if self._is_one_vector and type(observation) is np.ndarray and observation.shape == rows.shape:
                rows[...] = observation  # the usual case, which comes up for every copy at every step
            else:
                for part in self.parts:
                    part.write(rows, observation)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            shown = f"of shape {observation.shape}" if self.image and hasattr(observation, "shape") else ""
            raise ValueError(
                f"The observation {shown or repr(observation)} does not fit the space "
                f"{self.observation_space}. Note that reset() returns (observation, info)."
            ) from error
        if self.image:
            self.image.require(self.parts[0].find(observation), rows.shape[:-1])
        if self.mask_in_info:
            if mask is None:
                raise ValueError('This task needs its mask at every step: pass mask=info["action_mask"].')
            rows[..., self.mask_columns] = self.flat_mask(mask)

    def encode(self, observation: Any, mask: Any = None) -> np.ndarray:
        """One raw observation -> its row [W]."""
        row: np.ndarray = np.empty(self.width, self.dtype)
        self.write(row, observation, mask)
        if mask is not None and not self.mask_in_info:
            if not self.masked:
                raise ValueError("This agent was trained without action masks, so it takes no mask.")
            row[self.mask_columns] *= self.flat_mask(mask)
        return row

    def flat_mask(self, mask: Any) -> np.ndarray:
        """A mask of any dtype, or a tuple with one for each component -> bool [..., A]."""
        per_component = isinstance(mask, tuple) and np.ndim(mask[0]) > 0
        flat = np.concatenate(mask, axis=-1) if per_component else np.asarray(mask)
        if flat.shape[-1:] != (self.actions,):
            raise ValueError(f"An action mask needs {self.actions} entries, not shape {flat.shape}.")
        return np.asarray(flat > 0)

    def mask(self, observations: Tensor) -> Tensor | None:
        """Rows [B,W] -> which actions are legal [B,A] bool, or None for a task without masks."""
        return observations[:, self.mask_columns] > 0 if self.masked else None

    def embeddings(self, observations: Tensor) -> Tensor:
        """Rows [B,W] -> the embeddings that the env gave [B,A,E], or the ids that it gave [B,A]."""
        given = observations[:, self.mask_columns.stop :]
        return (
            given.to(torch.int64) if self.vocabulary else given.reshape(-1, self.actions, self.embedding_size)
        )

    def can_act(self, rows: np.ndarray) -> bool:
        """Whether every row [N,W] leaves a legal choice for every component of the action."""
        if not self.masked:
            return True
        starts = np.cumsum((0, *self.sizes[:-1]))
        return bool(np.logical_or.reduceat(rows[:, self.mask_columns] > 0, starts, axis=1).all())

    def require_actions(self, actions: np.ndarray, count: int) -> None:
        """Refuse what a model chose for `count` observations, unless `decode` can make actions of it."""
        wanted = (count,) if self.kind == "discrete" else (count, len(self.sizes) or self.actions)
        if actions.shape != wanted:
            raise ValueError(f"The model's act must return shape {list(wanted)}, not {list(actions.shape)}.")
        if self.sizes and not (
            actions.dtype.kind in "iu" and ((actions >= 0) & (actions < self.sizes)).all()
        ):
            raise ValueError(
                f"The model's act must return integer indices into {self.action_space}, not {actions}."
            )

    def decode(self, actions: np.ndarray) -> Any:
        """A network's actions [N] or [N,D] -> the same N actions as the env wants them."""
        space: Any = self.action_space
        if self.kind == "box":
            bounded = np.minimum(np.maximum(actions.astype(space.dtype), self.low), self.high)
            return bounded.reshape(len(actions), *space.shape)
        if self.kind == "discrete":
            return actions + self.starts[0]
        shifted = actions + self.starts
        if isinstance(space, gym_spaces.Tuple):
            return [tuple(row) for row in shifted.tolist()]
        return shifted.astype(space.dtype).reshape(len(actions), *space.shape)

    def _read_actions(self, space: Any) -> None:
        if self.kind == "box":
            self.low, self.high = space.low.ravel(), space.high.ravel()  # [D]
            self.sizes: tuple[int, ...] = ()
            self.actions = self.low.size
        else:
            self.starts, counts = components(space)
            self.sizes = tuple(counts.tolist())  # the choices in each component of the action
            self.actions = sum(self.sizes)

    def _add(
        self, path: tuple[str | int, ...], space: Any, one_hot: bool = True, is_mask: bool = False
    ) -> None:
        owner = equals = None
        size = int(np.prod(space.shape))
        if one_hot and isinstance(space, gym_spaces.Discrete | gym_spaces.MultiDiscrete):
            starts, counts = components(space)
            owner = np.repeat(np.arange(len(counts)), counts)
            equals = np.concatenate([start + np.arange(count) for start, count in zip(starts, counts)])
            size = len(owner)
        self.parts.append(Part(path, slice(self.width, self.width + size), owner, equals, is_mask))
        self.width += size

    def _read_mask(self, special: dict[str, Space]) -> None:
        if special:
            for path, space in leaves(special[MASK], (MASK,)):
                self._add(path, space, one_hot=False, is_mask=True)
            if self.kind not in ("discrete", "multi") or self.width - self.features != self.actions:
                raise ValueError(
                    f"{MASK} is {special[MASK]}, but needs one entry a choice of {self.action_space}."
                )
        elif self.mask_in_info:
            self.width += self.actions
        self.mask_columns = slice(self.features, self.width)

    def _read_embeddings(self, special: dict[str, Space]) -> None:
        self.embedding_size = 0  # E, where the env gives embeddings
        self.vocabulary = 0  # how many ids there are, where it gives ids
        key = EMBEDDINGS if EMBEDDINGS in special else IDS
        if key not in special:
            return
        space: Any = special[key]
        shape: Any = space.shape or ()
        if shape == (self.actions,) and np.issubdtype(space.dtype, np.integer):
            is_box = isinstance(space, gym_spaces.Box)
            lowest, highest = (
                (space.low, space.high) if is_box else (space.start, space.start + space.nvec - 1)
            )
            self.vocabulary = int(highest.max()) + 1
            if lowest.min() < 0 or self.vocabulary > 2**24:  # float32 holds whole numbers up to here
                raise ValueError(
                    f"Bound the ids in {key} from 0 (padding) to at most {2**24 - 1}, not {space}."
                )
        elif key == EMBEDDINGS and len(shape) == 2 and shape[0] == self.actions:
            self.embedding_size = shape[1]
        else:
            raise ValueError(
                f"{key} must be [{self.actions}, E] vectors or [{self.actions}] integer ids, not {space}."
            )
        self._add((key,), space, one_hot=False)


def action_kind(space: Space) -> str:
    if isinstance(space, gym_spaces.Discrete):
        return "discrete"
    if isinstance(space, gym_spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return "box"
    if isinstance(space, gym_spaces.MultiDiscrete):
        return "slate" if getattr(space, "distinct", False) else "multi"
    if isinstance(space, gym_spaces.Tuple) and all(isinstance(part, gym_spaces.Discrete) for part in space):
        return "multi"
    raise ValueError(
        f"The action space {space} is not supported: use Discrete, MultiDiscrete, a Tuple of Discrete, "
        "or a Box of floats."
    )


def components(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first value and the number of values in each component of a discrete space: [C], [C]."""
    if isinstance(space, gym_spaces.MultiDiscrete):
        return space.start.ravel().astype(np.int64), space.nvec.ravel().astype(np.int64)
    parts: Any = space.spaces if isinstance(space, gym_spaces.Tuple) else [space]
    return np.array([int(part.start) for part in parts]), np.array([int(part.n) for part in parts])


def leaves(space: Space, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Space]]:
    """Every array-like space inside `space`, with the keys that lead to it."""
    arrays = gym_spaces.Box | gym_spaces.Discrete | gym_spaces.MultiDiscrete | gym_spaces.MultiBinary
    if isinstance(space, gym_spaces.Dict):
        for key, inner in space.spaces.items():
            yield from leaves(inner, (*path, key))
    elif isinstance(space, gym_spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from leaves(inner, (*path, index))
    elif isinstance(space, arrays):
        yield path, space
    else:
        where = "".join(f"[{key!r}]" for key in path)
        drop = ", or leave it out with Gymnasium's FilterObservation" * bool(path)
        raise ValueError(
            f"The observation{where} is a {space!r:.80}, which has no fixed size: describe it with Box, "
            f"Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those{drop}."
        )
