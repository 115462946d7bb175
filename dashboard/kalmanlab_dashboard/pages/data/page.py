"""The "Your data" page."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from kalmanlab.errors import InputError
from kalmanlab.studies.data.findings import short
from kalmanlab.studies.data.script import excerpt
from kalmanlab.studies.data.study import DataStudy
from kalmanlab_dashboard import links
from kalmanlab_dashboard.live import Frame
from kalmanlab_dashboard.pages.base import Page, Parts, group
from kalmanlab_dashboard.pages.data.downloads import DownloadsStep
from kalmanlab_dashboard.pages.data.files import Files, name_of
from kalmanlab_dashboard.pages.data.model import ModelStep
from kalmanlab_dashboard.pages.data.release import ReleaseStep
from kalmanlab_dashboard.pages.data.responses import ResponsesStep
from kalmanlab_dashboard.pages.data.sections import Section
from kalmanlab_dashboard.pages.data.table import ColumnsStep, FileStep
from kalmanlab_dashboard.widgets.base import Widget
from kalmanlab_dashboard.widgets.choices import Menu

_ZERO_MEANS = {"order": "auto", "other_order": "none", "lags": "auto", "dead_time": "auto"}
_PRIVACY, _TRAINING = ("hide", "tighten"), ("train_to", "train_from")
_ORDERS, _SHOWN = ("order", "other_order"), ("shown_output", "shown_input")
_PLANT = ("dead_time", "feedback", "integrator", "settling")
_CONTROLS = {
    "file": ("upload", "reading", "example", "seed", "load"),
    "columns": ("example_roles", *_TRAINING),
    "model": (*_ORDERS, "lags", *_TRAINING, *_SHOWN, *_PLANT, "load"),
    "responses": (*_ORDERS, *_SHOWN),
    "publish": (*_PRIVACY, *_TRAINING, "load"),
    "downloads": (),
}
# A link that names no step opens on the first of these that has one of its settings.
_OPENINGS = {
    "publish": (*_PRIVACY, "shown_public"),
    "model": (*_ORDERS, "lags", *_TRAINING, *_SHOWN, *_PLANT),
    "columns": ("example_roles",),
}


class DataPage(Page):
    """From a file to a checked model, or to an audited private release, one step at a time."""

    study_type = DataStudy
    question = "What does my file show, or reveal?"
    controls = {
        "Privacy": _PRIVACY,
        "Model": _ORDERS,
        "Training rows": _TRAINING,
        "What you know of the plant": _PLANT,
        "Past rows that the fit uses": ["lags"],
        "The example's noise": ["seed"],
    }
    presets = {
        "Hide less, keep more": {"step": "publish", "hide": 0.5},
        "Model a motor drive": {"step": "model", "example": "drive"},
        "Compare two orders": {"step": "model", "example": "drive", "order": 1, "other_order": 3},
    }
    pin_follows = (*_SHOWN, "shown_public")

    @classmethod
    def from_link(cls, query: Mapping[str, str]) -> tuple[Self, list[str]]:
        return super().from_link(query if "step" in query else {**query, "step": _step_for(query)})

    def _build(self) -> dict[str, Parts]:
        study, reading = self.study, self._reading
        self._files = files = Files(study, self._unpin_table)
        self._widgets |= {
            "shown_output": Menu.from_param(study.param.shown_output, "Output"),
            "shown_input": Menu.from_param(study.param.shown_input, "Input"),
        }
        menus = Section([], self._menus)
        columns = ColumnsStep(study, reading, files)
        release = ReleaseStep(study, reading, files.design_anew)
        self._widgets |= {"example_roles": columns.roles, "shown_public": release.shown}
        self._steps = {
            "file": FileStep(study, reading, files),
            "columns": columns,
            "model": ModelStep(study, reading, menus),
            "responses": ResponsesStep(study, reading, menus),
            "publish": release,
            "downloads": DownloadsStep(study, reading, files.design_anew),
        }
        return {name: step.parts for name, step in self._steps.items()}

    def _sidebar(self) -> list[Widget]:
        files, widgets = self._files, self._widgets
        privacy, model, training, plant, lags, seed = super()._sidebar()
        for name, word in _ZERO_MEANS.items():
            widgets[name].zero = word
        widgets |= {
            "upload": files.upload,
            "example": files.sources,
            "reading": group("How it is read", *files.reading.controls),
            "load": files.upload_saved,
        }
        return [
            *(privacy, model, training, group("Plot", *(widgets[name] for name in _SHOWN))),
            *(plant, lags, group("Data", files.upload, files.sources), widgets["reading"], seed),
            group("Saved work", files.upload_saved, files.unload),
        ]

    def _frames(self, study: DataStudy) -> Iterator[Frame]:
        return self._steps[study.step].frames(study)

    def _menus(self, study: DataStudy) -> Frame:
        names = study.outputs, study.inputs
        return {
            self._widgets[m]: [*map(short, each)] for m, each in zip(_SHOWN, names, strict=True)
        }

    def _shown_controls(self) -> Collection[str]:
        study = self.study
        shown = set(_CONTROLS[study.step])
        if study.table is not None:
            shown -= {"seed"}
        elif self._files.holds_table():
            shown |= {"example"}  # the way back to it
        if study.step == "publish" and not (study.protecting and study.adjustable):
            shown -= set(_PRIVACY)
        if self._widgets["shown_public"].visible:  # it comes and goes with the trial's plot
            shown |= {"shown_public"}
        return shown

    def _shown_presets(self) -> Collection[str]:
        """They are about the examples, so they stay out of the way of work on a file."""
        if self.study.step == "file":
            return self.presets
        return super()._shown_presets() if self.study.table is None else ()

    def link_settings(self) -> dict[str, Any]:
        shareable = self.study.table is None and self.study.saved is None
        return super().link_settings() if shareable else {}

    def holds_upload(self) -> bool:
        twin = self._pin.twin
        pinned = twin is not None and twin.holds_upload()
        return super().holds_upload() or self._files.holds_table() or pinned

    def lenses_for_pin(self, pinned: DataStudy) -> dict[str, Any]:
        """Under other roles, a column has another place in its menu."""
        study, places = self.study, {}
        with suppress(InputError):
            for menu, side, k in zip(_SHOWN, ("outputs", "inputs"), study.shown_path, strict=True):
                ours, theirs = getattr(study, side), getattr(pinned, side)
                if ours and ours[k] in theirs:
                    places[menu] = theirs.index(ours[k])
            if study.shown_public:
                ours, theirs = study.public_columns, pinned.public_columns
                if ours and (name := ours[: study.shown_public][-1]) in theirs:
                    places["shown_public"] = theirs.index(name) + 1
        return places

    def reword_pin(self, pinned: DataStudy, phrases: Mapping[str, str]) -> list[str]:
        study, words = self.study, dict(phrases)
        for name in words.keys() & _ZERO_MEANS.keys():
            words[name] = words[name].replace("= 0", f"= {_ZERO_MEANS[name]}")
        if pinned.table is not study.table:
            source = "the example" if pinned.table is None else name_of(pinned.table)
            words = {"table": source} | words
        elif "example_roles" in words or pinned.roles != study.roles:
            words["example_roles"] = "other roles"
        if pinned.saved is not study.saved:
            words["saved"] = "no saved work" if pinned.saved is None else "its saved work"
        return list(words.values())

    def _code(self) -> str:
        return excerpt(self.study, self.study.step)

    def _try(self, settings: Mapping[str, Any]) -> None:
        """A preset is about an example, and Reset about the table in use."""
        if settings.keys() - {"step"}:
            self._files.show_example(**settings)
        else:
            super()._try(settings)

    def _unpin_table(self, table: Any) -> None:
        if (twin := self._pin.twin) is not None and twin.study.table is table:
            self._pin.remove()

    def close(self) -> None:
        super().close()
        self._files.close()


def _step_for(query: Mapping[str, str]) -> str:
    """A copied link has every setting, so those that were moved count first."""
    study = DataStudy()
    defaults = study.settings()
    links.apply_query(study, query)
    moved = {name for name, value in study.settings().items() if value != defaults[name]}
    for names in (moved, query.keys()):
        for step, settings in _OPENINGS.items():
            if names & set(settings) and (step != "publish" or study.protecting):
                return step
    return "file"
