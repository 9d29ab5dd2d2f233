"""Playing a board game against an agent, which shows what it thought at each of its moves."""

import functools
import html
import io
import math
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from rlcourse.explore.explorer import Explorer, key, panels
from rlcourse.explore.sliders import Slider
from rlcourse.games.agent import GameAgent
from rlcourse.games.boards import InARow
from rlcourse.games.forest import Thoughts, best_moves
from rlcourse.plots.canvas import Canvas
from rlcourse.plots.style import BLUE, GREY, ORANGE

SIMULATIONS = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000]
SIZE, CELL, LINE = (8.4, 2.6), 0.44, 0.2  # the charts, a cell's side and a line of text, in inches
STYLE = """
.rlcourse-board button { width: auto; height: 44px; margin: 0; padding: 0; font-size: 12px; color: #595959;
  background: #F4F4F4; border: 1px solid #8C8C8C }
.rlcourse-board button:focus { outline: 3px solid #E69F00 !important; outline-offset: -3px }
.rlcourse-board button.rlcourse-yours { background: #0072B2; font-size: 22px; color: white }
.rlcourse-board button.rlcourse-theirs { background: #B34D00; font-size: 22px; color: white }
.rlcourse-board button.rlcourse-latest { border: 4px solid black }
.rlcourse-thoughts td, .rlcourse-thoughts th { padding: 0 .5em; text-align: right; line-height: 1.5 }
"""
# One stop for Tab, arrow keys within the board, and JupyterLab's own shortcuts switched off there.
SCRIPT = """
const explorer = this.closest('.rlcourse-explorer'), columns = Number(this.dataset.columns);
const cells = () => [...explorer.querySelectorAll('.rlcourse-board button')];
const describe = () => cells().forEach((cell, index) => {
  cell.dataset.lmSuppressShortcuts = 'true';
  cell.setAttribute('aria-label', cell.title);
  cell.tabIndex = index === (explorer.place ?? 0) ? 0 : -1;
});
const follow = ({target}) => {
  if (cells().includes(target)) { explorer.place = cells().indexOf(target); describe(); }
};
explorer.removeEventListener('focusin', explorer.follow);
explorer.addEventListener('focusin', explorer.follow = follow);
explorer.onkeydown = (event) => {
  const index = cells().indexOf(event.target);
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns}[event.key];
  if (index < 0 || !step) return;
  event.preventDefault();
  cells()[index + step]?.focus();
};
this.observer?.disconnect();
this.observer = new MutationObserver(describe);
this.observer.observe(explorer, {subtree: true, childList: true, attributeFilter: ['title']});
describe();
"""


def play(agent: GameAgent) -> "Board":
    """A board on which to play an `alphazero` agent. Click a cell, or use the arrow keys and Enter."""
    if not isinstance(agent, GameAgent):
        raise TypeError(f'play needs an agent such as alphazero.train("tic-tac-toe").agent, not {agent!r}.')
    return Board(agent)


