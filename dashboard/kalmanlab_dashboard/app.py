"""One visitor's pages under their tabs, from the link that the visitor arrived by."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from kalmanlab_dashboard import links
from kalmanlab_dashboard.pages import PAGES, page_class
from kalmanlab_dashboard.pages.base import Page
from kalmanlab_dashboard.widgets.shell import Shell

_THEMES = ("default", "dark")
_UPLOAD_GONE = (
    "What you had loaded here is gone, because the page was reloaded, the server restarted or the "
    "connection was lost for long. Load it again to go on with it."
)


class App:
    """A page is built when it is first opened, and then kept as it is.

    `remembered` has the other pages' settings from before a reload, and `lost` names the pages
    that then held an upload.
    """

    def __init__(
        self,
        query: Mapping[str, str],
        remembered: Mapping[str, str] | None = None,
        lost: list[str] | None = None,
    ) -> None:
        settings, complaints = dict(query), []
        chosen = {}
        for key, allowed in (("page", tuple(PAGES)), ("theme", _THEMES)):
            chosen[key] = settings.pop(key, allowed[0])
            if chosen[key] not in allowed:
                complaints.append(links.ignored(key, chosen[key], f"one of {', '.join(allowed)}"))
                chosen[key] = allowed[0]
        self.pages: dict[str, Page] = {}
        self._lost = [name for name in PAGES if name in (lost or ())]
        self.view = Shell(
            tabs={name: label for name, (label, _) in PAGES.items()},
            page=chosen["page"],
            dark=chosen["theme"] == "dark",
            pages={},
            queries={name: query for name, query in (remembered or {}).items() if name in PAGES},
        )
        self._add(chosen["page"], settings, complaints)
        self.view.param.watch(self._open, "page")

    def holds_upload(self) -> bool:
        return any(page.holds_upload() for page in self.pages.values())

    def close(self) -> None:
        for page in self.pages.values():
            page.close()

    def _open(self, event: Any) -> None:
        if event.new in PAGES and event.new not in self.pages:
            self._add(event.new, links.from_query(self.view.queries.get(event.new, "")), [])

    def _add(self, name: str, settings: Mapping[str, str], complaints: list[str]) -> None:
        page, more = page_class(name).from_link(settings)
        page.notify("\n".join([*complaints, *more, *[_UPLOAD_GONE] * (name in self._lost)]))
        self.pages[name], page.neighbours = page, self.pages
        self.view.pages = self.view.pages | {name: page.view}
        page.report_link(partial(self._note_link, name))

    def _note_link(self, name: str, query: str) -> None:
        unopened = [each for each in self._lost if each not in self.pages]
        holding = [each for each, page in self.pages.items() if page.holds_upload()]
        if name in self._lost and name in holding:
            self._lost.remove(name)
            self.pages[name].notify("")
        self.view.param.update(
            queries=self.view.queries | {name: query}, uploads=[*holding, *unopened]
        )
