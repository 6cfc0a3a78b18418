"""Query logs: who wrote what, and when."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int32, Int64

from jaxca.data.read.columns import Column
from jaxca.data.read.dates import DateOrder
from jaxca.data.read.tables import read_table
from jaxca.errors import check_keywords


@dataclass
class Log:
    """A log's rows, in the order of the file."""

    users: list[str]
    """Empty where the row names no user."""
    instants: Int64[np.ndarray, " rows"]
    """Microseconds since 1970 in UTC."""
    offsets: Int32[np.ndarray, " rows"]
    """Seconds east of UTC of each row's own local time."""
    texts: list[str]
    date_order: DateOrder | None = None
    """The order of day, month and year that was given, or that the log's dates prove."""


@check_keywords()
def read_log(
    source: Any,
    *,
    user_column: str = "user",
    time_column: str = "time",
    text_column: str = "text",
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    usual_date_order: DateOrder | None = None,
    encoding: str | None = None,
) -> Log:
    """Read a log from a path, a URL, a data frame, an Arrow table or a list of dicts.

    `timezone` gives the local time of rows that have none of their own. `date_order` holds for every date, whereas
    `usual_date_order`, which an earlier log proved, settles only what this log leaves open.
    """
    from jaxca.data.read.times import TimeReader

    wanted = [
        Column(time_column, "time_column"),
        Column(user_column, "user_column"),
        Column(text_column, "text_column"),
    ]
    times = TimeReader(timezone, date_order, usual_date_order)
    known: dict[str, str] = {}  # one string for each user, not for each row
    users: list[str] = []
    texts: list[str] = []
    for block in read_table(source, wanted, encoding):
        times.add(block.columns[0], block.place, block.numbers)
        names = list(map(str.strip, block.labels(1)))
        users += map(known.setdefault, names, names)
        texts += block.strings(2)
    instants, offsets, order = times.finish()
    return Log(users, instants, offsets, texts, order)
