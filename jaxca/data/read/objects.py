"""Documents from Python iterables: strings, token lists and gensim's TaggedDocument."""

from collections.abc import Iterable, Iterator
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import id_cells
from jaxca.data.read.documents import Documents, Text, as_label, as_text, text_size
from jaxca.errors import JaxcaError

_ONE_TAG_EACH = (
    "Each document has one id of its own. Give each a unique tag; for a vector for each label, "
    "average the vectors of its documents."
)


def read_objects(items: Iterable[Any]) -> Iterator[Documents]:
    """Yield the items in blocks, with any tags as their ids."""
    tags: dict[int, Any] = {}
    start = 0
    for texts in limits.in_blocks(_texts(items, tags), text_size):
        positions = range(start, start + len(texts))
        start = positions.stop
        ids = id_cells([tags.pop(position, position) for position in positions]) if tags else None
        yield Documents(texts, ids)


def _texts(items: Iterable[Any], tags: dict[int, Any]) -> Iterator[Text]:
    """Yield each item's text. Its tag, if it has one, goes into `tags` under its position."""
    seen: set[str] = set()
    for position, item in enumerate(items):
        if type(item) is str and len(item) <= limits.MAX_DOCUMENT_CHARS:
            yield item
            continue
        where = f"document {position}"
        if hasattr(item, "as_py"):
            item = item.as_py()
        if hasattr(item, "words") and hasattr(item, "tags"):
            is_list = isinstance(item.tags, Iterable) and not isinstance(item.tags, str)
            own = list(item.tags) if is_list else [item.tags]
            if len(own) != 1:
                raise JaxcaError(f"{where} has {len(own)} tags: {own!r:.60}. {_ONE_TAG_EACH}")
            tag = as_label(own[0])
            if not tag.strip():
                raise JaxcaError(f"{where} has a blank tag. {_ONE_TAG_EACH}")
            if tag in seen:
                raise JaxcaError(f"{where} shares the tag {tag!r} with an earlier one. {_ONE_TAG_EACH}")
            seen.add(tag)
            tags[position] = own[0]
            item = item.words
        yield as_text(item, where)
