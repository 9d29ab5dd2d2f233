"""Train any agent on the probe environments, and compare what it learns with the known answers."""

import dataclasses
import functools
import importlib
import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from rlcourse.catalogue import ALGORITHMS
from rlcourse.debugging.abilities import Probe, probes_for
from rlcourse.envs import probes
from rlcourse.training import Agent
from rlcourse.training.config import Natural, checked
from rlcourse.training.memory import RecurrentAgent

Form = Literal["discrete", "continuous", "tabular"]

# Probes are tiny and their rewards are near 1, so a small network with large steps learns one in a blink.
_SMALL = {"hidden": (32,), "num_envs": 8, "learning_rate": 0.02}
_REPLAY = {**_SMALL, "steps": 1_200, "warmup_steps": 160, "batch_size": 64, "tau": 0.5, "reward_scale": 1}
# A slow actor: one that outruns its critic ends up where tanh is flat.
_ACTOR = {
    **_REPLAY,
    "hidden": (32, 32),
    "steps": 2_000,
    "warmup_steps": 400,
    "learning_rate": 0.001,
    "critic_learning_rate": 0.02,
}
_ON_POLICY = {**_SMALL, "rollout_steps": 6, "reward_scale": 1, "gradient_clip": None}
_PPO = {**_ON_POLICY, "steps": 1_920, "num_envs": 16, "epochs": 5}
SETTINGS: dict[str, dict[str, Any]] = {
    "q_learning": {"steps": 2_000},
    "dqn": {**_REPLAY, "final_epsilon": 0.5, "learning_rate": 0.01, "layer_norm": False},
    "reinforce": {**_SMALL, "steps": 1_920, "num_envs": 32, "decay_every": 480},
    "a2c": {**_ON_POLICY, "steps": 3_840},
    "ppo": _PPO,
    "recurrent_ppo": {**_PPO, "learning_rate": 0.01, "memory": 16, "keep_bias": 0},
    "ddpg": _ACTOR,
    "td3": {**_ACTOR, "learning_rate": 0.002, "target_noise": 0.1},
    "sac": {**_ACTOR, "temperature": 0.01, "learn_temperature": False},  # its values include the entropy
}
FORMS: dict[str, Form] = {
    "q_learning": "tabular",
    **{algorithm.name: "continuous" for algorithm in ALGORITHMS if algorithm.actions == ("box",)},
}
CONTRACT = (
    "train(env_id, gamma, seed) that returns an agent with act(observation) and, if it can, "
    "value(observation)"
)


