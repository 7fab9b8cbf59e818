"""The network that settings describe for a game."""

from sparring.contract import Spec
from sparring.graph.architecture import Architecture, Convolution
from sparring.settings.declarations import BehaviorSettings

_ENCODERS = {
    "nature_cnn": (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)),
    "simple": (Convolution(16, 8, 4), Convolution(32, 4, 2)),
    "resnet": tuple(
        Convolution(filters, 3, padding=1, pool=2, residual_blocks=2) for filters in (16, 32, 32)
    ),
    "match3": (Convolution(35, 3), Convolution(144, 3)),
    "small": (Convolution(16, 3),),
    "fully_connected": (),
}
_SMALLEST_SIDES = {"simple": 20, "small": 3, "fully_connected": 0}


def architecture_for(spec: Spec, settings: BehaviorSettings) -> Architecture:
    hidden = (settings.hidden_size,) * settings.num_layers
    convolutions = _ENCODERS[_encoder(spec) if settings.encoder == "auto" else settings.encoder]
    if not any(len(sensor.shape) == 3 for sensor in spec.sensors):
        convolutions = ()
    if settings.algo in ("ppo", "reinforce"):
        # REINFORCE never reads its value, so that gets no tower of its own.
        shared = settings.shared_critic or settings.algo == "reinforce"
        return Architecture(
            spec, "policy", hidden, settings.activation, convolutions, shared_critic=shared
        )
    if settings.algo == "sac":
        return Architecture(spec, "soft", hidden, settings.activation, convolutions)
    noisy = settings.algo != "dqn"
    return Architecture(
        spec,
        "q",
        hidden,
        settings.activation,
        convolutions,
        dueling=settings.dueling,
        noisy_layers=2 * noisy,
        noisy_convolutions=noisy and settings.noisy_convolutions,
    )


def _encoder(spec: Spec) -> str:
    if not spec.pixel_size:
        return "fully_connected"
    side = min(min(sensor.shape[1:]) for sensor in spec.sensors if len(sensor.shape) == 3)
    return next(name for name, smallest in _SMALLEST_SIDES.items() if side >= smallest)
