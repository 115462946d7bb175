"""Search the training rows once for designs at every level of privacy, and measure each."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from kalmanlab.checks import Array, Mask, Rows
from kalmanlab.progress import Progress, report
from kalmanlab.tables.calibration import calibrated_moments, fit_calibration
from kalmanlab.tables.design.adversaries import Adversary, Columns
from kalmanlab.tables.design.expectations import expected_accuracy, training_accuracy
from kalmanlab.tables.design.leak_model import LeakModel
from kalmanlab.tables.design.lineup import leak_from, strongest_adversaries, with_mended
from kalmanlab.tables.design.outages import Reception, outage_errors
from kalmanlab.tables.design.scorecard import Scorecard
from kalmanlab.tables.design.sparse_labels import imputed_secrets
from kalmanlab.tables.masking import Masking, noise_variance, signal_and_noise
from kalmanlab.tables.nuisance.removal import SideInformation
from kalmanlab.tables.samples import (
    CORRELATION_TIMES_PER_SAMPLE,
    correlation_time,
    independent_samples,
)
from kalmanlab.tables.tails import with_ranks, worst_of_each
from kalmanlab.tables.tradeoff import EXPECTED, HIGH, Tradeoff

_TIME_CONSTANTS = np.array([1.0, 3, 10, 30, 100, 300, 1000, 3000])
_USUAL_SLOWEST = 300  # slower means did worse on real logs, unless the secret is slow too
_ROWS_PER_TIME_CONSTANT = 8  # fewer could not show what a running mean does
# One more mean, the level, lets a release follow the seasons. It is so slow that it holds under a
# tenth of a first-order secret's variance.
_LEVEL_PER_CORRELATION_TIME, _LEVEL_PER_SLOWEST = 30, 5
_MOST_VALUES = 12_000_000  # of running means, which bounds the memory
_MOST_ROWS = 100_000
_STRETCHES = 6  # of a longer log, spread evenly over it
_SHARES = np.linspace(0.97, 0.2, 64) ** 2  # of the model's leak with nothing hidden
_TOTAL_LEAK = 2.5  # in the model's units, which pass 1. A design above it hides nothing
_MOST_REFINEMENTS = 6
_STEPS = len(_SHARES) + _MOST_REFINEMENTS + 2  # of progress
_BACKCAST_RIDGE = 0.01
# Restarts help an attacker the more, the more of them a secret outlasts.
_LEAST_WARM_UP, _WARM_UP_PER_CORRELATION_TIME = 5, 0.7


@dataclass(frozen=True)
class Training:
    columns: Columns
    real: Mask  # the rows that are not filled in
    reported: Mask  # the public cells that are neither filled in nor held
    known: SideInformation
    reception: Reception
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
    public, sensors, private, drives, fresh, idle = training.columns.at(rows)
    private, owners = with_ranks(private)
    lasting = np.array([*map(correlation_time, private.T)])
    quick = _time_constants(len(rows), lasting.max())
    level = max(_LEVEL_PER_CORRELATION_TIME * lasting.max(), _LEVEL_PER_SLOWEST * quick.max())
    tau = np.append(quick, level)
    fresh = fresh[:, owners]
    columns = Columns(public, sensors, private, drives, fresh, idle)
    plain = Adversary(columns, tau)
    means, real, known = plain.means, training.real[rows], training.known.at(rows)
    tick = partial(report, progress, 0.0)
    adversaries = [
        adversary
        for each in with_mended(plain, training.reported[rows], training.own, tick)
        for adversary in strongest_adversaries(each, real, known, tick)
    ]
    model = _leak_model(means, public, tau, training.own, adversaries[0])
    samples = np.minimum([*map(independent_samples, private.T)], fresh.sum(axis=0).clip(1))

    cards = [*map(Scorecard, adversaries)]
    designs = _scored_designs(model, cards, progress)
    leak = np.max([card.leak(samples) for card in cards], axis=0)
    # A noisier design's score can dip by luck, so none counts as safer than those after it.
    leak[1:] = np.maximum.accumulate(leak[:0:-1])[::-1]
    raw, tick = leak[0], partial(report, progress, 1 - 1 / _STEPS)
    if None in training.own:
        raw = np.max([each.raw_leak(samples, tick) for each in adversaries], axis=0)
    leak = np.array([*leak, 0 * raw + adversaries[-1].prior_leak])
    # One attack on a short log is too unsteady to refuse a `hide` by, so it only widens the range.
    leak[..., HIGH] = np.maximum(leak[..., HIGH], leak_from(plain, known.inputs, tick))

    weights = np.array([*designs, 0 * designs[0]])
    warm_up = min(_LEAST_WARM_UP + _WARM_UP_PER_CORRELATION_TIME * lasting.max(), quick.max())
    warm_ups, backcast = np.pad(np.full(len(_SHARES), warm_up), 1), _backcast(means) * (tau < level)
    reception = training.reception.at(rows)
    curves = np.array([fit_calibration(*_released(each, means, tau), public) for each in weights])
    rules = [
        Masking(tau, design, fade, backcast, reception.bridges, curve)
        for design, fade, curve in zip(weights, warm_ups, curves, strict=True)
    ]
    lost = outage_errors(rules, sensors, public, reception, tick)
    overall, by_period = _accuracies(rules, lost, means, public, training.public_by_inputs)
    leak, raw = worst_of_each(leak, owners), worst_of_each(raw, owners)
    by_inputs = training.private_by_inputs[:, None]
    # A secret's rare events make its leak uncertain, but not the accuracy in all the other rows.
    stretches = len(rows) / (CORRELATION_TIMES_PER_SAMPLE * lasting.max())
    return Tradeoff(
        time_constants=tau,
        backcast=backcast,
        weights=weights,
        warm_up=warm_ups,
        leak=by_inputs + (1 - by_inputs) * leak,
        accuracy=expected_accuracy(overall, by_period, stretches),
        usual_accuracy=np.median(by_period, axis=-1).clip(-1),
        raw_leak=(by_inputs + (1 - by_inputs) * raw)[:, EXPECTED],
        samples=samples[: len(by_inputs)],
        curves=curves,
    )


def _leak_model(
    means: Array, public: Array, time_constants: Array, own: list[int | None], guide: Adversary
) -> LeakModel:
    columns = guide.columns
    secrets = imputed_secrets(columns.private, columns.fresh, columns.idle, guide.means)
    plain, seen = _plain(own, means.shape[1:]), (guide.means, columns.public)
    return LeakModel(means, public, secrets, time_constants, plain, guide.delays, seen)


def _scored_designs(
    model: LeakModel, cards: list[Scorecard], progress: Progress | None
) -> list[Array]:
    """Each design's weights. Its scores are added to the cards."""
    unhidden = model.leak(model.most_accurate)
    targets = np.minimum(_SHARES[:, None] * min(unhidden.max(), _TOTAL_LEAK), unhidden)
    designs = []
    for k, design in enumerate(model.designs(targets)):
        designs.append(design)
        for card in cards:
            card.add(design, partial(report, progress, k / _STEPS))
        model.penalise_quick_bands(np.max([card.leaking_period for card in cards], axis=0))
        report(progress, (k + 1) / _STEPS)
    for step, card in product(range(_MOST_REFINEMENTS), cards):
        card.refine(partial(report, progress, (len(designs) + step) / _STEPS))
    return designs


