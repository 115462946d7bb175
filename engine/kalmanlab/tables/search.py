"""Search the training rows once for designs at every level of privacy, and measure each."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from kalmanlab.checks import Array, Rows
from kalmanlab.progress import Progress, report
from kalmanlab.tables.columns import Mask
from kalmanlab.tables.cover import Known
from kalmanlab.tables.forecast import expected_accuracy, outweighs, training_accuracy
from kalmanlab.tables.frozen import idle_rows
from kalmanlab.tables.masking import noise_variance, signal_and_noise
from kalmanlab.tables.patchy import with_estimates
from kalmanlab.tables.samples import PERSISTENCES_PER_SAMPLE, independent_samples, persistence
from kalmanlab.tables.spectra import LeakModel
from kalmanlab.tables.tails import with_ranks, worst_of_each
from kalmanlab.tables.tradeoff import EXPECTED, Tradeoff
from kalmanlab.tables.trials import FAINT, LinearScores, NonlinearScores
from kalmanlab.tables.vantages import Columns, Vantage, keenest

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
_STEPS = len(_SHARES) + _MOST_CLOSER_LOOKS + 2  # of progress
_BACKCAST_RIDGE = 0.01
# Restarts help an attacker the more, the more of them a secret outlasts.
_LEAST_WARM_UP, _WARM_UP_PER_PERSISTENCE = 5, 0.7


@dataclass(frozen=True)
class Training:
    columns: Columns
    real: Mask  # the rows that are not filled in
    known: Known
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
    rows = _affordable_rows(*training.columns.sensors.shape)
    public, sensors, private, drives, fresh = training.columns.at(rows)
    private, owners = with_ranks(private)
    lasting = np.array([*map(persistence, private.T)])
    quick = _time_constants(len(rows), lasting.max())
    level = max(_LEVEL_PER_PERSISTENCE * lasting.max(), _LEVEL_PER_SLOWEST * quick.max())
    tau = np.append(quick, level)
    fresh = fresh[:, owners] & ~idle_rows(public + drives)[:, None]
    columns = Columns(public, sensors, private, drives, fresh)
    plain = Vantage(columns, tau)
    means, real, known = plain.means, training.real[rows], training.known.at(rows)
    vantages = keenest(plain, real, known, partial(report, progress, 0.0))
    model = _leak_model(means, public, tau, training.own, vantages[0])
    samples = np.minimum([*map(independent_samples, private.T)], fresh.sum(axis=0).clip(1))

    designs, linear, nonlinear = _attacked_designs(model, vantages, progress)
    scores = (np.split(each, len(vantages), axis=-1) for each in (linear, nonlinear))
    by_vantage = zip(vantages, *scores, strict=True)
    leak = np.max([each.leak(designs, *own, samples) for each, *own in by_vantage], axis=0)
    # A noisier design's score can dip by luck, so none counts as safer than those after it.
    leak[1:] = np.maximum.accumulate(leak[:0:-1])[::-1]
    raw, tick = leak[0], partial(report, progress, 1 - 1 / _STEPS)
    if None in training.own:
        raw = np.max([each.raw_leak(samples, tick) for each in vantages], axis=0)
    leak = np.array([*leak, 0 * raw + vantages[-1].told])

    weights = np.array([*designs, 0 * designs[0]])
    overall, by_period = _accuracies(weights, means, tau, public, training.public_by_inputs)
    warm_up = min(_LEAST_WARM_UP + _WARM_UP_PER_PERSISTENCE * lasting.max(), quick.max())
    leak, raw = worst_of_each(leak, owners), worst_of_each(raw, owners)
    told = training.private_by_inputs[:, None]
    # A secret's rare events make its leak uncertain, but not the accuracy in all the other rows.
    stretches = len(rows) / (PERSISTENCES_PER_SAMPLE * lasting.max())
    return Tradeoff(
        time_constants=tau,
        backcast=_backcast(means) * (tau < level),
        weights=weights,
        warm_up=np.pad(np.full(len(_SHARES), warm_up), 1),
        leak=told + (1 - told) * leak,
        accuracy=expected_accuracy(overall, by_period, stretches),
        usual_accuracy=np.median(by_period, axis=-1).clip(-1),
        raw_leak=(told + (1 - told) * raw)[:, EXPECTED],
        samples=samples[: len(told)],
    )


def _leak_model(
    means: Array, public: Array, time_constants: Array, own: list[int | None], guide: Vantage
) -> LeakModel:
    secrets = with_estimates(guide.columns.private, guide.columns.fresh, guide.means)
    plain, seen = _plain(own, means.shape[1:]), (guide.means, guide.columns.public)
    return LeakModel(means, public, secrets, time_constants, plain, guide.delays, seen)


def _attacked_designs(
    model: LeakModel, vantages: list[Vantage], progress: Progress | None
) -> tuple[list[Array], Array, Array]:
    """Each design's weights, its linear scores, and its nonlinear one.

    The scores are on each private column from the first vantage, then from the next.
    """

    def attacked(design: Array, step: int) -> NonlinearScores:
        tick = partial(report, progress, step / _STEPS)
        return NonlinearScores(*np.hstack([each.nonlinear(design, tick) for each in vantages]))

    unhidden = model.leak(model.most_accurate)
    targets = np.minimum(_SHARES[:, None] * min(unhidden.max(), _TOTAL_LEAK), unhidden)
    weights, linear = [], []
    nonlinear: dict[int, Array] = {}
    textured = np.zeros(len(unhidden), bool)
    for k, design in enumerate(model.designs(targets)):
        weights.append(design)
        linear.append(LinearScores(*np.hstack([each.linear(design) for each in vantages])))
        if k % _NONLINEAR_EVERY == 0:
            if not _can_wait(nonlinear, k, linear[-1]):
                scores = attacked(design, k)
                nonlinear[k] = scores.best
            # The first design has no noise, so it says nothing of how well noise is being spent.
            found = outweighs(scores.lines, linear[-1]) & (k > 0)
            textured = np.asarray(found.reshape(len(vantages), -1).any(axis=0))
        model.charge_more_for_quick_bands(textured)
        report(progress, (k + 1) / _STEPS)
    for look in range(_MOST_CLOSER_LOOKS):
        if (middle := _steepest(nonlinear, linear)) is None:
            break
        nonlinear[middle] = attacked(weights[middle], len(weights) + look).best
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
    return not (outweighs(nonlinear[last], linear) & (nonlinear[last] > FAINT)).any()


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


def _accuracies(
    weights: Array, means: Array, time_constants: Array, public: Array, by_inputs: Array
) -> tuple[Array, Array]:
    """Both parts of each design's `training_accuracy`."""
    accuracy = [
        training_accuracy(signal, noise_variance(noise, time_constants), public, by_inputs)
        for signal, noise in (signal_and_noise(design, means) for design in weights)
    ]
    overall, by_period = zip(*accuracy, strict=True)
    return np.array(overall), np.array(by_period)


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


def _backcast(means: Array) -> Array:
    """The regression of the running means on the present readings."""
    now = means[..., 0]
    normal = now.T @ now + _BACKCAST_RIDGE * len(now) * np.eye(now.shape[1])
    return np.tensordot(np.linalg.solve(normal, now.T), means, 1)
