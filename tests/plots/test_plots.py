import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from torch import nn

from rlcourse import Run, experiments, plots
from rlcourse.algorithms import ppo, reinforce
from rlcourse.plots.curves import block_means, moving_mean, smoothed


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_means_by_hand():
    assert moving_mean([2, 4, 9, 1], 2).tolist() == [2, 3, 6.5, 5]
    assert [each.tolist() for each in block_means([2, 4, 9, 1, 7], 2)] == [[1, 3, 4], [3, 5, 7]]
    assert [each.tolist() for each in smoothed(np.array([5, 5, 9]), np.array([2, 4, 9]), 2)] == [
        [5, 9],
        [3, 6.5],
    ]


def test_a_comparison_shows_the_mean_and_the_range_of_the_seeds():
    plots.compare_curves({"a": [([1, 2], [0, 10]), ([1, 2], [4, 20])]})
    assert plt.gca().lines[0].get_ydata().tolist() == [2, 15]
    assert set(plt.gca().collections[0].get_paths()[0].vertices[:, 1]) == {0, 4, 10, 20}
    with pytest.raises(ValueError, match="one entry for each seed"):
        plots.compare_curves({"a": []})


def test_the_dashboard_draws_any_network_and_does_not_change_the_run():
    def network(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, outputs))

    dashboard, config = plots.Dashboard(block=10), reinforce.Config(steps=1_000)
    watched, alone = (
        reinforce.train("CartPole-v1", config, watch=w, network=network) for w in (dashboard, [])
    )
    assert watched.returns == alone.returns
    returns, _, histograms = dashboard.figure.axes
    assert {0, 150, 200} <= {line.get_ydata()[0] for line in returns.lines if len(line.get_ydata())}
    assert len(histograms.patches) + len(histograms.lines) >= 2


def test_a_replay_is_an_animation(tmp_path):
    agent = ppo.train("CartPole-v1", ppo.Config(steps=1), watch=[]).agent
    plots.replay(agent, "CartPole-v1", max_steps=8, path=tmp_path / "episode.gif")
    assert Image.open(tmp_path / "episode.gif").n_frames > 2


def test_the_mean_has_a_point_for_each_step_when_many_episodes_end_together():
    run = Run("grpo", "sums", None, 0, None, returns=[1.0] * 8_000, ended_at=sorted([*range(80)] * 100))
    plots.learning_curve(run, window=100)
    assert len(plt.gca().lines[1].get_xdata()) == 80


@pytest.mark.parametrize("kind", ["scores", "curves"])
def test_a_comparison_says_how_to_get_from_a_sweep_to_its_groups(kind):
    results = experiments.sweep(lambda a, seed: {"score": a, "returns": [a]}, {"a": 3}, 1, progress=False)
    compare = getattr(plots, f"compare_{kind}")
    with pytest.raises(ValueError, match=rf"Pass results\.{kind}\(\)"):
        compare(results)
    compare(getattr(results, kind)())
    assert 3 in plt.gca().lines[0].get_xydata()
