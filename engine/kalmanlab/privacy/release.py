"""A rule for releasing measurements, with what it gives the receiver and what it gives away."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kalmanlab.checks import (
    Array,
    Seed,
    as_array,
    as_choice,
    as_covariance,
    as_inputs,
    as_series,
    frozen,
)
from kalmanlab.copying import through_constructor
from kalmanlab.display import Displayed
from kalmanlab.errors import EXPECTED_ERRORS, InputError
from kalmanlab.kalman.steady import require_steady_state, visible_part
from kalmanlab.kalman.tracking import OnlineFilter
from kalmanlab.linalg import spectral_radius
from kalmanlab.privacy.design.bound import lower_bound, require_boundable
from kalmanlab.privacy.models import (
    Estimator,
    Observer,
    estimator,
    joint_model,
    mixed_sensors,
    widened,
    with_memory,
)
from kalmanlab.privacy.streaming import Encoder, Sender
from kalmanlab.privacy.targets import DELAY_OF, Floor, as_floor, as_targets
from kalmanlab.progress import Progress
from kalmanlab.system import System, require_constant, require_known_start


@dataclass(frozen=True, eq=False)
class PublicEstimate(Displayed):
    """The receiver's causal estimate: `mean` (steps, targets), `cov` (steps, targets, targets)."""

    mean: Array
    cov: Array


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Release(Displayed):
    """An immutable rule that turns measurements into released values::

        released[t] = readout ŝ[t] + feedthrough y[t] + v[t]        cov v = noise

    ŝ[t] is the sender's steady Kalman estimate, from y up to t, of x[t] followed by a memory
    ``m[t+1] = memory_A m[t] + memory_B x[t]``. It starts from x0, off by a secret draw with
    covariance `start_noise`. `protect` designs such a rule; to try your own, pass the matrices.
    Those left out are zero.

    Every variance is worked out from these fields, in the steady state, for someone who knows the
    system, the inputs and the rule, but not the noise that was drawn.

    Parameters
    ----------
    public, private : list of state indices, or (targets, n) matrix of combinations of states
    feedthrough : (channels, outputs)
        Without a readout it may have a time axis in front. Its last matrix is then held.
    readout : (channels, n + m)
    noise : (channels, channels)
    memory_A, memory_B, start_noise : (m, m), (m, n) and (n + m, n + m)
    attacker : "smoother" or "filter"
        Whose variance `private_variance` is.
    floor : number, or one for each private target
        What `bound` refers to. By default, the private variance that this rule achieves.

    Examples
    --------
    Publish the first of two sensors, and nothing of the second:

    >>> system = System(A=0.6 * np.eye(2), C=np.eye(2))
    >>> release = Release(system, public=[0], private=[1], feedthrough=[[1, 0]])
    >>> release.apply([[3, 4], [5, 6]]).ravel(), round(release.private_variance, 4)
    (array([3., 5.]), 1.5625)
    """

    system: System
    public: Array
    private: Array
    feedthrough: Array
    readout: Array
    noise: Array
    memory_A: Array
    memory_B: Array
    start_noise: Array
    attacker: str
    floor: Floor | None

    _shown = ("system", "channels", "attacker", "floor", "public_variance", "private_variance")

    def __init__(
        self,
        system: System,
        *,
        public: ArrayLike,
        private: ArrayLike,
        feedthrough: ArrayLike | None = None,
        readout: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        memory_A: ArrayLike | None = None,
        memory_B: ArrayLike | None = None,
        start_noise: ArrayLike | None = None,
        attacker: str = "smoother",
        floor: ArrayLike | None = None,
    ) -> None:
        require_known_start(system, "a release")
        shown, hidden = as_targets(public, private, system.states)
        matrices = _matrices(
            system,
            feedthrough=feedthrough,
            readout=readout,
            noise=noise,
            memory_A=memory_A,
            memory_B=memory_B,
            start_noise=start_noise,
        )
        if matrices["readout"].any():
            require_constant(system, "a release with a readout")
            if matrices["feedthrough"].ndim == 3:
                raise InputError("feedthrough varies in time; expected it constant, or no readout")
        vars(self).update(
            matrices,
            system=system,
            public=shown,
            private=hidden,
            attacker=as_choice("attacker", attacker, DELAY_OF),
            floor=None if floor is None else as_floor(floor, len(hidden)),
        )

    @property
    def channels(self) -> int:
        return len(self.noise)

    @cached_property
    def public_variances(self) -> Array:
        """The variance of each public target under the receiver's causal filter."""
        return frozen(self._observer.variances(self.public, 0))

    @cached_property
    def private_variances(self) -> Array:
        """The attacker's variance of each private target. Infinite if it grows without limit."""
        return frozen(self._observer.variances(self.private, DELAY_OF[self.attacker]))

    @property
    def public_variance(self) -> float:
        """The sum of `public_variances`."""
        return float(self.public_variances.sum())

    @property
    def private_variance(self) -> float:
        """The sum of `private_variances`."""
        return float(self.private_variances.sum())

    @cached_property
    def bound(self) -> float:
        """No causal release, linear or not, meets the floor with less public variance than this.

        It is worked out when first read, which takes about as long as a design: some seconds at
        64 states, which is the limit. With correlated noise, the states and the lesser of the
        numbers of sensors and of targets must also add up to at most 96 against a filter.
        """
        return bound_of(self)

    def apply(self, y: ArrayLike, u: ArrayLike | None = None, *, seed: Seed = None) -> Array:
        """Release one whole recording, causally: (steps, outputs) → (steps, channels).

        NaN in y marks a missing value, and a channel that it would spoil is released as NaN.
        A spike is taken as missing too, with a warning.
        Leave `seed` unset for real data: whoever knows or guesses it can remove the noise.

        Returns
        -------
        (steps, channels)
            Row t depends on y up to t alone.
        """
        y = as_series("y", y, channels=self.system.outputs, missing=True)
        return self.stream(seed=seed).send(y, u)

    def stream(self, *, seed: Seed = None) -> Sender:
        """A sender whose ``send(y, u)`` releases samples or chunks as they arrive.

        Returns
        -------
        Sender
            At the first step of a recording.
        """
        return Sender(
            self.system, self.feedthrough, self.noise, self._estimator, _signal(self), seed
        )

    def estimate(self, released: ArrayLike, u: ArrayLike | None = None) -> PublicEstimate:
        """The receiver's causal estimate of the public targets, from a release's first row on.

        Returns
        -------
        PublicEstimate
            `mean` (steps, targets) and `cov` (steps, targets, targets).
        """
        released = as_series("released", released, channels=self.channels, missing=True)
        u = as_inputs(u, inputs=self.system.inputs, steps=len(released))
        stages, rows = self._receiver(len(released))
        belief, pieces = None, []
        for model, span in stages:
            receiver = OnlineFilter(model, rows, belief)
            estimate = receiver.update(released[span], u[span])
            belief = receiver.belief
            pieces.append((estimate.mean, estimate.cov))
        return PublicEstimate(*(frozen(np.concatenate(each)) for each in zip(*pieces, strict=True)))

    def replace(self, **changes: Any) -> "Release":
        """A copy with some fields changed, checked like a new release.

        Returns
        -------
        Release
            This one is unchanged.
        """
        return replace(self, **changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return through_constructor(Release, self)

    def __repr__(self) -> str:
        figures = ""
        # A system with no steady state has no figures, but its release can still be shown.
        with suppress(*EXPECTED_ERRORS):
            figures = (
                f", public_variance={self.public_variance:.6g}"
                f", private_variance={self.private_variance:.6g}"
            )
        return f"Release(channels={self.channels}, attacker={self.attacker!r}{figures})"

    @cached_property
    def _estimator(self) -> Estimator | None:
        if not self.readout.any():
            return None
        model = with_memory(self.system, self.memory_A, self.memory_B)
        return estimator(model, self.readout, self.start_noise)

    @cached_property
    def _model(self) -> System:
        """What the released values follow, once the feedthrough has stopped changing."""
        if self._estimator is not None:
            return joint_model(self.system, self._estimator, self.feedthrough, self.noise)
        held = self.feedthrough if self.feedthrough.ndim == 2 else self.feedthrough[-1]
        return mixed_sensors(self.system, held, self.noise, 1)

    @cached_property
    def _observer(self) -> Observer:
        require_constant(self.system, "a steady-state variance")
        require_steady_state(self.system, "the variance of a release")
        return Observer.of(self._model)

    def _receiver(self, steps: int) -> tuple[list[tuple[System, slice]], Array]:
        """The models for successive stretches of `steps` rows, and the public targets in them."""
        schedule = self.feedthrough.reshape(-1, *self.feedthrough.shape[-2:])
        scheduled = steps if self.system.time_varying else min(len(schedule) - 1, steps)
        stages = []
        if scheduled:
            mix = schedule[np.minimum(np.arange(scheduled), len(schedule) - 1)]
            stages.append(
                (mixed_sensors(self.system, mix, self.noise, scheduled), slice(scheduled))
            )
        if scheduled < steps:
            stages.append((self._model, slice(scheduled, steps)))
        rows = widened(self.public, stages[0][0].states)
        if self.system.time_varying:
            return stages, rows
        # A withheld unstable mode would overflow, and the receiver has no use for it.
        needed = np.vstack([rows, *(model.C.reshape(-1, model.states) for model, _ in stages)])
        parts = [(visible_part(model, needed), span) for model, span in stages]
        return [(part.system, span) for part, span in parts], rows @ parts[0][0].lift


# For the other packages. As attributes of a release, these would look like promises to users.


def model_of(release: Release) -> System:
    """The system whose outputs are the released values. The release's own states come first."""
    return release._model


def observer_of(release: Release) -> Observer:
    """The steady filter of someone who sees only the released values."""
    return release._observer


def estimator_of(release: Release) -> Estimator | None:
    """The sender's own filter, or None if the release reads nothing from it."""
    return release._estimator


def encoder_of(release: Release) -> Encoder:
    """What turns measurements into the released values, before their noise."""
    return Encoder(release.feedthrough, release._estimator, _signal(release))


def _signal(release: Release) -> Array | float:
    """The variance of each channel's innovation, less its noise."""
    if release._estimator is None:
        return 0.0
    return np.abs(np.diagonal(release._observer.filter.innovation - release.noise))


def bound_of(release: Release, progress: Progress | None = None) -> float:
    """Work out `Release.bound` afresh, reporting to `progress`."""
    require_boundable(release.system, len(release.public) + len(release.private), release.attacker)
    floor = release.private_variance if release.floor is None else release.floor
    problem = (release.system, release.public, release.private, floor, release.attacker)
    return lower_bound(*problem, observer_of(release).filter.closed, progress)


def _matrices(system: System, **given: ArrayLike | None) -> dict[str, Array]:
    """Check the matrices of a rule against one another, and fill in zeros for those not given."""
    arrays = {name: as_array(name, value) for name, value in given.items() if value is not None}
    defining = [arrays[name] for name in ("feedthrough", "readout") if name in arrays]
    if not defining:
        raise InputError("feedthrough and readout are both missing; expected at least one")
    k = max(np.atleast_2d(defining[0]).shape[-2], 1)
    n, m = system.states, math.isqrt(arrays["memory_A"].size if "memory_A" in arrays else 0)
    shapes = {
        "feedthrough": (k, system.outputs),
        "readout": (k, n + m),
        "noise": (k, k),
        "memory_A": (m, m),
        "memory_B": (m, n),
        "start_noise": (n + m, n + m),
    }
    for name, shape in shapes.items():
        array = arrays.get(name, np.zeros(shape))
        if array.ndim < 2 and array.size == math.prod(shape) and min(shape) <= 1:
            array = array.reshape(shape)
        scheduled = name == "feedthrough" and array.shape[1:] == shape and len(array) > 0
        if array.shape != shape and not scheduled:
            raise InputError(f"{name} has shape {array.shape}; expected {shape}")
        arrays[name] = frozen(as_covariance(name, array) if "noise" in name else array.copy())
    if (radius := spectral_radius(arrays["memory_A"])) >= 1:
        raise InputError(f"memory_A has a pole of magnitude {radius:.3g}; expected all below 1")
    return arrays
