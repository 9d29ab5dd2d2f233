"""Diagrams for lessons 16 to 18."""

from tools.diagrams.kit import Diagram


def pixel_pipeline() -> Diagram:
    d = Diagram(2.9)
    size = (1.35, 0.8)
    game = d.box(0.9, 2.0, "the game\n[2,16,16,3]", "world", size)
    buffer = d.box(0.9, 0.7, "replay buffer\nbytes, 0 to 255", "data", size)
    floats = d.box(2.7, 1.35, "divide by 255\n[6,16,16]", "plain", (1.25, 0.8))
    first = d.box(4.2, 1.35, "16 filters\n[16,7,7]", "learned", (1.1, 0.8))
    second = d.box(5.6, 1.35, "16 filters\n[16,5,5]", "learned", (1.1, 0.8))
    head = d.box(7.15, 1.35, "400 to 128\nto 3 Q-values", "learned", size)
    d.chain(game, buffer, floats, first, second, head)
    d.arrow(game, floats)
    d.note(1.95, 2.0, "to act")
    d.note(2.05, 0.65, "to learn")
    d.note(4.2, 0.65, "4 by 4,\nstride 2")
    d.note(5.6, 0.65, "3 by 3,\nstride 1")
    d.title(4.9, 2.1, "The encoder")
    d.title(7.15, 2.1, "As in lesson 4")
    return d


def sliding_filter() -> Diagram:
    d = Diagram(2.6)

    def table(left: float, rows: list[list[int]], title: str, kinds: dict[tuple[int, int], str]) -> None:
        top = 1.1 + 0.22 * (len(rows) - 1)
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                d.cell(left + 0.44 * j, top - 0.44 * i, str(value), kinds.get((i, j), "plain"), (0.44, 0.44))
        d.title(left + 0.22 * (len(rows[0]) - 1), 2.3, title)

    corner = [(0, 0), (0, 1), (1, 0), (1, 1)]
    table(
        0.7, [[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]], "A ball", dict.fromkeys(corner, "data")
    )
    table(3.7, [[1, 1], [1, 1]], "A filter", dict.fromkeys(corner, "learned"))
    table(6.1, [[1, 2, 1], [2, 4, 2], [1, 2, 1]], "Its responses", {(0, 0): "data"})
    d.arrow((2.4, 1.1), (3.3, 1.1))
    d.arrow((4.55, 1.1), (5.7, 1.1))
    d.note(2.85, 1.45, "multiply\na patch")
    d.note(5.1, 1.45, "add up,\nand slide on")
    return d


def corridor_sign() -> Diagram:
    d = Diagram(2.5)
    d.cell(0.8, 1.25, "sign:\nleft", "data", (0.8, 0.7))
    for step in range(1, 6):
        d.cell(0.8 + 0.8 * step, 1.25, "..." if step == 3 else "", "plain", (0.8, 0.7))
    fork = d.cell(5.6, 1.25, "fork", "plain", (0.8, 0.7))
    d.arrow(fork, d.box(7.1, 1.95, "left pays 1", "world", (1.3, 0.5)))
    d.arrow(fork, d.box(7.1, 0.55, "right pays 0", "loss", (1.3, 0.5)))
    d.arrow((1.3, 1.9), (5.1, 1.9))
    d.note(3.2, 2.1, "ten steps")
    d.note(0.8, 0.55, "seen once")
    d.note(3.2, 0.55, "random wallpaper")
    d.note(5.5, 0.5, "looks the same\nfor either sign")
    return d


def unrolled_memory() -> Diagram:
    d = Diagram(3.5)
    cells = []
    for step, seen in enumerate(["sign", "wall", "fork", "new sign"]):
        x = 1.5 + 1.6 * step + 0.8 * (step == 3)
        cells.append(d.box(x, 1.65, "GRU", "learned", (0.8, 0.55)))
        d.chain(
            d.box(x, 0.65, seen, "world", (0.95, 0.45)),
            cells[-1],
            d.box(x, 2.75, "actor,\ncritic", "learned", (0.95, 0.55)),
        )
    d.chain(d.cell(0.45, 1.65, "0", "plain"), *cells[:3])
    d.arrow(d.cell(6.1, 1.65, "0", "plain"), cells[3])
    for step in range(2):
        d.text(2.3 + 1.6 * step, 1.45, f"$h_{step}$")
        d.arrow((2.75 + 1.6 * step, 1.85), (1.85 + 1.6 * step, 1.85), "gradient")
    d.arrow((4.45, 2.45), (4.45, 1.95), "gradient")
    d.ax.plot([5.5, 5.5], [0.35, 3.1], color="#999999", linestyle=":", linewidth=1.2)
    d.note(5.5, 3.27, "the episode ends: nothing crosses")
    d.note(3.1, 0.18, "The same weights at every step. The dashed arrows are the gradient.")
    return d


def shuffling_envs() -> Diagram:
    d = Diagram(2.6)
    steps = {(0, 1), (0, 4), (1, 2), (2, 0), (2, 5), (3, 3)}
    for left, title in [(0.9, "PPO: any steps"), (4.9, "With a memory: whole rows")]:
        d.title(left + 1.25, 2.35, title)
        for env in range(4):
            for step in range(6):
                chosen = (env, step) in steps if left < 4 else env == 1
                d.cell(left + 0.5 * step, 1.85 - 0.4 * env, "x" * chosen, "data" if chosen else "plain")
        d.note(left + 1.25, 0.25, "time runs along each row")
    d.arrow(d.cell(4.1, 1.45, "$h$", "frozen", (0.35, 0.35)), (4.65, 1.45))
    return d


def deep_sea() -> Diagram:
    d = Diagram(3.1)
    places = {
        (row, column): d.state(
            2.4 + 0.9 * column,
            2.7 - 0.58 * row,
            "1" * (column == 4),
            "data" if column == 4 else "world",
            0.16,
        )
        for row in range(5)
        for column in range(row + 1)
    }
    for (row, column), place in places.items():
        if row < 4:
            d.arrow(place, places[row + 1, column + 1], "flow" if row == column else "branch")
            d.arrow(place, places[row + 1, max(column - 1, 0)], "branch")
    d.note(2.05, 2.7, "start", ha="right")
    d.note(2.05, 1.5, "left is free", ha="right")
    d.note(4.6, 2.05, "right costs a little,\nand only this path pays", ha="left")
    d.note(6.3, 0.38, "the treasure", ha="left")
    return d


def bonus_places() -> Diagram:
    d = Diagram(3.2)
    acting = d.box(1.3, 2.4, "act on\n$Q + b$", "plain", (1.5, 0.7))
    world = d.box(4.0, 2.4, "environment", "world", (1.5, 0.7))
    buffer = d.box(6.7, 2.4, "replay buffer\nreal rewards only", "data", (1.7, 0.7))
    bonus = d.box(1.3, 0.7, "bonus $b$\ncounts, or a student", "learned", (1.9, 0.7))
    label = d.box(6.4, 0.7, "the label\n$r + \\gamma\\,\\max\\,(\\bar Q + b)$", "loss", (2.3, 0.7))
    d.chain(acting, world, buffer)
    d.arrow((6.7, 2.05), (6.7, 1.05))
    d.arrow((1.05, 1.05), (1.05, 2.05))
    d.arrow((1.55, 2.05), (1.55, 1.05), "copy")
    d.arrow(bonus, label)
    d.note(0.95, 1.55, "asked", ha="right")
    d.note(1.65, 1.55, "told of each\nreal step", ha="left")
    d.note(3.75, 0.5, "asked afresh, for every batch")
    return d
