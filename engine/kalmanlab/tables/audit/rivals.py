"""What people publish today, set to leak as much as the policy does."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

import numpy as np

from kalmanlab.checks import Array, Name, Rows
from kalmanlab.progress import Progress, report, stage
from kalmanlab.tables.audit.figures import SLACK, TIE, Errors, Guarantee, Rival
from kalmanlab.tables.audit.gaussian_mechanism import gaussian_epsilon
from kalmanlab.tables.audit.wording import with_unit
from kalmanlab.tables.masking import running_means
from kalmanlab.tables.series import forward_filled
from kalmanlab.tables.stamps import DAY
from kalmanlab.words import listed, number

Blocks = list[Array]  # the training rows and the held-out rows, of the public columns

# Each period in seconds, and in rows where there is no clock: as if a row were a minute.
_PERIODS = {"hourly means": (3600, 60), "daily means": (DAY, 1440)}
# In the column's deviations: from too little to matter, to more than any window averages away.
_NOISES = np.concatenate([[0], np.geomspace(0.05, 300, 63)])
_RECEIVER_ROWS = np.array([1.0, 3, 10, 30, 100, 300, 1000])
_CLIPPED = 0.005  # the share of the training rows cut off at each end
_LATE = "known only once each period ends"
_DELTA = 1e-6  # well below one in the number of rows that an audit reads


@dataclass(frozen=True, eq=False)
class RivalComparison:
    """The true public columns of both blocks, and the audit's own measures to score a rival by.

    `leak(published, trees, timed)` is the highest R² of an attack, and `errors(estimate)` scores
    the held-out block. Means are not `timed`: they do not show when each row came.
    """

    truth: Blocks
    seconds: Blocks | None
    leak: Callable[[Blocks, bool, bool], float]
    errors: Callable[[Array], dict[Name, Errors]]

    def rivals(
        self, leak: float, accuracy: float, rng: np.random.Generator, progress: Progress | None
    ) -> tuple[Rival, ...]:
        """Each rival, against a policy with this measured leak and mean public R²."""
        # A smaller leak cannot be told from none, and chasing it would drown the rivals in noise.
        allowed = max(leak, SLACK)
        draws = [rng.standard_normal(block.shape) for block in self.truth]
        found = [
            *self._hourly(allowed, rng, stage(progress, 0, 0.4)),
            self._daily(allowed),
            self._white_noise(allowed, draws, stage(progress, 0.5, 0.75)),
            self._private_noise(allowed, draws, stage(progress, 0.75, 1)),
        ]
        return tuple(replace(r, wins=r.reaches and r.accuracy > accuracy + TIE) for r in found)

    def _hourly(
        self, allowed: float, rng: np.random.Generator, progress: Progress
    ) -> Iterator[Rival]:
        """Hourly means as they are, and with noise if they leak too much without."""
        name, periods, means = self._means("hourly means")
        plain = Rival(name, _LATE, self.leak(means, True, False), allowed, self.errors(means[1]))
        yield plain
        if not plain.reaches:
            draws = [rng.standard_normal((p.max() + 1, len(self._mean)))[p] for p in periods]
            yield self._noisy(f"{name} with noise", means, allowed, draws, progress, False)[0]
        report(progress, 1.0)

    def _daily(self, allowed: float) -> Rival:
        from scipy.ndimage import uniform_filter1d

        name, periods, means = self._means("daily means")
        seen, half_a_day = means, int(np.bincount(periods[0]).max()) // 2 + 1
        # A step at each midnight would tell the time, which the policy's attackers are not told.
        for _ in range(3):
            seen = [uniform_filter1d(block, half_a_day, axis=0, mode="nearest") for block in seen]
        return Rival(name, _LATE, self.leak(seen, True, False), allowed, self.errors(means[1]))

    def _means(self, name: str) -> tuple[str, list[Rows], Blocks]:
        """Their name, each row's period counted from 0, and its period's mean."""
        import pandas as pd

        seconds, rows = _PERIODS[name]
        if self.seconds is None:
            name = f"means of {rows:,} rows"
            periods = [np.arange(len(block)) // rows for block in self.truth]
        else:
            periods = [pd.factorize(times // seconds)[0] for times in self.seconds]
        means = [
            pd.DataFrame(block).groupby(period).transform("mean").to_numpy()
            for block, period in zip(self.truth, periods, strict=True)
        ]
        return name, periods, self._filled(means)

    def _white_noise(self, allowed: float, draws: Blocks, progress: Progress) -> Rival:
        return self._noisy("white noise", self._filled(self.truth), allowed, draws, progress)[0]

    def _private_noise(self, allowed: float, draws: Blocks, progress: Progress) -> Rival:
        low, high = np.nanquantile(self.truth[0], [_CLIPPED, 1 - _CLIPPED], axis=0)
        # A missing cell takes a constant: a value carried forward would be released twice.
        clipped = [np.where(np.isnan(b), self._mean, b).clip(low, high) for b in self.truth]
        rival, noise = self._noisy("differential privacy", clipped, allowed, draws, progress)
        sensitivity = float(np.linalg.norm((high - low) / self._deviation))
        ratio, (rows, span) = sensitivity / noise if noise else math.inf, self._span()
        one, many = (gaussian_epsilon(ratio * math.sqrt(k), _DELTA) for k in (1, rows))
        ranges = [f"{number(a)} to {number(b)}" for a, b in zip(low, high, strict=True)]
        return replace(
            rival,
            method=f"clipped to {listed(ranges, 3)}, {rival.method}",
            clipped=dict(
                zip(rival.public, zip(low.tolist(), high.tolist(), strict=True), strict=True)
            ),
            guarantee=Guarantee(one, _DELTA, many, rows, span),
        )

    def _noisy(
        self,
        name: str,
        clean: Blocks,
        allowed: float,
        draws: Blocks,
        progress: Progress,
        timed: bool = True,
    ) -> tuple[Rival, float]:
        """The rival with the least noise that reaches the allowed leak, and that noise."""
        tried = count()

        def published(step: int) -> Blocks:
            size = _NOISES[step] * self._deviation
            return [block + size * draw for block, draw in zip(clean, draws, strict=True)]

        @cache
        def leak(step: int, trees: bool) -> float:
            report(progress, 1 - 0.85 ** next(tried))
            return self.leak(published(step), trees, timed)

        # Lines are quick, and once there is noise they are nearly always the best attack.
        step = _first(lambda k: leak(k, False) <= allowed, 0)
        if leak(step, True) > allowed + TIE:
            step = _first(lambda k: leak(k, True) <= allowed + TIE, min(step + 1, len(_NOISES) - 1))
        errors = self.errors(self._received(published(step)))
        noise = dict(zip(errors, (_NOISES[step] * self._deviation).tolist(), strict=True))
        sizes = listed([with_unit(noise[key], each.unit) for key, each in errors.items()], 3)
        method = f"Gaussian noise of {sizes}, smoothed on receipt" if step else "no noise is needed"
        rival = Rival(name, method, leak(step, True), allowed, errors, noise=noise)
        report(progress, 1.0)
        return rival, float(_NOISES[step])

    def _received(self, published: Blocks) -> Array:
        """The best causal mix of running means, as learnt on the training rows."""
        from sklearn.linear_model import Ridge

        known, unknown = (
            running_means((block - self._mean) / self._deviation, _RECEIVER_ROWS, np.zeros(1))
            for block in published
        )
        known, unknown = known.reshape(len(known), -1), unknown.reshape(len(unknown), -1)
        columns = []
        for truth in self.truth[0].T:
            rows = ~np.isnan(truth)
            columns.append(Ridge().fit(known[rows], truth[rows]).predict(unknown))
        return np.column_stack(columns)

    def _span(self) -> tuple[int, str]:
        """How many rows the guarantee is composed over, and what they are."""
        if self.seconds is None or np.ptp(self.seconds[1]) < DAY:
            return len(self.truth[1]), "the held-out block"
        times = np.sort(self.seconds[1])
        return int((np.searchsorted(times, times + DAY) - np.arange(len(times))).max()), "a day"

    def _filled(self, blocks: Blocks) -> Blocks:
        return [forward_filled(block - self._mean) + self._mean for block in blocks]

    @property
    def _mean(self) -> Array:
        return np.nanmean(self.truth[0], axis=0)

    @property
    def _deviation(self) -> Array:
        deviation = np.nanstd(self.truth[0], axis=0)
        return np.where(deviation > 0, deviation, 1)


def _first(enough: Callable[[int], bool], start: int) -> int:
    """The first step of `_NOISES` from `start` that is enough, by bisection; or else the last."""
    return bisect_left(range(len(_NOISES) - 1), True, start, key=enough)
