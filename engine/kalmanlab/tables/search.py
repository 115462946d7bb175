"""Search the training rows once for designs at every level of privacy, and measure each."""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.progress import Progress, report
from kalmanlab.tables.masking import noise_covariance, noise_sources, running_means
from kalmanlab.tables.spectra import LeakModel, persistence
from kalmanlab.tables.tradeoff import EXPECTED, Tradeoff
from kalmanlab.tables.trials import Trials

_TIME_CONSTANTS = np.array([1.0, 3, 10, 30, 100, 300, 1000, 3000])
_USUAL_SLOWEST = 300  # slower means did worse on real logs, unless the secret is slow too
_ROWS_PER_TIME_CONSTANT = 8  # fewer could not show what a running mean does
# One more mean, the level, lets a release follow the seasons. It is so slow that it holds under a
# tenth of a first-order secret's variance.
_LEVEL_PER_PERSISTENCE, _LEVEL_PER_SLOWEST = 30, 5
_MOST_VALUES = 12_000_000  # of running means, which bounds the memory
_MOST_ROWS = 100_000
_STRETCHES = 6  # of a longer log, spread evenly over it
_SHARES = np.linspace(0.97, 0.2, 64) ** 2  # of the model's leak with nothing hidden
_TOTAL_LEAK = 2.5  # in the model's units, which pass 1. A design above it hides nothing
_TREES_EVERY = 7  # designs; trees are slow, and their scores are interpolated in between
_BACKCAST_RIDGE = 0.01
_PERIODS = 6  # whose accuracies give the range
# A design suits its training rows best. Measured shifts of the low, expected and high R² on later
# rows, in units of R² (1 - R²) / √samples.
_SHIFTS = np.array([-13, -2.5, 3])

# On real logs, later attacks seldom passed this share of the score of an attacker who is refitted
# in each period and scored there.
_REFITTED = 0.8
# Of the leak that a release removes with next to no noise, this share came back on later rows.
_COMES_BACK = 0.6
_LITTLE_NOISE = 0.05  # as a share of the release's variance
# The refitted score is also high by chance, so it counts for at most this many times what the other
# attacks found in the design that hides nothing.
_MOST_GROWTH = 3
_FINER = 1.12  # for attackers with finer features than these
_PERSISTENCES_PER_SAMPLE = 5  # the ratio in a first-order process
_GAUSSIAN_KURTOSIS = 3
# Restarts help an attacker the more, the more of them a secret outlasts.
_LEAST_WARM_UP, _WARM_UP_PER_PERSISTENCE = 5, 0.7


@dataclass(frozen=True)
class Training:
    """Standardised columns less their response to the inputs, as (rows, columns) with no NaN."""

    sensors: Array
    public: Array
    private: Array
    own: list[int | None]  # each public column's place among the sensors
    public_by_inputs: Array  # the share of each column's variance that was taken out
    private_by_inputs: Array


def search(training: Training, progress: Progress | None) -> Tradeoff:
    import scipy.linalg  # noqa: F401 (it brings a second BLAS, which must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    # On these small matrices more threads are slower, and would make the designs depend on them.
    with threadpool_limits(1, "blas"):
        return _search(training, progress)


def _search(training: Training, progress: Progress | None) -> Tradeoff:
    rows = _affordable_rows(*training.sensors.shape)
    sensors, public, private = (
        each[rows] for each in (training.sensors, training.public, training.private)
    )
    private = (private - private.mean(axis=0)) / np.maximum(private.std(axis=0), 1e-9)
    lasting = np.array([*map(persistence, private.T)])
    quick = _time_constants(len(rows), lasting.max())
    level = max(_LEVEL_PER_PERSISTENCE * lasting.max(), _LEVEL_PER_SLOWEST * quick.max())
    tau = np.append(quick, level)
    is_quick = tau < level
    # The level starts from the training mean, as a publisher's does.
    means = running_means(sensors, tau, np.outer(sensors[0], is_quick))
    model = LeakModel(means, public, private, tau, _plain(training.own, means.shape[1:]))
    trials = Trials(private, tau)
    # A few rare events are a few samples, however many quiet rows lie between them.
    rarity = np.maximum((private**4).mean(axis=0) / _GAUSSIAN_KURTOSIS, 1)
    samples = len(rows) / (_PERSISTENCES_PER_SAMPLE * lasting * rarity)

    unhidden = model.leak(model.most_accurate)
    targets = np.minimum(_SHARES[:, None] * min(unhidden.max(), _TOTAL_LEAK), unhidden)
    weights, linear, trees, noisiness, accuracy = [], [], {}, [], []
    for k, design in enumerate(model.designs(targets)):
        signal, noise = _parts(design, means)
        weights.append(design)
        linear.append(trials.linear(signal, noise))
        if k % _TREES_EVERY == 0:
            trees[k] = trials.nonlinear(signal, noise)
        variance = np.einsum("ksi,ij,ksj->k", noise, noise_covariance(tau), noise)
        noisiness.append(variance.sum() / (variance + signal.var(axis=0) + 1e-12).sum())
        accuracy.append(_accuracy(signal, variance, public, training.public_by_inputs))
        report(progress, (k + 1) / (len(targets) + 2))
    nonlinear = [
        np.interp(range(len(weights)), [*trees], q) for q in np.transpose([*trees.values()])
    ]
    leak = _leak(np.array(linear), np.transpose(nonlinear), np.array(noisiness), samples)
    # A noisier design's score can dip by luck, so none counts as safer than those after it.
    leak[1:] = np.maximum.accumulate(leak[:0:-1])[::-1]

    raw, (silence, no_noise) = leak[0], _parts(0 * weights[0], means)
    if None in training.own:
        scores = trials.linear(public, no_noise), trials.nonlinear(public, no_noise)
        raw = _leak(np.array([scores[0]]), scores[1][None], np.zeros(1), samples)[0]
    accuracy.append(_accuracy(silence, np.zeros(1), public, training.public_by_inputs))
    warm_up = min(_LEAST_WARM_UP + _WARM_UP_PER_PERSISTENCE * lasting.max(), quick.max())
    known = training.private_by_inputs[:, None]
    return Tradeoff(
        time_constants=tau,
        backcast=_backcast(means) * is_quick,
        weights=np.array([*weights, 0 * weights[0]]),
        warm_up=np.pad(np.full(len(targets), warm_up), 1),
        leak=known + (1 - known) * np.array([*leak, 0 * raw]),
        accuracy=_on_later_rows(np.array(accuracy), samples.min()),
        raw_leak=(known + (1 - known) * raw)[:, EXPECTED],
        samples=samples,
    )