class Board(Explorer):
    """`board` is always as you see it, unless the game has ended on your move. `cells` are its buttons."""

    def __init__(self, agent: GameAgent) -> None:
        self.agent, self.rules = agent, agent.rules
        # A subclass may give its cells and moves other meanings, so it gets a button for each move.
        self.grid = agent.game if type(agent.game) is InARow else None
        count = self.rules.start.size if self.grid else self.rules.moves
        self._columns = columns = self.grid.columns if self.grid else min(count, 12)
        self.cells = [widgets.Button(layout={"width": "auto", "height": "44px"}) for _ in range(count)]
        for index, cell in enumerate(self.cells):
            cell.on_click(functools.partial(self._guarded, self._choose, index))
        self.starts = [widgets.Button(description=words) for words in ("New: I start", "New: it starts")]
        for agent_starts, button in enumerate(self.starts):
            button.on_click(functools.partial(self._guarded, self._begin, bool(agent_starts)))
        self.position, self.table = (
            widgets.HTML(),
            widgets.HTML(layout={"max_width": "100%", "overflow": "auto"}),
        )

        usual = agent.config.playing_simulations
        self.simulations = Slider("simulations", usual, sorted({*SIMULATIONS, usual}), 1)
        self._begin(agent_starts=True)  # so that there is something to see
        super().__init__(self._prepare, self._draw, SIZE, simulations=self.simulations)
        self.simulations.unobserve(self.redraw, "value")  # it changes the next move, and not the last
        self._alt = f"A game board. {self._alt}"  # for the saved picture

        board = widgets.GridBox(self.cells, layout={"grid_template_columns": f"repeat({columns}, 44px)"})
        board.add_class("rlcourse-board")
        script = f'<style data-columns="{columns}" onload="{html.escape(SCRIPT)}">{STYLE}</style>'
        self.row.children = [*self.starts, self.simulations]
        _, image, caption, *rest = self.children
        unseen = widgets.HTML(script, layout={"display": "none"})
        self.children = [self.row, self.position, board, caption, image, self.table, *rest, unseen]

    def _guarded(self, action: Any, argument: Any, button: widgets.Button) -> None:
        """If the agent fails or is stopped as it thinks, the game stays as it was before the click."""
        before = dict(vars(self))
        try:
            action(argument)
        except (Exception, KeyboardInterrupt) as error:  # Jupyter would send it to a log that nobody has open
            self.__dict__.update(before)
            self.show_error(f"That move was taken back, because of {error!r}")
        else:
            self.redraw()

    def _begin(self, agent_starts: bool) -> None:
        self.board, self.yours, self.latest = self.rules.start, not agent_starts, -1
        self.over, self.news = False, ""
        self.history: list[Thoughts] = []
        if agent_starts:
            self._reply()

    def _choose(self, index: int) -> None:
        move = index % self.grid.columns if self.grid and self.grid.gravity else index
        if self.over:
            self.news = "This game is over. Start a new one."
        elif not self.rules.legal(self.board[None])[0, move]:
            self.news = f"Move {move} is not legal here. Choose another."
        else:
            self._make(move, f"You played {move}.")
            if not self.over:
                self._reply()

    def _reply(self) -> None:
        thoughts = self.agent.think(self.board, self.simulations.value)
        self.history = [*self.history, thoughts]
        move = int(best_moves(thoughts))
        self._make(
            move, f"{self.news} It played {move}, and expected a result of {thoughts.value:+.2f} for itself."
        )

    def _make(self, move: int, news: str) -> None:
        before, self.board = self.board, self.rules.play(self.board[None], np.array([move]))[0]
        self.yours, self.latest = not self.yours, int((abs(self.board) != abs(before)).argmax())
        result = self.rules.results(self.board[None])[0] * (1 if self.yours else -1)
        self.over = not np.isnan(result)
        ending = "You win." if result > 0 else "It wins." if result < 0 else "A draw."
        self.news = f"{news} {ending}" if self.over else news

    def _prepare(self, figure: Figure) -> None:
        moves = {"xlim": (-0.6, self.rules.moves - 0.4), "xlabel": "move"}
        shares, values = panels(
            figure,
            {**moves, "ylim": (0, 1.2), "title": "Its last choice"},
            {**moves, "ylim": (-1.1, 1.1), "title": "What each move was worth to it"},
        )
        for ax in (shares, values):
            ax.set_position((ax.get_position().x0, 0.2, ax.get_position().width, 0.68))
            ax.set_xticks(range(0, self.rules.moves, 1 + self.rules.moves // 13))
        values.axhline(0, color=GREY, linewidth=1)
        key(shares, {"prior": ORANGE, "share of visits": BLUE}, loc="upper center", ncols=2)

    def _draw(self, figure: Figure, simulations: int) -> str:
        self._show_board()
        self.table.value = _table(self.history) if self.history else ""
        if self.history:
            last, (shares, values) = self.history[-1], figure.axes
            moves, tried = np.arange(self.rules.moves), last.visits > 0
            shares.bar(moves - 0.2, last.priors, 0.4, color=ORANGE)
            shares.bar(moves + 0.2, last.visits / max(last.visits.sum(), 1), 0.4, color=BLUE)
            values.plot(moves[tried], last.values[tried], "o", color=BLUE)
        return self._words()

    def _words(self) -> str:
        return f"{self.news} {'' if self.over else 'Your move.'}".strip()

    def _saved_picture(self) -> bytes:
        """The board is made of buttons, so a viewer that has no kernel needs a drawing of it."""
        heading = "You are X." if self.grid else f"The board:\n{self.board}"
        labels = [cell.description for cell in self.cells]
        return _stacked(_drawn_board(heading, labels, self._columns, self._words()), self.image.value)

    def _show_board(self) -> None:
        if self.grid is None:
            viewer = "you see it" if self.yours else "the agent sees it"
            self.position.value = f'The board, as {viewer}:<pre style="line-height:1.3">{self.board}</pre>'
            for move, cell in enumerate(self.cells):
                cell.description, cell.tooltip = str(move), f"move {move}"
            return
        marks = (self.board if self.yours else -self.board).ravel()
        self.position.value = "You are X. Click a cell, or Tab to the board and use the arrow keys and Enter."
        for index, (cell, mark) in enumerate(zip(self.cells, marks)):
            row, column = divmod(index, self.grid.columns)
            move = column if self.grid.gravity else index
            cell.description = [str(move), "X", "O"][mark]
            cell.tooltip = f"move {move}, row {row}: {['empty', 'yours', 'taken by the agent'][mark]}"
            for name, on in {
                "yours": mark == 1,
                "theirs": mark == -1,
                "latest": index == self.latest,
            }.items():
                (cell.add_class if on else cell.remove_class)(f"rlcourse-{name}")


def _drawn_board(heading: str, labels: list[str], columns: int, words: str) -> bytes:
    """A square for each label, in the buttons' colours, between `heading` and `words` -> a PNG."""
    top = LINE * (heading.count("\n") + 2)
    bottom = top + CELL * math.ceil(len(labels) / columns)
    width, height = SIZE[0], bottom + 2 * LINE
    canvas = Canvas((width, height))
    ax = canvas.figure.add_axes((0, 0, 1, 1), xlim=(-0.1, width - 0.1), ylim=(height, 0))  # in inches
    ax.set_axis_off()
    with canvas.frame():
        ax.text(0, top - LINE / 2, heading, va="bottom", family="monospace" if "\n" in heading else None)
        ax.text(0, bottom + LINE, words, va="center")
        for index, label in enumerate(labels):
            x, y = CELL * (index % columns), top + CELL * (index // columns)
            fill = {"X": BLUE, "O": "#B34D00"}.get(label)
            ink = {"color": "white", "size": 16} if fill else {"color": "#595959", "size": 9}
            ax.add_patch(Rectangle((x, y), CELL, CELL, facecolor=fill or "#F4F4F4", edgecolor=GREY))
            ax.text(x + CELL / 2, y + CELL / 2, label, ink, ha="center", va="center")
    return canvas.png()


def _stacked(*pngs: bytes) -> bytes:
    """Pictures of one width, each above the next."""
    pixels = np.concatenate([Image.open(io.BytesIO(png)) for png in pngs])
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def _table(history: list[Thoughts]) -> str:
    last = history[-1]
    moves = np.flatnonzero(last.priors + last.visits)
    rows = {
        "move": [str(move) for move in moves],
        "prior": [f"{last.priors[move]:.2f}" for move in moves],
        "visits": [f"{last.visits[move]:.0f}" for move in moves],
        "value": [f"{last.values[move]:+.2f}" if last.visits[move] else "not tried" for move in moves],
    }
    body = "".join(
        f'<tr><th scope="row">{name}</th>{"".join(f"<td>{each}</td>" for each in row)}</tr>'
        for name, row in rows.items()
    )
    trend = ", ".join(f"{each.value:+.2f}" for each in history)
    return (
        f'<table class="rlcourse-thoughts">{body}</table><div style="line-height:1.5">Before searching, the '
        f"network guessed {last.guess:+.2f}. What it expected at each of its moves: {trend}.</div>"
    )
