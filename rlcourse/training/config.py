"""The fields that Configs share, and their checks. A field's annotation states the range that it accepts."""

import dataclasses
import functools
import inspect
import math
import numbers
import sys
import types
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from rlcourse.notices import warn
from rlcourse.parts.policies import LOG_STD_RANGE
from rlcourse.stepping.making import env_name

LARGEST = float(np.finfo(np.float32).max)  # networks compute in float32


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers that a field accepts, and how to say so."""

    words: str
    low: float = -math.inf
    high: float = math.inf
    low_allowed: bool = True

    def __contains__(self, value: float) -> bool:
        above = value >= self.low if self.low_allowed else value > self.low
        return math.isfinite(value) and above and value <= self.high


Count = Annotated[int, Range("a whole number of at least 1", 1)]
Natural = Annotated[int, Range("a whole number of at least 0", 0)]
Number = Annotated[float, Range("a finite number")]
Positive = Annotated[float, Range("a number above 0", 0, LARGEST, low_allowed=False)]
NonNegative = Annotated[float, Range("a number of at least 0", 0, LARGEST)]
Threshold = Annotated[float, Range("a number above 0", 0, low_allowed=False)]  # only ever compared with
Fraction = Annotated[float, Range("a number from 0 to 1", 0, 1)]
Rate = Annotated[float, Range("a number above 0 and at most 1", 0, 1, low_allowed=False)]
Share = Annotated[
    float, Range("a number between 0 and 1, and neither of them", 0, 1 - 1e-9, low_allowed=False)
]
LogStd = Annotated[float, Range("a number from -10 to 2", *LOG_STD_RANGE)]
Layers = tuple[Count, ...]
# "cnn" reads an image with convolutions. "mlp" flattens whatever it sees, and so does None, with a hint.
Encoder = Literal["cnn", "mlp"] | None

C = TypeVar("C")
_ANY = Range("a number")  # infinity too
_PLAIN = {int: Annotated[int, Range("a whole number")], float: Annotated[float, _ANY]}
_WORDS = {bool: "True or False", dict: "a table", str: "a string"}
_type_hints: Any = functools.cache(functools.partial(get_type_hints, include_extras=True))


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """What a `Recorder` reads. Subclass it as a frozen dataclass, and your own fields are checked too."""

    steps: Count = 100_000  # the budget, in whatever the loop counts
    validate_every: Count | None = None  # score the agent this often, and end with its best weights
    stop_at: Number | None = None  # stop once a validation reaches this score
    device: str = "cpu"

    # The fields that decide what the weights mean, so that they cannot change in a run with `start_from`.
    FIXED: ClassVar[tuple[str, ...]] = (
        "hidden",
        "layer_norm",
        "scale_observations",
        "reward_scale",
        "embedding_size",
    )

    def __post_init__(self) -> None:
        validate(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvConfig(RunConfig):
    """What `Training` reads. `steps` counts transitions, over all the copies of the environment."""

    gamma: Fraction = 0.99
    num_envs: Count = 16  # copies of the environment, stepped side by side
    validation_episodes: Count = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplayConfig(EnvConfig):
    """What the methods with a replay buffer add."""

    batch_size: Count = 128
    buffer_size: Count = 100_000
    warmup_steps: Natural = 2_000  # before any learning; a new agent spends them on random actions
    updates_per_step: Count = 1  # for each step that all the copies take together

    def __post_init__(self) -> None:
        super().__post_init__()
        require_room_for_batch(self.buffer_size, self.batch_size)


def validate(config: Any) -> None:
    """Refuse a frozen dataclass with a field out of range. NumPy numbers and lists become plain ones."""
    kind: type = type(config)
    for field in dataclasses.fields(config):
        name, written = field.name, getattr(kind, field.name, field.default)
        if written != field.default and not inspect.ismemberdescriptor(written):  # Python would ignore it
            raise TypeError(
                f"{kind.__name__} sets {name} without declaring it: write `{name}: TYPE = VALUE`, in a class "
                "under @dataclasses.dataclass(frozen=True, kw_only=True)."
            )
        object.__setattr__(config, name, checked(name, getattr(config, name), _type_hints(kind)[name]))


def require_room_for_batch(buffer_size: int, batch_size: int) -> None:
    if buffer_size < batch_size:
        raise ValueError(f"buffer_size must be at least batch_size ({batch_size}), not {buffer_size}.")


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as a plain Python value of `kind`, or a ValueError that names it and its range."""
    try:
        return _convert(value, kind)
    except (ValueError, OverflowError):
        too_large = isinstance(value, int | float) and LARGEST < value < math.inf
        note = f" It is past {LARGEST:.2g}, the most that a float32 holds." * too_large
        raise ValueError(f"{name} must be {_describe(kind)}, not {value!r}.{note}") from None


