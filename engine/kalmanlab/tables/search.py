"""Search the training rows once for designs at every level of privacy, and measure each."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.progress import Progress, report
from kalmanlab.tables.columns import Mask
from kalmanlab.tables.delays import find_delays
from kalmanlab.tables.forecast import (
    expected_accuracy,
    expected_leak,
    outweighs,
    training_accuracy,
)
from kalmanlab.tables.frozen import idle_rows
from kalmanlab.tables.masking import mixed, noise_covariance, noise_sources, running_means
from kalmanlab.tables.patchy import PatchyTrials, telling_rows, with_estimates
from kalmanlab.tables.samples import PERSISTENCES_PER_SAMPLE, independent_samples, persistence
from kalmanlab.tables.spectra import LeakModel
from kalmanlab.tables.tails import with_ranks, worst_of_each
from kalmanlab.tables.tradeoff import EXPECTED, Tradeoff
from kalmanlab.tables.trials import LinearScores, Trials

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
_NONLINEAR_EVERY = 7  # designs; these attacks are slow, so their scores are interpolated
_MOST_CLOSER_LOOKS, _STEEP = 6, 0.15  # but not across a greater fall than this
_FAINT = 0.05  # a score that chance often reaches
_STEPS = len(_SHARES) + _MOST_CLOSER_LOOKS + 2  # of progress
_BACKCAST_RIDGE = 0.01
# Restarts help an attacker the more, the more of them a secret outlasts.
_LEAST_WARM_UP, _WARM_UP_PER_PERSISTENCE = 5, 0.7


@dataclass(frozen=True)
class Training:
    """Standardised columns less their response to the inputs, as (rows, columns) with no NaN."""

    sensors: Array
    public: Array
    private: Array
    fresh: Mask  # (rows, private): where that column was read, and no other is past its bridge
    drives: Array  # the response that was taken out of the public columns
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
    sensors, public, private, drives = (
        each[rows]
        for each in (training.sensors, training.public, training.private, training.drives)
    )
    private, owners = with_ranks(private)
    lasting = np.array([*map(persistence, private.T)])
    quick = _time_constants(len(rows), lasting.max())
    level = max(_LEVEL_PER_PERSISTENCE * lasting.max(), _LEVEL_PER_SLOWEST * quick.max())
    tau = np.append(quick, level)
    is_quick = tau < level
    # The level starts from the training mean, as a publisher's does.
    means = running_means(sensors, tau, np.outer(sensors[0], is_quick))
    fresh = training.fresh[rows][:, owners] & ~idle_rows(public + drives)[:, None]
    telling = telling_rows(fresh.min(axis=1))
    delays = find_delays(public, telling, private[telling])
    plain = _plain(training.own, means.shape[1:])
    model = LeakModel(means, public, with_estimates(private, fresh, means), tau, plain, delays)
    trials = PatchyTrials(
        private, fresh, lambda q, at: Trials(q, tau, delays, drives if drives.any() else None, at)
    )
    samples = np.minimum([*map(independent_samples, private.T)], fresh.sum(axis=0).clip(1))

    designs, linear, nonlinear = _attacked_designs(model, trials, means, progress)
    weights = np.array([*designs, 0 * designs[0]])
    noisiness, overall, by_period = _qualities(
        weights, means, tau, public, training.public_by_inputs
    )
    leak = expected_leak(linear, nonlinear, noisiness[:-1], samples)
    # A noisier design's score can dip by luck, so none counts as safer than those after it.
    leak[1:] = np.maximum.accumulate(leak[:0:-1])[::-1]

    raw, no_noise = leak[0], _parts(weights[-1], means)[1]
    if None in training.own:
        tick = partial(report, progress, 1 - 1 / _STEPS)
        scores = trials.linear(public, no_noise), trials.nonlinear(public, no_noise, tick).best
        raw = expected_leak(np.array([scores[0]]), scores[1][None], np.zeros(1), samples)[0]
    warm_up = min(_LEAST_WARM_UP + _WARM_UP_PER_PERSISTENCE * lasting.max(), quick.max())
    leak, raw = worst_of_each(leak, owners), worst_of_each(raw, owners)
    known = training.private_by_inputs[:, None]
    # A secret's rare events make its leak uncertain, but not the accuracy in all the other rows.
    stretches = len(rows) / (PERSISTENCES_PER_SAMPLE * lasting.max())
    return Tradeoff(
        time_constants=tau,
        backcast=_backcast(means) * is_quick,
        weights=weights,
        warm_up=np.pad(np.full(len(_SHARES), warm_up), 1),
        leak=known + (1 - known) * np.array([*leak, 0 * raw]),
        accuracy=expected_accuracy(overall, by_period, stretches),
        usual_accuracy=np.median(by_period, axis=-1).clip(-1),
        raw_leak=(known + (1 - known) * raw)[:, EXPECTED],
        samples=samples[: len(known)],
    )


def _attacked_designs(
    model: LeakModel, trials: PatchyTrials, means: Array, progress: Progress | None
) -> tuple[list[Array], Array, Array]:
    """Each design's weights, its linear scores, and its nonlinear one."""
    unhidden = model.leak(model.most_accurate)
    targets = np.minimum(_SHARES[:, None] * min(unhidden.max(), _TOTAL_LEAK), unhidden)
    weights, linear = [], []
    nonlinear: dict[int, Array] = {}
    textured = np.zeros(len(unhidden), bool)
    for k, design in enumerate(model.designs(targets)):
        signal, noise = _parts(design, means)
        weights.append(design)
        linear.append(trials.linear(signal, noise))
        if k % _NONLINEAR_EVERY == 0:
            if not _can_wait(nonlinear, k, linear[-1]):
                scores = trials.nonlinear(signal, noise, partial(report, progress, k / _STEPS))
                nonlinear[k] = scores.best
            # The first design has no noise, so it says nothing of how well noise is being spent.
            textured = outweighs(scores.lines, linear[-1]) & (k > 0)
        model.charge_more_for_quick_bands(textured)
        report(progress, (k + 1) / _STEPS)
    for look in range(_MOST_CLOSER_LOOKS):
        if (middle := _steepest(nonlinear, linear)) is None:
            break
        tick = partial(report, progress, (len(weights) + look) / _STEPS)
        nonlinear[middle] = trials.nonlinear(*_parts(weights[middle], means), tick).best
    at = sorted(nonlinear)
    measured = np.transpose([nonlinear[k] for k in at])
    between = [np.interp(range(len(weights)), at, each) for each in measured]
    return weights, np.array(linear), np.transpose(between)


