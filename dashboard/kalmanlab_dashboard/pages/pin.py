"""A setting that stays on the page, for later ones to be compared with."""

from collections.abc import Callable, Mapping
from typing import Any

from kalmanlab.errors import InputError
from kalmanlab.studies.base import Study, View
from kalmanlab_dashboard import links
from kalmanlab_dashboard.widgets import Text
from kalmanlab_dashboard.widgets.choices import Entry
from kalmanlab_dashboard.widgets.layout import Box, Button

NAME_KEY, PREFIX = "pin", "pin."  # in a link: the pin's name, and before each of its settings
CANNOT_SHOW = "The pinned setting cannot be shown in this view."
_LONGEST_NAME = 60
_MOST_DIFFERENCES = 4  # that are spelled out


class Pin:
    """A twin of the page, which nobody sees, computes the pinned setting in the view that is open.

    So the faint curves and the pinned sentence always belong to that setting, and to these axes.
    """

    def __init__(self, page: Any, on_change: Callable[[], None]) -> None:
        self._page, self._on_change = page, on_change
        self.twin: Any = None  # another `Page` of its class, while something is pinned
        self._in_step = True  # whether the twin has the page's view
        self.button = Button("Pin", lambda: self.remove() if self.twin else self.add(page.study))
        self._name = Entry(self._rename, label="Pinned as")
        self._sentence, self._note = Text(), Text(kind="note")
        naming = Box("tools", self._name, Button("Go back to it", self._restore))
        self.view = Box("pin", naming, self._sentence, self._note, visible=False)

    def add(self, study: Study, name: str = "") -> None:
        """Pin a copy of this study."""
        self.remove()
        self.twin = type(self._page)(study.copy())
        self.twin.on_settled(self.draw)
        self.button.label, self.view.visible = "Unpin", True
        self._rename(name)
        self.follow()

    def remove(self) -> None:
        if self.twin is not None:
            self.twin.close()
            self.twin = None
            self.button.label, self.view.visible = "Pin", False
            for plot in self._page.plots:
                plot.pin(None)
            self._on_change()

    def follow(self) -> None:
        """Have the twin look at its setting in the way that the page now does."""
        if self.twin is not None:
            try:
                lenses = {name: getattr(self._page.study, name) for name in self._lenses()}
                self.twin.study.update(**lenses | self._page.lenses_for_pin(self.twin.study))
                self._in_step = True
            except InputError:
                self._in_step = False
            self.draw()

    def draw(self) -> None:
        if (twin := self.twin) is None:
            return
        page, name = self._page, self._name.text
        theirs = twin.plots_on_show() if self._in_step else []
        others = [plot if plot in theirs else None for plot in twin.plots]
        drawn = {
            plot: plot.pin(other, name) for plot, other in zip(page.plots, others, strict=True)
        }
        self._sentence.show(twin.sentence() if self._in_step else CANNOT_SHOW)
        differences = _in_words(page, twin.study, self._apart_from_lenses(page.study.settings()))
        notes = [f"Pinned: {differences or 'what is set now'}."]
        if twin.is_settled() and not all(drawn[plot] for plot in page.plots_on_show()):
            notes.append("It is left off maps, and off plots whose axes would mean something else.")
        self._note.show(" ".join(notes))

    def link_settings(self) -> dict[str, Any]:
        settings = links.from_query(links.to_query(self.twin.link_settings())) if self.twin else {}
        pinned = {PREFIX + name: value for name, value in settings.items()}
        return {NAME_KEY: self._name.text} | pinned if pinned else {}

    def _lenses(self) -> list[str]:
        study = self._page.study
        views = [name for name in study.settings() if isinstance(study.param[name], View)]
        return [*views, *self._page.pin_follows]

    def _apart_from_lenses(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        lenses = self._lenses()
        return {name: value for name, value in settings.items() if name not in lenses}

    def _rename(self, name: str) -> None:
        if self.twin is not None:
            study = self.twin.study
            defaults = self._apart_from_lenses(
                {n: type(study).param[n].default for n in study.settings()}
            )
            plain = "your file" if self.twin.holds_upload() else "the opening settings"
            name = name or _in_words(self._page, study, defaults) or plain
            self._name.text = name[:_LONGEST_NAME]
            self.draw()
            self._on_change()

    def _restore(self) -> None:
        if self.twin is not None:
            self._page.study.adopt(self.twin.study)


def _in_words(page: Any, study: Study, other: Mapping[str, Any]) -> str:
    """The study's settings where they differ from `other`, under their sliders' short names."""
    by_name = {
        name: f"{study.param[name].label.split(',')[0]} = {_short(value)}"
        for name, value in study.settings().items()
        if other.get(name, value) != value and name != "own_system"
    }
    words = page.reword_pin(study, by_name)
    if (own := study.settings().get("own_system")) != other.get("own_system"):
        theirs = "another system" if other.get("own_system") else "your system"
        words.insert(0, theirs if own else "the example")
    rest = len(words) - _MOST_DIFFERENCES
    return ", ".join(words[:_MOST_DIFFERENCES]) + (f" and {rest} more" if rest > 0 else "")


def _short(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)[:_LONGEST_NAME]
