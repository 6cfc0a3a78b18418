"""Query logs: who wrote what, and when."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Int32, Int64

from jaxca.data.read.columns import Column
from jaxca.data.read.tables import read_table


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


def read_log(
    source: Any,
    *,
    user_column: str = "user",
    time_column: str = "time",
    text_column: str = "text",
    timezone: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> Log:
    """Read a path, a data frame, an Arrow table or a list of dicts. Times without an offset are in `timezone`."""
    from jaxca.data.read.times import TimeReader

    wanted = [
        Column(time_column, "--time-column"),
        Column(user_column, "--user-column"),
        Column(text_column, "--text-column"),
    ]
    times = TimeReader(timezone, date_order)
    known: dict[str, str] = {}  # one string for each user, not for each row
    users: list[str] = []
    texts: list[str] = []
    for block in read_table(source, wanted):
        times.add(block.columns[0], block.place, block.numbers)
        names = list(map(str.strip, block.labels(1)))
        users += map(known.setdefault, names, names)
        texts += block.strings(2)
    return Log(users, *times.finish(), texts)
