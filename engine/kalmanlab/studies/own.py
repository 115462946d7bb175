"""What lets a study work on the user's own system, in place of its example."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, ClassVar

import param

from kalmanlab.errors import InputError
from kalmanlab.notation import format_system, parse_system
from kalmanlab.studies.base import Study, intermediate
from kalmanlab.system import System

parsed = lru_cache(maxsize=32)(parse_system)  # a text is checked, used and linked in turn


class SystemText(param.String):
    """A system as text, so that it compares by value and fits in links, pins and copied code."""


class OwnSystem(Study):
    """A study that takes ``system=``: a `System`, or text for `parse_system`. None is the example.

    The settings in `example_only` are refused while there is such a system, and those in
    `own_only` while there is none. `settings` leaves out whichever do not apply. Fit other settings
    to the system under ``param.depends("own_system", watch="queued")``, so that no page sees them
    half done.
    """

    example_only: ClassVar[tuple[str, ...]] = ()
    own_only: ClassVar[tuple[str, ...]] = ()
    # What a page can keep live.
    largest: ClassVar[dict[str, int]] = {"states": 16, "inputs": 8, "outputs": 40}

    own_system = SystemText("", label="Your system", doc="As text. Empty for the example.")

    @intermediate
    def own(self) -> System | None:
        """The user's system, if there is one."""
        return parsed(self.own_system) if self.own_system else None

    def check_system(self, system: System) -> None:
        """Raise `InputError` for a system that the study cannot work on."""

    def unused_settings(self) -> Collection[str]:
        """The settings that have no meaning just now. A page hides their controls."""
        return self.example_only if self.own_system else self.own_only

    def settings(self) -> dict[str, Any]:
        unused = {*self.unused_settings(), *([] if self.own_system else ["own_system"])}
        return {name: value for name, value in super().settings().items() if name not in unused}

    def update(self, **settings: Any) -> None:
        if "system" in settings:
            if "own_system" in settings:
                raise InputError("system and own_system are both given; expected one of them")
            settings["own_system"] = settings.pop("system")
        text: Any = self.own_system
        if "own_system" in settings:
            text = settings["own_system"] = self._as_text(settings["own_system"])
        unused = self.example_only if text else self.own_only
        for name in unused:
            # A copy made from `param.values()` lists every setting of an example's study.
            if name in settings and (text or settings[name] != type(self).param[name].default):
                raise _meaningless(name, own=bool(text))
        super().update(**{name: type(self).param[name].default for name in unused} | settings)

    def reset(self, **settings: Any) -> None:
        # The defaults suit the example. A system that is given then moves those that it must.
        before, declared = self.param.values(), type(self).param
        names = {*super().settings(), *self.own_only}
        try:
            self._assign({name: declared[name].default for name in names})
            self.update(**settings)
        except Exception:
            self._assign(before)
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        # Assignment is held to the same rules as `update`.
        if name == "own_system":
            value = self._as_text(value)
        elif (
            name in (*self.example_only, *self.own_only)
            and name in self.unused_settings()
            and value != type(self).param[name].default
        ):
            raise _meaningless(name, own=bool(self.own_system))
        super().__setattr__(name, value)

    def _assign(self, values: dict[str, Any]) -> None:
        # The system goes first, since it decides which other settings are allowed.
        super()._assign({name: values[name] for name in values if name == "own_system"})
        super()._assign(values)

    def _as_text(self, given: Any) -> str:
        if given is None or (isinstance(given, str) and not given.strip()):
            return ""
        if not isinstance(given, str | System):
            raise InputError(
                f"system is a {type(given).__name__}; expected a kalmanlab.System, or text such "
                "as 'A = [0.9 0.1; 0 0.8]; C = [1 0]'"
            )
        system = parsed(given.strip()) if isinstance(given, str) else given
        for what, most in self.largest.items():
            if (size := getattr(system, what)) > most:
                raise InputError(
                    f"The system has {size:,} {what}; expected at most {most} here. "
                    "The functions of kalmanlab take larger systems"
                )
        text = given.strip() if isinstance(given, str) else format_system(given)
        self.check_system(parsed(text))
        return text


def _meaningless(name: str, *, own: bool) -> InputError:
    if own:
        return InputError(f"{name} belongs to the example; leave it out with your own system")
    return InputError(f"{name} belongs to your own system; pass system= too, or leave it out")
