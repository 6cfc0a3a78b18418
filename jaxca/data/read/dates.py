"""Dates written in numbers alone, and how a whole log tells the order of their day, month and year."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import Literal

from jaxca.errors import JaxcaError

DateOrder = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
Fields = tuple[str, str, str]
"""A date's three numbers, as they were written."""

_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}
_YEAR = r"((?:19|20)\d\d)"
_COMPACT = {
    "yyyymmdd": rf"{_YEAR}(\d\d)(\d\d)(\d\d|\d{{4}}|\d{{6}}|\d{{9}})?",
    "ddmmyyyy": rf"(\d\d)(\d\d){_YEAR}(\d{{6}})?",
    "yymmdd": r"(\d\d)(\d\d)(\d\d)(\d{4}|\d{6})?",
}
_COMPACT_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d){0,2}(\d{3})?|")
_SAMPLE = 2000


def read_date(fields: Fields, order: DateOrder) -> date:
    """Return the date that three numbers spell in `order`. A year of four digits in front is always year first."""
    parts = dict(zip("ymd" if len(fields[0]) == 4 else order, fields, strict=True))
    if len(parts["y"]) not in (2, 4) or len(parts["d"]) > 2:
        raise ValueError(f"it does not have the order {order}")
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as in POSIX
    return date(year, int(parts["m"]), int(parts["d"]))


@lru_cache(maxsize=4096)
def readings(fields: Fields) -> dict[DateOrder, date]:
    """Return the valid date under each order. Programs that put a short year first also pad the month and the day."""
    found = {}
    for order in ORDERS:
        if order != "ymd" or len(fields[0]) == 4 or min(map(len, fields)) == 2:
            try:
                found[order] = read_date(fields, order)
            except ValueError:
                continue
    return found


def choose_order(examples: Mapping[Fields, str], usual: DateOrder | None) -> tuple[DateOrder, bool]:
    """Return the order in which to read a log's dates, and whether they prove it. Refuse to guess.

    `examples` gives each distinct date with the words by which a message names it.
    """
    dates = {fields: readings(fields) for fields in examples if readings(fields)}  # the others are refused by row
    possible = list(ORDERS)
    witness = ""
    for fields, valid in dates.items():
        left = [order for order in possible if order in valid]
        if not left:
            raise JaxcaError(
                f"the {_FIRST[possible[0]]} comes first in {witness}, but the {_FIRST[next(iter(valid))]} in "
                f"{examples[fields]}. Write all dates in one order."
            )
        if left != possible:
            possible = left
            witness = examples[fields]
    if len(possible) > 1 and usual in possible:
        return usual, False
    for fields, valid in dates.items():
        days = {valid[order]: order for order in possible}
        if len(days) > 1:
            choices = " or ".join(f"{day} ({order})" for day, order in days.items())
            raise JaxcaError(
                f"the date {examples[fields]} is ambiguous: it could be {choices}. Say which with date_order=."
            )
    return possible[0], len(possible) == 1


def compact_patterns(
    numbers: Iterable[str], order: DateOrder | None, example: Callable[[str], str]
) -> dict[int, re.Pattern[str]]:
    """Find the lengths at which a log's whole numbers are dates without separators, and not epoch times.

    Each such length gets a pattern of the date's three numbers and the time of day. A few epoch times look like dates
    by chance, so the whole column decides. `example` gives the words by which a message names a value.
    """
    by_length: dict[int, list[str]] = defaultdict(list)
    for number in dict.fromkeys(numbers):
        by_length[len(number)].append(number)
    patterns = {}
    for length, values in by_length.items():
        values = values[:: len(values) // _SAMPLE + 1]
        for name, pattern in _COMPACT.items():
            fitting = [value for value in values if _is_date(re.fullmatch(pattern, value))]
            if len(fitting) >= 0.9 * len(values) and _beats_epoch(name, fitting, order, example):
                patterns[length] = re.compile(pattern)
                break
        else:
            if length in (8, 12, 14):  # so that a damaged date is refused, and not taken for a time in the 1970s
                patterns[length] = re.compile(_COMPACT["yyyymmdd"])
    return patterns


def _is_date(match: re.Match[str] | None) -> bool:
    if match is None or not _COMPACT_TIME.fullmatch(match[4] or ""):
        return False
    valid = readings((match[1], match[2], match[3]))
    return "ymd" in valid if len(match[0]) == 10 else bool(valid)


def _beats_epoch(name: str, values: list[str], order: DateOrder | None, example: Callable[[str], str]) -> bool:
    """Tell whether numbers that all look like dates are dates, or refuse them where epoch times fit as well."""
    length = len(values[0])
    if length == 10:  # the length of today's epoch times, of which one in 200 looks like a date
        if order == "ymd":
            return True
        if max(values) < "19" and len({value[:6] for value in values}) < 5:
            return False
    elif name != "yymmdd" or order or (length == 12 and len({value[:-3] for value in values}) >= 20):
        return True
    raise JaxcaError(
        f"the time {example(values[0])} is ambiguous: it could be an epoch time, or a date written as {name}. "
        "For dates, give their order (ymd) with date_order=; write epoch times with a decimal point."
    )
