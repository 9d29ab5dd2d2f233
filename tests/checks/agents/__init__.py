"""Right agents that are built quite unlike those in rlcourse.minimal, and bugs to plant in those."""

import dataclasses
import importlib

from rlcourse.checks.stages import altered
from tests.checks.agents import tables_and_values as values
from tests.checks.agents import with_policies as policies


def minimal(name):
    return importlib.import_module(f"rlcourse.minimal.{name}")


def from_the_library(name):
    library = importlib.import_module(f"rlcourse.algorithms.{name}")

    def train(env_id, gamma, steps, seed):
        changes = {
            "dqn": {
                "num_envs": 4,
                "warmup_steps": 200,
                "validate_every": 2_000 if "Cart" in env_id else None,
            },
            "sac": {"num_envs": 2, "warmup_steps": 200, "critic_learning_rate": 5e-3},
        }.get(name, {})
        config = dataclasses.replace(library.Config(), gamma=gamma, steps=steps, **changes)
        return library.train(env_id, config, seed=seed, watch=[]).agent

    return train


RIGHT = {
    "q_learning": {"a dict, falling epsilon": values.q_dict, "no value()": values.q_without_value},
    "dqn": {"arrays, double, soft target": values.double_dqn, "keeps its best": values.best_dqn},
    "reinforce": {"a learned baseline": policies.reinforce_with_baseline},
    "ppo": {"masks the autoreset": policies.masked_ppo, "one env, no value()": policies.one_env_ppo},
    "sac": {"a fixed temperature": policies.fixed_sac},
}
for _name, _styles in RIGHT.items():
    _styles["minimal"] = minimal(_name).train
    if _name != "reinforce":  # the library's agent has a value() that only raises
        _styles["the library's"] = from_the_library(_name)

STORE = "        buffer.add(state, action, REWARD_SCALE * reward, next_state, terminated)"
RESET_FIRST = "        next_state = env.reset()[0] if terminated or truncated else next_state\n"
MOVE_ON = "state = env.reset()[0] if terminated or truncated else next_state"
ROW = "            rows.append((self.states, actions, rewards, next_states, terminated, truncated))\n"
RESET_SOME = 'self.envs.reset(options={"reset_mask": ended})[0] if ended.any() else next_states'
# By agent and name: the words that the verdict must hold, and then each (old, new) in the file's source.
BUGS = {
    "q_learning": {
        "limit as ending": (
            "time limit seems",
            ("next_state, terminated, gamma)", "next_state, terminated or truncated, gamma)"),
        ),
        "no ending": ("past the end", ("reward if terminated else ", "")),
        "own gamma": ("not to use the `gamma`", ("gamma * self", "0.99 * self")),
        "worst action": ("prefer the action", ("argmax", "argmin")),
        "never explores": ("cannot", ("rng.random() < epsilon", "False"), ("rng.choice(best)", "best[0]")),
        "limit as ending, no value()": (
            "time limit seems",
            ("next_state, terminated, gamma)", "next_state, terminated or truncated, gamma)"),
            ("value(", "best("),
        ),
        "never counts": ("never ends", ("played += ", "played = ")),
        "never resets": (
            "stepped again",
            ("state, _ = env.reset()\n    length", "state = getattr(env.unwrapped, 'state', 36)\n    length"),
        ),
    },
    "dqn": {
        "limit as ending": (
            "time limit seems",
            (STORE, STORE.replace("terminated", "terminated or truncated")),
        ),
        "reset as next": ("from `reset`", (MOVE_ON, "state = next_state"), (STORE, RESET_FIRST + STORE)),
        "scaled value": ("scaled units", (" / REWARD_SCALE", "")),
        "target never follows": ("never to reach", ("step % COPY_EVERY == 0", "step == 300")),
        "broadcast": ("tell two states apart", (".squeeze(1)", "")),
        "no ending": ("past the end", ("torch.where(terminated, 0.0, next_values)", "next_values")),
    },
    "reinforce": {
        "wrong sign": ("prefer the action", ("loss = -", "loss = ")),
        "own reward alone": ("wait for a larger", ("gamma * to_go", "0 * to_go")),
        "states out of order": (
            "act on what it sees",
            ("policy(torch.cat(states))", "policy(torch.cat(states).flip(0))"),
        ),
    },
    "ppo": {
        "limit as ending": ("time limit seems", ("where(terminated, ", "where(terminated | truncated, ")),
        "autoreset stored": (
            "autoreset",
            (', vector_kwargs={"autoreset_mode": "Disabled"}', ""),
            (RESET_SOME, "next_states"),
        ),
        "reset as next": ("from `reset`", ('"Disabled"', '"SameStep"'), (RESET_SOME, "next_states")),
        "shuffled apart": (
            "tell two states apart",
            ("column[rows]", "column[rows[torch.randperm(len(rows))]]"),
        ),
        "standardised labels": (
            "cannot",
            ("advantages, labels))", "advantages, advantages + critic(states)))"),
        ),
        "wrong sign": ("prefer the action", ("-gains", "gains")),
    },
    "sac": {
        "limit as ending": (
            "time limit seems",
            ("next_state.copy(), terminated)", "next_state.copy(), terminated or truncated)"),
        ),
        "no ending": ("past the end", ("torch.where(terminated, 0.0, next_values)", "next_values")),
        "no gradient through the draw": ("prefer the action", ("bell.rsample()", "bell.sample()")),
        "acts in its own units": (
            "outside [-1, 1]",
            (
                "self.low + (actions[0].detach().numpy() + 1) / 2 * (self.high - self.low)",
                "actions[0].detach().numpy()",
            ),
        ),
    },
}


def planted(name, bug):
    """-> the buggy train, and the words that its verdict must hold."""
    words, *changes = BUGS[name][bug]
    return altered(minimal(name), *changes).train, words
