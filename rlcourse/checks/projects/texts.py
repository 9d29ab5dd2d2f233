"""What the projects say alike about their last stage."""

import inspect


def with_contract(prompt: str, task: str, has_critic: bool = True) -> str:
    methods = (
        "`act(state)`, which gives the best action for one observation, and `value(state)`, which gives "
        "what the agent thinks that state is worth, as a number in the environment's own reward units"
        if has_critic
        else "`act(state)`, which gives the likeliest action for one observation"
    )
    return (
        f"{inspect.cleandoc(prompt)}\n\n"
        f"Return an object with {methods}. `state` comes just as the environment gives it. The check looks "
        "only at what that object does, so you may build it in any way that you like.\n\n"
        "It first trains your agent on **probes**: tiny tasks whose right answers are known, each of which "
        "needs one ability more than the last. They have their own sizes, so read those from the "
        "environment, and use the `gamma` and `steps` that you are given. Then it must "
        f"{task}. An unlucky agent gets two more tries, with new seeds and more steps."
    )
