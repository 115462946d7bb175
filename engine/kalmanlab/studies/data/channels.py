"""The engine counts channels, where the "Your data" study has columns with names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kalmanlab.errors import InputError
from kalmanlab.words import quoted

_ABOUT_A_CHANNEL = re.compile(r"([yu]) (.*?)(?: in)? channel (\d+)(;.*)")


@contextmanager
def naming_channels(block: str, outputs: Sequence[Any], inputs: Sequence[Any]) -> Iterator[None]:
    """A refusal of one channel of y or u names its column, and the block of rows."""
    try:
        yield
    except InputError as refusal:
        if (match := _ABOUT_A_CHANNEL.fullmatch(str(refusal))) is None:
            raise
        name = quoted((outputs if match[1] == "y" else inputs)[int(match[3])])
        raise InputError(f"In the {block} rows, {name} {match[2]}{match[4]}") from refusal
