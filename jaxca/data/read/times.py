"""A log's column of times, however they are spelt, as instants and local offsets."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import repeat
from operator import sub
from typing import Any

import numpy as np
from jaxtyping import Int32, Int64

from jaxca.data.read.cells import python_values, time_zone
from jaxca.data.read.dates import ORDERS, DateOrder, Fields, choose_order, compact_patterns, read_date
from jaxca.data.read.documents import as_label
from jaxca.data.read.timestamps import (
    EPOCH_TIME,
    MICRO,
    NUMBER,
    UTC_TIME,
    WALL_CLOCK,
    midnight_of,
    read_clock,
    read_epoch,
    read_words,
    split_date,
)
from jaxca.errors import JaxcaError, log

Stamps = Int64[np.ndarray, "2 rows"]
"""Microseconds since 1970, above offsets in seconds or the markers that stand in for them."""

_Row = tuple[str, Callable[[int], str], int]
"""A written time, with the place and the number by which messages name its row."""

_LONGEST_TIME = 200
_EPOCH = datetime(1970, 1, 1)
_ZEROS = str.maketrans("123456789", "0" * 9)
# `fromisoformat` accepts more than this, and misreads some of it.
_ISO_SHAPE = re.compile(r"0000-00-00([T ]00:00(:00([.,]0+)?)?(Z|[+-]00(:?00)?)?)?")
_LONG_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:(\d{6}\.\d+)|\.0+)")


class TimeReader:
    """Takes a time column block by block. Whether 01/02 is in January may be settled by any row, so those wait."""

    def __init__(self, timezone: str | None, date_order: DateOrder | None, usual_order: DateOrder | None) -> None:
        for order in (date_order, usual_order):
            if order is not None and order not in ORDERS:
                raise JaxcaError(f"the date order is {order!r}. Choose 'dmy', 'mdy' or 'ymd'.")
        self.zone = None if timezone is None else time_zone(timezone)
        self.date_order = date_order
        self.usual_order = usual_order
        self.parts: list[Stamps] = []
        self.waiting: dict[int, tuple[list[str], Callable[[int], str], Sequence[int]]] = {}

    def add(self, values: Any, place: Callable[[int], str], numbers: Sequence[int]) -> None:
        """Take the next block: a list, or an Arrow array of timestamps. Messages name a row by place and number."""
        if not isinstance(values, list) and (values.null_count or not str(values.type).startswith("timestamp")):
            values = python_values(values)
        stamps = _from_iso(values) if isinstance(values, list) else _from_arrow(values)
        if stamps is None:
            self.waiting[len(self.parts)] = [as_label(value).strip() for value in values], place, numbers
            stamps = np.empty((2, len(values)), np.int64)
        self.parts.append(stamps)

    def finish(self) -> tuple[Int64[np.ndarray, " rows"], Int32[np.ndarray, " rows"], DateOrder | None]:
        """Return every row's instant and offset, and the date order if it was given or is proven."""
        order = self._read_waiting()
        instants, offsets = np.concatenate([np.empty((2, 0), np.int64), *self.parts], axis=1)
        wall = offsets == WALL_CLOCK
        epoch = offsets == EPOCH_TIME
        utc = offsets == UTC_TIME
        if epoch.any() and 30_000 * MICRO < instants[epoch].min() <= instants[epoch].max() < 60_000 * MICRO:
            raise JaxcaError(
                f"the time {instants[epoch][0] / MICRO:g}, like the others, looks like a spreadsheet's day number. "
                "Format the column as dates, and save it again."
            )
        count = np.count_nonzero(wall | epoch)
        if self.zone is None and count:
            log.warning(f"{count:,} time(s) have no offset, and are taken as UTC. Set another zone with timezone=")
        # Programs write UTC as +00:00 too. That is a local time only in a log that also has other offsets.
        local = ~(wall | epoch | utc)
        unplaced = epoch | utc if offsets[local].any() else ~wall
        offsets[wall] = _zone_offsets(instants[wall], self.zone or UTC, wall_clock=True)
        offsets[unplaced] = _zone_offsets(instants[unplaced], self.zone or UTC, wall_clock=False)
        return instants - wall * offsets * MICRO, offsets.astype(np.int32), order

    def _read_waiting(self) -> DateOrder | None:
        """Read the blocks that had to wait for the whole column, and return the order that is given or proven."""
        hint = self.date_order or self.usual_order
        whole_numbers = (value for values, _, _ in self.waiting.values() for value in values if value.isdecimal())
        compact = compact_patterns(whole_numbers, hint, self._example)
        # Dates in numbers are numbered from 1 as they appear, and added once all of them have told their order.
        dates: dict[Fields | None, int] = {None: 0}
        first_rows: dict[Fields, _Row] = {}
        for part, (values, place, numbers) in self.waiting.items():
            stamps = []
            for row in zip(values, repeat(place), numbers):
                try:
                    fields, micros, offset = _read(row[0], compact, hint == "ymd")
                except (ValueError, ArithmeticError) as error:
                    raise _unreadable(row, error) from error
                if fields and fields not in dates:
                    dates[fields] = len(dates)
                    first_rows[fields] = row
                stamps.append((micros, offset, dates[fields]))
            self.parts[part] = np.array(stamps, np.int64).reshape(-1, 3).T
        examples = {fields: _named(row) for fields, row in first_rows.items()}
        order, certain = (self.date_order, True) if self.date_order else choose_order(examples, self.usual_order)
        midnights = np.array([0, *(_midnight(fields, order, row) for fields, row in first_rows.items())])
        for part in self.waiting:
            micros, offsets, date_numbers = self.parts[part]
            self.parts[part] = np.stack([midnights[date_numbers] + micros, offsets])
        return order if certain else None

    def _example(self, value: str) -> str:
        values, place, numbers = next(block for block in self.waiting.values() if value in block[0])
        return _named((value, place, numbers[values.index(value)]))