def _can_wait(nonlinear: dict[int, Array], design: int, linear: LinearScores) -> bool:
    """Whether the last nonlinear scores were faint, or this design's linear ones outweigh them.

    Cancelling can stamp new edges on a release, so that is never trusted twice in a row, nor of
    the first design, which cancels nothing.
    """
    last = design - _NONLINEAR_EVERY
    if last <= 0 or last not in nonlinear:
        return False
    return not (outweighs(nonlinear[last], linear) & (nonlinear[last] > _FAINT)).any()


def _steepest(nonlinear: dict[int, Array], linear: list[LinearScores]) -> int | None:
    """The design amid the greatest fall of a nonlinear score that could decide a promise.

    Such a leak can hold and then vanish within two designs, so a straight line understates it.
    """
    falls = {
        (k + later) // 2: np.max(
            (nonlinear[k] - nonlinear[later]) * outweighs(nonlinear[k], linear[later])
        )
        for k, later in pairwise(sorted(nonlinear))
        if later > k + 1
    }
    middle = max(falls, key=falls.__getitem__)
    return middle if falls[middle] > _STEEP else None


def _qualities(
    weights: Array, means: Array, time_constants: Array, public: Array, by_inputs: Array
) -> tuple[Array, Array, Array]:
    """The noise's share of each design's variance, and both parts of its `training_accuracy`."""
    noisiness, accuracy, covariance = [], [], noise_covariance(time_constants)
    for design in weights:
        signal, noise = _parts(design, means)
        variance = np.einsum("ksi,ij,ksj->k", noise, covariance, noise)
        noisiness.append(variance.sum() / (variance + signal.var(axis=0) + 1e-12).sum())
        accuracy.append(training_accuracy(signal, variance, public, by_inputs))
    overall, by_period = zip(*accuracy, strict=True)
    return np.array(noisiness), np.array(overall), np.array(by_period)


def _affordable_rows(rows: int, sensors: int) -> Rows:
    most = min(_MOST_ROWS, _MOST_VALUES // (sensors * (len(_TIME_CONSTANTS) + 1)))
    if rows <= most:
        return np.arange(rows)
    length = most // _STRETCHES
    starts = np.linspace(0, rows - length, _STRETCHES).astype(np.intp)
    return (starts[:, None] + np.arange(length)).ravel()


def _time_constants(rows: int, lasting: int) -> Array:
    wanted = max(_USUAL_SLOWEST, PERSISTENCES_PER_SAMPLE * lasting)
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
    return mixed(means, read), noise


def _backcast(means: Array) -> Array:
    """The regression of the running means on the present readings."""
    now = means[..., 0]
    normal = now.T @ now + _BACKCAST_RIDGE * len(now) * np.eye(now.shape[1])
    return np.tensordot(np.linalg.solve(normal, now.T), means, 1)
