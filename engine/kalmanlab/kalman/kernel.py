"""The Kalman recursions, compiled. Begin at `update`.

One step holds the joint Gaussian of its variables (y[t], x[t+1], ...) as a mean x and a factor F,
with covariance P = Fᵀ F. Each row of F is an independent source of unit variance. Measurements are
taken one at a time, so a missing one is skipped. P is never formed, and nothing is inverted but one
variance, so singular and badly scaled covariances do no harm.

Numba is slow to import, so import this module where it is used. model.py has the layout.
"""

import math

from kalmanlab.checks import Array
from kalmanlab.compiling import compiled, entry_point, inlined
from kalmanlab.kalman.model import LANES, ROUNDING, Model, Record, Work
from kalmanlab.kalman.rows import add, assign, combine, subtract_outer

# How a step ends, unless it gives the number of a channel that has no noise of its own.
FINE, OVERFLOW = -1, -2

_LARGEST = 1e140  # a deviation whose square is close to the largest float
_SMALLEST = 1e-280  # a variance below this has terms that underflow
_DEPENDENT = 1e-28  # the share of a channel's variance below which it tells nothing new
_WEAK_PIVOT = 1e-4  # reflecting onto a source with less of the variance loses over two digits


@compiled
def update(
    x: Array, F: Array, K: Array, PCt: Array, sources: int, i: int, y: float, stop: int
) -> tuple[float, float]:
    """The textbook's update for one measurement: variable i has turned out to be y.

    The measurement is itself a variable, so C x is in x, and C P Cᵀ + R and P Cᵀ are both in row i
    of P. The calls are row operations on the columns up to `stop`.
    """
    start = _vector_of(i)
    e = y - x[0, i]  # the innovation, e = y - C x
    combine(PCt, 0, F[:, i], F, 0, sources, start, stop)  # P Cᵀ
    S = 0.0 if PCt[0, i] < _SMALLEST else PCt[0, i]  # S = C P Cᵀ + R
    assign(K, i, 1 / S if S else 0.0, PCt, 0, start, stop)  # the gain, K = P Cᵀ / S
    add(x, 0, e, K, i, start, stop)  # x ← x + K e
    _remove_source(F, sources - 1, i, PCt, S, start, stop)  # P ← P - K S Kᵀ
    return e, S


@inlined
def _remove_source(
    F: Array, last: int, i: int, PCt: Array, S: float, start: int, stop: int
) -> None:
    """Reflect the sources so that only the last moves variable i. The others are what is left."""
    if F[last, i] ** 2 < _WEAK_PIVOT * S:
        best = 0
        for k in range(last + 1):
            best = k if abs(F[k, i]) > abs(F[best, i]) else best
        for j in range(start, stop):
            F[best, j], F[last, j] = F[last, j], F[best, j]
    if S:
        deviation = math.copysign(math.sqrt(S), F[last, i])
        add(PCt, 0, deviation, F, last, start, stop)
        assign(PCt, 0, 1 / (S + deviation * F[last, i]), PCt, 0, start, stop)
        subtract_outer(F, last, i, PCt, 0, start, stop)


@entry_point
def forward(
    model: Model,
    work: Work,
    y: Array,
    u: Array,
    first: int,
    mean: Array,
    root: Array,
    settled: bool,
    out: Record,
) -> tuple[float, int, int]:
    """Filter from step `first`, moving a Belief's `mean` and `root` along in place.

    If `settled`, the first step's gains serve for all, and `root` stays as it is. Returns the
    log-likelihood, how the last step ended, and which step that was.
    """
    n, p, k, x = model.states, model.outputs, model.estimated, work.mean
    stop, loglik, peak = p + n + k, 0.0, 0.0
    for t in range(len(y)):
        if t < len(out.predicted):
            _copy(out.predicted[t], mean)
        _predict_mean(model, work, first + t, mean, u[t], stop)
        if settled and t:
            _correct_mean(work, y[t], stop)
        else:
            if t < len(out.roots):
                for j in range(len(root)):
                    _copy(out.roots[t, j], root[j])
            sources, peak, outcome = _measure(model, work, first + t, root, y[t], stop, False)
            if outcome != FINE:
                return loglik, outcome, t
            if t < len(out.cov):
                _gram(out.cov[t], work.factor, sources, p + n, work.spare)
            if t < len(out.unbounded):
                for j in range(len(work.unknown)):
                    _copy(out.unbounded[t, j], work.unknown[j, p + n :])
            _advance(model, work, first + t, sources, p + n)
            if not settled and not _next_root(work, p, root):
                return loglik, OVERFLOW, t
        loglik += peak
        for i in range(p):
            e = work.innovation[i]
            loglik -= 0.0 if math.isnan(e) else e * e / 2
            if t < len(out.innovations):
                out.innovations[t, i] = e
        if t < len(out.mean):
            _copy(out.mean[t], x[0, p + n :])
        _copy(mean, x[0, p:])
    return loglik, FINE, len(y)


