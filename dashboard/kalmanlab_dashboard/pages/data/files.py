"""The files that a visitor brings to the "Your data" page."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kalmanlab import AmbiguousFile, Policy, sheet_names
from kalmanlab.doubts import collected_doubts
from kalmanlab.errors import InputError
from kalmanlab.reading.source import MAX_BYTES
from kalmanlab.studies.data.findings import short
from kalmanlab.studies.data.roles import carried_roles, private_roles, roles_in
from kalmanlab.studies.data.sources import SAVED_BYTES, read_saved, read_upload
from kalmanlab.studies.data.study import DataStudy
from kalmanlab_dashboard.jobs import Step
from kalmanlab_dashboard.memory import release_memory
from kalmanlab_dashboard.pages.data.reading import Reading, ReadingControls
from kalmanlab_dashboard.widgets import Upload
from kalmanlab_dashboard.widgets.choices import Buttons

_EXAMPLES = {"Office example": "office", "Drive example": "drive"}
_MOST_SHEETS = 20  # that get a button
_SECONDS_TO_STOP = 3  # by which cancelled work has let go of the table


@dataclass(eq=False)
class _Own:
    """A table of the visitor's."""

    table: Any
    reading: Reading | None = None  # how it came about, if from an upload
    choices: dict[str, Any] = field(default_factory=dict)  # the study's, when it was set aside


