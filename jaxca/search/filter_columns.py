"""A column as filters see it: its distinct values, and the one type by which all of them are compared."""

import operator
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxca.data.read.cells import Array, cells_of, elements, plain_name
from jaxca.data.read.values import (
    Dates,
    DoubtfulColumnError,
    has_digit,
    read_dates,
    read_number,
    read_numbers,
    units_of,
)
from jaxca.errors import JaxcaError

RANGES = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

Matches = Bool[np.ndarray, " values"]

_ISO_DATE = re.compile(r"(\d{4}(?:-\d\d(?:-\d\d(?:[T ]\d\d(?::\d\d(?::\d\d(?:\.\d{1,9})?)?)?)?)?)?)(Z|[+-]\d\d:?\d\d)?")
_LIKE_A_DATE = re.compile(r"\d+[-./]\d+[-./]\d+")
_YEAR = r"(19|20)\d\d"
_DATE_IN_DIGITS = re.compile(
    rf"{_YEAR}((0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{{4}}|\d{{6}})?)?)?(\.0)?"  # 2024, 202403, 20240315, with a time
    r"|1\d{9}(\d{3}){0,3}(\.\d+)?"  # epoch times from 2001 to 2033
)
_DAY_IN_DIGITS = re.compile(rf"{_YEAR}[01]\d[0-3]\d")
_LEADING_ZERO = re.compile(r"\s*0\d+\s*")
_SHOWN_VALUES = 8
_SHOWN_CHARACTERS = 50


class ColumnType(NamedTuple):
    """How a column's values with digits are read. With neither numbers nor dates, they are text."""

    numbers: np.ndarray | None = None
    """Decimals, which neither round a price nor blur a long code."""
    decimal_mark: str = "."
    dates: Dates | None = None
    """Beside `numbers` for dates that are written in digits alone, which a bound may spell either way."""
    problem: str = ""
    """Why they are text, or are numbers though most look like dates, with the cell that shows it."""
    doubtful: bool = False
    """Whether they are meant as numbers or dates all the same."""


