"""The compression of Song, Wang and Tay, "Privacy-Aware Kalman Filtering"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kalmanlab.checks import Array, Mask, Seed, as_array, as_count, as_number, frozen
from kalmanlab.display import Displayed
from kalmanlab.errors import InputError
from kalmanlab.linalg import gram
from kalmanlab.privacy.paper.divergence import diverging
from kalmanlab.privacy.paper.matrices import StepMatrices, step_matrices
from kalmanlab.privacy.paper.recursion import Recursion, Step
from kalmanlab.privacy.release import PublicEstimate, Release
from kalmanlab.privacy.streaming import Sender
from kalmanlab.privacy.targets import as_targets
from kalmanlab.system import System, require_known_start

_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True, eq=False)
class Compression(Displayed):
    """The paper's recursion, step by step.

    Attributes
    ----------
    compression : (steps, N, M)
        Step t releases ``compression[t].T @ y[t]``.
    cov : (steps, n, n)
        The receiver's filter covariance.
    public_variance, private_variance, next_public_variance, next_private_variance : (steps,)
        The summed variances of the targets under filtering, and predicted one step ahead.
    spectrum : (steps, N)
        The eigenvalues of W, the largest first.
    safe_range : (int, int)
        The least and the greatest M that, at the last step, release every direction that helps
        the objective and no other that carries information. M makes no difference in between.
    """

    system: System
    public: Array
    private: Array
    compression: Array
    cov: Array
    public_variance: Array
    private_variance: Array
    next_public_variance: Array
    next_private_variance: Array
    spectrum: Array
    safe_range: tuple[int, int]
    _recursion: Recursion = field(repr=False)

    _shown = ("compression", "public_variance", "private_variance", "safe_range", "diverges")

    @cached_property
    def diverges(self) -> bool:
        """Whether further steps would drive some variance to infinity."""
        return bool(diverging(self._recursion)[0])

    def matrices(self, step: int = -1) -> StepMatrices:
        """The paper's matrices at one step, counted from 0, or back from the end if negative.

        Returns
        -------
        StepMatrices
            `T`, `G`, `G_next`, `W` and `U`, and `signs`, the count of W's eigenvalues by sign.
        """
        steps = len(self.cov)
        t = as_count("step", step, least=-steps, most=steps - 1) % steps
        return step_matrices(self.system, self._recursion, t)

    def release(self) -> Release:
        """The rule that uses each step's compression in turn, and then holds the last one.

        Returns
        -------
        Release
            With a filter as its attacker.
        """
        return Release(
            self.system,
            public=self.public,
            private=self.private,
            feedthrough=self.compression.mT,
            attacker="filter",
        )

    def apply(self, y: ArrayLike, u: ArrayLike | None = None, *, seed: Seed = None) -> Array:
        """Compress a recording, as `Release.apply` does. No noise is added.

        Returns
        -------
        (steps, M) array
        """
        return self.release().apply(y, u, seed=seed)

    def stream(self, *, seed: Seed = None) -> Sender:
        """Compress samples as they arrive, as `Release.stream` does.

        Returns
        -------
        Sender
        """
        return self.release().stream(seed=seed)

    def estimate(self, released: ArrayLike, u: ArrayLike | None = None) -> PublicEstimate:
        """The receiver's estimate of the public targets, as in `Release.estimate`.

        Returns
        -------
        PublicEstimate
        """
        return self.release().estimate(released, u)


@dataclass(frozen=True, eq=False)
class Sweep(Displayed):
    """The last step of the paper's recursion, with the settings' broadcast shape in front.

    The fields are those of `Compression`: `spectrum` adds an axis of N, and `safe_range` one of 2.
    `settings` holds "M", "beta", "gamma" and "epsilon", each broadcast to that shape.
    """

    public_variance: Array
    private_variance: Array
    next_public_variance: Array
    next_private_variance: Array
    spectrum: Array
    safe_range: NDArray[np.intp]
    settings: Mapping[str, Array] = field(repr=False)
    _recursion: Recursion = field(repr=False)
    _last_compression: Callable[[int], Array] = field(repr=False)  # for a setting's flat index

    @cached_property
    def diverges(self) -> Mask:
        """For each setting, whether a variance would grow without limit."""
        return frozen(diverging(self._recursion).reshape(self.public_variance.shape))


def compress(
    system: System,
    *,
    public: ArrayLike,
    private: ArrayLike,
    M: int,
    beta: float,
    gamma: float = 0,
    epsilon: float = 0,
    steps: int = 10,
) -> Compression:
    """Compress N sensors to the M channels that, at each step, minimise::

        public[t|t] - beta private[t|t] + epsilon (public[t+1|t] - gamma private[t+1|t])

    where each term is the receiver's summed variance. This is the paper's problem P2, and P1 at
    ``epsilon=0``. It guards only against a receiver who never looks back. R must be positive
    definite. The paper has S = 0; here S may be anything, as in a model that `identify` learned.

    A variance that diverges is held near 1e20 times the noise, so that results stay finite.
    `diverges` judges a time-varying system as though its `steps` matrices repeated.

    Parameters
    ----------
    public, private : list of state indices, or (targets, n) matrix of combinations of states
    M : int from 1 to N
    beta, gamma, epsilon : float, at least 0

    Returns
    -------
    Compression
        Each step's matrix, the variances that it leaves, and W's eigenvalues.

    References
    ----------
    Y. Song, C. X. Wang and W. P. Tay, "Privacy-Aware Kalman Filtering", Section III.

    Examples
    --------
    >>> from kalmanlab import examples
    >>> paper = examples.paper()
    >>> result = compress(paper.system, public=paper.public, private=paper.private, M=3, beta=1e-3)
    >>> result.private_variance[-1].round(2).item(), result.safe_range, result.diverges
    (11.01, (3, 15), False)
    """
    require_known_start(system, "compress")
    shown, hidden = as_targets(public, private, system.states)
    steps = as_count("steps", steps)
    setting = _setting(system, M, beta, gamma, epsilon)
    recursion = Recursion(system, shown, hidden, np.array([setting]), steps)
    history, prior = [], recursion.start
    for t in range(steps):
        history.append(recursion.step(t, prior))
        prior = recursion.next_prior(history[-1])
    posterior = np.concatenate([step.posterior for step in history])
    predicted = np.concatenate([step.predicted for step in history])
    return Compression(
        system=system,
        public=shown,
        private=hidden,
        compression=frozen([recursion.compression(t, step) for t, step in enumerate(history)]),
        cov=frozen(gram(posterior)),
        spectrum=_full_spectrum(np.concatenate([step.spectrum for step in history]), system),
        safe_range=tuple(_safe_range(history[-1])[0].tolist()),
        _recursion=recursion,
        **_four_variances(shown, hidden, posterior, predicted, (steps,)),
    )


def sweep(
    system: System,
    *,
    public: ArrayLike,
    private: ArrayLike,
    M: ArrayLike,
    beta: ArrayLike,
    gamma: ArrayLike = 0,
    epsilon: ArrayLike = 0,
    steps: int = 10,
) -> Sweep:
    """Run `compress` for many settings in one pass. M, beta, gamma and epsilon broadcast.

    Returns
    -------
    Sweep
        The last step's variances and eigenvalues, for each setting.

    References
    ----------
    Y. Song, C. X. Wang and W. P. Tay, "Privacy-Aware Kalman Filtering", Figures 1 to 3.

    Examples
    --------
    >>> from kalmanlab import examples
    >>> paper = examples.paper()
    >>> result = sweep(paper.system, public=paper.public, private=paper.private, M=3, beta=[0.5, 1])
    >>> result.diverges
    array([False,  True])
    """
    require_known_start(system, "sweep")
    shown, hidden = as_targets(public, private, system.states)
    steps = as_count("steps", steps)
    settings = _grid(system, M=M, beta=beta, gamma=gamma, epsilon=epsilon)
    shape = settings.shape[:-1]
    recursion = Recursion(system, shown, hidden, settings.reshape(-1, 4), steps)
    _, last = recursion.run_to(steps - 1)
    return Sweep(
        spectrum=_full_spectrum(last.spectrum, system).reshape(*shape, -1),
        safe_range=frozen(_safe_range(last).reshape(*shape, 2)),
        settings={
            name: frozen(settings[..., k])
            for k, name in enumerate(("M", "beta", "gamma", "epsilon"))
        },
        _recursion=recursion,
        _last_compression=partial(recursion.compression, steps - 1, last),
        **_four_variances(shown, hidden, last.posterior, last.predicted, shape),
    )


def last_compression(result: Sweep, index: int) -> Array:
    """The (N, M) matrix of a sweep's last step, for the setting with this flat index."""
    return result._last_compression(index)


