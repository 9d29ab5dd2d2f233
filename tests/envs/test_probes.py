import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlcourse.envs import probes

IDS = [name for name in gym.registry if name.startswith("rlcourse/Probe")]


def play(name, actions):
    """(reward, terminated, truncated) of each step."""
    env = gym.make(f"rlcourse/Probe{name}-v0")
    env.reset(seed=0)
    continuous = "Continuous" in name
    return [env.step(np.array([a], np.float32) if continuous else a)[1:4] for a in actions]


def test_ten_probes_come_in_three_forms_and_bounds_in_one():
    assert len(IDS) == 10 * 3 + 1


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # Bounds is uneven on purpose
@pytest.mark.parametrize("name", IDS)
def test_gymnasium_accepts_it(name):
    check_env(gym.make(name).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("form", ["", "Continuous", "Tabular"])
def test_rewards_and_endings(form):
    assert play(f"Constant{form}", [0]) == [(1, True, False)]
    assert play(f"Delay{form}", [0, 1, 0]) == [(0, False, False), (0, False, False), (1, True, False)]
    assert play(f"TimeLimit{form}", [0, 1, 0]) == [(1, False, False), (1, False, False), (1, False, True)]
    left = -1 if form == "Continuous" else 0
    assert play(f"Patience{form}", [left, 1]) == [(0.25, False, False), (0, True, False)]
    assert play(f"Patience{form}", [1, left]) == [(0, False, False), (1, True, False)]


@pytest.mark.parametrize(
    ("name", "rewards"),
    [
        ("Left", {0: 1, 1: 0}),
        ("Right", {0: 0, 1: 1}),
        ("LeftContinuous", {-0.5: 1, 0: 0.5, 1: -0.5, 7: -0.5}),
        ("RightContinuous", {0.5: 1, -0.5: 0}),
        ("BoundsContinuous", {5: 1, 4: 0.5, 2: -0.5}),
    ],
)
def test_what_each_action_pays(name, rewards):
    assert {action: play(name, [action])[0][0] for action in rewards} == rewards


@pytest.mark.parametrize(
    ("kind", "rewards"), [(probes.Observation, {0: -1, 1: 1}), (probes.Context, {0: 0, 1: 1})]
)
def test_the_reward_follows_the_observation_shown(kind, rewards):
    env = kind()
    seen = {(int(env.reset(seed=seed)[0].argmax()), env.step(1)[1]) for seed in range(20)}
    assert seen == set(rewards.items())


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="form must be one of"):
        probes.Delay("box")
    with pytest.raises(ValueError, match="must be 0 .left. or 1"):
        probes.Delay().step(2)