class FilterColumn:
    """A column as its distinct values, so that a condition is tested once for each. A list matches by any element."""

    def __init__(self, name: str, parts: Iterable[Array]) -> None:
        self._name = name
        self._places: dict[str, int] = {}
        self._certain: set[int] = set()
        """The places of values that the input held as numbers, in which a point marks decimals."""
        codes = []
        lengths = []
        for array in parts:
            cells = cells_of(array)
            lists = [elements(cell) or [""] for cell in cells] if cells and type(cells[0]) is list else None
            values = cells if lists is None else list(chain.from_iterable(lists))
            for value in dict.fromkeys(values):
                self._places.setdefault(value, len(self._places))
            codes.append(np.fromiter(map(self._places.__getitem__, values), np.int32, len(values)))
            lengths.append(np.ones(len(cells), np.int32) if lists is None else np.array(list(map(len, lists))))
            if re.search("float|double|decimal", str(array.type)):
                self._certain.update(np.unique(codes[-1]).tolist())
        self._codes = np.concatenate(codes)
        counts = np.concatenate(lengths)
        self._starts = None if len(counts) == len(self._codes) else np.cumsum(counts) - counts

    def mask(self, sign: str, values: Sequence[str]) -> Bool[np.ndarray, " documents"]:
        """Return the documents that meet `=`, `===`, `^=` or a range for any of these values."""
        matches = np.zeros(len(self._places), bool)
        for value in values:
            if sign == "===":
                matches[[self._places[value]] if value in self._places else []] = True
            elif sign == "^=":
                fold = str if self._name in ("id", "file") else plain_name  # a chunk's file is its id too
                matches |= np.array([fold(cell).startswith(fold(value)) for cell in self._places], bool)
            elif sign == "=":
                matches[self._equal(value)] = True
            else:
                matches[self._in_range(sign, value)] = True
        found = matches[self._codes]
        return found if self._starts is None else np.logical_or.reduceat(found, self._starts)

    def described(self) -> str:
        """Return a sentence that names the commonest values."""
        values = list(self._places)
        commonest = np.argsort(-np.bincount(self._codes), kind="stable")[:_SHOWN_VALUES]
        shown = ", ".join(repr(_shortened(values[place])) for place in commonest)
        more = f" and {len(values) - _SHOWN_VALUES:,} more" if len(values) > _SHOWN_VALUES else ""
        return f"The column '{self._name}' holds {shown}{more}."

    def _equal(self, value: str) -> Sequence[int] | np.ndarray:
        """Return the places of the values that equal this one."""
        by_name = self._places_by_name.get(plain_name(value), [])
        if not has_digit(value):
            return by_name
        number = self._number("=", value)
        is_date = _ISO_DATE.fullmatch(value)
        if number is None and not is_date:
            return by_name
        kind = self._type
        if kind.numbers is None and kind.dates is None:
            if kind.doubtful or (number is not None and self._is_written_otherwise(number, value)):
                raise self._refusal("=", value, f"{kind.problem} To compare cells as they are written, use ===.")
            return by_name
        if is_date and self._compares_dates(value):
            return self._with_digits[self._dates_in_range("=", value)]
        if kind.numbers is None or number is None or self._holds_codes:
            return by_name
        return self._with_digits[kind.numbers == number]

    def _in_range(self, sign: str, bound: str) -> np.ndarray:
        """Return the places of the values that are in the range."""
        kind = self._type
        if _ISO_DATE.fullmatch(bound) and self._compares_dates(bound):
            return self._with_digits[self._dates_in_range(sign, bound)]
        number = Decimal(bound) if bound in ("inf", "-inf") else self._number(sign, bound)
        is_year_among_days = kind.problem and re.fullmatch(_YEAR, bound)
        if kind.numbers is None or number is None or is_year_among_days:
            need = "a range needs numbers, or dates such as 2024-03-15, both in the filter and in the column."
            raise self._refusal(sign, bound, f"{need} Here {kind.problem}" if kind.problem else need)
        if kind.dates is not None and _DATE_IN_DIGITS.fullmatch(bound) and len(bound) == 6:
            return self._in_range(sign, f"{bound[:4]}-{bound[4:]}")
        return self._with_digits[RANGES[sign](kind.numbers, number)]

    def _compares_dates(self, bound: str) -> bool:
        """Tell whether a bound in ISO's form is a date for this column. Four digits may be just a number."""
        kind = self._type
        return kind.dates is not None and (kind.numbers is None or bool(re.match(rf"{_YEAR}$|\d{{4}}-", bound)))

    def _dates_in_range(self, sign: str, bound: str) -> Matches:
        """Compare as far as the bound goes, so that `<=2024-03` and `=2024-03` take in all of March.

        A bound with a zone is compared with instants, and any other with each cell's own local time.
        """
        dates = self._type.dates
        match = _ISO_DATE.fullmatch(bound)
        assert dates is not None and match is not None
        try:
            start = np.datetime64(match[1][:26])
            offset = datetime.fromisoformat(f"2000-01-01T00:00{match[2] or 'Z'}").utcoffset()
        except ValueError:
            raise self._refusal(sign, bound, "there is no such date.") from None
        if match[2] and not dates.has_zone.all():
            cell = self._written[int(dates.has_zone.argmin())]
            raise self._refusal(sign, bound, f"the bound has a time zone, but {cell!r:.40} has none. Leave it out.")
        times = dates.instants.view("datetime64[us]") + np.timedelta64(offset) if match[2] else dates.local
        return RANGES.get(sign, operator.eq)(times.view("datetime64[us]").astype(start.dtype), start)

    def _number(self, sign: str, value: str) -> Decimal | None:
        """Read a filter's number as the column's cells are written or, failing that, as a program writes it."""
        own = read_number(value, self._type.decimal_mark)
        plain = read_number(value)
        if own is not None and units_of(value) and self._units and units_of(value) != self._units:
            raise self._refusal(sign, value, "the column is in another unit.")
        if None not in (own, plain) and own != plain and "," not in value and value not in self._places:
            raise self._refusal(sign, value, "its point could mark decimals or thousands. Use only a decimal comma.")
        return plain if own is None else own

    def _is_written_otherwise(self, number: Decimal, value: str) -> bool:
        others = (cell for cell in self._written if cell.strip() != value and not _LEADING_ZERO.fullmatch(cell))
        return not _LEADING_ZERO.fullmatch(value) and any(read_number(cell) == number for cell in others)

    def _refusal(self, sign: str, value: str, reason: str) -> JaxcaError:
        return JaxcaError(f"cannot apply {self._name}{sign}{value}: {reason} {self.described()}")

    @cached_property
    def _type(self) -> ColumnType:
        cells = self._written
        if not cells:
            return ColumnType()
        try:
            numbers, mark = read_numbers(cells, [place in self._certain for place in self._with_digits.tolist()])
        except DoubtfulColumnError as error:
            return ColumnType(problem=str(error), doubtful=True)
        except JaxcaError as error:
            return self._as_dates(ColumnType(problem=str(error)))
        kind = ColumnType(np.array(numbers, object), mark)
        odd = [cell for cell in cells if not _DATE_IN_DIGITS.fullmatch(cell.strip())]
        if not odd:
            return self._as_dates(kind)
        days = sum(bool(_DAY_IN_DIGITS.fullmatch(cell)) for cell in cells)
        return kind._replace(problem=f"{odd[0]!r:.40} is no date.") if days >= len(odd) else kind

    def _as_dates(self, otherwise: ColumnType) -> ColumnType:
        try:
            return otherwise._replace(dates=read_dates(self._written), problem="")
        except JaxcaError as error:
            like_dates = sum(bool(_LIKE_A_DATE.match(cell)) for cell in self._written)
            if 2 * like_dates >= len(self._written):
                return ColumnType(problem=str(error), doubtful=True)
            return otherwise._replace(problem=otherwise.problem or str(error))

    @cached_property
    def _written(self) -> list[str]:
        """The values with digits. In a column of numbers or dates, the others are missing, and in no range."""
        return list(filter(has_digit, self._places))

    @cached_property
    def _units(self) -> set[str]:
        return set() if self._type.numbers is None else set().union(*map(units_of, self._written))

    @cached_property
    def _with_digits(self) -> np.ndarray:
        return np.array([self._places[value] for value in self._written], np.int64)

    @cached_property
    def _holds_codes(self) -> bool:
        """Whether leading zeros tell values apart, as in postal codes."""
        return any(map(_LEADING_ZERO.fullmatch, self._written))

    @cached_property
    def _places_by_name(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for value, place in self._places.items():
            places.setdefault(plain_name(value), []).append(place)
        return places


def _shortened(value: str) -> str:
    """Return a long value without its middle, since paths differ at either end."""
    half = _SHOWN_CHARACTERS // 2
    return value if len(value) <= _SHOWN_CHARACTERS else f"{value[:half]}…{value[-half:]}"
