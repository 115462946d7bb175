"""Wording that the table modules share."""

from collections.abc import Sequence


class AmbiguousFile(ValueError):
    """A file that can be read in several ways: pass one of `choices` as `option` to settle it.

    `choices` maps a description in words to the value of that option of `read_table`.
    """

    def __init__(self, cause: str, option: str, choices: dict[str, object]) -> None:
        super().__init__(cause, option, choices)
        self.cause, self.option, self.choices = cause, option, choices

    def __str__(self) -> str:
        ways = (f"{self.option}={value!r} for {words}" for words, value in self.choices.items())
        return f"{self.cause}. Pass {', or '.join(ways)}"


def quoted(text: object) -> str:
    """A user's text in quotes, cut short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
