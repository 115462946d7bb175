"""Every design that one search found, with what each can be expected to leak and to keep."""

from dataclasses import dataclass, field

import numpy as np

from kalmanlab.checks import Array, frozen
from kalmanlab.errors import InputError
from kalmanlab.tables.masking import Masking, noise_sources
from kalmanlab.tables.records import ArrayRecord

LOW, EXPECTED, HIGH = range(3)
NEGLIGIBLE = 1e-6  # as a share of a column's variance
_TIE = 0.02  # leaks that are closer than this cannot be told apart


@dataclass(frozen=True, eq=False)
class Tradeoff(ArrayRecord):
    """Designs from the most accurate to one that reads no sensor. A policy holds them all.

    Attributes
    ----------
    time_constants, backcast : (scales,) and (sensors, sensors, scales)
    weights, warm_up : (designs, public, sensors + noise sources, scales) and (designs,)
        As in `Masking`.
    leak, accuracy : (designs, private, 3) and (designs, public, 3)
        The R² on later rows, of the best attack and of the release: low, expected and high.
    usual_accuracy : (designs, public)
        The median R² over periods of the training rows. -1 stands for anything lower too.
    raw_leak : (private,)
        The R² to expect of an attack on the true public columns.
    samples : (private,)
        How many independent samples of each column the training rows were worth.
    curves : (designs, public, 2, knots)
        As in `Masking`. If there are none, the release is not calibrated.
    """

    time_constants: Array
    backcast: Array
    weights: Array
    warm_up: Array
    leak: Array
    accuracy: Array
    usual_accuracy: Array
    raw_leak: Array
    samples: Array
    curves: Array = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights.ndim != 4 or not self.weights.size:
            raise InputError(f"weights has shape {self.weights.shape}; expected four axes")
        designs, public, channels, scales = self.weights.shape
        sensors, private = channels - noise_sources(public), self.leak.size // (3 * designs)
        if not self.curves.size:
            vars(self).update(curves=frozen(np.zeros((designs, public, 2, 1))))
        shapes = {
            "time_constants": (scales,),
            "backcast": (sensors, sensors, scales),
            "warm_up": (designs,),
            "leak": (designs, private, 3),
            "accuracy": (designs, public, 3),
            "usual_accuracy": (designs, public),
            "raw_leak": (private,),
            "samples": (private,),
            "curves": (designs, public, 2, np.atleast_1d(self.curves).shape[-1]),
        }
        self._require_shapes(shapes)
        if self.time_constants.min() < 1 or self.warm_up.min() < 0:
            raise InputError("time_constants or warm_up is too small; expected at least 1 and 0")
        if (np.diff(self.curves[:, :, 0]) < 0).any():
            raise InputError("curves has a knot below the one before it; expected them in order")

    @property
    def hides(self) -> Array:
        """The highest `hide` that each design is expected to meet."""
        return 1 - self.leak[..., EXPECTED].max(axis=1)

    def best_for(self, hide: float) -> int:
        """The first design that meets `hide`, and leaks no more than the true public columns.

        Only one that reads no sensor meets the highest, and 0 asks for the most accurate.
        """
        if hide > self.hides[-1] - NEGLIGIBLE:
            return len(self.hides) - 1
        harmless = (self.leak[..., EXPECTED] <= self.raw_leak + _TIE).all(axis=1)
        return int(np.argmax((self.hides >= hide - NEGLIGIBLE) & (harmless | (hide == 0))))

    def masking(self, design: int, bridges: Array) -> Masking:
        weights, warm_up = self.weights[design], float(self.warm_up[design])
        curves = self.curves[design]
        return Masking(self.time_constants, weights, warm_up, self.backcast, bridges, curves)
