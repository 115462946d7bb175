"""The result of `identify`, and the fit at one order that makes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from kalmanlab.checks import Array, Rows, Seed, as_count, as_number, frozen, generator
from kalmanlab.display import Displayed
from kalmanlab.doubts import warn
from kalmanlab.identification.delays import with_delays
from kalmanlab.identification.diagnosis import (
    about_data,
    about_held_out,
    about_model,
    about_order,
    about_preparation,
)
from kalmanlab.identification.preparation import Prepared
from kalmanlab.identification.recordings import Delays
from kalmanlab.identification.refinement.choice import is_refinable, refine
from kalmanlab.identification.refinement.descent import Limits
from kalmanlab.identification.refinement.redrawing import redrawn
from kalmanlab.identification.refinement.refined import Refined
from kalmanlab.identification.refinement.sample import Sample
from kalmanlab.identification.response import mean_fit
from kalmanlab.identification.subspace import Method, order_spectrum
from kalmanlab.identification.uncertainty import Bands, bands_around
from kalmanlab.progress import Progress, report
from kalmanlab.system import System


@dataclass(frozen=True, eq=False)
class Identification(Displayed):
    """A learned system, and the reasons to trust or doubt it.

    Attributes
    ----------
    system : System
        With its noise and offsets. `x0` and `P0` are the state's mean and covariance over the
        data, so they suit any recording made in like conditions.
    dynamics : System
        The same without the states that hold the dead time: it is driven by the delayed inputs.
    order : int
        The number of states in `dynamics`.
    delays : tuple of int
        Each input's dead time, in steps. The step that any sampled plant takes is not counted.
    refined : str or None
        "simulation" or "prediction": the error that the model minimises. None if the subspace
        model was not beaten.
    at_rest : bool
        Whether the plant was taken to be at rest until the input first moved.
    spikes : array of int
        The rows, from 0, in which an output had a spike that was left out.
    warnings : tuple of str
        Whole sentences, each also issued as a `DataWarning`. Empty if nothing looked wrong.
    singular_values : array
        How far the past predicts each direction of the future, as a ratio of signal to noise.
    threshold : float
        Chance alone keeps a singular value below this. Each one above it is a state.
    held_out_fit : float or None
        The simulation fit, in percent, on the end of the data, of the same kind of model learned
        without that end. None if there is too little data, or no input moves there.
    lags : int
        The number of past samples that the fit looked at.
    """

    system: System
    dynamics: System = field(repr=False)
    order: int
    delays: Delays
    refined: str | None
    at_rest: bool
    spikes: Rows
    warnings: tuple[str, ...]
    singular_values: Array = field(repr=False)
    threshold: float
    held_out_fit: float | None
    lags: int
    _prepared: Prepared = field(repr=False)
    _source: Refined | Method = field(repr=False)

    @property
    def max_order(self) -> int:
        """The highest order that `with_order` accepts."""
        return self._prepared.plain.summary.lags * self.system.outputs

    def with_order(
        self, order: int | None, *, refine: bool | None = None, progress: Progress | None = None
    ) -> "Identification":
        """Fit again at another order, or at the automatic one, without reading the data again.

        `refine` overrides that option: False gives the subspace model at once.

        Returns
        -------
        Identification
            A new result. This one is unchanged.
        """
        if order is not None:
            order = as_count("order", order, most=self.max_order)
        prepared = self._prepared
        if refine is not None:
            prepared = replace(prepared, options=replace(prepared.options, refine=bool(refine)))
        return fitted(prepared, order, self.system.dt, progress)

    def bands(
        self,
        count: int = 30,
        *,
        level: float = 0.95,
        draws: int = 100,
        seed: Seed = None,
        progress: Progress | None = None,
    ) -> Bands:
        """Confidence bands on the first `count` Markov parameters, and on the poles.

        The fit is repeated for `draws` draws of its noise, at a cost that does not grow with the
        length of the data. The poles are those of `dynamics`. The bands show the effect of noise,
        and not that of a wrong order or dead time, or of nonlinearity.

        Returns
        -------
        Bands
            The Markov parameters between `lower` and `upper`, and the poles with their
            `pole_radius`.

        Examples
        --------
        >>> from kalmanlab import identify, simulate
        >>> run = simulate(System(A=0.8, B=1, C=1, Q=0.1, R=0.1), 2000, seed=0)
        >>> bands = identify(run.y, run.u).bands(5, seed=0)
        >>> bands.lower.shape, bool(bands.pole_radius[0] < 0.02)
        ((5, 1, 1), True)
        """
        count, draws = as_count("count", count), as_count("draws", draws, least=10)
        level = as_number("level", level, least=0, most=1, strict=True)
        models = self.redrawn(draws, seed, progress)
        return bands_around(self.dynamics, models, self.delays, count, level)

    def redrawn(self, draws: int, seed: Seed, progress: Progress | None = None) -> list[System]:
        """`dynamics` as it might have come out with other noise. `bands` is made from these.

        Returns
        -------
        list of System
            One for each draw.
        """
        others, models = self._others(generator(seed)), []
        for draw in range(draws):
            report(progress, draw / draws)
            models.append(next(others))
        return models

    def _others(self, rng: np.random.Generator) -> Iterator[System]:
        source = self._source
        if isinstance(source, Refined):
            yield from map(source.system, redrawn(source.model, source.problem, rng))
        else:
            # A D that the data left at zero is still uncertain.
            evidence = self._prepared.evidence[self.delays]
            summary = replace(evidence.summary, feedthrough=evidence.may_feed_through)
            while True:
                yield source(summary.redrawn(rng), self.order)


def sample_and_limits(fit: Identification) -> tuple[Sample, Limits]:
    """The rows that a fit kept, and what was known of the plant, for the bands on its responses."""
    options = fit._prepared.options
    limits = Limits(options.stable, options.integrator, options.feedthrough is not False)
    return fit._prepared.sample.after(max(fit.delays, default=0)), limits


def fitted(
    prepared: Prepared, order: int | None, dt: float, progress: Progress | None
) -> Identification:
    """The model of one order, or of the best. Its doubts are issued."""
    options, sample = prepared.options, prepared.sample
    delays, choice = prepared.subspace_model(order)
    evidence = prepared.evidence[delays]
    refined = refine(prepared, choice, delays, any_order=order is None, progress=progress)
    dynamics, held_out_fit = choice.system, None
    if refined:
        dynamics, delays, held_out_fit = (
            refined.system(),
            refined.model.delays,
            refined.held_out_fit(),
        )
    elif evidence.early and evidence.held_out:
        held_out_fit = mean_fit(choice.method(evidence.early, dynamics.states), evidence.held_out)
    dynamics, focus = dynamics.replace(dt=dt), refined.focus if refined else None
    values, threshold = order_spectrum(evidence.summary)
    significant = int(np.sum(values > threshold))
    # The singular values miss slow modes that a search by simulation finds.
    overruled = focus == "simulation" and (order is None or order >= significant)
    overruled &= significant < len(values)
    doubts = (
        *about_held_out(evidence, held_out_fit),
        *about_preparation(prepared.spikes, at_rest=sample.at_rest),
        *about_data(evidence, dynamics.states, at_rest=sample.at_rest),
        *(() if overruled else about_order(values, significant, dynamics.states)),
        *about_model(
            dynamics, evidence.summary.rows, should_settle=sample.at_rest and not options.integrator
        ),
        *prepared.notes,
    )
    if options.refine and options.focus and not is_refinable(prepared, dynamics.states):
        doubts += (
            f"The model was not refined for {options.focus}: it has too many parameters, for the "
            "data or for the search. Use fewer channels or a lower order.",
        )
    warn(doubts)
    return Identification(
        system=with_delays(
            dynamics,
            delays,
            sample.u.mean(axis=0) * sample.u_scale + sample.u_level,
            sample.u_scale,
        ),
        dynamics=dynamics,
        order=dynamics.states,
        delays=delays,
        refined=focus,
        at_rest=sample.at_rest,
        spikes=frozen(np.unique(prepared.spikes[:, 0])),
        warnings=doubts,
        singular_values=frozen(values),
        threshold=threshold,
        held_out_fit=held_out_fit,
        lags=evidence.summary.lags,
        _prepared=prepared,
        _source=refined or choice.method,
    )
