"""Users' labels, of any type, as class numbers and back."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np
from jaxtyping import Int64

from jaxca.data.read.cells import plain_name
from jaxca.data.read.documents import as_label, is_missing
from jaxca.errors import JaxcaError, log


def label_list(labels: Any, texts: int) -> list[Any]:
    """Return one plain value for each text, with None where it has no label: None, NaN or a blank string."""
    if isinstance(labels, str | bytes | Mapping | Set) or not isinstance(labels, Iterable):
        raise JaxcaError(
            f"labels must be a list with one label for each text, not {labels!r:.40}. "
            "To take them from a table, name the column with label_column=."
        )
    if getattr(labels, "shape", ())[1:] == (1,):
        labels = np.asarray(labels)[:, 0]
    values = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    if len(values) != texts:
        raise JaxcaError(f"there are {len(values):,} labels for {texts:,} texts. Use None for a text with no label.")
    for position, value in enumerate(values):
        if not isinstance(value, Hashable):
            raise JaxcaError(f"label {position} (counting from 0) is {value!r:.40}. Give each text a single label.")
        values[position] = value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        if is_missing(value) or (isinstance(value, str) and not value.strip()):
            values[position] = None
    return values


def spelt_alike(labels: list[Any], classes: Iterable[Any] = ()) -> list[Any]:
    """Give a table's labels that differ only in spacing or case one spelling: a class's, or else the commonest."""
    spellings, chosen = dict[str, str](), {label: label for label in classes if isinstance(label, str)}
    for label in (*chosen, *(label for label, _ in Counter(labels).most_common() if isinstance(label, str))):
        chosen.setdefault(label, spellings.setdefault(plain_name(label), label if label in chosen else label.strip()))
    if changed := [(old, new) for old, new in chosen.items() if old != new]:
        log.info(f"Read {len(changed):,} label(s) as another spelling, such as {changed[0][0]!r} as {changed[0][1]!r}")
    return [chosen.get(label, label) for label in labels]


def classes_of(labels: list[Any]) -> np.ndarray:
    """Return the distinct labels, sorted where they can be."""
    distinct = [label for label in dict.fromkeys(labels) if label is not None]
    try:
        return as_array(sorted(distinct))
    except TypeError:
        return as_array(distinct)


def as_array(classes: list[Any]) -> np.ndarray:
    """Return an array whose items equal the classes: NumPy would turn the 1 of `[1, "a"]` into a string."""
    plain = len(types := set(map(type, classes))) == 1 and types <= {str, int, float, bool}
    return np.array(classes) if plain else np.fromiter(classes, object, len(classes))


def class_numbers(labels: list[Any], classes: list[Any]) -> Int64[np.ndarray, " texts"]:
    """Return each label's place among the classes, or -1 for none. New ones are appended to `classes`.

    A label from a file is a string, and matches the class that is written like it.
    """
    numbers: dict[Any, int] = {as_label(label): n for n, label in enumerate(classes)} | {None: -1}
    numbers |= {label: n for n, label in enumerate(classes)}
    for label in dict.fromkeys(labels):
        if label not in numbers:
            numbers[label] = numbers.get(as_label(label), len(classes))
            classes += [label] * (numbers[label] == len(classes))
    return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))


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
