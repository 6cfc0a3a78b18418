"""Documents from Python iterables: strings, token lists and gensim's TaggedDocument."""

from collections.abc import Iterable, Iterator
from typing import Any

from jaxca.data.read.documents import Documents, Text, as_label, as_text, text_size
from jaxca.data.read.limits import in_blocks
from jaxca.errors import JaxcaError

_ONE_TAG_EACH = (
    "Each document has one id of its own. Give each a unique tag; for a vector for each label, "
    "average the vectors of its documents."
)


def read_objects(items: Iterable[Any]) -> Iterator[Documents]:
    for block in in_blocks(_documents(items), lambda document: text_size(document[1])):
        positions, texts, tags = zip(*block, strict=True)
        ids = [str(position) if tag is None else tag for position, tag in zip(positions, tags, strict=True)]
        yield Documents(list(texts), ids if any(tag is not None for tag in tags) else None)


def _documents(items: Iterable[Any]) -> Iterator[tuple[int, Text, str | None]]:
    seen: set[str] = set()
    for position, item in enumerate(items):
        where, tag = f"document {position}", None
        if hasattr(item, "as_py"):
            item = item.as_py()
        if hasattr(item, "words") and hasattr(item, "tags"):
            tags = item.tags if isinstance(item.tags, Iterable) and not isinstance(item.tags, str) else [item.tags]
            if len(tags := list(tags)) != 1:
                raise JaxcaError(f"{where} has {len(tags)} tags: {tags!r:.60}. {_ONE_TAG_EACH}")
            if (tag := as_label(tags[0])) in seen:
                raise JaxcaError(f"{where} shares the tag {tag!r} with an earlier one. {_ONE_TAG_EACH}")
            seen.add(tag)
            item = item.words
        yield position, as_text(item, where), tag
