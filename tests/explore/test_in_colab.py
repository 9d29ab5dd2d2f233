"""What differs in Google Colab: it has ipywidgets 7.7, and a thread cannot update a widget there."""

import os
import signal
import subprocess
import sys
import threading
import types

import nbformat
import pytest
from nbclient import NotebookClient

from rlcourse import explore
from rlcourse.explore import training_lab

USE_EVERY_EXPLORER = """
import sys, types
sys.modules["google.colab"] = types.ModuleType("google.colab")
import ipywidgets
from rlcourse import explore
from rlcourse.algorithms import alphazero
assert ipywidgets.__version__ == "7.7.1"

explore.training_lab.STEPS = 1_000
lab = explore.lab()
board = explore.play(alphazero.make_agent("tic-tac-toe", alphazero.Config(playing_simulations=5)))
others = [getattr(explore, name)() for name in explore.__all__ if name not in ("lab", "play")]
for explorer in (lab, board, *others):
    display(explorer)
    before = explorer.image.value
    if explorer is lab:
        lab.train.click()
    elif explorer is board:
        next(cell for cell in board.cells if cell.description != "O").click()
    else:
        control = next(iter(explorer.controls.values()))
        end = control.stops[0] if control.value == control.stops[-1] else control.stops[-1]
        control.box.set_state({"value": end})  # as the browser does
    assert explorer.image.value != before and not explorer.error.value, explorer.error.value
lab.close()
"""


def test_every_explorer_is_shown_and_answers_with_ipywidgets_7(tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--retries=0", f"--target={tmp_path}"]
    pip = subprocess.run([*install, "ipywidgets==7.7.1", "ipython-genutils"], capture_output=True, text=True)
    if pip.returncode:
        pytest.skip(f"could not install ipywidgets 7.7.1: {pip.stderr.strip()[-200:]}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    cell = nbformat.v4.new_code_cell(USE_EVERY_EXPLORER)
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=300).execute()

    shown = [output.data for output in cell.outputs if "image/png" in output.get("data", {})]
    views = {data["application/vnd.jupyter.widget-view+json"]["model_id"] for data in shown}
    assert len(views) == len(explore.__all__) and None not in views


@pytest.fixture(scope="module")
def lab():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
        made = training_lab.Lab()
    made.seeds.value = 1
    yield made
    made.close()


def test_the_lab_draws_a_whole_run_within_the_click_and_offers_no_stop(lab, monkeypatch):
    monkeypatch.setattr(training_lab, "STEPS", 2_500)
    frames = []

    def note(change):
        frames.append((threading.current_thread(), lab.train.disabled and lab.clear.disabled))

    lab.image.observe(note, "value")
    lab.train.click()
    lab.image.unobserve(note, "value")
    assert lab.idle.is_set() and "Latest returns of run 1:" in lab.caption.value and not lab.error.value
    assert len(frames) >= 3 and set(frames) == {(threading.main_thread(), True)}
    assert not (lab.train.disabled or lab.clear.disabled)
    buttons = lab.children[1].children
    assert lab.train in buttons and lab.stop not in buttons


def test_an_interrupt_stops_a_run_early_and_the_next_run_is_whole(lab, monkeypatch):
    def interrupt(change):
        if lab.experiments[-1].curves:
            lab.image.unobserve(interrupt, "value")
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(training_lab, "STEPS", 10**6)
    usual = signal.getsignal(signal.SIGINT)
    lab.image.observe(interrupt, "value")
    try:
        lab.train.click()
    except KeyboardInterrupt:  # which would end the whole run of tests
        pytest.fail("the interrupt escaped from the lab")
    assert lab.idle.is_set() and "(stopped early)" in lab.caption.value and not lab.error.value
    assert 0 < lab.experiments[-1].curves[0][0][-1] < 900_000
    assert signal.getsignal(signal.SIGINT) is usual

    monkeypatch.setattr(training_lab, "STEPS", 2_500)
    lab.train.click()
    assert not lab.experiments[-1].cut_short and 2_000 < lab.experiments[-1].curves[0][0][-1] < 5_000
