"""The settings of the "Your data" study, the roles of its columns, and its model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import param

from kalmanlab.checks import require_table
from kalmanlab.errors import InputError
from kalmanlab.identification import Bands, Identification, Validation, identify, validate
from kalmanlab.reading.arrangement import require_wide
from kalmanlab.reading.codes import coding_note, with_states_coded
from kalmanlab.reading.timing import require_forwards
from kalmanlab.studies.base import Draw, Study, intermediate, kept, result
from kalmanlab.studies.data.channels import naming_channels
from kalmanlab.studies.data.roles import (
    PRIVATE_ROLES,
    ROLES,
    guess_roles,
    private_roles,
    roles_in,
    with_roles,
)
from kalmanlab.studies.data.sources import EXAMPLE_UNITS, drive_table
from kalmanlab.studies.data.timeline import Timeline
from kalmanlab.system import System
from kalmanlab.tables import Policy, example_table, time_axis

if TYPE_CHECKING:
    import pandas as pd


MARKOV_COUNT = 40  # the lags that have a band


class DataAnalysis(Study):
    """The part of `DataStudy` that needs nothing to hide."""

    _VALIDATION_ROWS = 20_000

    table = param.Parameter(precedence=-1, doc="A DataFrame, which replaces the example.")
    roles = param.Dict(precedence=-1, doc="The roles of `table`'s columns, by name.")
    saved = param.ClassSelector(
        class_=(System, Policy),
        precedence=-1,
        doc="A model to compare the fit with, or a policy to use instead of designing one. "
        "A policy fixes the roles, and sets `hide` to its own.",
    )
    saved_name = param.String("saved.json", precedence=-1, doc="The file that `saved` came from.")
    saved_doubts = param.List(item_type=str, precedence=-1, doc="Those raised by loading `saved`.")
    example = param.Selector(
        objects=["office", "drive"], doc="The simulated table that is used if there is no other."
    )
    example_roles = param.Integer(
        0,
        bounds=(0, 777_777),
        step=111_111,
        doc="A digit for each of the example's columns, which counts through the roles from 1. "
        "0 leaves them as guessed.",
    )
    train_from = param.Number(
        0, bounds=(0, 90), step=5, label="Train from, %", doc="Earlier rows are left out."
    )
    train_to = param.Number(
        50, bounds=(5, 95), step=5, label="Train up to, %", doc="Later rows are held out, to test."
    )
    order = param.Integer(
        0, bounds=(0, 30), doc="The number of states in the model. Auto, or 0, finds it."
    )
    other_order = param.Integer(
        0, bounds=(0, 30), label="Compare with order", doc="A second fit's order. 0 is none."
    )
    lags = param.Integer(
        0,
        bounds=(0, 100),
        step=5,
        doc="How many past rows the fit looks at, or 0 for the usual number.",
    )
    dead_time = param.Integer(
        0, bounds=(0, 200), label="Dead time, rows", doc="That of every input, or 0 to find each."
    )
    integrator = param.Boolean(doc="The outputs ramp under a steady input, as a tank's level does.")
    settling = param.Boolean(
        label="Not at rest at the start", doc="The plant was still settling before the first step."
    )
    feedback = param.Boolean(
        label="Closed loop", doc="A controller computed each input from the same row's outputs."
    )
    shown_output = param.Integer(0, bounds=(0, 199), doc="Which output is plotted, from 0.")
    shown_input = param.Integer(0, bounds=(0, 199), doc="Which input is plotted, from 0.")
    shown_public = param.Integer(
        0, bounds=(0, 15), doc="Which public column is plotted, from 1. 0 is the least accurate."
    )
    hide = param.Number(
        0.8,
        bounds=(0, 1),
        step=0.02,
        label="Share to hide",
        doc="The share of each private column's variance that must stay unexplained.",
    )
    tighten = param.Boolean(
        label="Tighten if the audit fails",
        doc="Design for a higher `hide`, until the measured attacks meet it.",
    )
    seed = Draw()

    @param.depends("example", watch=True)
    def _guess_again(self) -> None:
        self.example_roles = 0

    @param.depends("table", watch=True)
    def _forget(self) -> None:
        """A result that is not asked for again would keep the last table alive."""
        self._kept.clear()

    @param.depends("saved", watch=True)
    def _follow_the_saved(self) -> None:
        name = self.param.saved_name.default
        self.param.update(saved_name=name, saved_doubts=[], **self.saved_settings)

    @property
    def saved_policy(self) -> Policy | None:
        """`saved`, if it is a policy."""
        return self.saved if isinstance(self.saved, Policy) else None

    @property
    def saved_settings(self) -> dict[str, Any]:
        """The settings that leave a saved policy as it was saved."""
        policy = self.saved_policy
        return {} if policy is None else {"hide": policy.hide, "tighten": False}

    def reset(self, **settings: Any) -> None:
        """Return every setting to its default, or to the saved policy's, apart from those given."""
        super().reset(**self.saved_settings | settings)

    def adopt(self, other: Self) -> None:
        """Take all of another study's values, and the results that it has for them."""
        self._assign({"table": other.table})  # first, since a new table drops every result
        super().adopt(other)

    def assign(self, roles: Mapping[Any, str]) -> None:
        """Change the roles of some columns, of `table` or of the example."""
        every = with_roles(self.column_roles, roles)
        if self.roles_are_fixed and every != self.column_roles:
            raise InputError(
                "The saved policy fixes every column's role, and its release would ignore a "
                "change. Set saved to None, to design a new policy with other roles"
            )
        if self.table is None:
            self.example_roles = int("".join(str(ROLES.index(role) + 1) for role in every.values()))
        else:
            self.roles = every

    def _named(self, *roles: str) -> list[Any]:
        """The columns that have one of these roles."""
        return [name for name, role in self.column_roles.items() if role in roles]

    @result
    def recording(self) -> pd.DataFrame:
        """The table in use."""
        if self.table is not None:
            require_table("table", self.table)
            return with_states_coded(self.table)
        return example_table(seed=self.seed) if self.example == "office" else drive_table(self.seed)

    @intermediate
    def sampling(self) -> Mapping[str, Any]:
        """The time column, its step and the reader's notes, as `read_table` gives them."""
        if "file" in self.recording.attrs:
            return self.recording.attrs
        axis = time_axis(self.recording)
        codings = self.recording.attrs.get("codings", {})
        notes = (*(coding_note(*each) for each in codings.items()), *axis.notes)
        return {"time": axis.column, "dt": axis.dt, "notes": notes}

    @property
    def units(self) -> Mapping[Any, str]:
        """The units that the table came with, by column."""
        if self.table is None:
            return EXAMPLE_UNITS[self.example]
        units = self.recording.attrs.get("units")
        return units if isinstance(units, Mapping) else {}

    @intermediate
    def timeline(self) -> Timeline:
        """Rows and lengths of time, in the table's units."""
        return Timeline.of(self.recording, self.sampling["time"], self.sampling["dt"], self.units)

    @intermediate
    def in_time_order(self) -> pd.DataFrame:
        """The table, if its rows are steps forward in time."""
        require_wide(self.recording)
        require_forwards(time_axis(self.recording), len(self.recording))
        return self.recording

    @result
    def _guessed_roles(self) -> dict[Any, str]:
        return guess_roles(self.recording, self.sampling["time"])

    @property
    def roles_are_fixed(self) -> bool:
        """Whether there is a saved policy, and this table has what it reads."""
        policy = self.saved_policy
        return policy is not None and {*policy.sensors, *policy.inputs} <= {*self.recording.columns}

    @result
    def column_roles(self) -> dict[Any, str]:
        """The role of every column of numbers: in the saved policy, if that can be applied."""
        if not self.roles_are_fixed:
            return self._chosen_roles
        fixed = roles_in(self.saved)
        return {name: fixed.get(name, "unused") for name in self._guessed_roles}

    @property
    def _chosen_roles(self) -> dict[Any, str]:
        guessed = self._guessed_roles
        if self.table is not None:
            roles, time = self.roles or {}, self.sampling["time"]
            if time in roles and self.recording[time].dtype.kind in "fiu":  # marked in another log
                guessed = guessed | {time: "unused"}
            return with_roles(guessed, roles)
        by_digit = dict(zip("1234567", ROLES, strict=True))
        digits = zip(guessed, str(self.example_roles or ""), strict=False)
        return guessed | {name: by_digit.get(digit, "unused") for name, digit in digits}

    @property
    def marked_private(self) -> dict[Any, str]:
        """The roles of the columns that the user chose to hide, whatever a saved policy does."""
        return private_roles(self._chosen_roles) if self.roles or self.example_roles else {}

    @property
    def outputs(self) -> list[Any]:
        """The model's outputs, which are also the policy's sensors."""
        return self._named("output", "public", "private sensor")

    @property
    def inputs(self) -> list[Any]:
        """The model's inputs. A private label is one, to show how it reaches the sensors."""
        return self._named("input", "private")

    @property
    def protecting(self) -> bool:
        """Whether there is anything to hide. Roles that do not fit the table name nothing."""
        try:
            return self.saved_policy is not None or bool(self._named(*PRIVATE_ROLES))
        except InputError:
            return False

    @property
    def training_rows(self) -> range:
        """The rows after these are held out."""
        rows = len(self.recording)
        return range(round(rows * self.train_from / 100), round(rows * self.train_to / 100))

    @property
    def split(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training rows, and the held-out rows."""
        rows = self.training_rows
        if not rows or rows.stop == len(self.recording):
            raise InputError(
                f"Training from {self.train_from:g}% to {self.train_to:g}% leaves no rows to "
                f"{'test' if rows else 'train'} on. Move the ends of the training range"
            )
        table = self.in_time_order
        return table.iloc[rows.start : rows.stop], table.iloc[rows.stop :]

    @property
    def _fit_options(self) -> dict[str, Any]:
        options = {"dt": self.sampling["dt"], "lags": self.lags or None}
        options |= {
            "feedthrough": False if self.feedback else None,
            "delays": self.dead_time if self.dead_time and self.inputs else None,
            "integrator": self.integrator or None,
            "at_rest": False if self.settling else None,
        }
        return {name: value for name, value in options.items() if value is not None}

    @intermediate
    def _subspace_fit(self) -> Identification:
        """The one pass over the training rows, from which every order is fitted."""
        training = self.split[0]
        if not self.outputs:
            raise InputError("No column is an output. Choose Output for what the system measures")
        y, u = training[self.outputs], training[self.inputs] if self.inputs else None
        with naming_channels("training", self.outputs, self.inputs):
            return identify(y, u, **self._fit_options, refine=False, progress=self.progress)

    @intermediate
    def draft(self) -> Identification:
        """The model before its refinement, which is quick enough to follow a slider."""
        return self._subspace_fit.with_order(self.order) if self.order else self._subspace_fit

    @result
    def fit(self) -> Identification:
        """The model of the training rows."""
        return self._refined(self.order)

    @property
    def other_fit(self) -> Identification:
        """The model of `other_order`."""
        return self._refined(self.other_order)

    @kept
    def _refined(self, order: int) -> Identification:
        return self._subspace_fit.with_order(order or None, refine=True, progress=self.progress)

    @result
    def bands(self) -> Bands:
        """How far noise may have moved its Markov parameters and poles."""
        return self.fit.bands(MARKOV_COUNT, seed=self.seed, progress=self.progress)

    @result
    def validation(self) -> Validation:
        """The model's test on the held-out rows, or on the first 20,000 of them."""
        return self._validated(self.fit.system) if self.fit.refined else self.draft_validation

    @intermediate
    def draft_validation(self) -> Validation:
        """The same test of `draft`."""
        return self._validated(self.draft.system)

    @result
    def other_model(self) -> System | None:
        """What the fit is compared with: the saved model, or else the fit of `other_order`."""
        if not isinstance(self.saved, System):
            return self.other_fit.system if self.other_order else None
        found = self.saved.inputs, self.saved.outputs
        if found != (given := (len(self.inputs), len(self.outputs))):
            raise InputError(
                f"The saved model's numbers of inputs and outputs are {found}, but the columns' "
                f"roles give {given}. Choose the roles that it was fitted with"
            )
        return self.saved

    @result
    def other_validation(self) -> Validation | None:
        """That model's test on the same rows."""
        return self._validated(self.other_model) if self.other_model else None

    @property
    def tested_rows(self) -> pd.DataFrame:
        """The held-out rows on which a model is tested."""
        return self.split[1].iloc[: self._VALIDATION_ROWS]

    def _validated(self, system: System) -> Validation:
        rows = self.tested_rows
        y, u = rows[self.outputs], rows[self.inputs] if self.inputs else None
        with naming_channels("held-out", self.outputs, self.inputs):
            return validate(system, y, u, progress=self.progress)
