"""Diagrams for the tour."""

import textwrap

from rlcourse.catalogue import NEEDS, PARTS, ROUTES
from rlcourse.plots.style import GREY
from tools.diagrams.kit import Diagram


def loop() -> Diagram:
    d = Diagram(2.5)
    d.box(1.7, 1.25, "Agent\nits policy picks an action", "learned", (2.3, 0.8))
    d.box(6.3, 1.25, "Environment\nits rules say what follows", "world", (2.3, 0.8))
    d.route((1.7, 1.65), (1.7, 2.05), (6.3, 2.05), (6.3, 1.65))
    d.route((6.3, 0.85), (6.3, 0.45), (1.7, 0.45), (1.7, 0.85))
    d.text(4, 2.25, "action $a$")
    d.note(4, 1.87, '"push left"')
    d.text(4, 0.25, "reward $r$, and the next state $s'$")
    d.note(4, 0.63, '"1 point, and the pole now leans 2°"')
    return d


def one_episode() -> Diagram:
    d = Diagram(2.15)
    states = [d.state(0.6 + 1.75 * t, 1.25, f"$s_{t}$") for t in range(4)]
    for t, push in enumerate(["left", "left", "right"]):
        x = 0.6 + 1.75 * t
        action = d.action(x + 0.75, 1.25)
        d.arrow(states[t], action)
        d.arrow(action, states[t + 1])
        d.text(x + 0.75, 1.55, f"$a_{t}$: {push}")
        d.text(x + 1.15, 1.0, f"$r_{t} = 1$")
    d.note(0.6, 1.8, "the start")
    d.note(5.85, 1.8, "the pole\nhas fallen")
    d.ax.plot([0.6, 0.6, 2.35, 2.35], [0.75, 0.62, 0.62, 0.75], color=GREY, linewidth=1)
    d.note(1.48, 0.4, "one step")
    d.box(7.1, 1.25, "return\n1 + 1 + 1 = 3", size=(1.4, 0.7))
    return d


def course_map() -> Diagram:
    """A row for each part. A lesson has the colour of the first route that holds it."""
    gap, kinds = 0.68, {"ppo": "learned", "language": "data", "robotics": "world"}
    d = Diagram(gap * len(PARTS) + 0.95)
    for row, part in enumerate(PARTS):
        y, before = d.height - 0.45 - gap * row, None
        d.title(0.15, y, textwrap.fill(part.title, 11), ha="left", size=10)
        for column, lesson in enumerate(part.lessons):
            x, needs = 2.0 + 1.7 * column, NEEDS[lesson.number]
            kind = next((kinds[name] for name in kinds if lesson.number in ROUTES[name].numbers), "plain")
            box = d.box(x, y, "", kind, (1.48, 0.52))
            name = f"{lesson.number} {lesson.title}"
            d.text(x, y + 0.1, name, size=min(10, 178 / len(name)))
            d.note(x, y - 0.12, f"needs {', '.join(map(str, needs))}" if needs else "start here", size=8.5)
            if before and lesson.number - 1 in needs:
                d.arrow(before, box)
            before = box
    key = {
        "ppo": "the short road to PPO",
        "language": "add for language models",
        "robotics": "add for robotics",
    }
    for column, (name, words) in enumerate(key.items()):
        d.box(1.6 + 2.4 * column, 0.38, words, kinds[name], (2.2, 0.34))
    return d
