"""The figures that an audit measures. They hold no row of the data."""

from dataclasses import dataclass

import numpy as np

from kalmanlab.checks import Array, Name

# A difference in R² that sampling error could explain.
SLACK = 0.05
# Two R² on the same rows that are closer than this count as equal.
TIE = 0.02


@dataclass(frozen=True, eq=False)
class Errors:
    """How far guesses are from the truth, in the column's own `unit` ("" if that is not known).

    `rms` is the root mean square, and `baseline_rms` that of always guessing the mean.
    """

    rms: float
    baseline_rms: float
    unit: str = ""

    @classmethod
    def of(cls, guess: Array, baseline: Array | float, truth: Array, unit: str = "") -> "Errors":
        """Over the rows whose truth is known."""
        rms, baseline_rms = (np.sqrt(np.nanmean((each - truth) ** 2)) for each in (guess, baseline))
        return cls(float(rms), float(baseline_rms), unit)

    @property
    def r_squared(self) -> float:
        """The share of the baseline's squared error that is removed; 0 if it has none."""
        return 1 - (self.rms / self.baseline_rms) ** 2 if self.baseline_rms else 0.0


@dataclass(frozen=True, eq=False)
class Attack:
    """The R² of the best ridge regression, and of the best trees. Neither is below 0.

    Attributes
    ----------
    attacker : str
        Which attacker did best, and which true values it had.
    errors : Errors
        That attacker's, in the private column's units, or in percentile points if it did best on
        the column's ranks.
    right, right_by_guessing : float or None
        For a column with two values: the most rows that any attacker gets right, as a share, and
        the share that always guessing the commoner value does.
    """

    linear: float
    nonlinear: float
    attacker: str
    errors: Errors
    right: float | None = None
    right_by_guessing: float | None = None

    @property
    def best(self) -> float:
        return max(self.linear, self.nonlinear)


@dataclass(frozen=True, eq=False)
class Leak:
    """How well one private column is recovered from a series.

    Attributes
    ----------
    release : Attack
        By attackers who are not given the clock.
    clock_alone, with_clock : float or None
        The R² from the time of day and the weekend, and from those and the release together.
        None if there is no clock.
    """

    release: Attack
    clock_alone: float | None
    with_clock: float | None

    @property
    def added_to_clock(self) -> float | None:
        """What the release gives away beyond the routine: `with_clock` less `clock_alone`."""
        if self.with_clock is None or self.clock_alone is None:
            return None
        return self.with_clock - self.clock_alone


def share_beyond_routine(leak: Leak, target: float) -> float | None:
    """The release's share of what the clock leaves, if clearly above its target and its own R²."""
    added, left = leak.added_to_clock or 0, 1 - (leak.clock_alone or 0)
    is_more = added > max(SLACK, (max(target, leak.release.best) + SLACK) * left)
    return added / left if is_more else None


@dataclass(frozen=True, eq=False)
class Exposure(Leak):
    """A `Leak` of a policy, beside its promise and what there was to hide.

    Attributes
    ----------
    promised, promised_range
        The policy's `promised_private` and `private_range`.
    all_sensors, public_alone : Attack
        The same attacks on every raw sensor, and on the true public columns.
    varies : bool
        Whether the column changes at all in the held-out rows.
    draws : tuple of float
        The best attack's R² on each draw of the noise. `release` is the attack on one of them.
    inputs_alone : Attack or None
        The same attacks on the inputs, with no release. None if the policy has no input.
    """

    promised: float
    promised_range: tuple[float, float]
    all_sensors: Attack
    public_alone: Attack
    varies: bool
    draws: tuple[float, ...] = ()
    inputs_alone: Attack | None = None

    @property
    def beats_promise(self) -> bool:
        """Whether the attack is above the promise's range, and over 0.05 above the promise."""
        return self.release.best > max(self.promised + SLACK, self.promised_range[1] + TIE)


@dataclass(frozen=True, eq=False)
class Utility:
    """How well one public column is estimated: its R² about the training mean, and its `errors`.

    `promised_range` is the policy's `public_range`.
    """

    promised: float
    measured: float
    errors: Errors
    promised_range: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Guarantee:
    """Differential privacy at `delta`, for tables that differ in the public values of one row.

    `epsilon_over` is for tables that differ in all of `rows` rows, which `span` puts in words.
    """

    epsilon: float
    delta: float
    epsilon_over: float
    rows: int
    span: str


@dataclass(frozen=True, eq=False)
class Rival:
    """A common way to publish the true public columns, attacked as the policy was.

    Attributes
    ----------
    name, method : str
        What it is called, and how it was set and received.
    leak : float
        The highest R² of any attack on it.
    allowed_leak : float
        What it had to reach: the policy's measured leak, or 0.05 if that is less.
    public : dict of column name to Errors
    wins : bool
        Whether it `reaches` that leak, and is clearly more accurate than the policy.
    noise, clipped : dict of column name to float and to (low, high), or None
        The noise's standard deviation, and the range that values are clipped to before it.
    guarantee : Guarantee or None
    """

    name: str
    method: str
    leak: float
    allowed_leak: float
    public: dict[Name, Errors]
    wins: bool = False
    noise: dict[Name, float] | None = None
    clipped: dict[Name, tuple[float, float]] | None = None
    guarantee: Guarantee | None = None

    @property
    def accuracy(self) -> float:
        """The mean R² of the public columns."""
        return float(np.mean([errors.r_squared for errors in self.public.values()]))

    @property
    def reaches(self) -> bool:
        return self.leak <= self.allowed_leak + TIE
