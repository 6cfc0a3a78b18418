"""Conditions on kept columns: `team=cards`, `price<20`, `opened>=2024-03`."""

import datetime
import math
import operator
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float64

from jaxca.data.read.cells import plain_name, read_dates, read_numbers
from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError, log, suggestion
from jaxca.search.cache import Cache
from jaxca.search.found import Mask, both
from jaxca.search.labels import Labels

_RANGES = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
OPERATORS = ("=", "!=", *_RANGES)
_WRITTEN = re.compile(r"(.*?)(==|!=|>=|<=|=[<>](?=\s*-?\d)|=|>|<)(.*)", re.DOTALL)
_OTHER_SPELLINGS = {"==": "=", "=>": ">=", "=<": "<="}
_DATE = re.compile(r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01])([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?)?)?)?")
_SHOWN_VALUES = 8


class Filters:
    """Turns conditions into masks. All have to hold, but of several `=` on one column, any may."""

    def __init__(self, labels: Labels) -> None:
        self._labels, self._columns = labels, dict[str, _Column]()
        self._masks = Cache[tuple[str, str, tuple[str, ...]], Bool[np.ndarray, " documents"]](1 << 26)

    def mask(self, where: Any) -> Mask:
        grouped, allowed = dict[tuple[str, str, int], list[str]](), None
        for number, (column, sign, value) in enumerate(self._conditions(where)):
            grouped.setdefault((column, sign, 0 if sign == "=" else number), []).extend(value)
        for (column, sign, _), values in grouped.items():
            if (mask := self._masks.get(key := (column, sign, tuple(values)))) is None:
                mask = self._column(column).mask(sign, values)
                self._masks.put(key, mask, len(mask))
            if not mask.any():
                wanted = " or ".join(f"{column}{sign}{value}" for value in values) or f"{column} in an empty list"
                log.warning(f"No document has {wanted}. {self._column(column).described()}")
            allowed = both(allowed, mask)
        return allowed

    def _conditions(self, where: Any) -> Iterable[tuple[str, str, list[str]]]:
        if isinstance(where, Mapping):
            for column, wanted in where.items():
                for sign, value in wanted.items() if isinstance(wanted, Mapping) else [("=", wanted)]:
                    if (sign := "=" if sign == "==" else sign) not in OPERATORS:
                        raise JaxcaError(f"the filter on '{column}' has the operator {sign!r}. {self._help()}")
                    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
                    if several and sign in _RANGES:
                        raise JaxcaError(f"the filter {column}{sign} takes one value, not {value!r:.60}.")
                    yield str(column), sign, list(map(_as_cell, value if several else [value]))
            return
        for text in () if where is None else where if isinstance(where, list | tuple) else [where]:
            if not isinstance(text, str) or not (match := _WRITTEN.fullmatch(text)) or not match[1].strip():
                raise JaxcaError(f"cannot read the filter {text!r:.80}. {self._help()}")
            yield match[1].strip(), _OTHER_SPELLINGS.get(match[2], match[2]), [match[3].strip()]

    def _column(self, name: str) -> "_Column":
        if name not in self._columns:
            names = self._labels.column_names
            if name not in (*names, "id"):
                close = suggestion(name, names)
                raise JaxcaError(f"cannot filter on '{name}'. {close + ' ' if '?' in close else ''}{self._kept()}")
            self._columns[name] = _Column(name, self._labels.column(name) if name in names else self._labels.ids)
        return self._columns[name]

    def _help(self) -> str:
        return f"Give a column, one of {' '.join(OPERATORS)}, and a value. {self._kept()}"

    def _kept(self) -> str:
        if names := self._labels.column_names:
            return f"The model's columns are: {', '.join(dict.fromkeys(['id', *names]))}."
        return "The model has only the column id. To keep others, train it with keep_columns=."


class _Column:
    """A column as its distinct values, so that a condition is tested once for each."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self._name, self._places = name, {value: place for place, value in enumerate(dict.fromkeys(cells))}
        self._codes = np.fromiter(map(self._places.__getitem__, cells), np.int32, len(cells))

    def mask(self, sign: str, values: list[str]) -> Bool[np.ndarray, " documents"]:
        if sign in _RANGES:
            return self._in_range(sign, values[0])[self._codes]
        equal = np.zeros(len(self._places), bool)
        for value in values:
            if value in self._places:
                equal[self._places[value]] = True
            elif not math.isnan(number := _number(value)):  # 10 finds 10.0, but not in a long id that floats blur
                equal |= (self._numbers_among_names == number) & (abs(number) < 2**53)
            if self._name != "id":
                equal[self._places_by_name.get(plain_name(value), [])] = True
        return (equal if sign == "=" else ~equal)[self._codes]

    def described(self) -> str:
        values, counts = list(self._places), np.bincount(self._codes)
        shown = ", ".join(f"{values[place]!r:.40}" for place in np.argsort(-counts, kind="stable")[:_SHOWN_VALUES])
        more = f" and {len(values) - _SHOWN_VALUES:,} more" if len(values) > _SHOWN_VALUES else ""
        return f"The column '{self._name}' holds {shown}{more}."

    def _in_range(self, sign: str, bound: str) -> Bool[np.ndarray, " values"]:
        """Compare numbers, or dates as far as the bound goes, so that `<=2024-03` takes in all of March."""
        compare, number, problem = _RANGES[sign], _number(bound), ""
        try:
            if not math.isnan(number) and not np.isnan(self._numbers).all():
                return compare(self._numbers, number)
        except JaxcaError as error:
            problem = f" Here {error}"
        try:
            if _DATE.fullmatch(bound) and any(self._dates):
                return np.array([bool(d) and compare(d[: len(bound)], bound.replace(" ", "T")) for d in self._dates])
        except JaxcaError as error:
            problem = f" Here {error}"
        raise JaxcaError(
            f"cannot apply {self._name}{sign}{bound}: a range needs numbers, or dates such as 2024-03-15, "
            f"both in the filter and in the column.{problem} {self.described()}"
        )

    @cached_property
    def _numbers(self) -> Float64[np.ndarray, " values"]:
        return read_numbers(list(self._places))

    @cached_property
    def _numbers_among_names(self) -> Float64[np.ndarray, " values"]:
        with suppress(JaxcaError):
            return self._numbers
        return np.array(list(map(_number, self._places)))

    @cached_property
    def _dates(self) -> list[str]:
        return read_dates(list(self._places))

    @cached_property
    def _places_by_name(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for value, place in self._places.items():
            places.setdefault(plain_name(value), []).append(place)
        return places


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


def _as_cell(value: Any) -> str:
    return as_label(value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value)