def choose_config(
    config: C | None, default: type[C], presets: Mapping[str, C], env: Any, start_from: object = None
) -> C:
    """The config given, else that of the agent to start from, else the preset for this id, else defaults."""
    module = default.__module__.rpartition(".")[2]
    if config is None:
        if isinstance(inherited := getattr(start_from, "config", None), default):
            return inherited
        chosen: Any = presets[env] if isinstance(env, str) and env in presets else default()
        if (name := env_name(env).rpartition(":")[2]) in presets and name != env:
            warn(
                f"This run uses {module}.Config(), since only the plain id {name!r} selects its preset. "
                f"Pass {module}.PRESETS[{name!r}] or {module}.Config() as the config, to choose."
            )
        # Another algorithm's agent, such as A2C's for PPO, still decides the fields that its weights need.
        shared = [name for name in chosen.FIXED if hasattr(inherited, name) and hasattr(chosen, name)]
        kept = {name: getattr(inherited, name) for name in shared}
        config = dataclasses.replace(chosen, **kept) if kept else chosen
    if not isinstance(config, default):
        example = "gamma=0.9" if hasattr(default, "gamma") else "steps=1000"
        raise TypeError(
            f"config must be a {module}.Config, such as {module}.Config({example}), not {config!r}."
        )
    return config


def describe_config(config: Any, task: str) -> str:
    """Whichever is nearer, "preset" or "default config", with the fields that differ from it."""
    if not dataclasses.is_dataclass(config):
        return "config that was given"
    kind, fields = type(config), dataclasses.fields(config)
    presets = getattr(sys.modules.get(kind.__module__), "PRESETS", None)
    preset = presets.get(task) if isinstance(presets, Mapping) else None
    bases = {"preset": vars(preset)} if type(preset) is kind else {}
    bases["default config"] = {field.name: field.default for field in fields}
    values = {field.name: getattr(config, field.name) for field in fields}
    changes = {
        base: {name: value for name, value in values.items() if repr(value) != repr(theirs[name])}
        for base, theirs in bases.items()
    }
    base = min(changes, key=lambda base: len(changes[base]))
    listed = ", ".join(f"{name}={value!r:.40}" for name, value in changes[base].items())
    return f"{base} with {listed}" if listed else base


def _convert(value: Any, kind: Any) -> Any:
    kind = _PLAIN.get(kind, kind) if isinstance(kind, type) else kind
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType) and arguments[1:] == (types.NoneType,):
        return None if value is None else _convert(value, arguments[0])
    if origin is Annotated and isinstance(arguments[1], Range):
        base, allowed = arguments
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and (allowed is _ANY or value in allowed) and (base is float or int(value) == value):
            return base(value)
    elif origin is Literal:
        if isinstance(value, str | int | None) and value in arguments:
            return arguments[arguments.index(value)]
    elif origin is tuple and arguments[1:] == (...,):
        if isinstance(value, tuple | list):
            return tuple(_convert(item, arguments[0]) for item in value)
    elif kind not in _WORDS:
        return value  # a type of the user's own choosing, which we cannot judge
    elif isinstance(value, (bool, np.bool_) if kind is bool else kind):
        return kind(value)
    raise ValueError


def _describe(kind: Any) -> str:
    kind = _PLAIN.get(kind, kind) if isinstance(kind, type) else kind
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return f"None or {_describe(arguments[0])}"
    if origin is Annotated:
        return str(arguments[1].words)
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is tuple:
        return f"a tuple in which each item is {_describe(arguments[0])}"
    return _WORDS.get(kind, f"a {kind}")
