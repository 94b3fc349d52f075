"""Dates as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from ledger.refusals import Invalid

if TYPE_CHECKING:
    from dateutil import parser

_MAX_CHARACTERS = 100
_UNREADABLE = "That is not a whole date. Write it as 2027-03-01 or 2027-03-01T09:00:00Z."
# Their days, months and years all differ, so a part that the text leaves out shows as a difference.
_FILLERS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC)
_SPREADSHEET_DAY_ZERO, _UNIX_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"(?P<days>[2-6]\d{4}(?:\.\d+)?)|(?P<seconds>\d{9,10}(?:\.\d+)?)|(?P<milliseconds>\d{12,13})")
_TIMED = re.compile(r"(?i)(\d+[-/.]\d+[-/.]\d+),? ([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))? ?([ap]m)?")
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_MONTH_NAME = re.compile("(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_TIDYING = [
    # The library takes GMT+1 to be an hour west, as POSIX does. People and JavaScript mean east.
    (re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([A-Za-z ]+\)$|^'"), ""),
    (re.compile(r"(?<=\d)(?:\s?[年月년월]\s?|\. (?=\d+\.|\d{4})|[\u2010-\u2015])(?=\d)"), "-"),
    (re.compile("[日일]"), " "),
]
# Only those that mean one thing.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def moment(text: str, day_first: bool | None) -> str:
    """In ISO 8601. `day_first` is only heeded where the text could be read either way."""
    by_day, by_month = _readings(text)
    if by_day != by_month and day_first is None:
        raise Invalid(
            f"The date {text.strip()} could be {by_day.day} {by_day:%B} or {by_month.day} {by_month:%B}. "
            "Add --day-first or --month-first."
        )
    found = by_day if day_first else by_month
    return found.date().isoformat() if found.time() == time() and not found.utcoffset() else found.isoformat()


def shows_day_first(text: str) -> bool | None:
    """What a date such as 25/12/2024 tells of the others beside it."""
    if not (found := re.match(r"\s*(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d\d", text)):
        return None
    first, second = int(found[1]), int(found[2])
    return True if second <= 12 < first <= 31 else False if first <= 12 < second <= 31 else None


def _readings(text: str) -> tuple[datetime, datetime]:
    """With the day first, and with the month first."""
    if len(text := text.strip()) > _MAX_CHARACTERS:
        raise Invalid(_UNREADABLE)
    if number := _NUMBER.fullmatch(text):
        unit = str(number.lastgroup)
        zero = _SPREADSHEET_DAY_ZERO if unit == "days" else _UNIX_DAY_ZERO
        found = zero + timedelta(seconds=round(timedelta(**{unit: float(text)}).total_seconds()))
        return found, found
    with suppress(ValueError):
        found = datetime.fromisoformat(text)
        return (found := found if found.tzinfo else found.replace(tzinfo=UTC)), found
    text = " ".join(text.split())
    if not (timed := _TIMED.fullmatch(text)):
        return _spelled(text)
    # The library is slow, and a table has far fewer days than moments.
    day, hour, minute, second, half = timed.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.lower() == "pm")
    since_midnight = timedelta(hours=hours, minutes=int(minute), seconds=int(second))
    by_day, by_month = _spelled(day)
    return by_day + since_midnight, by_month + since_midnight


@lru_cache(maxsize=4_096)
def _spelled(text: str) -> tuple[datetime, datetime]:
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    # Told that the day is first, the library would swap 2024/03/04 too.
    is_plain = bool(_YEAR_FIRST.match(text) or _MONTH_NAME.search(text))
    try:
        by_month = _parser().parse(text, _FILLERS[0], tzinfos=_zone)
        by_day = _parser().parse(text, _FILLERS[1], dayfirst=not is_plain, tzinfos=_zone)
        if by_day - by_month and by_month != _parser().parse(text, _FILLERS[1], tzinfos=_zone):
            raise Invalid(_UNREADABLE)
    except (ValueError, ArithmeticError):
        raise Invalid(_UNREADABLE) from None
    return by_day, by_month


@cache
def _parser() -> "parser.parser":
    """Most files have only ISO dates, and are read sooner without the library."""
    from dateutil import parser

    class Calendar(parser.parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            """As POSIX has it. The library's own rule moves with the clock."""
            return year if century_specified or year > 99 else year + (2000 if year < 69 else 1900)

    return parser.parser(Calendar())


def _zone(name: str | None, offset_seconds: int | None) -> int:
    """The library would go by the names of this machine's zone, and drop any other."""
    if abs(offset_seconds or 0) >= 24 * 3_600:
        raise Invalid(_UNREADABLE)
    if offset_seconds is not None or not name:
        return offset_seconds or 0
    if name not in _ZONE_HOURS:
        raise Invalid("That date's time zone is not known. Give it as an offset, as in 2027-03-01T09:00+01:00.")
    return _ZONE_HOURS[name] * 3_600
