"""The board on which a learner plays an agent, in Python and in real JupyterLab."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from rlcourse import explore
from rlcourse.algorithms import alphazero
from tests.games.own_games import Pile


def board_for(game, simulations=200):
    board = explore.play(alphazero.make_agent(game, alphazero.Config(playing_simulations=simulations)))
    board.starts[0].click()
    return board


def marks(board):
    return "".join(cell.description if cell.description in "XO" else "." for cell in board.cells)


def test_it_answers_a_move_shows_its_search_and_refuses_a_taken_cell():
    board = board_for("tic-tac-toe")
    board.cells[4].click()
    thoughts = board.agent.think([[0, 0, 0], [0, -1, 0], [0, 0, 0]])
    reply = thoughts.visits.argmax()
    assert marks(board).index("X") == 4 and thoughts.visits[marks(board).index("O")] == thoughts.visits.max()
    for shown in (
        f"{thoughts.priors[reply]:.2f}",
        f"{thoughts.visits[reply]:.0f}",
        f"{thoughts.values[reply]:+.2f}",
    ):
        assert f"<td>{shown}</td>" in board.table.value
    before = marks(board)
    for taken in "XO":
        board.cells[before.index(taken)].click()
        assert marks(board) == before and "not legal" in board.caption.value and not board.error.value


@pytest.mark.parametrize(("stones", "moves", "words"), [(5, [0, None], "You win."), (4, [0], "It wins.")])
def test_a_game_of_your_own_is_played_to_its_end(stones, moves, words):
    board = board_for(Pile(stones))
    for move in moves:
        board.cells[board.board.sum() - 1 if move is None else move].click()
    assert words in board.caption.value
    board.cells[0].click()
    assert "is over" in board.caption.value
    board.starts[1].click()
    assert board.board.any() and len(board.history) == 1


def test_a_mark_falls_down_its_column_and_a_full_one_is_refused():
    board = board_for("connect-four", simulations=0)
    board.cells[3].click()
    assert marks(board).index("X") == 38
    board.board = np.zeros((6, 7), np.int8)
    board.board[:, 0] = [1, -1] * 3
    board.cells[14].click()
    assert "Move 0 is not legal" in board.caption.value


def test_a_move_is_taken_back_if_the_agent_is_stopped():
    def stopped(*arguments):
        raise KeyboardInterrupt

    board = board_for("tic-tac-toe")
    board.agent.think = stopped
    board.cells[0].click()
    assert not board.board.any() and board.yours and "taken back" in board.error.value
    with pytest.raises(TypeError, match="needs an agent"):
        explore.play("tic-tac-toe")


@pytest.mark.parametrize(("game", "row"), [("tic-tac-toe", 0), ("connect-four", 5)])
def test_the_saved_picture_has_the_board_above_the_charts(game, row):
    board, stand_ins = board_for(game, simulations=0), []
    board.cells[2].click()
    saved = board._repr_mimebundle_()["image/png"]
    picture, charts = (
        np.array(Image.open(io.BytesIO(png))) for png in (base64.b64decode(saved), board.image.value)
    )
    assert np.array_equal(picture[-len(charts) :], charts)
    y, x = np.nonzero((picture[: -len(charts)] == (0x00, 0x72, 0xB2)).all(-1))  # the blue of your one mark
    assert (y.mean() - 40) // 44 == row and (x.mean() - 10) // 44 == 2
    board._stand_in.display = lambda data, **options: stand_ins.append(data["text/html"])
    board._show_stand_in()
    assert saved in stand_ins[0]


@pytest.mark.browser
def test_a_game_by_mouse_and_by_keyboard(jupyter):
    first = "from rlcourse import explore\nfrom rlcourse.algorithms import alphazero"
    last = 'explore.play(alphazero.make_agent("tic-tac-toe", alphazero.Config(playing_simulations=300)))'
    notebook = jupyter.open(jupyter.write(first, last), height=1200)
    expect, keyboard, output = notebook.expect, notebook.page.keyboard, notebook.output("explore.play")
    notebook.run_all()

    def cell(move, holds=""):
        return output.get_by_role("button", name=f"move {move}, row {move // 3}: {holds}")

    yours, its = (output.get_by_role("button", name=name) for name in ("yours", "taken by the agent"))
    expect(its).to_have_count(1)
    output.get_by_role("button", name="New: I start").click()
    expect(its).to_have_count(0)
    cell(4, "empty").click()
    expect(cell(4, "yours")).to_have_text("X")
    expect(its).to_have_count(1)
    for name in ("prior", "visits", "value"):
        expect(output.get_by_role("rowheader", name=name)).to_be_visible()
    its.click()
    expect(output.get_by_role("status")).to_contain_text("not legal")
    expect(yours).to_have_count(1)

    output.get_by_role("button", name="New: I start").press("Enter")
    expect(yours).to_have_count(0)
    output.get_by_role("slider", name="simulations").focus()
    keyboard.press("Tab")
    expect(output.locator(".rlcourse-board button:focus")).to_have_count(1)
    cell(0).focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        keyboard.press(key)
    expect(cell(7, "yours")).to_be_focused()
    expect(its).to_have_count(1)
    empty = output.get_by_role("button", name="empty")
    empty.first.press("Space")
    expect(yours).to_have_count(2)
    expect(its).to_have_count(2)
    expect(notebook.page.locator(".jp-Cell")).to_have_count(2)  # no key reached JupyterLab
