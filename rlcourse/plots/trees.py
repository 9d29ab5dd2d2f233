"""A game's search tree, and its boards."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rlcourse.games.tree import Node
from rlcourse.plots.style import BLUE, GREY, INK, RED, axes_or_new, styled


def search_tree(root: Node, title: str = "", ax: Axes | None = None) -> None:
    """Draw the tree of `games.search`. A line's width is its visits, and the root's moves are numbered.

    A square is an ended game: blue if the player at the root won it, red if they lost, and grey for a draw.
    """
    nodes: list[tuple[float, int, Node]] = []
    edges, widths, labels = [], [], {}

    def place(node: Node, depth: int, left: int) -> tuple[float, int]:
        """Each leaf takes one column -> this node's place, and the next free column."""
        below = {}
        for move, child in sorted(node.children.items()):
            below[move], left = place(child, depth + 1, left)
        x = float(np.mean(list(below.values()))) if below else left
        for move, child_x in below.items():
            edges.append([(x, -depth), (child_x, -depth - 1)])
            widths.append(0.5 + 6 * node.visits[move] / root.visits.sum())
        if node is root:
            labels.update(below)
        nodes.append((x, depth, node))
        return x, left + (not below)

    _, columns = place(root, 0, 0)
    deepest = max(4, *(depth for _, depth, _ in nodes))
    with styled():
        ax = axes_or_new(ax)
        # The same frame for every tree, so that an explorer can draw its background once.
        ax.set(xlim=(0, 1), ylim=(-1.06, 0.06))
        ax.set_axis_off()
        if title:
            ax.set_title(title)

        def scaled(points: list) -> np.ndarray:
            return np.asarray((np.reshape(points, (-1, 2)) + (1, 0)) / (columns + 1, deepest))

        ax.add_collection(LineCollection([*map(scaled, edges)], linewidths=widths, colors="#B5B5B5"))
        going = scaled([(x, -depth) for x, depth, node in nodes if not node.over])
        ax.plot(*going.T, "o", color=INK, markersize=3)
        for sign, colour in ((1, BLUE), (-1, RED), (0, GREY)):
            ended = [(x, -d) for x, d, node in nodes if node.over and np.sign(node.value) * (-1) ** d == sign]
            ax.plot(*scaled(ended).T, "s", color=colour, markersize=6)
        for move, x in labels.items():
            ax.annotate(str(move), scaled([x, -1])[0], (0, 5), textcoords="offset points", ha="center")


def board(cells: np.ndarray, title: str = "", ax: Axes | None = None) -> None:
    """Draw a small board [rows,columns]: X for 1, O for -1, and each empty cell's number."""
    with styled():
        ax = axes_or_new(ax, (2, 2))
        rows, columns = np.shape(cells)
        ax.set(xlim=(0, columns), ylim=(rows, 0), aspect="equal", title=title)
        ax.set_axis_off()
        ax.hlines(range(1, rows), 0, columns, color=GREY)
        ax.vlines(range(1, columns), 0, rows, color=GREY)
        for index, cell in enumerate(np.ravel(cells)):
            words, colour = {1: ("X", BLUE), -1: ("O", RED)}.get(cell, (str(index), GREY))
            place = index % columns + 0.5, index // columns + 0.5
            ax.text(*place, words, color=colour, size=20 if cell else 10, ha="center", va="center")
