"""Reading one written time: a date, a time of day and a zone, or an epoch time.

Every character must be accounted for. General parsers take what they do not understand for something else: `14.30`
for a fraction of a second, and `CET+01:00` for an hour west.
"""

import re
import unicodedata
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from jaxca.data.read.dates import Fields

WALL_CLOCK = 100_000
"""In place of an offset: the time is what a clock in the log's time zone showed."""
EPOCH_TIME = 100_001
"""In place of an offset: the instant is known, but not the local time."""
UTC_TIME = 100_002
"""In place of an offset: the time is marked as UTC, which says nothing of the local time either."""

MICRO = 1_000_000
NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_LAST_EPOCH_TIME = 7_258_118_400 * MICRO  # the year 2200
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_DATES = [
    re.compile(rf"(?<![\d:./-]){pattern}(?![\d:])")
    for pattern in (
        r"(\d{4})(?P<mark>[./ :-]) ?(\d\d?)(?P=mark) ?(\d\d?)",
        r"(\d\d?)(?P<mark>[./ -]) ?(\d\d?)(?P=mark) ?(\d{4})",
        r"(\d\d?)(?P<mark>[./ -]) ?(\d\d?)(?P=mark) ?(\d\d)",
        r"(\d{4})(?P<mark>[年년]) ?(\d\d?)[月월] ?(\d\d?)[日일]",
        r"^((?:19|20)\d\d|\d\d)(?P<mark>)(\d\d)(\d\d)",
    )
]
_ZONE = r"""(?:\ *\(?(?P<name>(?!(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))[a-z]{1,5}(?![a-z]))?
    \ *(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?::(?P<seconds>[0-5]\d))?(?!\d)
        (?:\ *(?:\(.*\)|\[.*\]|[a-z]{2,5}$))?)?\)?)"""  # after an offset, the zone's name adds nothing
_CLOCK = rf"""(?P<hour>\d\d?)(?:[:.h-]?(?P<minute>\d\d)(?:[:.-]?(?P<second>\d\d)(?:[.,:]?(?P<fraction>\d+))?)?)?
    (?:\ *(?P<half>[ap])\.?\ ?m\b\.?|\ ?(?:uhr|hrs?|h)\b)?{_ZONE}"""
_FILLER = r"(?:[\ ,._@|-]|t|at|um|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)*"
_BESIDE_NUMBERS = re.compile(rf"{_FILLER}(?:{_CLOCK})?{_FILLER}", re.IGNORECASE | re.VERBOSE)
# Among words, a time of day shows itself by a mark between hour and minute, or by AM or PM.
_AMONG_WORDS = re.compile(
    rf"(?<![\d.])(?=\d\d?(?:[:.h]\d\d(?!\d)|\ *[ap]\.?\ ?m\b)){_CLOCK}", re.IGNORECASE | re.VERBOSE
)
_JOINS_DATE_AND_CLOCK = re.compile(r"(?<=[/A-Za-z]\d{4}):|(?<=\d)T(?=\d)")  # as Apache and SAS write them
_DATE_AND_ZONE = re.compile(r"\d{4}-\d\d-\d\d(?=Z$|\+\d\d:\d\d$)")


def split_date(value: str) -> tuple[Fields | None, str]:
    """Split a time into the three numbers of its date and the rest. A date with a month's name stays in the rest."""
    if not value.isascii():
        value = unicodedata.normalize("NFKC", value).replace("−", "-")
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    if not _MONTH.search(value.partition("(")[0].partition("[")[0]):
        for pattern in _DATES:
            if match := pattern.search(value):
                midnight = "00:00" if _DATE_AND_ZONE.match(value) else ""
                return (match[1], match[3], match[4]), f"{value[: match.start()]} {midnight}{value[match.end() :]}"
    return None, value


@lru_cache(maxsize=4096)
def read_clock(text: str) -> tuple[int, int]:
    """Read what stands beside a date in numbers. Raise `ValueError` if it is unclear.

    Return the microseconds from that date's midnight in UTC, and an offset in seconds or one of the markers.
    """
    clock = _BESIDE_NUMBERS.fullmatch(text)
    if not clock:
        raise ValueError(f"{text.strip()!r} is no time of day")
    return _from_clock(clock)


def read_words(text: str, year_first: bool) -> tuple[int, int]:
    """Read a time whose month is a name, like `read_clock`, but counting from 1970."""
    text = _JOINS_DATE_AND_CLOCK.sub(" ", text)
    clock = _AMONG_WORDS.search(text)
    midnight = _date_in_words(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text, year_first)
    micros, offset = _from_clock(clock)
    return midnight + micros, offset


def midnight_of(day: date) -> int:
    """Return the microseconds from 1970 to the start of a day."""
    return (day.toordinal() - _EPOCH_DAY) * 86400 * MICRO


def read_epoch(value: str) -> tuple[int, int]:
    """Read an epoch time like `read_words`. Its size tells seconds from milli-, micro- and nanoseconds."""
    number = int(value) if value.isdecimal() else Decimal(value.replace(",", "."))
    for limit, per_second in ((10**11, 1), (10**14, 10**3), (10**17, 10**6), (10**20, 10**9)):
        if -limit // 10 < number < limit:
            micros = int(number * MICRO // per_second)
            if micros < _LAST_EPOCH_TIME:
                return micros, EPOCH_TIME
            break
    raise ValueError("it is too large for an epoch time")


@lru_cache(maxsize=4096)
def _date_in_words(text: str, year_first: bool) -> int:
    from dateutil import parser

    if not _MONTH.search(text):
        raise ValueError("it needs a year, a month and a day")
    # dateutil fills gaps from a default, so a whole date is one that two defaults agree on.
    year_first &= text.lstrip()[:1].isdecimal()
    one, other = (parser.parse(text, default=datetime(n, n, n, n), yearfirst=year_first) for n in (1, 3))
    if one.date() != other.date():
        raise ValueError("it needs a year, a month and a day")
    if one.hour == other.hour or one.minute or one.second:
        raise ValueError("its time of day is unclear")
    return midnight_of(one)


def _from_clock(clock: re.Match[str] | None) -> tuple[int, int]:
    if not clock or not clock["hour"]:
        return 0, WALL_CLOCK
    offset = _offset(clock)
    seconds = _seconds(clock) - (offset if offset < WALL_CLOCK else 0)
    return seconds * MICRO + int((clock["fraction"] or "0")[:6].ljust(6, "0")), offset


def _seconds(clock: re.Match[str]) -> int:
    hour, minute, second = (int(clock[name] or 0) for name in ("hour", "minute", "second"))
    half = (clock["half"] or "").lower()
    if half == "a" and hour > 12:
        raise ValueError(f"there is no hour {hour} in the morning")
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("there is no such time of day")
    return hour * 3600 + minute * 60 + second


def _offset(clock: re.Match[str]) -> int:
    if clock["sign"]:
        seconds = int(clock["hours"]) * 3600 + int(clock["minutes"] or 0) * 60 + int(clock["seconds"] or 0)
        if seconds > 18 * 3600:
            raise ValueError("there is no such offset")
        return -seconds if clock["sign"] == "-" else seconds
    if name := clock["name"]:
        if name.upper() not in ("Z", "UT", "UTC", "GMT"):
            raise ValueError(f"{name} can mean several offsets")
        return UTC_TIME
    return WALL_CLOCK
