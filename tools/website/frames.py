"""Explorers without a kernel: the real one draws every setting of its sliders, and the page flips through."""

import base64
import dataclasses
import html
import itertools
import json
import re
from pathlib import Path

from rlcourse import explore
from tools.notebooks import shrink_png

# They include each control's first value, and every value that a lesson says to try.
STOPS: dict[str, dict[str, list[float]]] = {
    "gamma": {
        "gamma": [0, 0.1, 0.2, 0.3, 0.4, 0.45, 0.49, 0.5, 0.51, 0.55, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1],
        "slip": [0, 0.1, 0.2, 0.3, 0.5],
    },
    "gradient_clipping": {
        "limit": [0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 14, 20, 30, 50, 100],
        "learning_rate": [0.05, 0.15, 0.3, 0.5],
    },
    "ppo_clipping": {"clip": [0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 1], "epochs": [1, 2, 5, 10, 20, 30]},
    "action_clipping": {
        "mean": [-3, -2, -1, -0.5, 0, 0.5, 0.8, 1, 1.5, 2, 2.5, 3],
        "std": [0.1, 0.25, 0.5, 1, 2],
    },
}


@dataclasses.dataclass
class Frames:
    """A frame is named by the places of its sliders, as in "13-0"."""

    name: str
    sliders: list[tuple[str, list[float], int]]  # the label, the stops, and the place to start at
    captions: dict[str, str]

    def html(self, root: str) -> str:
        """`root` leads from the page to the top of the site. static/explorer.js brings this to life."""
        first = "-".join(str(place) for _, _, place in self.sliders)
        controls = "".join(
            f'<label><span>{html.escape(label)}</span><output>{stops[place]:g}</output><input type="range" '
            f'max="{len(stops) - 1}" value="{place}" data-stops="{json.dumps(stops)}" '
            f'aria-label="{html.escape(label)}"></label>'
            for label, stops, place in self.sliders
        )
        return (
            f'<div class="explorer" data-captions="{html.escape(json.dumps(self.captions))}">'
            f'<div class="controls">{controls}</div>'
            f'<img src="{root}frames/{self.name}/{first}.png" alt="A chart, which the next line sums up.">'
            f'<div role="status">{html.escape(self.captions[first])}</div></div>'
        )


def record(name: str, folder: Path) -> Frames:
    explorer, stops = getattr(explore, name)(), STOPS[name]
    controls = [explorer.controls[key] for key in stops]
    sliders = [(each.description, row, row.index(each.value)) for each, row in zip(controls, stops.values())]
    frames = Frames(name, sliders, {})
    folder.mkdir(parents=True)
    for setting in itertools.product(*map(enumerate, stops.values())):
        for control, (_, value) in zip(controls, setting):
            control.value = value
        if explorer.error.value:
            raise RuntimeError(f"explore.{name} failed at {setting}: {explorer.error.value}")
        key = "-".join(str(place) for place, _ in setting)
        picture = shrink_png(base64.b64encode(explorer.image.value).decode())
        (folder / f"{key}.png").write_bytes(base64.b64decode(picture))
        frames.captions[key] = html.unescape(re.sub(r"<.*?>", "", explorer.caption.value))
    return frames