def _affordable_rows(rows: int, sensors: int) -> Rows:
    most = min(_MOST_ROWS, _MOST_VALUES // (sensors * (len(_TIME_CONSTANTS) + 1)))
    if rows <= most:
        return np.arange(rows)
    length = most // _STRETCHES
    starts = np.linspace(0, rows - length, _STRETCHES).astype(np.intp)
    return (starts[:, None] + np.arange(length)).ravel()


def _time_constants(rows: int, lasting: int) -> Array:
    wanted = max(_USUAL_SLOWEST, _PERSISTENCES_PER_SAMPLE * lasting)
    slowest = min(wanted, rows / _ROWS_PER_TIME_CONSTANT)
    return _TIME_CONSTANTS[: max(2, np.searchsorted(_TIME_CONSTANTS, slowest, "right"))]


def _plain(own: list[int | None], shape: tuple[int, ...]) -> Array:
    """The weights that read each public column from its own sensor, if it has one."""
    plain = np.zeros((len(own), *shape))
    for k, place in enumerate(own):
        if place is not None:
            plain[k, place, 0] = 1
    return plain


def _parts(weights: Array, means: Array) -> tuple[Array, Array]:
    """A design's release without its noise, (rows, public), and the weights of its noise."""
    read, noise = np.split(weights, [-noise_sources(len(weights))], axis=1)
    return np.tensordot(means, read, ([1, 2], [1, 2])), noise


def _backcast(means: Array) -> Array:
    """The regression of the running means on the present readings."""
    now = means[..., 0]
    normal = now.T @ now + _BACKCAST_RIDGE * len(now) * np.eye(now.shape[1])
    return np.tensordot(np.linalg.solve(normal, now.T), means, 1)


def _leak(linear: Array, trees: Array, noisiness: Array, samples: Array) -> Array:
    """Low, expected and high, as (designs, private, 3). The first design hides nothing.

    `noisiness` is the noise's share of each release's variance, over all its columns.
    """
    same_rows, other_rows, same_period = linear.transpose(1, 0, 2)
    found = np.maximum((same_rows + other_rows) / 2, trees)
    removed = np.maximum(same_period[0] - same_period, 0)
    back = _COMES_BACK * np.exp(-noisiness / _LITTLE_NOISE)[:, None] * removed
    feared = np.minimum(_REFITTED * (same_period + back), _MOST_GROWTH * found[0])
    expected, luck = np.maximum.reduce([same_rows, _FINER * found, feared]), 1 / np.sqrt(samples)
    return np.stack([found - luck, expected, expected + luck], axis=-1).clip(0, 1)


def _accuracy(signal: Array, noise_variance: Array, public: Array, by_inputs: Array) -> Array:
    """Each public column's R² in the worst period, in all, and in the best, as (public, 3)."""
    error, total = (
        np.array([period.mean(axis=0) for period in np.array_split(each, _PERIODS)])
        for each in ((signal - public) ** 2 + noise_variance, public**2 + by_inputs + 1e-12)
    )
    each, overall = 1 - error / total, 1 - error.sum(axis=0) / total.sum(axis=0)
    return np.stack([each.min(axis=0), overall, each.max(axis=0)], axis=-1)


def _on_later_rows(accuracy: Array, samples: float) -> Array:
    overall = accuracy[..., [EXPECTED]].clip(0, 1)
    return (accuracy + _SHIFTS * overall * (1 - overall) / np.sqrt(samples)).clip([-1, 0, 0], 1)
