"""What every corpus becomes, and the rules for a text and an id."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jaxca.data.read import limits
from jaxca.errors import JaxcaError

Text = str | list[str]
"""A document as written, or as tokens."""


@dataclass
class Documents:
    """A corpus, or a block of one. Item `i` of every list belongs to document `i`."""

    texts: list[Text]
    ids: list[str] | None = None
    """None where the source has no ids: the caller numbers the documents."""
    tags: list[list[str]] | None = None
    """The universal part of speech of each token, from CoNLL-U."""
    columns: dict[str, list[Any]] = field(default_factory=dict)
    """Strings, or lists of strings. These and the ids may be `Cells`, which also have the input's own type."""

    def __getitem__(self, rows: slice) -> "Documents":
        ids = None if self.ids is None else self.ids[rows]
        tags = None if self.tags is None else self.tags[rows]
        return Documents(self.texts[rows], ids, tags, {name: cells[rows] for name, cells in self.columns.items()})

    def blocks(self) -> Iterator["Documents"]:
        """Yield the documents in blocks of the usual size."""
        start = 0
        for texts in limits.in_blocks(self.texts, text_size):
            yield self[start : start + len(texts)]
            start += len(texts)


def check_ids(ids: Iterable[str]) -> None:
    """Refuse a blank or repeated id."""
    seen: dict[str, int] = {}
    for position, label in enumerate(ids):
        if not label.strip():
            raise JaxcaError(f"document {position} (counting from 0) has a blank id. Give every document an id.")
        if seen.setdefault(label, position) != position:
            raise duplicate_id(label, seen[label], position)


def duplicate_id(label: str, first: int, second: int) -> JaxcaError:
    return JaxcaError(
        f"duplicate id {label!r}: documents {first} and {second} (counting from 0) both have it. "
        "Make the ids unique, or leave them out to have the documents numbered."
    )


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN or one of pandas' markers, without importing pandas."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or (_is_float(value) and value != value)


def _is_float(value: Any) -> bool:
    return type(value).__name__.startswith("float")  # NumPy's float32 is no subclass of float


def as_label(value: Any) -> str:
    """Return an id, a user or a kept cell as a string. Spreadsheets and pandas turn 7 into 7.0, which is undone."""
    if type(value) is str:
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode(errors="surrogatepass")  # as a model stores a string that is not valid Unicode
        except UnicodeDecodeError:
            return value.decode(errors="backslashreplace")
    return str(int(value) if _is_float(value) and value.is_integer() else value)


def as_text(value: Any, where: str) -> Text:
    """Return Python data or a table's cell as one document, or refuse it, naming `where`."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        if len(value) > limits.MAX_DOCUMENT_CHARS:
            raise limits.too_long(where)
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, list | tuple) and all(isinstance(token, str) for token in value):
        if len(value) > limits.MAX_DOCUMENT_TOKENS:
            raise limits.too_long(where)
        return [str(token) for token in value if token.strip()]  # "a  b".split(" ") has a blank token, which is no word
    raise JaxcaError(
        f"{where} is not text, but {type(value).__name__}: {value!r:.60}. Give a string or a list of string tokens."
    )


def are_texts(values: Iterable[Any]) -> bool:
    """Tell whether all values are strings that `as_text` would leave as they are."""
    limit = limits.MAX_DOCUMENT_CHARS
    for value in values:  # noqa: SIM110 (twice as fast as all() on one sentence)
        if type(value) is not str or len(value) > limit:
            return False
    return True


def text_size(text: Text) -> int:
    """Return a document's length in characters."""
    return len(text) if isinstance(text, str) else sum(map(len, text)) + len(text)


def as_string(text: Text) -> str:
    """Return a document as one string, with any tokens joined by spaces."""
    return text if isinstance(text, str) else " ".join(text)
