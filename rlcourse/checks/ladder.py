"""The probes that a whole agent climbs, and the mistakes that leave a known wrong answer on them."""

import dataclasses
from collections.abc import Callable

from rlcourse.checks.stages import Task
from rlcourse.debugging.abilities import GAMMA, Probe, probes_for

LAST_OBSERVATION = Probe(
    "last_observation",
    "value the state in which an episode was cut",
    ("LastObservation",),
    GAMMA,
    "value",
    (GAMMA / (1 - GAMMA), 1 / (1 - GAMMA)),
    0.4,
    "which observation is stored as the next one at the end of an episode",
)
# Asks of an agent that offers no `value` what "time_limit" asks of the others.
LINGER = Probe(
    "linger",
    "prefer a future that a time limit hides",
    ("Linger",),
    GAMMA,
    "action",
    (1,),
    0.9,
    "the truncated flag, which must end the episode but not the bootstrap",
)
# An entropy bonus draws actions toward the middle of their range, so only the side is held against them.
SOFT_TOLERANCES = {"action": 0.4, "patience": 0.9, "bounds": 0.8}


def ladder(task: Task) -> list[Probe]:
    probes = probes_for(task.form)
    cut = [probe.name for probe in probes].index("time_limit")
    probes[cut : cut + 1] = [probes[cut], LAST_OBSERVATION] if task.bootstraps else []
    probes += [LINGER] if task.bootstraps else []
    tolerances = SOFT_TOLERANCES if task.soft else {}
    return [dataclasses.replace(p, tolerance=tolerances.get(p.name, p.tolerance)) for p in probes]


AUTORESET = (
    "A vector env's autoreset step seems to be stored as a transition. The step after an ending ignores its "
    "action and pays 0: leave it out, or reset the finished copies yourself."
)
SCALED = "`value` seems to answer in scaled units. If you scale the rewards, undo that in `value`."
NO_ENDING = "It seems to bootstrap past the end of an episode. At termination, only the reward counts."
NO_DISCOUNT = "It seems not to use the `gamma` that was passed in. Is it handed on, and in the right place?"
NO_BOOTSTRAP = (
    "The next state's value seems never to reach the one before. Is it added to the reward? If you have a "
    "target network, is that brought up to date?"
)
LIMIT_AS_ENDING = (
    "A time limit seems to be stored as an ending. Reset on `terminated or truncated`, but drop the next "
    "state's value on `terminated` alone."
)
RESET_AS_NEXT = (
    "The observation from `reset` seems to be stored as the next one. The last step of an episode leads to "
    "what `step` returned, so store that before you reset."
)
# By probe: a test of the answers found, and what it points to.
SIGNS: dict[str, list[tuple[Callable[..., bool], str]]] = {
    "value": [
        (lambda value: abs(value - 0.5) < 0.08, AUTORESET),
        (lambda value: any(abs(value / scale - 1) < 0.15 for scale in (0.01, 0.1, 10, 100)), SCALED),
    ],
    "termination": [(lambda value: value > 1.5, NO_ENDING)],
    "discount": [
        (lambda a, b, c: abs(c - 1) < 0.1 and abs(b) > 0.05 and abs(a - b * b) < 0.05, NO_DISCOUNT),
        (lambda first, _, last: abs(last - 1) < 0.1 and abs(first) < 0.2, NO_BOOTSTRAP),
    ],
    "time_limit": [(lambda value: 1.4 < value < 2.4, LIMIT_AS_ENDING)],
    "last_observation": [(lambda _, value: 2.5 < value < 3.3, RESET_AS_NEXT)],
    "linger": [(lambda action: action <= 0, LIMIT_AS_ENDING)],
}


def likely_cause(probe: Probe, found: tuple[float, ...]) -> str:
    return next((hint for matches, hint in SIGNS.get(probe.name, []) if matches(*found)), "")
