"""The probes in order. Each asks for one ability more than those before it."""

import dataclasses
from typing import Literal

GAMMA = 0.75  # small, so that values settle quickly; not 0.5, which is also 1 - gamma


@dataclasses.dataclass(frozen=True)
class Probe:
    name: str
    ability: str  # completes "the agent can ..."
    tasks: tuple[str, ...]  # classes of envs.probes; one agent is trained on each, from the same seed
    gamma: float
    asks: Literal["value", "action"]
    expected: tuple[float, ...]  # for each task, for its first states; actions are in the continuous form
    tolerance: float
    look_at: str
    continuous_only: bool = False


PROBES = (
    Probe(
        "value",
        "fit a constant value",
        ("Constant",),
        0.0,
        "value",
        (1,),
        0.1,
        "the value loss and its optimiser (is the step taken, on these weights?), and any scaling of rewards "
        "that value() does not undo",
    ),
    Probe(
        "observation",
        "tell two states apart",
        ("Observation",),
        0.0,
        "value",
        (-1, 1),
        0.2,
        "whether each observation meets its own reward: an index that is off by one, an array that is "
        "reused, or [B,1] broadcast against [B] in the loss",
    ),
    Probe(
        "termination",
        "stop at the end of an episode",
        ("Constant",),
        GAMMA,
        "value",
        (1,),
        0.1,
        "the terminated flag, from the env through the buffer to the target",
    ),
    Probe(
        "discount",
        "carry a reward back in time",
        ("Delay",),
        GAMMA,
        "value",
        (GAMMA**2, GAMMA, 1),
        0.1,
        "the gamma * V(s') term: the discount, which observation it is given, and the target network's "
        "update",
    ),
    Probe(
        "time_limit",
        "look past a time limit",
        ("TimeLimit",),
        GAMMA,
        "value",
        (1 / (1 - GAMMA),),
        0.4,
        "the truncated flag, which must end the episode but not the bootstrap",
    ),
    Probe(
        "action",
        "prefer the action that pays",
        ("Left", "Right"),  # both, since an agent that learns nothing gets one of them right by luck
        0.0,
        "action",
        (-0.5, 0.5),
        0.25,
        "the sign of the policy's loss, whether its gradient reaches the weights, whether the stored "
        "action is the one taken, and exploration",
    ),
    Probe(
        "context",
        "act on what it sees",
        ("Context",),
        0.0,
        "action",
        (-0.5, 0.5),
        0.45,  # the probe before tests the aim; no single action can pass this one
        "the policy's input, and whether observations, actions and advantages stay in line when batched",
    ),
    Probe(
        "patience",
        "wait for a larger reward",
        ("Patience",),
        GAMMA,
        "action",
        (1,),
        0.75,
        "what each action is credited with: the returns-to-go, the advantages or the next state's value",
    ),
    Probe(
        "bounds",
        "reach an action outside [-1, 1]",
        ("Bounds",),
        0.0,
        "action",
        (5,),
        0.5,
        "the mapping from the network's output to the action space, and which of the two is stored",
        continuous_only=True,
    ),
)


def probes_for(form: str) -> list[Probe]:
    return [probe for probe in PROBES if form == "continuous" or not probe.continuous_only]
