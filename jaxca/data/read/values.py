"""The numbers and dates in a column of text, as people type them. The whole column tells how a cell is meant."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64

from jaxca.data.read.times import TimeReader
from jaxca.data.read.timestamps import MICRO, WALL_CLOCK
from jaxca.errors import JaxcaError

_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩", "RUB": "₽", "CHF": "CHF"}
_UNIT = re.compile("[%$£¥€₹₩₽]|" + "|".join(_SIGNS))
_AROUND_A_NUMBER = re.compile(rf"[\s'’]|{_UNIT.pattern}")
_PLAIN_CHARACTERS = str.maketrans("０１２３４５６７８９．，－−％￥", "0123456789.,--%¥")
_AS_IN_ACCOUNTS = re.compile(r"\((.+)\)|(.+)-")
"""A negative number, in brackets or with its sign last."""
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(?=\{mark}?\d)([1-9]\d{{0,2}}(\{group}\d\d\d?)*\{group}\d\d\d|\d*)(\{mark}\d*)?([eE][-+]?\d{{1,3}})?"
    )
    for mark, group in (".,", ",.")
}
"""A number for each decimal mark. The other mark then groups its digits."""
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-?(\d\d))?")


class DoubtfulColumnError(JaxcaError):
    """All cells are numbers, but they cannot all be read in one certain way."""


class Dates(NamedTuple):
    """A column's dates, in microseconds since 1970."""

    local: Int64[np.ndarray, " cells"]
    """What the clock showed where each was written."""
    instants: Int64[np.ndarray, " cells"]
    has_zone: Bool[np.ndarray, " cells"]
    """Where this is false, the instant is not known."""


def has_digit(cell: str) -> bool:
    """Tell whether a cell may be a number or a date. Any other, such as `n/a`, is missing from a column of those."""
    return bool(re.search(r"\d", cell))


def units_of(text: str) -> set[str]:
    """Return the currencies, or the percent sign, that a number is written with."""
    return {_SIGNS.get(unit, unit) for unit in _UNIT.findall(text)}


def read_number(text: str, mark: str = ".") -> Decimal | None:
    """Return the number that a text spells with this decimal mark, if it does."""
    bare = _AROUND_A_NUMBER.sub("", text.translate(_PLAIN_CHARACTERS))
    negative = _AS_IN_ACCOUNTS.fullmatch(bare)
    if negative:
        bare = f"-{negative[1] or negative[2]}"
    if not _WRITTEN_WITH[mark].fullmatch(bare):
        return None
    return Decimal(bare.replace(",", "") if mark == "." else bare.replace(".", "").replace(",", "."))


def read_numbers(cells: Sequence[str], certain: Sequence[bool]) -> tuple[list[Decimal], str]:
    """Return each cell's number, and the column's decimal mark. Refuse a column that leaves a number in doubt.

    A cell is `certain` if the input held it as a number, and not as text.
    """
    readings = []
    for cell, is_certain in zip(cells, certain, strict=True):
        point = read_number(cell, ".")
        comma = point if is_certain or not ("." in cell or "," in cell) else read_number(cell, ",")
        if point is None and comma is None:
            raise JaxcaError(f"{cell!r:.40} is no number.")
        readings.append((cell, point, comma))
    units = {unit: cell for cell in cells for unit in units_of(cell)}
    if len(units) > 1:
        raise DoubtfulColumnError("{!r:.40} and {!r:.40} are in different units.".format(*units.values()))
    need_comma = [cell for cell, point, _ in readings if point is None]
    need_point = [cell for cell, _, comma in readings if comma is None]
    if need_comma and need_point:
        raise DoubtfulColumnError(f"{min(need_comma, need_point, key=len)[0]!r:.40} is not written like the others.")
    if not need_comma and not need_point:
        for cell, point, comma in readings:
            if point != comma:
                sign = "comma" if "," in cell else "point"
                raise DoubtfulColumnError(f"the {sign} in {cell!r:.40} could mark decimals or thousands.")
    numbers = (comma if need_comma else point for _, point, comma in readings)
    return [number for number in numbers if number is not None], "," if need_comma else "."


def read_dates(cells: Sequence[str]) -> Dates:
    """Return each cell's date and time. A year or a month alone stands for its start."""
    whole = []
    for cell in map(str.strip, cells):
        match = _YEAR_OR_MONTH.fullmatch(cell)
        whole.append(f"{match[1]}-{match[2] or '01'}-01" if match else cell)
    reader = TimeReader("UTC", None, None)
    try:
        reader.add(whole, "value {}".format, range(1, len(whole) + 1))
        instants, offsets, _ = reader.finish()
    except JaxcaError as error:  # its advice is for logs
        raise JaxcaError(
            str(error).rpartition(". ")[0] + ". Write the dates as 2024-03-15, and train again."
        ) from error
    return Dates(instants + offsets.astype(np.int64) * MICRO, instants, reader.parts[0][1] != WALL_CLOCK)