def _accuracies(
    rules: list[Masking], lost: Array, means: Array, public: Array, by_inputs: Array
) -> tuple[Array, Array]:
    """Both parts of each design's `training_accuracy`, with the errors that outages add."""
    accuracy = []
    for rule, added in zip(rules, lost, strict=True):
        released = _released(rule.weights, means, rule.time_constants)
        mean, variance = calibrated_moments(rule.curves, *released)
        accuracy.append(training_accuracy(mean, variance + added, public, by_inputs))
    overall, by_period = zip(*accuracy, strict=True)
    return np.array(overall), np.array(by_period)


def _released(weights: Array, means: Array, time_constants: Array) -> tuple[Array, Array]:
    """A design's signal, and the variance of its noise."""
    signal, noise = signal_and_noise(weights, means)
    return signal, noise_variance(noise, time_constants)


def _affordable_rows(rows: int, sensors: int) -> Rows:
    most = min(_MOST_ROWS, _MOST_VALUES // (sensors * (len(_TIME_CONSTANTS) + 1)))
    if rows <= most:
        return np.arange(rows)
    length = most // _STRETCHES
    starts = np.linspace(0, rows - length, _STRETCHES).astype(np.intp)
    return (starts[:, None] + np.arange(length)).ravel()


def _time_constants(rows: int, lasting: int) -> Array:
    wanted = max(_USUAL_SLOWEST, CORRELATION_TIMES_PER_SAMPLE * lasting)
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