def _read(value: str, compact: dict[int, re.Pattern[str]], year_first: bool) -> tuple[Fields | None, int, int]:
    """Read a time as far as the order of dates allows: a date's numbers if it has them, microseconds and offset."""
    if len(value) > _LONGEST_TIME:
        raise ValueError("it is too long")
    if not (value.isdecimal() or NUMBER.fullmatch(value)):
        fields, rest = split_date(value)
        return fields, *(read_clock(rest) if fields else read_words(rest, year_first))
    pattern = compact.get(len(value)) if value.isdecimal() else _LONG_COMPACT
    if pattern and (match := pattern.fullmatch(value)):
        return (match[1], match[2], match[3]), *read_clock(match[4] or "")
    return None, *read_epoch(value)


def _midnight(fields: Fields, order: DateOrder, row: _Row) -> int:
    try:
        return midnight_of(read_date(fields, order))
    except ValueError as error:
        raise _unreadable(row, error) from error


def _named(row: _Row) -> str:
    value, place, number = row
    return f"{value!r:.60} ({place(number)})"


def _unreadable(row: _Row, error: Exception) -> JaxcaError:
    value, place, number = row
    return JaxcaError(
        f"{place(number)}: cannot read the time {value!r:.60} ({error!s:.100}). "
        "Write it like 2024-03-15T14:30:00+01:00, or choose another column with time_column=."
    )


def _zone_offsets(micros: Int64[np.ndarray, " rows"], zone: tzinfo, wall_clock: bool) -> Int64[np.ndarray, " rows"]:
    """Return the zone's offset at each time. An hour that repeats is taken as its first pass.

    Clocks change on a quarter of an hour, so the zone is asked once for each.
    """
    fixed = zone.utcoffset(None)
    if fixed is not None:
        return np.full(len(micros), fixed.total_seconds(), np.int64)
    quarters, inverse = np.unique(micros // (900 * MICRO), return_inverse=True)
    moments = ((_EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=zone) for quarter in quarters.tolist())
    offsets = ((moment if wall_clock else zone.fromutc(moment)).utcoffset() or timedelta() for moment in moments)
    return np.array([offset.total_seconds() for offset in offsets], np.int64)[inverse]


def _from_iso(values: list[Any]) -> Stamps | None:
    """Read a block of ISO times quickly, if all have an offset or none has. Return None for any other block."""
    try:
        shapes = set("\n".join(values).translate(_ZEROS).split("\n"))
        if not all(map(_ISO_SHAPE.fullmatch, shapes)):
            return None
        moments = list(map(datetime.fromisoformat, values))
        aware = moments[0].tzinfo is not None
        since = map(sub, moments, repeat(_EPOCH.replace(tzinfo=UTC) if aware else _EPOCH))
        micros = np.rint(np.fromiter(map(timedelta.total_seconds, since), np.float64) * MICRO)
    except (TypeError, ValueError):
        return None
    offsets = np.full(len(values), WALL_CLOCK)
    if aware:
        offsets[:] = [moment.utcoffset().total_seconds() for moment in moments]  # type: ignore[union-attr]
        if any(shape.endswith("Z") for shape in shapes):
            offsets[np.fromiter(map(str.endswith, values, repeat("Z")), bool)] = UTC_TIME
    return np.stack([micros.astype(np.int64), offsets])


def _from_arrow(values: Any) -> Stamps:
    import pyarrow as pa
    import pyarrow.compute as pc

    values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    micros, local = (np.asarray(stamps.cast(pa.int64())) for stamps in (values, pc.local_timestamp(values)))
    return np.stack([micros, (local - micros) // MICRO if values.type.tz else np.full(len(micros), WALL_CLOCK)])
