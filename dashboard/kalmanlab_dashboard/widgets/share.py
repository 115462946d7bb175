"""The buttons that copy a page's link and its Python code."""

import param

from kalmanlab_dashboard.widgets.base import Widget


class Share(Widget):
    """In the app, `Shell` writes the address. Elsewhere this keeps it on `query`, if given."""

    in_app = param.Boolean()
    query = param.String(doc="The query string of a page that stands alone; empty for none.")
    code = param.String()
    leaves_out = param.Boolean(doc="Whether the page has an upload that its link cannot hold.")

    _script = "share"
    _style = "share"
