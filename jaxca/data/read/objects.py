"""Documents from Python iterables: strings, token lists and gensim's TaggedDocument."""

from collections.abc import Iterable, Iterator
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.documents import Documents, Text, as_label, as_text, text_size
from jaxca.errors import JaxcaError

_ONE_TAG_EACH = (
    "Each document has one id of its own. Give each a unique tag; for a vector for each label, "
    "average the vectors of its documents."
)


def read_objects(items: Iterable[Any]) -> Iterator[Documents]:
    """Yield the items in blocks, with any tags as their ids."""
    tags: dict[int, str] = {}
    start = 0
    for texts in limits.in_blocks(_texts(items, tags), text_size):
        positions = range(start, start := start + len(texts))
        yield Documents(texts, [tags.pop(position, str(position)) for position in positions] if tags else None)


def _texts(items: Iterable[Any], tags: dict[int, str]) -> Iterator[Text]:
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
            own = item.tags if isinstance(item.tags, Iterable) and not isinstance(item.tags, str) else [item.tags]
            if len(own := list(own)) != 1:
                raise JaxcaError(f"{where} has {len(own)} tags: {own!r:.60}. {_ONE_TAG_EACH}")
            if (tag := as_label(own[0])) in seen:
                raise JaxcaError(f"{where} shares the tag {tag!r} with an earlier one. {_ONE_TAG_EACH}")
            seen.add(tag)
            tags[position], item = tag, item.words
        yield as_text(item, where)
