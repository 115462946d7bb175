"""Design a `Masking` against a model of the attacker that works band by band in frequency.

Someone who looks both back and ahead can treat each band on its own. From a release r they explain
|cov(r, q)|² / var(r) of a private column q there. Three terms make that a safe guide to later rows:

- The covariance's spread between blocks of time counts as leak, so that a cancellation must hold in
  each block and not just on average.
- So does a change in each sensor's link to q, so that a cancellation must not be too delicate.
- Each band in which the sensors outweigh the noise is charged for, since edges and bursts tell
  things that no covariance shows: the more so, the more the band's loudness follows q.

A design's cost is its extra squared error: on the training rows, on a lasting shift of the sensors,
without which a release would stay behind when the season changes, and on a wander of those that are
not published, whose slow likeness to a public column in a short log is often chance.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kalmanlab.checks import Array
from kalmanlab.linalg import correlation
from kalmanlab.tables.masking import Complex, frequency_response, noise_covariance, noise_sources
from kalmanlab.tables.samples import correlation_time

_BLOCKS = 6  # of time, between which a covariance's spread is measured
_SPREAD = 1.0  # the weight of that spread, which at 1 is an attacker who refits in each block
_MISMATCH = 0.2  # by which each sensor's link to a private column may differ on later rows
_EDGE_RATIO = 1.6  # between one edge of a band and the next
_NARROWEST_BAND = 3  # frequencies; with fewer, any two series would look alike
_OVERLAP = 2  # the bands that hold each frequency
_OPEN_BAND = 0.015  # the share of a private column's variance that an unmasked band is charged
_OPEN_LEVEL = 0.08  # more for the lowest band, as a level can follow a habit that the log misses
_LOUDNESS = 0.25  # of what a band's loudness explains, as neighbouring bands tell much the same
_DEARER = 1.2  # the factor on the quick bands' charges, at each design whose texture tells too much
_RIDGE = 0.003  # pulls the weights towards reading the public sensor alone
_OFFSET = 0.08  # the share of each sensor's variance between blocks that is feared as a new offset
_DRIFT = 8.0  # how far their true levels may move over the seasons, in the same units
_WANDER = 2.0  # and how far an unpublished sensor may stray in the time that the log spans
_TAPER = 0.06  # of the rows, so that the jump from the last to the first is not taken for signal
_STIFFNESS = 30.0  # of the penalty for exceeding a target, which holds it to within a few percent
# A long memory halves L-BFGS's steps. Its first step can be a thousand times too long, which the
# default 20 tries do not mend.
_SOLVER = {"maxiter": 150, "maxcor": 25, "maxls": 60}
# These leave about 1e-5 and 1e-3 of R² unclaimed. Several columns converge slowly.
_TOLERANCE, _JOINT_TOLERANCE = 1e-7, 1e-5
_LEAST_SEEN = 1e-4  # of the public columns' variance, since a nuisance may be all of it
_FAINT_NOISE = 0.02  # a deviation that costs next to no accuracy


class LeakModel:
    """The second moments of a training table, from which any design's cost and leak follow.

    `means` is (rows, sensors, time constants), and `plain` (public, sensors, time constants) reads
    each public column from its own sensor, if it has one. Noise is added at each time constant but
    the last, which is the level's. A private column also counts once more at each of the `delays`,
    where its phase would turn so fast within a band that the covariance vanished. `seen` is
    what the attacker has left of `means` and `public`, after taking out nuisance signals.
    """

    def __init__(
        self,
        means: Array,
        public: Array,
        private: Array,
        time_constants: Array,
        plain: Array,
        delays: Sequence[int] = (),
        seen: tuple[Array, Array] | None = None,
    ) -> None:
        seen_means, seen_public = seen or (means, public)
        rows, _, scales = means.shape
        noise_scales, unpublished = time_constants[:-1], ~plain.any(axis=(0, 2))
        features, plain = means.reshape(rows, -1), plain.reshape(len(plain), -1)
        levels = np.array([block.mean(axis=0) for block in np.array_split(means[..., 0], _BLOCKS)])
        self._shifts = np.kron(np.diag(levels.var(axis=0)), np.ones((scales, scales)))
        penalty = _RIDGE * np.eye(features.shape[1]) + _OFFSET * self._shifts
        self._normal = features.T @ features / rows + penalty
        self._best = np.linalg.solve(self._normal, features.T @ public / rows + penalty @ plain.T).T
        # A sensor that is read alone is exact, and needs none of the others.
        self._best = np.where(plain.any(axis=1, keepdims=True), plain, self._best)
        wander = np.diag(_WANDER * unpublished * levels.var(axis=0))
        self._normal += np.kron(wander, wander_covariance(time_constants, rows))
        # Only the variance that the attacker has left needs hiding, so it sets the scale of a step.
        left, whole = (each.var(axis=0).sum() + 1e-12 for each in (seen_public, public))
        self._seen, self._stiffness = float(np.clip(left / whole, _LEAST_SEEN, 1)), _STIFFNESS
        # In these coordinates, a design's extra squared error is `_seen` times its squared length.
        self._to_weights = np.linalg.inv(self._factor(self._normal))
        self._to_noise = np.linalg.inv(self._factor(noise_covariance(noise_scales)))
        paths = np.stack([np.roll(private, each, 0) for each in (0, *delays)], -1).reshape(rows, -1)
        self._signal, self._noise, self._cross = _band_moments(seen_means, paths, noise_scales)
        self._feared = np.tile(np.arange(1 + _BLOCKS + means.shape[1]) > _BLOCKS, paths.shape[1])
        self._scales = scales
        self._unused = ~features.any(axis=0)
        loudness = _leak_by_loudness(seen_public, private)
        self._penalties = (_OPEN_BAND + _LOUDNESS * loudness) / _OVERLAP
        self._penalties[0] += _OPEN_LEVEL
        self._lowest_frequencies = np.array([band.start for band in _bands(rows // 2 + 1)]) / rows

    @property
    def most_accurate(self) -> Array:
        """The weights of the design that hides nothing."""
        return self._weights(np.zeros(self._size))

    def leak(self, weights: Array) -> Array:
        """The model's leak on each private column. It is no R², but rises and falls with one."""
        signal, noise = np.split(weights, [-noise_sources(len(weights))], axis=1)
        noise = noise[..., : len(self._to_noise)]
        return self._leak(signal.reshape(len(weights), -1), noise, None)[0]

    def designs(self, targets: Array) -> Iterator[Array]:
        """`most_accurate`, then the most accurate weights that meet each row of falling targets."""
        from scipy.optimize import minimize

        yield self.most_accurate
        last_two, rng = np.zeros((2, self._size)), np.random.default_rng(0)
        joint = _JOINT_TOLERANCE * self._seen * (len(self._best) > 1)
        options = _SOLVER | {"ftol": max(_TOLERANCE, joint)}
        for k, target in enumerate(targets):
            # The last designs must let go of the level too, or it could be all that they leak.
            self._fear_drift(_DRIFT * (1 - k / len(targets)) ** 2, last_two[:, : self._best.size])
            # A penalty far above the cost stalls the solver, and only the last designs cost much.
            self._stiffness = _STIFFNESS * self._seen ** (1 - (k / len(targets)) ** 2)
            x = 2 * last_two[1] - last_two[0]  # the designs lie on a smooth path
            # With no noise at all, the gradient by it vanishes.
            if np.linalg.norm(noise := x[self._best.size :]) < _FAINT_NOISE:
                noise += _FAINT_NOISE * rng.normal(size=len(noise))
            x = minimize(self._cost, x, (target,), "L-BFGS-B", jac=True, options=options).x
            last_two = np.array([last_two[1] if k else x, x])
            yield self._weights(x)

    def penalise_quick_bands(self, periods: Array) -> None:
        """Make the next `designs` mask more of the bands under each private column's period."""
        self._penalties[np.outer(self._lowest_frequencies, periods) > 1] *= _DEARER

    def _fear_drift(self, drift: float, signals: Array) -> None:
        """Change to the coordinates whose cost counts this drift, and move `signals` to them."""
        factor = self._factor(self._normal + drift * self._shifts)
        moved = signals.reshape(-1, len(factor)) @ self._to_weights @ factor
        signals[:] = moved.reshape(signals.shape)
        self._to_weights = np.linalg.inv(factor)

    def _factor(self, cost: Array) -> Array:
        return np.asarray(np.linalg.cholesky(cost / self._seen))

    @property
    def _size(self) -> int:
        k = len(self._best)
        return self._best.size + k * noise_sources(k) * len(self._to_noise)

    def _split(self, x: Array) -> tuple[Array, Array]:
        signal, noise = x[: self._best.size], x[self._best.size :]
        noise = noise.reshape(len(self._best), -1, len(self._to_noise)) @ self._to_noise
        return self._best + signal.reshape(self._best.shape) @ self._to_weights, noise

    def _weights(self, x: Array) -> Array:
        signal, noise = self._split(x)
        signal = np.where(self._unused, 0, signal).reshape(len(signal), -1, self._scales)
        noise = np.pad(noise, [(0, 0), (0, 0), (0, self._scales - noise.shape[-1])])
        return np.concatenate([signal, noise], axis=1)

    def _cost(self, x: Array, target: Array) -> tuple[float, Array]:
        leak, by_signal, by_noise = self._leak(*self._split(x), target)
        excess = np.maximum(np.log(leak / target), 0)
        slopes = [by_signal @ self._to_weights.T, by_noise @ self._to_noise.T]
        penalty = self._stiffness * len(self._best) * (target @ excess**2)
        slope = 2 * self._seen * x + np.concatenate(slopes, axis=None)
        return float(self._seen * (x @ x) + penalty), slope

    def _leak(self, W: Array, N: Array, target: Array | None) -> tuple[Array, Array, Array]:
        """Each leak, and the gradients of the penalty for exceeding `target`."""
        k, bands = len(W), len(self._signal)
        WG = (W @ self._signal.view(np.float64)).view(np.complex128)
        NG = (N.reshape(-1, N.shape[-1]) @ self._noise).reshape(bands, k, -1)
        signal = WG @ W.T
        power = signal + NG @ N.reshape(k, -1).T + 1e-12 * np.eye(k)
        inverse = np.linalg.inv(power)
        cross = (W @ self._cross.view(np.float64)).view(np.complex128)
        # A feared change has no variance of its own here, so between channels that are nearly alike
        # it would count without bound. It is taken one channel at a time.
        alone = cross / power.diagonal(axis1=1, axis2=2)[..., None]
        gains, share = np.where(self._feared, alone, inverse @ cross), inverse @ signal
        explained = (
            (cross.conj() * gains).real.sum(axis=(0, 1)).reshape(self._penalties.shape[1], -1)
        )
        leak = explained.sum(axis=1) + np.einsum("bq,bii->q", self._penalties, share).real + 1e-12
        if target is None:
            return leak, W, N
        prices = 2 * self._stiffness * k * target * np.maximum(np.log(leak / target), 0) / leak
        priced = gains * np.repeat(prices, explained.shape[1])
        charge = (self._penalties @ prices)[:, None, None]
        by_power = (priced * ~self._feared) @ gains.conj().mT + charge * share @ inverse
        by_power += np.eye(k) * ((priced * self._feared) @ gains.conj().mT)
        by_signal = priced.conj() @ self._cross.mT + (charge * inverse - by_power) @ WG
        by_noise = -(by_power @ NG).real.sum(axis=0).reshape(N.shape)
        return leak, 2 * by_signal.real.sum(axis=0), 2 * by_noise