class Files:
    """Keeps the visitor's table while another is shown, until they replace or remove it.

    `on_removed` is called with a table that they remove, for others to let go of it.
    """

    def __init__(self, study: DataStudy, on_removed: Callable[[Any], None]) -> None:
        self._study, self._on_removed = study, on_removed
        self._own: list[_Own] = []  # more than one only if a pin brought an earlier table back
        self._has_read = False
        self._chosen = dict(study.roles or {})  # each column's latest role, in any of their tables
        self.reading = ReadingControls(self._read_again)
        self.upload = Upload(
            lambda name, contents: self._read(Reading(name, contents)),
            label="Upload a CSV, text or .xlsx file",
            limit=MAX_BYTES,
            css_classes=["wide"],
        )
        self.upload_saved = Upload(
            self._read_saved,
            label="Load a saved model or policy",
            accept=".json",
            limit=SAVED_BYTES,
            css_classes=["wide"],
        )
        self.question, self.sources, self.unload = (Buttons(css_classes=["wide"]) for _ in range(3))
        for upload in (self.upload, self.upload_saved):
            upload.param.watch(self._show_complaint, "complaint")
        study.param.watch(self._set_aside, "table", precedence=1)
        study.param.watch(lambda event: self._chosen.update(event.new or {}), "roles")
        study.param.watch(self._list_sources, ["table", "example", "saved"], precedence=2)
        self._list_sources()

    def holds_table(self) -> bool:
        return bool(self._own)

    def close(self) -> None:
        """A page is full of cycles, so an idle server would hold a departed visitor's file."""
        if self._has_read:
            with suppress(RuntimeError):  # With no event loop there is no server either.
                asyncio.get_running_loop().call_later(_SECONDS_TO_STOP, release_memory)

    def show_example(self, **settings: Any) -> None:
        """These settings, and the defaults for the rest."""
        self._study.reset(table=None, roles=None, **settings)

    def _find(self, table: Any) -> _Own | None:
        return next((own for own in self._own if own.table is table), None)

    def _set_aside(self, event: Any) -> None:
        """A study takes its table before its other values, so those are still the old table's."""
        if (own := self._find(event.old)) is not None:
            own.choices = self._study.settings() | {"roles": self._study.roles}

    def _show_complaint(self, event: Any) -> None:
        """The visitor may have gone on to another step while the file was being read."""
        if event.new and not event.obj.visible:
            self._study.update(step="file")

    def _read(self, reading: Reading) -> Step:
        self._has_read = True
        name, contents, options, reshaping = reading
        try:
            table = read_upload(name, contents, options, self.upload.progress, reshaping)
        except AmbiguousFile as doubt:
            question = f"{short(name)}: {doubt.cause}. How should it be read?"
            choices = {
                f"{words[0].upper()}{words[1:]}": reading.with_option(doubt.option, value)
                for words, value in doubt.choices.items()
            }
        except InputError as refusal:
            # A file that was never loaded has no menu of sheets.
            if "sheet" in options or reshaping or len(sheets := sheet_names(contents)) < 2:
                raise
            question = f"{short(name)}: {refusal}. Which sheet should be read?"
            choices = {
                f"Sheet {short(sheet)}": reading.with_option("sheet", sheet)
                for sheet in sheets[:_MOST_SHEETS]
            }
        else:
            return partial(self._use, table, reading)
        answers = {words: partial(self._answer, each) for words, each in choices.items()}
        return partial(self._ask, question, answers)

    def _ask(self, question: str, answers: Mapping[str, Step]) -> None:
        self.question.show({**answers, "Do not load it": self._drop_question}, question=question)
        self._study.update(step="file")

    def _drop_question(self) -> None:
        self.question.show({}, question="")

    def _answer(self, reading: Reading) -> None:
        self._drop_question()
        self.upload.load(reading.name, partial(self._read, reading))

    def _read_again(self, change: Callable[[Reading], Reading]) -> None:
        """If `change` or the new reading fails, the table in use stays."""
        own = self._find(self._study.table)
        if own is not None and (reading := own.reading) is not None:
            self._drop_question()
            lead = f"{short(reading.name)} stays as it was. "
            self.upload.load(reading.name, lambda: self._read(change(reading)), lead)

    def _use(self, table: Any, reading: Reading) -> None:
        """Another file with the same columns keeps every choice. Others keep what is safe to."""
        study, last = self._study, self._study.table
        aside = self._own[-1].choices if self._own else {}
        settings = aside if last is None else study.settings()
        self._drop_question()
        self._own = [_Own(table, reading)]
        alike = last is not None and last.dtypes.equals(table.dtypes)
        keeps_choices = alike and study.sampling["time"] == table.attrs["time"]
        study.update(step="file")  # first, so that no later step starts on the new table
        roles = carried_roles(self._chosen, table, table.attrs["time"]) or None
        if keeps_choices:
            study.update(table=table, roles=study.roles or roles)
        else:
            stricter = settings.get("hide", 0) > study.param.hide.default
            study.roles = None
            study.reset(table=table, roles=roles, **{"hide": settings["hide"]} if stricter else {})

    def _read_saved(self, name: str, contents: bytes) -> Step:
        with collected_doubts() as doubts:
            saved = read_saved(contents)
        return partial(self._use_saved, saved, name, doubts)

    def _use_saved(self, saved: Any, name: str, doubts: list[str]) -> None:
        step = "publish" if isinstance(saved, Policy) else "model"
        self._study.update(saved=saved, saved_name=name, saved_doubts=doubts, step=step)
        for own in self._own:
            own.choices |= self._study.saved_settings

    def design_anew(self) -> None:
        """Stop using the saved policy, and start from its roles. What was marked Hide stays so."""
        study = self._study
        roles = study.column_roles | study.marked_private if study.roles_are_fixed else {}
        self._unload()
        study.assign(roles)

    def _unload(self) -> None:
        """Back to the visitor's own roles, but what a saved policy hid stays hidden."""
        study, policy = self._study, self._study.saved_policy
        hidden = {} if policy is None else private_roles(roles_in(policy))
        self._chosen |= hidden
        study.saved = None
        exposed = study.column_roles.keys() - private_roles(study.column_roles).keys()
        if marks := {name: role for name, role in hidden.items() if name in exposed}:
            study.assign(marks)

    def _choose_example(self, example: str) -> None:
        self.show_example(example=example, step=self._study.step)

    def _restore(self, own: _Own) -> None:
        if own.table is not self._study.table:
            self._study.update(**own.choices | {"table": own.table, "step": self._study.step})

    def _remove(self) -> None:
        removed, self._own = self._own, []
        for own in removed:
            self._on_removed(own.table)
        if self._study.table is not None:
            self._study.update(step="file")
            self.show_example()
        self._list_sources()

    def _list_sources(self, *_events: Any) -> None:
        study, table = self._study, self._study.table
        if table is not None and self._find(table) is None:
            self._own.append(_Own(table))
        actions: dict[str, Step] = {
            label: partial(self._choose_example, key) for label, key in _EXAMPLES.items()
        }
        for own in self._own:
            label = f"Yours: {name_of(own.table)}"
            while label in actions:
                label += ", earlier"
            actions[label] = partial(self._restore, own)
        examples, used = list(_EXAMPLES.values()), self._find(table)
        pressed = len(examples) + self._own.index(used) if used else examples.index(study.example)
        actions |= {"Remove yours": self._remove} if self._own else {}
        self.sources.show(actions, pressed=pressed)
        self.reading.show(table.attrs if used and used.reading else None)
        kind = "policy" if isinstance(study.saved, Policy) else "model"
        unload = {f"Stop using the saved {kind}": self._unload}
        self.unload.show({} if study.saved is None else unload)


def name_of(table: Any) -> str:
    return short(getattr(table, "attrs", {}).get("file", "a table"))