def _setting(system: System, M: object, *weights: object) -> list[float]:
    checked = [
        as_number(name, value, least=0, most=_LARGEST_WEIGHT)
        for name, value in zip(("beta", "gamma", "epsilon"), weights, strict=True)
    ]
    return [as_count("M", M, most=system.outputs), *checked]


def _grid(system: System, **given: ArrayLike) -> Array:
    """The broadcast settings, with (M, beta, gamma, epsilon) along the last axis."""
    arrays = {name: as_array(name, value) for name, value in given.items()}
    shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    try:
        spread = np.broadcast_arrays(*arrays.values())
    except ValueError:  # NumPy's only way to say that the caller's shapes do not match
        raise InputError(f"the shapes are {shapes}; expected shapes that broadcast") from None
    grid = np.stack(spread, axis=-1)
    if not grid.size:
        raise InputError(f"the shapes are {shapes}; expected at least one setting")
    for M in np.unique(grid[..., 0]).tolist():
        as_count("M", int(M) if M.is_integer() else M, most=system.outputs)
    for extreme in (np.min, np.max):
        _setting(system, *extreme(grid.reshape(-1, 4), axis=0))
    return grid


def _four_variances(
    public: Array, private: Array, posterior: Array, predicted: Array, shape: tuple[int, ...]
) -> dict[str, Array]:
    return {
        f"{when}{name}_variance": frozen(((rows @ factor) ** 2).sum(axis=(1, 2)).reshape(shape))
        for when, factor in (("", posterior), ("next_", predicted))
        for name, rows in (("public", public), ("private", private))
    }


def _full_spectrum(reduced: Array, system: System) -> Array:
    blanks = np.zeros((len(reduced), system.outputs - reduced.shape[1]))
    return frozen(np.sort(np.hstack([reduced + 0.0, blanks]))[:, ::-1])


def _safe_range(step: Step) -> NDArray[np.intp]:
    return np.stack([step.positive, step.harmless], axis=-1)