def wander_covariance(time_constants: Array, lasting: float) -> Array:
    """The covariance between the running means of a first-order process of unit variance."""
    kept = (1 - 1 / time_constants) * (1 - 1 / lasting)
    carried = kept / (1 - kept)
    return noise_covariance(time_constants) * (1 + carried + carried[:, None])


def _band_moments(
    means: Array, private: Array, noise_scales: Array
) -> tuple[Complex, Complex, Complex]:
    """For each band: the features' covariance, the noise's, and the features' with each q.

    The last is (features, private · terms): its mean, each block's departure from that, and each
    sensor's feared one.
    """
    from scipy import fft
    from scipy.signal.windows import tukey

    rows, sensors, scales = means.shape
    features = means.reshape(rows, -1)
    taper = tukey(rows, _TAPER)[:, None]
    taper = taper * np.sqrt(2 / rows / np.sum(taper**2))
    X, Q = (fft.rfft(taper * each, axis=0) for each in (features, private))
    X[0], Q[0] = X[0] / np.sqrt(2), Q[0] / np.sqrt(2)
    E = np.sqrt(2 / rows) * frequency_response(noise_scales, rows)
    each_sensor = np.repeat(np.eye(sensors), scales, axis=1)
    signal, noise, cross = [], [], []
    for band in _bands(len(X)):
        x, q, e = X[band], Q[band] / np.sqrt(_OVERLAP), E[band]
        signal.append(x.T @ x.conj())
        noise.append(e.T @ e.conj())
        # The band, back in time at a low rate, so that it can be cut into blocks.
        length = _BLOCKS * max(-(-len(x) // _BLOCKS), 2)
        x, q = (
            fft.ifft(each, length, axis=0).reshape(_BLOCKS, length // _BLOCKS, -1)
            for each in (x, q)
        )
        blocks = _BLOCKS * length * (x.mT @ q.conj())
        mean = blocks.mean(axis=0, keepdims=True)
        spread = np.sqrt(_SPREAD / _BLOCKS) * (blocks - mean)
        terms = np.concatenate([mean, spread, _MISMATCH * each_sensor[..., None] * mean])
        cross.append(terms.transpose(1, 2, 0).reshape(features.shape[1], -1))
    return np.array(signal), np.array(noise), np.array(cross)


def _bands(frequencies: int) -> list[slice]:
    """Wide bands that overlap.

    In narrow ones the spread between blocks is mostly chance, which only noise can lower. In wide
    ones that do not overlap, a design passes by leaking with opposite signs in the two halves.
    """
    edges = [0] * _OVERLAP
    while max(edges[-1] + 2 * _NARROWEST_BAND, edges[-1] * _EDGE_RATIO**1.5) < frequencies:
        edges.append(max(edges[-1] + _NARROWEST_BAND, int(edges[-1] * _EDGE_RATIO)))
    edges += [frequencies] * _OVERLAP
    return [*map(slice, edges, edges[_OVERLAP:])]


def _leak_by_loudness(public: Array, private: Array) -> Array:
    """The most that a public column's envelope explains beyond chance, as (bands, private)."""
    from scipy import fft
    from scipy.ndimage import uniform_filter1d
    from scipy.stats import rankdata

    rows = len(public)
    X = fft.rfft(public - np.linspace(public[0], public[-1], rows), axis=0)
    windows, told = [*map(correlation_time, private.T)], []
    for band in _bands(len(X)):
        envelope = np.abs(fft.ifft(X[band], rows, axis=0))
        for q, window in zip(private.T, windows, strict=True):
            ranks = rankdata(uniform_filter1d(envelope, window, axis=0), axis=0)
            best = np.square(correlation(np.cov(q, ranks.T))[1][0, 1:]).max()
            told.append(best - 1 / min(band.stop - band.start, rows / (3 * window)))
    return np.maximum(told, 0).reshape(-1, len(windows))
