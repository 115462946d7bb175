"""A rule that turns a table of sensor readings into a table that is fit to publish."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kalmanlab import doubts
from kalmanlab.checks import Array, Name, Seed, as_array, as_count, as_number, frozen
from kalmanlab.copying import through_constructor
from kalmanlab.display import Displayed
from kalmanlab.errors import InputError
from kalmanlab.privacy import Release, empty_release
from kalmanlab.progress import Progress, report, stage
from kalmanlab.tables.cautions import cautions
from kalmanlab.tables.columns import as_names, numbers
from kalmanlab.tables.gaussian.design import design
from kalmanlab.tables.gaussian.transmission import Transmission
from kalmanlab.tables.masking import Rule, noise_sources
from kalmanlab.tables.publishing.guard import Guard, Limits, assumed_limits
from kalmanlab.tables.publishing.pipeline import Pipeline
from kalmanlab.tables.publishing.publisher import Publisher, publish_whole
from kalmanlab.tables.publishing.substitutes import Substitutes
from kalmanlab.tables.publishing.timeline import Timing
from kalmanlab.tables.tradeoff import EXPECTED, HIGH, LOW, NEGLIGIBLE, Tradeoff
from kalmanlab.words import listed, quoted

if TYPE_CHECKING:
    import pandas as pd

Roles = dict[str, tuple[Name, ...]]


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Displayed):
    """An immutable rule for publishing estimates of a table's public columns.

    `protect_table` makes one. It holds means, deviations and matrices, and no row of the table.

    Attributes
    ----------
    sensors, public, private, inputs : tuples of column names
    hide : float
        The share of each private column's variance that is to stay unexplained.
    tradeoff, design
        Every design that the search found, and the number of the one in use.
    release : Release
        A Gaussian model of the standardised columns, less their response to the inputs. A policy
        saved in format 1 has no `tradeoff`, and publishes by this. In others it releases nothing,
        unless one that does is put in its place.
    center, scale : (len(columns) + len(inputs),)
        The training means and deviations.
    response : (lags, len(columns), len(inputs))
        The impulse response of the standardised columns to the standardised inputs.
    allowance : float
        Format 1 only, for sampling error: the design aims at hide + allowance · hide · (1 - hide).
    time : column name or None
        The column that is passed through beside the estimates.
    dt : float or None
        The step between the training rows' times, if they had one: in seconds if `dated`.
    dayfirst : bool or None
        How `read_table` read training dates like 01/02/2024, for files that leave it in doubt.
    telltales : tuple of column names
        Those that looked like time in training but may tell more, and so never stand in for it.
    limits, substitutes
        What a healthy reading of each sensor and input is like, and how to estimate a sensor that
        rests for longer than it did in training.
    notes : tuple of str
        What the fit had to work around.
    """

    release: Release
    sensors: tuple[Name, ...]
    public: tuple[Name, ...]
    private: tuple[Name, ...]
    inputs: tuple[Name, ...]
    hide: float
    center: Array
    scale: Array
    response: Array
    allowance: float = 0.0
    time: Name | None = None
    notes: tuple[str, ...] = ()
    tradeoff: Tradeoff | None = None
    design: int = 0
    dt: float | None = None
    dated: bool = False
    limits: Limits | None = None
    substitutes: Substitutes | None = None
    telltales: tuple[Name, ...] = ()
    dayfirst: bool | None = None

    def __post_init__(self) -> None:
        vars(self).update(as_roles(self.sensors, self.public, self.private, self.inputs))
        for name in ("hide", "allowance"):
            vars(self)[name] = as_number(name, getattr(self, name), least=0, most=1)
        self._check_release()
        if self.release.feedthrough.any() or self.release.readout.any():
            vars(self).update(tradeoff=None, design=0)
        self._check_arrays()
        self._check_tradeoff()
        self._check_limits()
        roles = self.columns + self.inputs
        if self.time is not None and (not isinstance(self.time, Name) or self.time in roles):
            raise InputError(f"time is {quoted(self.time)}; expected a column with no other role")
        if not isinstance(self.notes, list | tuple) or {*map(type, self.notes)} - {str}:
            raise InputError(f"notes is {quoted(self.notes)}; expected a list of sentences")
        telltales = as_names("telltales", self.telltales, optional=True)
        vars(self).update(notes=tuple(self.notes), telltales=telltales)
        if self.hide > (met := 1 - max(self.promised_private.values())) + NEGLIGIBLE:
            doubts.warn(
                [
                    f"The policy says that hide is {self.hide:g}, but its design meets only "
                    f"{met:.3g}, so that is its hide. Use redesign to change it."
                ]
            )
            vars(self).update(hide=met)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The modelled columns, each once: the sensors, then the public and the private ones."""
        return tuple(dict.fromkeys(self.sensors + self.public + self.private))

    @property
    def promised_public(self) -> dict[Name, float]:
        """The R² to expect of each public column's estimate, on later rows."""
        return dict(zip(self.public, self._accuracy[:, EXPECTED].tolist(), strict=True))

    @property
    def promised_private(self) -> dict[Name, float]:
        """The R² to expect of an attack on each private column, on later rows.

        The attacker sees the whole release and the inputs, and has the true values of the training
        rows and of half the later ones, but not the clock. In format 1, it is the model's figure.
        """
        return dict(zip(self.private, self._leak[:, EXPECTED].tolist(), strict=True))

    @property
    def public_range(self) -> dict[Name, tuple[float, float]]:
        """How low and how high each of `promised_public` may well turn out. -1 is -1 or worse."""
        return _ranges(self.public, self._accuracy)

    @property
    def private_range(self) -> dict[Name, tuple[float, float]]:
        """The same for `promised_private`. On a short log it reaches well past 1 - `hide`."""
        return _ranges(self.private, self._leak)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons to doubt the promise, or the worth of the release."""
        if self.tradeoff is None:
            return ()
        return cautions(self.tradeoff, self.design, self.public, self.private)

    @property
    def highest_hide(self) -> float:
        """What releasing nothing achieves: below 1 if the inputs tell of a private column."""
        return min(1.0, round(float(self._unreleased_hides.min()), 9))

    @property
    def _unreleased_hides(self) -> Array:
        """The share of each private column that stays hidden if nothing is released."""
        if self.tradeoff is not None:
            return 1 - self.tradeoff.leak[-1, :, EXPECTED]
        rows = self.release.private
        return np.asarray(((rows @ self.release.system.P0) * rows).sum(axis=1))

    @property
    def _accuracy(self) -> Array:
        if self.tradeoff is None:
            return _explained(self.release.public_variances)
        return self.tradeoff.accuracy[self.design]

    @property
    def _leak(self) -> Array:
        if self.tradeoff is None:
            return _explained(self.release.private_variances)
        return self.tradeoff.leak[self.design]

    def apply(
        self, table: pd.DataFrame, *, seed: Seed = None, progress: Progress | None = None
    ) -> pd.DataFrame:
        """The time column and causal estimates of the public columns, in their own units.

        Only the sensors, the inputs and the times are read. Faults in them are named in warnings,
        and in ``attrs["warnings"]`` and ``attrs["faults"]``. Each call starts from cold and draws
        its own noise: for a log that grows, use `stream`. Leave `seed` unset for real data, since
        whoever knows it can remove the noise.

        Returns
        -------
        DataFrame
            The rows to publish.
        """
        return publish_whole(self.stream(seed=seed), table, progress)

    def stream(self, *, seed: Seed = None) -> Publisher:
        """A publisher, whose ``send(table)`` releases the rows that it has not sent before.

        Returns
        -------
        Publisher
            It has sent no row yet.
        """
        return Publisher(self, self._pipeline, seed)

    def redesign(self, hide: float, *, progress: Progress | None = None) -> Policy:
        """The best policy for another `hide`, from the same search. It takes no time.

        A design that was tightened beyond its `hide` is given up only for a lower one.

        Returns
        -------
        Policy
            A new policy. This one is unchanged.
        """
        hide, highest = as_number("hide", hide, least=0, most=1), self.highest_hide
        if hide > highest + NEGLIGIBLE:
            exposed = quoted(self.private[self._unreleased_hides.argmin()])
            raise InputError(
                f"hide is {hide:g}, but the inputs alone explain {1 - highest:.1%} of {exposed}, "
                f"and an attacker is assumed to know {listed([*map(quoted, self.inputs)])}. "
                f"Expected at most {np.floor(highest * 1000) / 1000:g}; an input that is secret "
                "belongs in sensors"
            )
        old = self.release
        if self.tradeoff is not None:
            chosen = max(self.tradeoff.best_for(hide), self.design * (hide >= self.hide))
            policy = replace(self, hide=hide, design=chosen)
        elif hide > highest - NEGLIGIBLE:
            nothing = empty_release(old.system, public=old.public, private=old.private)
            policy = replace(self, hide=hide, release=nothing)
        else:
            floor = hide + self.allowance * hide * (highest - hide)
            policy = replace(self, hide=hide, release=design(old, floor, progress))
        report(progress, 1.0)
        doubts.warn(policy.warnings)
        return policy

    def frontier(self, hides: Iterable[float], *, progress: Progress | None = None) -> list[Policy]:
        """`redesign` for each of several values, to see what privacy costs.

        Returns
        -------
        list of Policy
            In the order of `hides`.
        """
        hides = list(hides)
        return [
            self.redesign(hide, progress=stage(progress, k / len(hides), (k + 1) / len(hides)))
            for k, hide in enumerate(hides)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return through_constructor(Policy, self)

    def __repr__(self) -> str:
        roles = (f"{role}={list(getattr(self, role))}" for role in ("sensors", "public", "private"))
        return f"Policy({', '.join(roles)}, inputs={list(self.inputs)}, hide={self.hide:g})"

    def _places(self, names: tuple[Name, ...]) -> list[int]:
        return [(self.columns + self.inputs).index(name) for name in names]

    @property
    def _pipeline(self) -> Pipeline:
        read, shown = self._places(self.sensors + self.inputs), self._places(self.public)
        response = self.response[:, self._places(self.sensors) + shown]
        limits = self.limits or assumed_limits(
            self.center[read],
            self.scale[read],
            np.arange(len(read)) >= len(self.sensors),
            self.release.system.dt,
        )
        rule: Rule = (
            Transmission(self.release)
            if self.tradeoff is None
            else self.tradeoff.masking(self.design, limits.longest_silence[: len(self.sensors)])
        )
        watched = np.append(rule.reads, response.any(axis=(0, 1))) & (limits.high > limits.low)
        timing = Timing(self.time, self.dt, self.dated, self.telltales)
        if self.limits is None and self.time is not None:
            timing = Timing(self.time, self.release.system.dt, None)
        return Pipeline(
            rule=rule,
            guard=Guard(self.sensors + self.inputs, limits, watched),
            substitutes=self.substitutes,
            public=self.public,
            roles=self.columns + self.inputs,
            timing=timing,
            center=self.center[read + shown],
            scale=self.scale[read + shown],
            response=response,
            by_model=self.tradeoff is None,
        )

    def _check_limits(self) -> None:
        if self.dt is not None:
            vars(self).update(dt=as_number("dt", self.dt, least=0, strict=True))
        if not isinstance(self.dated, bool):
            raise InputError(f"dated is {quoted(self.dated)}; expected True or False")
        if not isinstance(self.dayfirst, bool | None):
            raise InputError(f"dayfirst is {quoted(self.dayfirst)}; expected True, False or None")
        count = len(self.sensors + self.inputs)
        for name, kind in (("limits", Limits), ("substitutes", Substitutes)):
            each = getattr(self, name)
            if each is not None and (not isinstance(each, kind) or len(each.low) != count):
                raise InputError(
                    f"{name} is malformed; expected a policy's own, for {count} columns"
                )

    def _check_release(self) -> None:
        release = self.release
        if not isinstance(release, Release):
            raise InputError(f"release is a {type(release).__name__}; expected a Release")
        found = (release.system.outputs, len(release.public), len(release.private))
        expected = (len(self.sensors), len(self.public), len(self.private))
        if found != expected:
            raise InputError(
                f"release has (outputs, public, private) of {found}; the names give {expected}"
            )
        if release.system.inputs or release.system.time_varying:
            raise InputError("release has inputs or varies in time; expected neither in a policy")

    def _check_tradeoff(self) -> None:
        if (tradeoff := self.tradeoff) is None:
            return
        if not isinstance(tradeoff, Tradeoff):
            raise InputError(f"tradeoff is a {type(tradeoff).__name__}; expected a policy's own")
        k = len(self.public)
        found = (*tradeoff.weights.shape[1:3], tradeoff.leak.shape[1])
        if found != (expected := (k, len(self.sensors) + noise_sources(k), len(self.private))):
            raise InputError(
                f"tradeoff has (public, channels, private) of {found}; the names give {expected}"
            )
        last = len(tradeoff.weights) - 1
        vars(self).update(design=as_count("design", self.design, least=0, most=last))

    def _check_arrays(self) -> None:
        columns, inputs = len(self.columns), len(self.inputs)
        response = as_array("response", self.response)
        lags = max(1, len(np.atleast_1d(response)))
        shapes = {"center": (columns + inputs,), "scale": (columns + inputs,)}
        for name, shape in (shapes | {"response": (lags, columns, inputs)}).items():
            array = as_array(name, getattr(self, name))
            if array.shape != shape:
                raise InputError(f"{name} has shape {array.shape}; expected {shape}")
            vars(self)[name] = frozen(array.copy())
        if self.scale.min() <= 0:
            raise InputError(f"scale has {self.scale.min():g}; expected positive deviations")


def standardised(
    policy: Policy, table: pd.DataFrame, names: tuple[Name, ...], argument: str = "table"
) -> Array:
    """Some of the policy's columns, in training deviations from their training means."""
    places = policy._places(names)
    return (numbers(table, names, argument) - policy.center[places]) / policy.scale[places]


def as_roles(sensors: Any, public: Any, private: Any, inputs: Any) -> Roles:
    """The four lists of names. A public or private column may also be a sensor, and no more."""
    given = {"sensors": sensors, "public": public, "private": private, "inputs": inputs}
    roles = {
        role: as_names(role, names, optional=role == "inputs") for role, names in given.items()
    }
    for one, other in [("public", "private"), *(("inputs", role) for role in list(roles)[:3])]:
        if both := [name for name in roles[one] if name in roles[other]]:
            raise InputError(
                f"{quoted(both[0])} is in both {one} and {other}; expected it in only one"
            )
    return roles


def _explained(variances: Array) -> Array:
    """A model's figures, which have no range."""
    return np.tile(np.clip(1 - variances, 0, 1)[:, None], 3)


def _ranges(names: tuple[Name, ...], figures: Array) -> dict[Name, tuple[float, float]]:
    return {name: (row[LOW], row[HIGH]) for name, row in zip(names, figures.tolist(), strict=True)}
