"""A log's times, however they are spelt, as instants and local offsets."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import repeat
from operator import itemgetter, sub
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from jaxtyping import Int32, Int64

from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError
from jaxca.progress import log

Stamps = Int64[np.ndarray, "2 rows"]
"""Microseconds since 1970, above offsets in seconds or one of the two markers below."""

WALL_CLOCK = 100_000
"""The time is what a clock in the log's time zone showed."""
EPOCH_TIME = 100_001
"""The instant is known, but not the local time."""

_MICRO = 1_000_000
_EPOCH = datetime(1970, 1, 1)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?")
# What dateutil would refuse or misread: a zone's name in brackets, Apache's colon after the year, and the
# "GMT" of GMT+2, which it takes in the POSIX sense of two hours west.
_NOISE = re.compile(r"\(.*\)$|(?<=/\d{4}):|(?:GMT|UTC)(?=[+-])|^\[|\]$")


class TimeReader:
    """Takes a time column block by block. Whether 01/02 is in January may be settled by any row, so those wait."""

    def __init__(self, timezone: str | None, date_order: str | None) -> None:
        if date_order not in (None, "dmy", "mdy"):
            raise JaxcaError(f"the date order is {date_order!r}. Choose 'dmy' or 'mdy'.")
        self.zone = None if timezone is None else _zone(timezone)
        self.date_order = date_order
        self.parts: list[Stamps] = []
        self.waiting: dict[int, tuple[list[str], str, Sequence[int]]] = {}

    def add(self, values: Any, place: str, numbers: Sequence[int]) -> None:
        if not isinstance(values, list) and values.null_count:
            values = values.to_pylist()
        stamps = _from_iso(values) if isinstance(values, list) else _from_arrow(values)
        if stamps is None:
            self.waiting[len(self.parts)] = [as_label(value).strip() for value in values], place, numbers
            stamps = np.empty((2, len(values)), np.int64)
        self.parts.append(stamps)

    def finish(self) -> tuple[Int64[np.ndarray, " rows"], Int32[np.ndarray, " rows"]]:
        day_first = (self.date_order or self._infer_date_order()) == "dmy"
        for part, (values, place, numbers) in self.waiting.items():
            stamps = []
            for value, number in zip(values, numbers, strict=True):
                try:
                    stamps.append(_parse(value, day_first))
                except (ValueError, OverflowError) as error:
                    raise JaxcaError(
                        f"{place} {number}: cannot read the time {value!r:.60} ({error!s:.100}). "
                        "Write it like 2024-03-15T14:30:00+01:00, or choose another column with --time-column."
                    ) from error
            self.parts[part] = np.array(stamps, np.int64).T
        instants, offsets = np.concatenate([np.empty((2, 0), np.int64), *self.parts], axis=1)
        wall, epoch = offsets == WALL_CLOCK, offsets == EPOCH_TIME
        if epoch.any() and 30_000 * _MICRO < instants[epoch].min() <= instants[epoch].max() < 60_000 * _MICRO:
            raise JaxcaError(
                f"the time {instants[epoch][0] / _MICRO:g}, like the others, looks like a spreadsheet's day number. "
                "Format the column as dates, and save it again."
            )
        if self.zone is None and (count := np.count_nonzero(wall | epoch)):
            log.warning(f"{count:,} time(s) have no offset, and are taken as UTC. Set another zone with --timezone")
        offsets[wall] = _zone_offsets(instants[wall], self.zone or UTC, wall_clock=True)
        offsets[epoch] = _zone_offsets(instants[epoch], self.zone or UTC, wall_clock=False)
        return instants - wall * offsets * _MICRO, offsets.astype(np.int32)

    def _infer_date_order(self) -> str | None:
        examples: dict[str, str] = {}
        for values, place, numbers in self.waiting.values():
            for value, number in zip(values, numbers, strict=True):
                if (match := _DAY_AND_MONTH.search(value)) and (a := int(match[1])) != (b := int(match[3])):
                    order = "dmy" if a > 12 else "mdy" if b > 12 else "either"
                    examples.setdefault(order, f"{value!r:.60} ({place} {number})")
        if "dmy" in examples and "mdy" in examples:
            raise JaxcaError(
                f"the day comes first in {examples['dmy']}, but the month in {examples['mdy']}. "
                "Write all dates in one order."
            )
        either = examples.pop("either", None)
        if either and not examples:
            raise JaxcaError(
                f"the date {either} is ambiguous: the day or the month could come first. "
                "Say which with --date-order dmy or --date-order mdy."
            )
        return next(iter(examples), None)


