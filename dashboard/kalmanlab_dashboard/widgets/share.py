"""The buttons that copy a page's link and its Python code."""

import param

from kalmanlab_dashboard.widgets.base import Widget, script, styles


class Share(Widget):
    """Also keeps the address bar on `query`, without adding to the browser's history."""

    query = param.String(doc="The page's query string; empty for a page that has no address.")
    code = param.String()

    _esm = script("share")
    _stylesheets = styles("share")
    _layout = {"margin": 0}
