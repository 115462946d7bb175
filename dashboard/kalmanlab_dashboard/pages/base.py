"""What every page shares: its layout, its controls, and its tools for exploring."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import panel as pn

from kalmanlab.errors import InputError
from kalmanlab.studies.base import Study, View, is_plain
from kalmanlab_dashboard import jobs, links
from kalmanlab_dashboard.live import Frame, Live
from kalmanlab_dashboard.pages import pin
from kalmanlab_dashboard.plots.plot import Plot
from kalmanlab_dashboard.script import to_code
from kalmanlab_dashboard.widgets import Share, Status, Text, control
from kalmanlab_dashboard.widgets.base import Widget
from kalmanlab_dashboard.widgets.layout import Box, Button, Html

Parts = Sequence[Widget]


class Page(pn.viewable.Viewer):
    """One question, answered by a study. Usable alone in a notebook, or inside the app.

    A page declares the class attributes below, makes its plots in `_build`, and says in `_frames`
    what they show. Pass a study to start from its settings; `page.study` is it, still live.
    """

    study_type: ClassVar[type[Study]]
    question: ClassVar[str]
    equation: ClassVar[str] = ""  # at the foot of every view: HTML, with TeX between dollars
    controls: ClassVar[Mapping[str, Sequence[str]]]  # the study's parameters, under headings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]  # the "try this" buttons' settings
    pin_follows: ClassVar[Sequence[str]] = ()  # settings that, like views, only choose what to show

    def __init__(self, study: Study | None = None) -> None:
        super().__init__()
        if study is not None and not isinstance(study, self.study_type):
            raise InputError(
                f"study is a {type(study).__name__}; expected a {self.study_type.__name__}"
            )
        self.study: Any = self.study_type() if study is None else study
        self.neighbours: Mapping[str, Page] = {}  # in the app, the pages that have been opened
        self._status, self._reading, self._share = Status(), Text(kind="reading"), Share()
        self._pin = pin.Pin(self, self._share_settings)
        self._on_link: Callable[[str], None] = lambda _query: None
        self._widgets: dict[str, Any] = {}
        views = (
            name for name, each in self.study_type.param.objects().items() if type(each) is View
        )
        self._view_name = next(views, "")
        self.view = self._lay_out(self._build())
        self.plots = [each for each in self._results.walk() if isinstance(each, Plot)]
        self._watcher = self.study.param.watch(
            self._follow_settings, list(self.study.param), precedence=100
        )
        self._follow_settings()
        self._live = Live(self.study, self._frames, self._status, self._results)
        self._live.on_drawn = self._pin.draw
        self._live.start()

    def __panel__(self) -> pn.viewable.Viewable:
        if (document := jobs.served_document()) is not None:
            document.on_session_destroyed(lambda _context: self._live.stop_work())
        return self.view.__panel__()

    @classmethod
    def from_link(cls, query: Mapping[str, str]) -> tuple[Self, list[str]]:
        """The page with a link's settings and pin, and a sentence for each value that was bad."""
        settings = {key: text for key, text in query.items() if not key.startswith(pin.PREFIX)}
        pinned = {key.removeprefix(pin.PREFIX): query[key] for key in query if key not in settings}
        name = settings.pop(pin.NAME_KEY, None)
        study = cls.study_type()
        complaints = links.apply_query(study, settings)
        page = cls(study)
        if pinned or name is not None:
            study = cls.study_type()
            # Any other setting than the one that was pinned would be shown under its name.
            if faults := links.apply_query(study, pinned):
                complaints.append(f"The link's pin was left out. {faults[0]}")
            else:
                page._pin.add(study, name or "")
        return page, complaints

    def set_address(self, prefix: dict[str, str]) -> None:
        """Own the address bar, with `prefix` before the settings, or give it up if that is {}."""
        start = links.to_query(prefix)
        self._on_link = lambda query: self._share.param.update(query=start and f"{start}&{query}")
        self._share_settings()

    def report_link(self, on_link: Callable[[str], None]) -> None:
        """Call `on_link` with the settings as a link has them, now and whenever they change."""
        self._on_link, self._share.in_app = on_link, True
        self._share_settings()

    def notify(self, notice: str) -> None:
        """Show a message above the results, until the visitor dismisses it."""
        self._status.notice = notice

    def link_settings(self) -> dict[str, Any]:
        """What goes in the page's URL."""
        return dict(self.study.settings())

    def lenses_for_pin(self, pinned: Any) -> dict[str, Any]:
        """Those of `pin_follows` that need another value, for that study to show the same thing."""
        return {}

    def holds_upload(self) -> bool:
        """Whether the page has something of the visitor's that its link could not bring back."""
        return not all(map(is_plain, self.study.values().values()))

    def close(self) -> None:
        """Stop all work, because the visitor has left."""
        self.study.param.unwatch(self._watcher)
        self._live.close()
        self._pin.remove()
        for widget in self.view.walk():
            widget.close()

    # What a pin asks of its twin.

    def on_settled(self, callback: Callable[[], None]) -> None:
        self._live.on_drawn = callback

    def is_settled(self) -> bool:
        return not (self._status.busy or self._status.error)

    def sentence(self) -> Sequence[str]:
        if self._status.error:
            return [pin.CANNOT_SHOW]
        return ["Computing…"] if self._reading.stale else self._reading.paragraphs

    def reword_pin(self, pinned: Any, phrases: Mapping[str, str]) -> list[str]:
        """What sets the pinned study apart, given a phrase for each setting that does."""
        return list(phrases.values())

    def plots_on_show(self) -> list[Plot]:
        """The plots of the open view that are up to date."""
        shown = self._results.walk(visible_only=True)
        return [each for each in shown if isinstance(each, Plot) and not each.stale]

    # What a page fills in.

    def _build(self) -> Parts | Mapping[str, Parts]:
        """Make the results in reading order, or a list for each choice of the study's `View`."""
        raise NotImplementedError

    def _frames(self, study: Any) -> Iterator[Frame]:
        """Yield {target: data} for a snapshot of the study, the quickest results first.

        This runs on another thread: it reads `study`, not `self.study`, and changes no widget.
        """
        raise NotImplementedError

    def _sidebar(self) -> list[Widget]:
        """The page's controls, in groups, from top to bottom."""
        return [self._control_group(*each) for each in self.controls.items()]

    def _control_group(self, title: str, names: Sequence[str]) -> Box:
        widgets = {name: control(self.study.param[name]) for name in names}
        self._widgets |= widgets
        return group(title, *widgets.values())

    def _shown_controls(self) -> Collection[str] | None:
        """Which of `_widgets` matter at the present settings. None leaves them as they are."""
        return None

    def _shown_presets(self) -> Collection[str]:
        if not (view := self._view_name):
            return self.presets
        now, first = getattr(self.study, view), self.study_type.param[view].default
        return [label for label, each in self.presets.items() if each.get(view, first) == now]

    def _shown_results(self) -> Sequence[str]:
        """The study's results that the open view shows, for the copied code to print."""
        return [name for name in self.study.results() if name != "summary"]

    def _code(self) -> str:
        """Python that repeats what the page shows."""
        return to_code(self.study, type(self).__name__, self._shown_results())

    def _try(self, settings: Mapping[str, Any]) -> None:
        self.study.reset(**settings)

    def _press(self, settings: Mapping[str, Any]) -> None:
        """A preset, or Reset. Even one that changes nothing computes what is stale."""
        for widget in self.view.walk():
            widget.reset()
        self._try(settings)
        if self._status.error and not self._status.busy:
            self._live.refresh()

    def _reset(self) -> None:
        view = self._view_name
        self._press({view: getattr(self.study, view)} if view else {})

    def _follow_settings(self, *_events: Any) -> None:
        for choice, box in self._views.items():
            box.visible = not choice or choice == getattr(self.study, self._view_name)
        if (shown := self._shown_controls()) is not None:
            for name, widget in self._widgets.items():
                widget.visible = name in shown or name == self._view_name
        presets = self._shown_presets()
        for button in self._tries:
            button.visible = button.label in presets
        self._pin.follow()
        self._share_settings()

    def _share_settings(self) -> None:
        self._share.param.update(code=self._code(), leaves_out=self.holds_upload())
        self._on_link(links.to_query(self.link_settings() | self._pin.link_settings()))

    def _lay_out(self, built: Parts | Mapping[str, Parts]) -> Box:
        by_view = built if isinstance(built, Mapping) else {"": built}
        self._views = {choice: Box("plots", *parts) for choice, parts in by_view.items()}
        self._results = Box("", self._reading, *self._views.values())
        if self._view_name:
            self._widgets[self._view_name] = control(self.study.param[self._view_name])
        tabs = [self._widgets[self._view_name]] if self._view_name else []
        self._tries = [
            Button(label, partial(self._press, settings), css_classes=["outlined"])
            for label, settings in self.presets.items()
        ]
        self._tools = Box("tools", self._pin.button, Button("Reset", self._reset), self._share)
        presets = Box("group presets", heading("Try this"), *self._tries)
        results = *tabs, self._status, self._pin.view, self._results, prose(self.equation)
        return Box(
            "page",
            Box("top", Html(f"<h2>{self.question}</h2>"), self._tools),
            Box("sidebar", presets, *self._sidebar()),
            Box("results", *results),
        )


def group(title: str, *controls: Widget) -> Box:
    """Controls under a heading, which is hidden when they all are."""
    return Box("group", heading(title), *controls)


def prose(markup: str) -> Html:
    """Our own paragraphs, across the page: HTML, with TeX between dollars."""
    return Html(markup, "prose wide")


def doubts() -> Text:
    """Where a page shows the reasons to doubt a result. Nothing else has this look."""
    return Text(kind="warning", css_classes=["wide"])


def heading(title: str) -> Html:
    return Html(f"<h3>{title}</h3>")