def _zone(name: str) -> tzinfo:
    try:
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-]\d\d(:?\d\d)?)", name):
            return datetime.fromisoformat(f"2000-01-01T00:00{offset[1]}").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise JaxcaError(f"unknown time zone {name!r}. Give a name like Europe/Berlin, or +01:00.") from error


def _zone_offsets(micros: Int64[np.ndarray, " rows"], zone: tzinfo, wall_clock: bool) -> Int64[np.ndarray, " rows"]:
    """Clocks change on a quarter of an hour, so the zone is asked once for each. A repeated hour is its first pass."""
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(micros), fixed.total_seconds(), np.int64)
    quarters, inverse = np.unique(micros // (900 * _MICRO), return_inverse=True)
    moments = ((_EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=zone) for quarter in quarters.tolist())
    offsets = ((moment if wall_clock else zone.fromutc(moment)).utcoffset() or timedelta() for moment in moments)
    return np.array([offset.total_seconds() for offset in offsets], np.int64)[inverse]


def _from_iso(values: list[Any]) -> Stamps | None:
    """The fast path: a block of ISO times, all with an offset or all without."""
    try:
        if set(map(itemgetter(4), values)) != {"-"}:  # fromisoformat takes some epoch times for dates
            return None
        moments = list(map(datetime.fromisoformat, values))
        aware = moments[0].tzinfo is not None
        since = map(sub, moments, repeat(_EPOCH.replace(tzinfo=UTC) if aware else _EPOCH))
        micros = np.rint(np.fromiter(map(timedelta.total_seconds, since), np.float64) * _MICRO)
    except (TypeError, ValueError, LookupError):
        return None
    offsets = np.full(len(values), WALL_CLOCK)
    if aware:
        offsets[:] = [moment.utcoffset().total_seconds() for moment in moments]  # type: ignore[union-attr]
    return np.stack([micros.astype(np.int64), offsets])


def _from_arrow(values: Any) -> Stamps:
    import pyarrow as pa
    import pyarrow.compute as pc

    values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    micros, local = (np.asarray(stamps.cast(pa.int64())) for stamps in (values, pc.local_timestamp(values)))
    return np.stack([micros, (local - micros) // _MICRO if values.type.tz else np.full(len(micros), WALL_CLOCK)])


def _parse(value: str, day_first: bool) -> tuple[int, int]:
    if _COMPACT_DATE.fullmatch(value):
        value = f"{value[:8]}T{value[8:] or '00'}"
    elif _NUMBER.fullmatch(value):
        return _from_epoch(float(value.replace(",", "."))), EPOCH_TIME
    elif match := _DAY_AND_MONTH.search(value):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
        value = f"{value[: match.start()]}{year}-{month:0>2}-{day:0>2}{value[match.end() :]}"
        datetime(int(year), int(month), int(day))  # or dateutil would swap an impossible month with the day
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        moment = _from_words(value)
    offset = moment.utcoffset()
    micros = (moment.replace(tzinfo=None) - _EPOCH - (offset or timedelta())) // timedelta(microseconds=1)
    return micros, WALL_CLOCK if offset is None else int(offset.total_seconds())


def _from_epoch(number: float) -> int:
    """The size of the number tells seconds from milli-, micro- and nanoseconds."""
    for limit, scale in ((1e11, 1e6), (1e14, 1e3), (1e17, 1), (1e20, 1e-3)):
        if -limit / 10 < number < limit:
            return round(number * scale)
    raise ValueError("it is too large for an epoch time")


def _from_words(value: str) -> datetime:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError(f"{name} can mean several offsets")
        return offset

    # dateutil fills gaps from a default, so a whole date is one that two defaults agree on.
    value = _NOISE.sub(" ", value)
    one, other = (parser.parse(value, default=datetime(n, n, n), tzinfos=zone) for n in (1, 3))  # type: ignore[arg-type]
    if one != other:
        raise ValueError("it needs a year, a month and a day")
    if (iso := re.match(r"\d{4}[./-](\d\d?)[./-]", value)) and int(iso[1]) != one.month:
        raise ValueError("the month must follow the year")
    return one
