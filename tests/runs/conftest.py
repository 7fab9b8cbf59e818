import pytest

from sparring import train
from support.run_games import Corridor


@pytest.fixture
def run(tmp_path):
    return tmp_path / "my rün"


@pytest.fixture
def quick(run):
    """`train`, made small, on the corridor unless told otherwise."""

    def quick_train(game=Corridor, **settings):
        small = {"out": run, "steps": 400, "progress": False}
        if not settings.get("resume"):
            small |= {"hidden_size": 16, "buffer_size": 100}
            if settings.get("algo", "ppo") not in ("ppo", "reinforce"):
                small |= {"warmup": 50, "buffer_size": 300, "train_every": 4}
        return train(game, **small | settings)

    return quick_train
