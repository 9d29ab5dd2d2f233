"""The frame of every explorer: controls, one picture that is redrawn, and a sentence about it."""

import base64
import html
import traceback
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import torch
from IPython.display import DisplayHandle, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from rlcourse.explore.accessibility import describer
from rlcourse.explore.reopening import survive_reopening
from rlcourse.explore.stand_in import show_stand_in
from rlcourse.plots.canvas import Canvas
from rlcourse.plots.style import styled
from rlcourse.training.seeding import seeded

SIZE = (8.4, 3.2)
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Explorer(widgets.VBox):
    """`prepare(figure)` draws what never changes. `draw(figure, **values)` adds the rest -> a caption."""

    children: Any

    def __init__(
        self,
        prepare: Callable[[Figure], object],
        draw: Callable[..., str],
        size: tuple[float, float] = SIZE,
        **controls: widgets.ValueWidget,
    ) -> None:
        self.controls, self.prepare, self.draw = controls, prepare, draw
        self.canvas = Canvas(size)
        with styled():
            prepare(self.canvas.figure)
            titles = "; ".join(ax.get_title("left") or ax.get_title() for ax in self.canvas.figure.axes)
        self._alt, self._width, self._stand_in = f"Chart: {titles}.", size[0] * 100, DisplayHandle()
        self.image = widgets.Image(format="png", layout={"width": f"{self._width}px", "max_width": "100%"})
        self.caption = widgets.HTML(layout={"max_width": f"{self._width}px"})
        self.error = widgets.HTML()
        self.row = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([self.row, self.image, self.caption, self.error, describer(self._alt)])
        self.add_class("rlcourse-explorer")
        survive_reopening()
        for control in controls.values():
            control.observe(self.redraw, "value")
        self.redraw()

    def redraw(self, change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        try:
            # The same random numbers each time, so that only the control changes the picture.
            with seeded(0), torch.enable_grad(), self.canvas.frame():
                words = self.draw(self.canvas.figure, **values)
            self.image.value = self.canvas.png()
        except Exception:  # Jupyter would send it to a log that nobody has open
            self.show_error(traceback.format_exc())
        else:
            self.caption.value = f'<div role="status" style="line-height:1.5">{html.escape(words)}</div>'
            self.error.value = ""

    def show_error(self, text: str) -> None:
        self.error.value = f'<pre role="alert" style="line-height:1.3">{html.escape(text)}</pre>'

    def _saved_picture(self) -> bytes:
        """What a viewer that has no kernel shows in the explorer's place, as a PNG."""
        return self.image.value

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The widget and its picture. ipywidgets 7, which Colab has, has no such method to extend."""
        picture = base64.b64encode(self._saved_picture()).decode()
        return {WIDGET_VIEW: self.get_view_spec(), "image/png": picture, "text/plain": "<explorer>"}

    def _ipython_display_(self) -> None:
        if self.comm is not None:  # or it has been closed
            display(self._repr_mimebundle_(), raw=True)
            self._show_stand_in()

    def _show_stand_in(self, update: bool = False) -> None:
        show_stand_in(self._stand_in, self._saved_picture(), self._alt, self._width, update=update)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def panels(figure: Figure, *settings: dict[str, Any]) -> list[Axes]:
    """Axes side by side, with fixed limits: the background is then drawn only once."""
    share, margin = 0.975 / len(settings), 0.078
    axes = [
        figure.add_axes((i * share + margin, 0.16, share - margin, 0.73), autoscale_on=False, **each)
        for i, each in enumerate(settings)
    ]
    for ax, each in zip(axes, settings):
        ax.locator_params("x", nbins=5, integer=each["xlim"][1] > 2)
    return axes


def key(ax: Axes, colours: dict[str, str], **place: Any) -> Legend:
    """A legend for lines that each frame draws anew."""
    lines = [ax.plot([], color=colour, label=name)[0] for name, colour in colours.items()]
    return ax.legend(handles=lines, **place)
