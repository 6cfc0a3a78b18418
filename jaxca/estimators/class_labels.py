"""Users' labels, of any type, as class numbers and back."""

import ast
import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

import numpy as np

from jaxca.analysis.class_calibration import Members
from jaxca.data.read.cells import plain_name
from jaxca.data.read.documents import as_label, is_missing
from jaxca.errors import JaxcaError, log

TextLabels = tuple[Any, ...] | None
"""The labels of one text, or None where nobody has labelled it."""

_SEPARATORS = re.compile(r"[,;|\n]")
_WRITTEN_LIST = re.compile(r"""\s*\[\s*(['"\d].*)?\]\s*""", re.DOTALL)


def labels_of_texts(given: Any, texts: int, multi_label: bool) -> list[TextLabels]:
    """Return each text's labels as plain values. None, NaN and a blank string mean that it has not been labelled."""
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise JaxcaError(
            f"labels must be a list with one label for each text, not {given!r:.40}. "
            "To take them from a table, name the column with label_column=."
        )
    if getattr(given, "shape", ())[1:] == (1,):
        given = np.asarray(given)[:, 0]
    elif len(getattr(given, "shape", ())) == 2:
        given = given.toarray() if hasattr(given, "toarray") else np.asarray(given)
    cells = given.to_pylist() if hasattr(given, "to_pylist") else list(given)
    if len(cells) != texts:
        raise JaxcaError(f"there are {len(cells):,} labels for {texts:,} texts. Use None for a text with no label.")
    if multi_label:
        _refuse_indicators(cells)
        return [_several(cell, position) for position, cell in enumerate(cells)]
    return [_single(cell, position) for position, cell in enumerate(cells)]


def _single(cell: Any, position: int) -> TextLabels:
    if not isinstance(cell, Hashable) or _written_list(cell) is not None:
        raise JaxcaError(
            f"label {position} (counting from 0) is the list {cell!r:.40}. Give each text a single label, "
            "or train with --multi-label (in Python, multi_label is a setting of Classifier)."
        )
    label = _plain(cell)
    return None if label is None else (label,)


def _several(cell: Any, position: int) -> TextLabels:
    """Read a collection of labels, a cell such as `billing, refund`, or a list that a CSV file holds as text."""
    if _plain(cell) is None:
        return None
    values: Any = _written_list(cell)
    if values is None and isinstance(cell, str):
        values = [part.strip() for part in _SEPARATORS.split(cell)]
    elif values is None:
        values = sorted(cell, key=repr) if isinstance(cell, Set) else cell if isinstance(cell, Iterable) else [cell]
    if isinstance(values, Mapping) or not all(isinstance(value, Hashable) for value in values):
        raise JaxcaError(f"the labels of text {position} (counting from 0) are {cell!r:.40}. Give a flat list.")
    return tuple(label for label in map(_plain, values) if label is not None)


def _written_list(cell: Any) -> list[Any] | None:
    """Return the list that a string spells in JSON or in Python, if it does."""
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(cell):
        return None
    with_commas = re.sub(r"'\s+'", "', '", cell.strip())  # NumPy writes none
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(parse(with_commas))
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    is_blank = isinstance(value, str) and not value.strip()
    return None if is_blank or is_missing(value) else value


def _refuse_indicators(cells: list[Any]) -> None:
    """Refuse a matrix of zeros and ones, whose rows would otherwise be taken for lists of the labels 0 and 1."""
    if not cells or not all(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return
    is_matrix = len(set(map(len, cells))) == 1 and len(cells[0]) > 1
    if is_matrix and all(
        isinstance(value, int | float | np.generic) and value in (0, 1) for row in cells for value in row
    ):
        raise JaxcaError(
            "the labels are a matrix of zeros and ones. Give a list of labels for each text, "
            "as MultiLabelBinarizer.inverse_transform does."
        )


def spelt_alike(labels: list[TextLabels], classes: Iterable[Any] = ()) -> list[TextLabels]:
    """Give labels that differ only in spacing or case one spelling: a class's, or else the commonest.

    A label from a file is a string, and also matches the class that is written like it, such as the number 7.
    """
    chosen = {label: label for label in classes}
    spellings = {plain_name(as_label(label)): label for label in reversed(chosen)}
    counts = Counter(label for own in labels if own for label in own)
    for label, _ in counts.most_common():
        if label not in chosen:
            stripped = label.strip() if isinstance(label, str) else label
            chosen[label] = spellings.setdefault(plain_name(as_label(label)), stripped)
    changed = [(old, new) for old, new in chosen.items() if old != new and isinstance(new, str)]
    if changed:
        log.info(f"Read {len(changed):,} label(s) as another spelling, such as {changed[0][0]!r} as {changed[0][1]!r}")
    respelt = {own: tuple(dict.fromkeys(map(chosen.get, own))) for own in set(labels) if own is not None}
    return [None if own is None else respelt[own] for own in labels]


def note_joined_labels(classes: list[Any]) -> None:
    """Warn of a class such as `billing, refund` beside the classes `billing` and `refund`."""
    names = {plain_name(label): label for label in classes if isinstance(label, str)}
    for label in names.values():
        parts = _SEPARATORS.split(label)
        if len(parts) > 1 and all(plain_name(part) in names for part in parts):
            log.warning(f"{label!r:.60} is taken as one class. If it is several labels, train with --multi-label.")
            return


def classes_of(labels: list[TextLabels]) -> list[Any]:
    """Return the distinct labels, sorted where they can be."""
    distinct = list(dict.fromkeys(label for own in labels if own for label in own))
    try:
        return sorted(distinct)
    except TypeError:
        return distinct


def as_array(classes: list[Any]) -> np.ndarray:
    """Return an array whose items equal the classes: NumPy would turn the 1 of `[1, "a"]` into a string."""
    types = set(map(type, classes))
    if len(types) == 1 and types <= {str, int, float, bool}:
        return np.array(classes)
    return np.fromiter(classes, object, len(classes))


def members_of(labels: list[TextLabels], classes: list[Any]) -> Members:
    """Tell which of the classes each text has."""
    numbers = {label: number for number, label in enumerate(classes)}
    rows = [row for row, own in enumerate(labels) if own for _ in own]
    columns = [numbers[label] for own in labels if own for label in own]
    members = np.zeros((len(labels), len(classes)), bool)
    members[rows, columns] = True
    return members


def to_json(label: Any) -> Any:
    if type(label) is tuple:
        return list(map(to_json, label))
    if type(label) not in (str, int, float, bool):
        raise JaxcaError(
            f"a model folder holds labels that are strings, numbers, booleans or tuples of them, and {label!r:.40} "
            "is none of these. Convert the labels and fit again."
        )
    return label


def from_json(label: Any) -> Any:
    return tuple(map(from_json, label)) if isinstance(label, list) else label