@entry_point
def backward(
    model: Model,
    work: Work,
    y: Array,
    u: Array,
    first: int,
    shift: Array,
    later: Array,
    turn: Array,
    out: Record,
) -> None:
    """Smooth what `forward` recorded in `out`, from its last step back. `out.cov` may be its roots.

    Each step is filtered again, now with x[t]'s own sources s = (ξ, δ) as variables. That writes
    s[t] = a + s[t+1] b + η c, with η independent of all the measurements. `shift` and `later` are
    the mean and root of s[t+1] given them all, and move along in place. A settled stretch has one
    root, and `turn` takes the sources that a step ends with to those of that root.
    """
    n, p, size = model.states, model.outputs, len(shift)
    x, F, b, own = work.mean, work.factor, work.back, p + n
    start, stop, sources = _vector_of(own), own + size, 0
    for t in range(len(y) - 1, -1, -1):
        _predict_mean(model, work, first + t, out.predicted[t], u[t], stop)
        covariance_wanted = len(out.cov) > 0
        if len(turn) and t < len(y) - 1 and not covariance_wanted:
            _correct_mean(work, y[t], stop)
        else:
            root = out.roots[min(t, len(out.roots) - 1)]
            for j in range(size):
                _copy(work.root[j, :n], root[j])
            sources = _measure(model, work, first + t, root, y[t], stop, True)[0]
            _advance(model, work, first + t, sources, stop)
            _regression_on_next(work, p, n, size, turn, start, stop)
        for j in range(size):
            add(x, 0, shift[j], b, j, start, stop)
        _copy(shift, x[0, own:])
        combine(work.spare, 0, shift, work.root, 0, size, 0, n)
        for j in range(n):
            out.mean[t, j] = out.predicted[t, j] + work.spare[0, j]
        if covariance_wanted:
            for j in range(len(later)):
                rows, row = (F, sources + j) if j < size else (work.unknown, j - size)
                combine(rows, row, later[j], b, j if j < size else 0, size, start, stop)
            for j in range(size):
                _eliminate(work, sources + size - j, own + j, stop)
            _next_root(work, own, later)
            for j in range(len(later)):
                combine(work.product, j, later[j], work.root, j if j < size else 0, size, 0, n)
                if j >= size:
                    _copy(out.unbounded[t, j - size], work.product[j])
            _gram(out.cov[t], work.product, size, 0, work.spare)


@entry_point
def forward_each(
    model: Model,
    work: Work,
    y: Array,
    u: Array,
    means: Array,
    roots: Array,
    nothing: Record,
    logliks: Array,
) -> None:
    """The log-likelihood of each of many trajectories, or -inf where the filter breaks down."""
    for k in range(len(y)):
        # With literals for 0 and False, numba would compile `forward` a second time.
        result = forward(model, work, y[k], u[k], k - k, means[k], roots[k], k < 0, nothing)
        logliks[k] = result[0] if result[1] == FINE else -math.inf


@inlined
def _predict_mean(model: Model, work: Work, t: int, mean: Array, u: Array, stop: int) -> None:
    """C x + D u and A x + B u, with their offsets."""
    drive = model.drive[_now(model.drive, t)]
    combine(work.mean, 0, mean, model.dynamics[_now(model.dynamics, t)], 0, model.states, 0, stop)
    for j in range(len(drive)):
        add(work.mean, 0, u[j] if j < len(u) else 1.0, drive, j, 0, stop)


@inlined
def _correct_mean(work: Work, y: Array, stop: int) -> None:
    """`_measure`, with the gains of the step before."""
    for i in range(len(y)):
        if not math.isnan(y[i]):
            e = y[i] - work.mean[0, i]
            add(work.mean, 0, e, work.gain, i, _vector_of(i), stop)
            work.innovation[i] = e * work.whitening[i]


