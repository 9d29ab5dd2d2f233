"""Simulations a CPU second beside OpenSpiel's Python search, on Connect Four and with the same network.

python benchmarks/search_speed.py

It needs the `peers` extra, and an idle machine.
"""

import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import pyspiel
import torch
from open_spiel.python.algorithms import mcts

from benchmarks.common import compare, save
from rlcourse.algorithms import alphazero
from rlcourse.games.agent import GameAgent

GAME, CONFIG = pyspiel.load_game("connect_four"), alphazero.PRESETS["connect-four"]
SIMULATIONS, ROUNDS, THEIR_BOARDS = 200, 5, 32
AT_ONCE = (CONFIG.games_at_once, 64, 1)  # as in self-play, in a small match, and against a person


def board_of(state: Any) -> np.ndarray:
    """Their position as ours: seen by the player to move, and with its top row first."""
    planes, mover = np.reshape(state.observation_tensor(), (3, 6, 7)), state.current_player()
    return (planes[mover] - planes[1 - mover])[::-1].astype(np.int8)


class Evaluator(mcts.Evaluator):
    """Our network. As in OpenSpiel's own AlphaZero, a position's prior and value come from one call."""

    def __init__(self, agent: GameAgent) -> None:
        self.agent = agent
        self.known: dict[str, tuple[np.ndarray, float]] = {}

    def ask(self, state: Any) -> tuple[np.ndarray, float]:
        if (key := str(state)) not in self.known:
            legal = np.array([state.legal_actions_mask()], bool)
            priors, values = self.agent.guide(board_of(state)[None], legal)
            self.known[key] = priors[0], float(values[0])
        return self.known[key]

    def evaluate(self, state: Any) -> list[float]:
        value = self.ask(state)[1]
        return [value, -value] if state.current_player() == 0 else [-value, value]

    def prior(self, state: Any) -> list[tuple[int, float]]:
        priors = self.ask(state)[0].tolist()
        return [(move, priors[move]) for move in state.legal_actions()]


def opening(agent: GameAgent, rng: np.random.Generator) -> Any:
    """A position after up to six random moves, which cannot have ended the game."""
    state, board = GAME.new_initial_state(), agent.game.start()
    for move in rng.integers(7, size=rng.integers(7)).tolist():
        state.apply_action(move)
        board = agent.game.play(board, move)
    assert np.array_equal(board, board_of(state)), "The two libraries must mean the same position."
    return state


def ours(agent: GameAgent, states: list[Any], at_once: int) -> float:
    boards, start = np.stack([board_of(state) for state in states]), time.process_time()
    for first in range(0, len(boards), at_once):
        agent.moves(boards[first : first + at_once], SIMULATIONS)
    return len(states) * SIMULATIONS / (time.process_time() - start)


def theirs(agent: GameAgent, states: list[Any]) -> float:
    start, rule = time.process_time(), mcts.SearchNode.puct_value
    for state in states:
        bot = mcts.MCTSBot(
            GAME, CONFIG.c, SIMULATIONS, Evaluator(agent), solve=False, child_selection_fn=rule
        )
        bot.mcts_search(state)
    return len(states) * SIMULATIONS / (time.process_time() - start)


def main() -> None:
    torch.set_num_threads(1)
    rounds: dict[int, list[dict[str, float]]] = {count: [] for count in AT_ONCE}
    for seed in range(ROUNDS):
        torch.manual_seed(seed)
        agent, rng = alphazero.make_agent("connect-four", CONFIG), np.random.default_rng(seed)
        states = [opening(agent, rng) for _ in range(max(AT_ONCE))]
        their_speed = theirs(agent, states[:THEIR_BOARDS])
        for count in AT_ONCE:
            speed = ours(agent, states[: max(count, THEIR_BOARDS)], count)
            rounds[count].append({"rlcourse": speed, "open_spiel": their_speed})
    save("speed/search", {f"{n} at once": compare(f"{n} at once", each) for n, each in rounds.items()})


if __name__ == "__main__":
    main()
