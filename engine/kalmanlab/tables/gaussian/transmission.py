"""Play both ends of a release: send the sensors' values, and estimate the public targets."""

import numpy as np

from kalmanlab.checks import Array, Mask
from kalmanlab.kalman.model import Belief
from kalmanlab.kalman.tracking import OnlineFilter
from kalmanlab.linalg import psd_factor
from kalmanlab.privacy import Release
from kalmanlab.privacy.models import widened
from kalmanlab.privacy.release import encoder_of, model_of
from kalmanlab.tables.masking import Noise, State


class Transmission:
    """A `Rule`. Its three filters are the sender's, the receiver's, and one for noise alone."""

    warm_up = 20.0  # the time constant of the model's running means

    def __init__(self, release: Release) -> None:
        self._encoder, self._model = encoder_of(release), model_of(release)
        self._public = widened(release.public, self._model.states)
        self._sensor_noise, self._noise = psd_factor(release.system.R), psd_factor(release.noise)
        self.reads: Mask = self._encoder.reads & release.system.C.any(axis=1)

    def start(self, noise: Noise) -> State:
        blank = Belief.at_start(self._model)
        return _as_state(self._encoder.start(noise), blank, blank)

    def run(self, state: State, y: Array, noise: Noise) -> tuple[Array, Mask, State]:
        sender, receiver, padder = (
            Belief(int(state["step"][0]), state[f"{name} mean"], state[f"{name} root"])
            for name in _FILTERS
        )
        widths = np.cumsum([self._sensor_noise.shape[1], *[self._noise.shape[1]] * 2])
        draws = np.hsplit(noise(len(y) * int(widths[-1])).reshape(len(y), -1), widths[:-1])
        no_inputs = np.zeros((len(y), 0))
        # The promise counts on the model's sensor noise, so that noise is really added.
        released, sender = self._encoder.run(sender, y + draws[0] @ self._sensor_noise.T, no_inputs)
        withheld = np.isnan(released)
        estimate, beliefs = np.zeros((len(y), len(self._public))), []
        # A bare forecast is smooth, and would show when a sensor was silent.
        for belief, values in (
            (receiver, released + draws[1] @ self._noise.T),
            (padder, draws[2] @ self._noise.T * withheld),
        ):
            online = OnlineFilter(self._model, self._public, belief)
            estimate += online.update(values, no_inputs).mean
            beliefs.append(online.belief)
        return estimate, np.asarray(withheld.any(axis=1)), _as_state(sender, *beliefs)


_FILTERS = ("sender", "receiver", "padding")


def _as_state(*beliefs: Belief) -> State:
    state = {"step": np.array([beliefs[0].step], float)}
    for name, belief in zip(_FILTERS, beliefs, strict=True):
        state |= {f"{name} mean": belief.mean, f"{name} root": belief.root}
    return state