@inlined
def _measure(
    model: Model, work: Work, t: int, root: Array, y: Array, stop: int, smoothing: bool
) -> tuple[int, float, int]:
    """Form the step's factor from x[t]'s root, and take in each value of y[t].

    Returns the number of sources left, the log-density of zero innovations, and the outcome.
    """
    n, p, unknowns = model.states, model.outputs, len(work.unknown)
    x, F, U, K = work.mean, work.factor, work.unknown, work.gain
    dynamics, noise = model.dynamics[_now(model.dynamics, t)], model.noise[_now(model.noise, t)]
    for j in range(n):
        combine(F, j, root[j], dynamics, j, n, 0, stop)
        if smoothing:
            F[j, p + n + j] = 1
    if unknowns:
        _spread_unknown(U, work.negligible, root, model.units, dynamics, stop)
        for j in range(unknowns if smoothing else 0):
            U[j, p + 2 * n + j] = 1
    sources, peak = n, 0.0
    for i in range(p):
        assign(F, sources, 1.0, noise, i, 0, stop)
        work.innovation[i], work.variance[i] = math.nan, 0
        if math.isnan(y[i]):
            # The sensor's noise stays a source, if it moves anything else.
            sources += model.shared_noise[i]
            continue
        pins_start = unknowns > 0 and _length(U, i) > work.negligible[i]
        rows, count = (U, unknowns) if pins_start else (F, sources + 1)
        e, S = update(x, rows, K, work.spare, count, i, y[i], stop)
        peak -= math.log(2 * math.pi * S) / 2
        if pins_start:
            # An infinite variance takes all the blame, and passes the finite ones on to the state.
            assign(U, unknowns - 1, 0.0, K, i, 0, stop)
            sources += 1
            subtract_outer(F, sources, i, K, i, _vector_of(i), stop)
            continue
        explained = 0.0
        for j in range(i):
            explained += K[j, i] ** 2 * work.variance[j] if work.variance[j] else 0.0
        if _DEPENDENT * explained >= S:
            return sources, peak, i
        work.variance[i], work.whitening[i] = S, 1 / math.sqrt(S)
        work.innovation[i] = e * work.whitening[i]
        if unknowns:
            # Rounding error in the unknown part then decays as the filter's own error does.
            subtract_outer(U, unknowns, i, K, i, _vector_of(i), stop)
    for i in range(p, stop if unknowns else p):
        if _length(U, i) <= work.negligible[i]:
            for j in range(unknowns):
                U[j, i] = 0
    return sources, peak, FINE


@inlined
def _advance(model: Model, work: Work, t: int, sources: int, stop: int) -> None:
    """Add the process noise, and give x[t+1] a triangular root."""
    noise = model.noise[_now(model.noise, t)]
    for i in range(model.outputs, model.outputs + model.states):
        assign(work.factor, sources, 1.0, noise, i, _vector_of(i), stop)
        _eliminate(work, sources + 1, i, stop)


@inlined
def _eliminate(work: Work, sources: int, i: int, stop: int) -> None:
    """Condition on variable i. The source that this takes out is √variance[i] · gain[i]."""
    x, F = work.mean, work.factor
    _, work.variance[i] = update(x, F, work.gain, work.spare, sources, i, x[0, i], stop)
    if not work.variance[i]:
        # Nothing moves this variable, but the last source may move later ones.
        assign(work.gain, i, 1.0, F, sources - 1, _vector_of(i), stop)
        work.variance[i] = 1


@inlined
def _next_root(work: Work, first: int, root: Array) -> bool:
    """Read off the root of the variables from `first` on, and say whether it is in range."""
    size, total = root.shape[1], 0.0
    for j in range(size):
        deviation = math.sqrt(work.variance[first + j])
        gains, row = work.gain[first + j, first + j :], root[j, j:]
        for k in range(len(row)):
            row[k] = deviation * gains[k]
        total += deviation
    for j in range(size, len(root)):
        _copy(root[j], work.unknown[j - size, first:])
    return total < _LARGEST


@inlined
def _regression_on_next(
    work: Work, p: int, n: int, size: int, turn: Array, start: int, stop: int
) -> None:
    """b, whose rows say how each source of x[t+1] moves those of x[t]."""
    rows = work.product if len(turn) else work.back
    for j in range(n):
        assign(rows, j, math.sqrt(work.variance[p + j]), work.gain, p + j, start, stop)
    for j in range(len(turn)):
        combine(work.back, j, turn[j], rows, 0, n, start, stop)
    for j in range(n, size):
        assign(work.back, j, 1.0, work.unknown, j - n, start, stop)


@compiled
def _spread_unknown(
    U: Array, negligible: Array, root: Array, units: Array, dynamics: Array, stop: int
) -> None:
    """How the unknown sources move each variable, and how much of that rounding could explain."""
    n = len(units)
    for j in range(len(U)):
        combine(U, j, root[n + j], dynamics, 0, n, 0, stop)
    for i in range(stop):
        negligible[i] = 0
    for j in range(n):
        size = ROUNDING * max(_length(root[n:], j), units[j])
        for i in range(stop):
            negligible[i] += size * abs(dynamics[j, i])


@inlined
def _gram(cov: Array, rows: Array, count: int, first: int, spare: Array) -> None:
    """The covariance of the variables from `first` on, exactly symmetric."""
    for i in range(len(cov)):
        combine(spare, 0, rows[:, first + i], rows, 0, count, first, first + i + 1)
        row = spare[0, first:]
        for j in range(i + 1):
            cov[i, j] = cov[j, i] = row[j]


@compiled
def _length(rows: Array, column: int) -> float:
    total = 0.0
    for k in range(len(rows)):
        total += rows[k, column] ** 2
    return math.sqrt(total)


@inlined
def _copy(out: Array, values: Array) -> None:
    for j in range(len(out)):
        out[j] = values[j]


@inlined
def _now(stack: Array, t: int) -> int:
    return min(t, len(stack) - 1)


@inlined
def _vector_of(column: int) -> int:
    return column & -LANES
