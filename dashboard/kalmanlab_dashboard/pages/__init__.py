"""The pages, in the order of the app's tabs."""

from importlib import import_module

from kalmanlab_dashboard.pages.base import Page

# A page's name in links, which is also its module's: its tab's label and its class.
PAGES = {
    "overview": ("Overview", "OverviewPage"),
    "protect": ("Protect", "ProtectPage"),
    "track": ("Track", "TrackPage"),
    "learn": ("Learn", "LearnPage"),
    "mixtures": ("Mixtures", "MixturesPage"),
    "sufficiency": ("Sufficiency", "SufficiencyPage"),
    "data": ("Your data", "DataPage"),
}


def page_class(name: str) -> type[Page]:
    return getattr(import_module(f"{__name__}.{name}"), PAGES[name][1])
