"""Conditions on kept columns: `team=cards`, `price<20`, `opened>=2024-03`."""

import datetime
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError, log, suggestion
from jaxca.search.cache import Cache
from jaxca.search.filter_columns import RANGES, FilterColumn
from jaxca.search.found import Mask, both
from jaxca.search.labels import Labels

OPERATORS = ("=", "!=", *RANGES, "===", "!==", "^=")
_AS_WRITTEN = ("===", "!==", "^=")
_NEGATIONS = {"!=": "=", "!==": "==="}
_WRITTEN = re.compile(r"(.*?)(===|!==|\^=|==|!=|>=|<=|=[<>](?=\s*-?\d)|=|>|<)(.*)", re.DOTALL)
_OTHER_SPELLINGS = {"==": "=", "=>": ">=", "=<": "<="}

Condition = tuple[str, str, tuple[str, ...]]
"""A column, an operator, and the values of which any may fit."""


class Filters:
    """Turns conditions into masks. All have to hold, but of several `=` on one column, any may."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._columns: dict[str, FilterColumn] = {}
        self._masks = Cache[Condition, Bool[np.ndarray, " documents"]](1 << 26)

    def mask(self, where: Any) -> Mask:
        """Return which documents meet the conditions, or None if there are none."""
        allowed = None
        for condition in _with_alternatives_joined(self._conditions(where)):
            mask = self._masks.get(condition)
            if mask is None:
                mask = self._masks.put(condition, self._evaluate(*condition), int(self._labels.offsets[-1]))
            if not mask.any():
                self._note_no_match(*condition)
            allowed = both(allowed, mask)
        return allowed

    def _evaluate(self, column: str, sign: str, values: tuple[str, ...]) -> Bool[np.ndarray, " documents"]:
        if sign in _NEGATIONS:
            return ~self._evaluate(column, _NEGATIONS[sign], values)
        if self._is_id(column) and sign in ("=", "==="):
            mask = np.zeros(self._labels.offsets[-1], bool)
            mask[list(self._labels.find(values).values())] = True
            return mask
        return self._column(column).mask(sign, values)

    def _note_no_match(self, column: str, sign: str, values: tuple[str, ...]) -> None:
        wanted = " or ".join(f"{column}{sign}{value}" for value in values) or f"{column} in an empty list"
        held = "" if self._is_id(column) else f" {self._column(column).described()}"
        log.warning(f"No document has {wanted}.{held}")

    def _conditions(self, where: Any) -> Iterator[Condition]:
        if where is None:
            return
        if isinstance(where, Mapping):
            for column, wanted in where.items():
                for sign, value in wanted.items() if isinstance(wanted, Mapping) else [("=", wanted)]:
                    yield self._from_python(str(column), _OTHER_SPELLINGS.get(sign, sign), value)
            return
        for text in where if isinstance(where, list | tuple) else [where]:
            match = _WRITTEN.fullmatch(text) if isinstance(text, str) else None
            if not match or not match[1].strip():
                raise JaxcaError(f"cannot read the filter {text!r:.80}. {self._help()}")
            value = match[3] if match[2] in _AS_WRITTEN else match[3].strip()
            yield match[1].strip(), _OTHER_SPELLINGS.get(match[2], match[2]), (value,)

    def _from_python(self, column: str, sign: str, value: Any) -> Condition:
        if sign not in OPERATORS:
            raise JaxcaError(f"the filter on '{column}' has the operator {sign!r}. {self._help()}")
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
        if several and sign in RANGES:
            raise JaxcaError(f"the filter {column}{sign} takes one value, not {value!r:.60}.")
        as_written = sign in _AS_WRITTEN or self._is_id(column)
        return column, sign, tuple(map(as_label if as_written else _as_bound, value if several else [value]))

    def _is_id(self, name: str) -> bool:
        return name == "id" and name not in self._labels.column_names

    def _column(self, name: str) -> FilterColumn:
        if name not in self._columns:
            names = self._labels.column_names
            if name not in (*names, "id"):
                close = suggestion(name, names)
                raise JaxcaError(f"cannot filter on '{name}'. {close + ' ' if '?' in close else ''}{self._kept()}")
            stored = self._labels.stored_ids if self._is_id(name) else self._labels.stored_column(name)
            self._columns[name] = FilterColumn(name, stored.arrays())
        return self._columns[name]

    def _help(self) -> str:
        return f"Give a column, one of {' '.join(OPERATORS)}, and a value. {self._kept()}"

    def _kept(self) -> str:
        names = self._labels.column_names
        if names:
            return f"The model's columns are: {', '.join(dict.fromkeys(['id', *names]))}."
        return "The model has only the column id. To keep others, train it with keep_columns=."


def _with_alternatives_joined(conditions: Iterable[Condition]) -> list[Condition]:
    alternatives: dict[tuple[str, str], tuple[str, ...]] = {}
    others = []
    for column, sign, values in conditions:
        if sign in ("=", "===", "^="):
            alternatives[column, sign] = alternatives.get((column, sign), ()) + values
        else:
            others.append((column, sign, values))
    return [(column, sign, values) for (column, sign), values in alternatives.items()] + others


def _as_bound(value: Any) -> str:
    """Write a Python value as the command line would. A time stands for one instant, and keeps its zone."""
    if isinstance(value, datetime.datetime) and value == value:
        return value.isoformat(timespec="microseconds")
    return as_label(value)
