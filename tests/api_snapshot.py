"""Describe what programs and links can rely on. At each release, add its snapshot:

python tests/api_snapshot.py > tests/cases/api/VERSION.json
"""

import dis
import inspect
import io
import json
import pkgutil
import re
from contextlib import redirect_stdout, suppress
from importlib import import_module

import kalmanlab
import kalmanlab_dashboard
from kalmanlab_dashboard import cli
from kalmanlab_dashboard.pages import PAGES, page_class


def describe():
    """{name: its parameters, or None if it is not called}."""
    return dict([*_exports(), *_studies(), *_flags()])


def parameters(function):
    """Each as "name:KIND", followed by "=" if it has a default."""
    return [
        f"{each.name}:{each.kind.name}{'=' * (each.default is not each.empty)}"
        for each in inspect.signature(function).parameters.values()
    ]


def attributes(cls):
    """The public names that our own classes declare, or that their constructors set."""
    names = set()
    for base in filter(_is_ours, cls.__mro__):
        names |= {*vars(base), *inspect.get_annotations(base)}
        if inspect.isfunction(init := vars(base).get("__init__")):
            names |= {op.argval for op in dis.get_instructions(init) if op.opname == "STORE_ATTR"}
    return sorted(name for name in names if not name.startswith("_"))


def _is_ours(thing):
    return getattr(thing, "__module__", "").startswith("kalmanlab")


def _exports():
    modules = [kalmanlab.examples]
    for top in (kalmanlab, kalmanlab_dashboard):
        below = pkgutil.walk_packages(top.__path__, f"{top.__name__}.")
        modules += [top, *(import_module(each.name) for each in below if each.ispkg)]
    for module in modules:
        for name in getattr(module, "__all__", ()):
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, _call(thing)
            if inspect.isclass(thing):
                for member in attributes(thing):
                    yield f"{path}.{member}", _call(getattr(thing, member, None))


def _call(thing):
    function = thing.__init__ if inspect.isclass(thing) else thing
    if not (inspect.isroutine(function) and _is_ours(function)):
        return None
    found = parameters(function)[inspect.isclass(thing) :]
    # Only the library makes a result whose constructor takes private state.
    return None if any(each.startswith("_") for each in found) else found


def _studies():
    for page in PAGES:
        study = page_class(page).study_type()
        yield f"?page={page}", None
        for setting in study.settings():
            yield f"?page={page}&{setting}", None
            for choice in getattr(study.param[setting], "objects", ()):
                yield f"?page={page}&{setting}={choice}", None
        for name in study.results():
            yield f"{type(study).__name__}.results(): {name}", None


def _flags():
    with redirect_stdout(io.StringIO()) as usage, suppress(SystemExit):
        cli.main(["--help"])
    for flag in re.findall(r"--[a-z-]+", usage.getvalue()):
        yield f"kalmanlab {flag}", None


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(call)}" for name, call in sorted(describe().items()))
    print("{", ",\n".join(lines), "}", sep="\n")