@dataclasses.dataclass(frozen=True)
class Finding:
    """What one probe found. `passed` is None where it could not ask, because the agent has no critic."""

    probe: Probe
    expected: tuple[float, ...]
    found: tuple[float, ...]
    passed: bool | None


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The findings in order. `report["discount"].found` is what the agent answered on that probe."""

    findings: tuple[Finding, ...]

    @property
    def first_failure(self) -> str | None:
        return next((finding.probe.name for finding in self.findings if finding.passed is False), None)

    @property
    def passed(self) -> bool:
        """Whether any probe applied, and all that applied were passed."""
        return self.first_failure is None and any(finding.passed for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Finding:
        by_name = {finding.probe.name: finding for finding in self.findings}
        if name not in by_name:
            raise ValueError(f"This report has no probe {name!r}: choose from {', '.join(by_name)}.")
        return by_name[name]

    def __repr__(self) -> str:
        rows = [("probe", "can it...", "expected", "found", "")]
        for each in self.findings:
            verdict = {True: "ok", False: "FAILED", None: "skipped: no critic"}[each.passed]
            rows.append(
                (each.probe.name, each.probe.ability, _show(each.expected), _show(each.found), verdict)
            )
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        if self.first_failure is None:
            advice = "Every probe that applies is passed." if self.passed else "None of these probes applies."
        else:
            probe = self[self.first_failure].probe
            advice = f"First failure: the agent cannot {probe.ability}. Look at {probe.look_at}."
        return f"{table}\n\n{textwrap.fill(advice, 100)}"


def probe_config(algorithm: str, **changes: Any) -> Any:
    """A Config with which one of our algorithms, such as "dqn", learns any probe in a blink."""
    if not isinstance(algorithm, str) or algorithm not in SETTINGS:
        raise ValueError(f"No probe applies to {algorithm!r}: choose from {', '.join(map(repr, SETTINGS))}.")
    return importlib.import_module(f"rlcourse.algorithms.{algorithm}").Config(**SETTINGS[algorithm] | changes)


def run_probes(
    train: Callable[..., Any],
    config: Any = None,
    *,
    form: Form | None = None,
    seed: int = 0,
    only: str | Sequence[str] | None = None,
) -> Report:
    """Train once or twice for each probe, and say which ability is broken and where to look.

    `train` is one of ours, perhaps in a `functools.partial` that gives it your functions, or any function
    `train(env_id, gamma, seed)` that returns an agent with `act(observation)` and, if it has a critic,
    `value(observation)`. Given a `config`, which is any dataclass with a gamma, it is called with `config=`
    in place of `gamma=`. `form` is "discrete" or "continuous" for the actions, or "tabular" for Discrete
    observations too. `only` names the probes to run.
    """
    if not callable(train):
        raise TypeError(f"Pass the function itself, such as dqn.train, not {train!r}.")
    seed, algorithm = checked("seed", seed, Natural), _algorithm_of(train)
    if config is None and algorithm:
        config = getattr(train, "keywords", {}).get("config") or probe_config(algorithm)
    home = algorithm or type(config).__module__.rpartition(".")[2]
    form = checked("form", form or FORMS.get(home, "discrete"), Form)
    learn = _caller(train, config, seed)

    findings, has_critic = [], True
    for probe in _chosen(only, form):
        found = ask(learn, probe, form) if has_critic or probe.asks == "action" else None
        has_critic = has_critic and found is not None
        findings.append(finding(probe, form, found))
    return Report(tuple(findings))


def finding(probe: Probe, form: str, found: tuple[float, ...] | None) -> Finding:
    is_choice = probe.asks == "action" and form != "continuous"
    expected = tuple(int(x > 0) if is_choice else float(x) for x in probe.expected)
    if found is None:
        return Finding(probe, expected, (), None)
    passed = all(abs(a - b) <= probe.tolerance for a, b in zip(found, expected))
    return Finding(probe, expected, found, passed)


def _algorithm_of(train: Callable[..., Any]) -> str | None:
    while isinstance(train, functools.partial):
        train = train.func
    package, _, name = (getattr(train, "__module__", None) or "").rpartition(".")
    return name if package == "rlcourse.algorithms" else None


def _caller(train: Callable[..., Any], config: Any, seed: int) -> Callable[[str, float], Any]:
    """`train` as a function of (env id, gamma). It gets `seed` and `watch` only if it asks for them."""
    parameters = inspect.signature(train).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    options: dict[str, Any] = {"seed": seed} if "seed" in parameters or takes_any else {}
    options |= {"watch": []} if "watch" in parameters else {}
    if config is None:
        if not ("gamma" in parameters or takes_any):
            raise TypeError(f"The probes must set the discount: pass a config, or a function {CONTRACT}.")
        return lambda env, gamma: train(env, gamma=gamma, **options)
    if not dataclasses.is_dataclass(config) or isinstance(config, type) or not hasattr(config, "gamma"):
        raise TypeError(
            f"config must be a dataclass with a gamma, such as probe_config('dqn'), not {config!r}."
        )
    return lambda env, gamma: train(env, config=dataclasses.replace(config, gamma=gamma), **options)


def _chosen(only: str | Sequence[str] | None, form: str) -> list[Probe]:
    known = {probe.name: probe for probe in probes_for(form)}
    names = list(known) if only is None else [only] if isinstance(only, str) else list(only)
    if not names or any(name not in known for name in names):
        raise ValueError(f"only must name some of the {form} probes ({', '.join(known)}), not {only!r}.")
    return [probe for name, probe in known.items() if name in names]


def ask(learn: Callable[[str, float], Any], probe: Probe, form: str) -> tuple[float, ...] | None:
    """The trained agents' answers, or None if the probe asks for a value and they have no critic."""
    answers: list[float] = []
    states = range(len(probe.expected) // len(probe.tasks))
    for task in probe.tasks:
        env_id = f"rlcourse/Probe{task}{'' if form == 'discrete' else form.title()}-v0"
        try:
            trained = learn(env_id, probe.gamma)
            question = _method(trained, probe.asks)
            if question is None:
                return None
            env = getattr(probes, task)(form)
            for state in states:
                _lead_up_to(state, env, getattr(trained, "agent", trained))
                answers.append(_number(question(env.observation_of(state)), probe.asks))
        except FloatingPointError:  # diverging is a wrong answer like any other
            answers += [math.nan for _ in states]
        except Exception as error:
            error.add_note(
                f"This happened in the {probe.name!r} probe, on {env_id} with gamma={probe.gamma}."
            )
            raise
    return tuple(answers)


def _lead_up_to(state: int, env: probes.ProbeEnv, agent: Any) -> None:
    """Give an agent with memory the past that it would have in this state."""
    if isinstance(agent, RecurrentAgent):
        agent.reset()
        for earlier in range(0 if env.random_start else state):
            agent.act(env.observation_of(earlier))


def _method(trained: Any, asks: str) -> Callable[[Any], Any] | None:
    agent = getattr(trained, "agent", trained)
    act = getattr(agent, "act", agent)  # a plain function from an observation to an action will do
    if not callable(act):
        raise TypeError(f"train returned {trained!r}, but the probes need a function {CONTRACT}.")
    if asks == "action":
        return act
    has_critic = hasattr(agent.model if isinstance(agent, Agent) else agent, "value")
    return agent.value if has_critic else None


def _number(answer: Any, asks: str) -> float:
    try:
        number = np.asarray(answer.tolist() if hasattr(answer, "tolist") else answer).item()
        return number if type(number) is int and asks == "action" else float(number)
    except (TypeError, ValueError):
        raise TypeError(
            f"The agent's {asks} for one observation must be one number, not {answer!r}."
        ) from None


def _show(numbers: tuple[float, ...]) -> str:
    return ", ".join(str(x) if isinstance(x, int) else f"{x:z.2f}" for x in numbers)
