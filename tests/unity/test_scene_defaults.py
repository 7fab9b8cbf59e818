"""A scene tells its sensors and actions only once it is reset, and `train` waits for that."""

import pytest
import yaml

from sparring import train
from support.unity import read_records, write_player

pytestmark = pytest.mark.slow


def stored_settings(folder, scene, **settings):
    player = write_player(folder, "--scene", scene, "--record", folder)
    train(player, steps=16, out=folder / "run", base_port=0, progress=False, **settings)
    return yaml.safe_load((folder / "run" / "config.yaml").read_bytes())


@pytest.mark.parametrize(
    ("scene", "shared_critic", "entropy_weight"), [("camera", True, 0.01), ("ball", False, 0.005)]
)
def test_the_defaults_fit_the_sensors_and_actions(tmp_path, scene, shared_critic, entropy_weight):
    settings = stored_settings(tmp_path, scene)
    assert settings["shared_critic"] == shared_critic
    assert settings["entropy_weight"] == entropy_weight


def test_the_first_reset_already_has_the_first_lesson(tmp_path):
    lessons = [
        {
            "name": "light",
            "value": 2.0,
            "completion_criteria": {"measure": "progress", "threshold": 0.9},
        },
        {"name": "heavy", "value": 5.0},
    ]
    stored_settings(tmp_path, "camera", environment_parameters={"mass": {"curriculum": lessons}})
    (events,) = read_records(tmp_path).values()
    before_reset = events[: [each["event"] for each in events].index("reset")]
    assert [each["numbers"] for each in before_reset if each["event"] == "parameter"][-1] == [2.0]
