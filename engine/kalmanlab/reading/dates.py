"""Read dates and times of day in their usual spellings."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING

import numpy as np

from kalmanlab.reading.ambiguity import AmbiguousFile
from kalmanlab.words import quoted

if TYPE_CHECKING:
    import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /,]*(?:\d{{4}}|\d\d)|{_MONTH}[- ]\d\d?,?[- ]\d{{4}})"
)
_ZONE = r"(?:z|utc|gmt)?(?:[+-]\d\d:?(?:\d\d)?)?"
_CLOCK = (
    r"(?:(?P<days>\d{1,5}) ?d(?:ays?)?,? \+?)?(?P<hours>\d{1,6})(?P<mark>[:.])(?P<minutes>\d\d)"
    r"(?:(?P=mark)(?P<seconds>\d\d(?:[.,:]\d+)?)|(?<=:\d\d)(?P<fraction>[.,]\d+)?)"
    rf"\s?(?:(?P<half>[ap])\.?\s?m\.?)? ?(?P<zone>{_ZONE})"
)
_STAMP = re.compile(rf"(?=.)({_DAY})?(?:(?:^|[\st,_]+)({_CLOCK}))?", re.IGNORECASE)
_CLOCK_PARTS = re.compile(_CLOCK, re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([-/.])(\d\d?)[-/.](\d+)$")
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_DOTTED_CLOCK = r"(?:[01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d"
_DATE_NAME = re.compile(r"(?i)dat[aeou]|day|fecha")

_HOUR_SECONDS, _DAY_SECONDS = 3600, 86_400
_LONGEST_STAMP = 60


def is_date(cell: str) -> bool:
    """Whether the cell is a date, a time of day, both, or a duration."""
    return len(cell) <= _LONGEST_STAMP and _STAMP.fullmatch(cell) is not None


def has_no_fixed_order(cell: str) -> bool:
    """Whether it is a date like 01/02/2024, whose day may come first or second."""
    day = (stamp := _STAMP.fullmatch(cell)) and stamp[1] and _YEAR_LAST.search(stamp[1])
    return bool(day and day[2] != ".")


def to_dates(cells: pd.Series, column: str, dayfirst: bool | None) -> tuple[pd.Series, bool | None]:
    """Timestamps, or durations if no cell has a date; NaT for text.

    Second, whether the day came first, or None if that made no difference.
    """
    import pandas as pd

    present = cells.dropna()
    if _are_dotted_clocks(present, column):
        present = present.str.replace(".", ":")
    # A long log has few distinct days, so splitting each cell leaves little to parse slowly.
    matches = (_STAMP.fullmatch(cell[: _LONGEST_STAMP + 1]) for cell in present.tolist())
    split = [match.group(1, 2) if match else (None, None) for match in matches]
    parts = pd.DataFrame(split, present.index, [0, 1], dtype=object)
    days, clocks = parts[0].dropna(), parts[1].dropna()
    codes, spellings = clocks.factorize()
    read = np.array([_clock(spelling) for spelling in spellings]).reshape(-1, 3)[codes]
    seconds, offsets, periods = (pd.Series(part, clocks.index) for part in read.T)
    if 2 * len(days) < len(parts.dropna(how="all")) or days.empty:
        seconds = seconds.drop(days.index, errors="ignore") - offsets.fillna(0)
        # A clock starts again at midnight. A count of hours that has passed 24 does not.
        period = periods.max() if seconds.max() <= periods.max() else np.inf
        steps = seconds.dropna().diff()
        turns = (steps < -period / 2).cumsum()
        if (
            steps.between(-period / 2, 0, "neither").sum() > steps.count() / 2
        ):  # The newest row is first.
            turns = (steps > period / 2).sum() - (steps > period / 2).cumsum()
        elapsed = _durations(seconds + turns * np.nan_to_num(period, posinf=0))
        return elapsed.reindex(cells.index), None
    codes, spellings = days.factorize()
    calendar_days, dayfirst = _calendar_days(list(spellings), column, dayfirst)
    stamps = pd.Series(calendar_days[codes], days.index)
    seconds = seconds.where((seconds <= _DAY_SECONDS) & (periods == _DAY_SECONDS))
    stamps += _durations(seconds.reindex(days.index, fill_value=0.0))
    if offsets.count():
        stamps = _with_offsets(stamps, offsets.reindex(days.index))
    return stamps.reindex(cells.index), dayfirst


def from_numbers(numbers: pd.Series, origin: str, seconds: float) -> pd.Series:
    """Timestamps from a count, since `origin`, of a unit that is so many seconds long."""
    # A spreadsheet's count of days is good to about a millisecond.
    elapsed = (numbers * seconds).round(3 if seconds > 1 else 6)
    return np.datetime64(origin, "us") + _durations(elapsed)


def _are_dotted_clocks(cells: pd.Series, column: str) -> bool:
    """Whether 18.05.24 is a time of day. Among dates the last part changes least, and none is 0."""
    if not re.fullmatch(_DOTTED_CLOCK, cells.iloc[0]) or _DATE_NAME.search(column):
        return False
    dotted = cells[cells.str.fullmatch(_DOTTED_CLOCK)]
    first, middle, last = np.array([cell.split(".") for cell in dotted.iloc[:5000]], int).T
    no_date = (first == 0).any() or (middle == 0).any() or (middle > 12).any()
    quick = np.count_nonzero(np.diff(last)) > np.count_nonzero(np.diff(first))
    return bool(2 * len(dotted) > len(cells) and (no_date or quick))


def _durations(seconds: pd.Series) -> pd.Series:
    import pandas as pd

    return pd.Series((seconds * 1e6).round().to_numpy().astype("timedelta64[us]"), seconds.index)


def _clock(clock: str) -> tuple[float, float, float]:
    """In seconds: the time, its offset from UTC or NaN, and when such a clock starts again."""
    match = _CLOCK_PARTS.fullmatch(clock)
    assert match is not None
    part = match.groupdict("")
    hours, minutes = int(part["hours"]), int(part["minutes"])
    if part["fraction"]:  # 59:58.5 is minutes and seconds.
        return 60 * hours + minutes + float("." + part["fraction"][1:]), np.nan, _HOUR_SECONDS
    if part["half"]:
        hours = hours % 12 + 12 * (part["half"].lower() == "p")
    seconds = float(re.sub("[,:]", ".", part["seconds"]) or 0)
    total = _DAY_SECONDS * int(part["days"] or 0) + _HOUR_SECONDS * hours + 60 * minutes + seconds
    offset = _offset(part["zone"]) if part["zone"] else np.nan
    return total if minutes < 60 and seconds < 61 else np.nan, offset, _DAY_SECONDS


def _offset(zone: str) -> int:
    if not (match := re.search(r"([+-])(\d\d):?(\d\d)?", zone)):
        return 0
    seconds = _HOUR_SECONDS * int(match[2]) + 60 * int(match[3] or 0)
    return int(f"{match[1]}{seconds % _DAY_SECONDS}")


def _fixed_zone(offset: float) -> timezone:
    return timezone(timedelta(seconds=offset))


def _with_offsets(local: pd.Series, offsets: pd.Series) -> pd.Series:
    """A column has one zone. Where the offset changes, it is a zone that changes alike, or UTC."""
    from zoneinfo import ZoneInfo, available_timezones

    utc = (local - _durations(offsets)).dt.tz_localize("UTC")
    if offsets.nunique() == 1:
        return utc.dt.tz_convert(_fixed_zone(offsets.max()))
    offsets = offsets[utc.notna()]
    changes = offsets[(offsets.diff() != 0) | (offsets.diff(-1) != 0)].iloc[:20]
    probes = [(utc[row], timedelta(seconds=offset)) for row, offset in changes.items()]
    for name in (
        sorted(available_timezones()) if 1900 < utc.min().year <= utc.max().year < 2200 else ()
    ):
        zone = ZoneInfo(name)
        if all(at.to_pydatetime().astimezone(zone).utcoffset() == by for at, by in probes):
            zoned = utc.dt.tz_convert(name)
            if zoned.dt.tz_localize(None).equals(local.where(utc.notna())):
                return zoned
    return utc


def _calendar_days(
    spellings: list[str], column: str, dayfirst: bool | None
) -> tuple[np.ndarray, bool | None]:
    import pandas as pd

    matches = [_YEAR_LAST.search(day) for day in spellings]
    dates = [match for match in matches if match]
    dayfirst = _day_comes_first(dates, column) if dayfirst is None else bool(dayfirst)
    # Given a 13th month, pandas would swap day and month in that one cell.
    ordered = [
        _iso_day(match, dayfirst is not False) if match else day
        for day, match in zip(spellings, matches, strict=True)
    ]
    days = pd.to_datetime(ordered, format="mixed", errors="coerce").as_unit("us").to_numpy()
    return days, dayfirst if dates else None


def _iso_day(match: re.Match[str], dayfirst: bool) -> str | None:
    day, month = match.group(1, 3) if dayfirst else match.group(3, 1)
    year = "%Y" if len(match[4]) == 4 else "%y"
    try:
        return datetime.strptime(f"{match[4]} {month} {day}", f"{year} %m %d").isoformat()
    except ValueError:
        return None


def _day_comes_first(dates: list[re.Match[str]], column: str) -> bool | None:
    """None if it makes no difference."""
    for date in dates:
        if max(int(date[1]), int(date[3])) > 12:
            return int(date[1]) > 12
    for date in dates:
        # Where dates are written with dots, the day comes first.
        if date[2] != "." and int(date[1]) != int(date[3]):
            raise AmbiguousFile(
                f"The dates in column {quoted(column)}, such as {quoted(date[0])}, are ambiguous: "
                "nothing in the file shows whether the day or the month comes first",
                "dayfirst",
                {"day/month": True, "month/day": False},
            )
    return any(date[2] == "." for date in dates) or None
