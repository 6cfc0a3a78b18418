"""Sizes far above real use, so that the wrong file is refused before it fills the memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from jaxca.errors import JaxcaError

MAX_DOCUMENT_CHARS = 64_000_000
"""The longest text, line or table cell: about ten million words."""

MAX_DOCUMENT_TOKENS = 16_000_000
"""The longest document given as tokens."""

BLOCK_CHARS = 2_000_000
"""A block of a stream ends with the row that takes it to this size."""

HEAD_ROWS = 50
"""How far down a table's header may be."""

T = TypeVar("T")


def too_long(where: str) -> JaxcaError:
    return JaxcaError(
        f"{where} is over the limit of {MAX_DOCUMENT_CHARS:,} characters or {MAX_DOCUMENT_TOKENS:,} tokens. "
        "Split it into several documents."
    )


def in_blocks(items: Iterable[T], chars: Callable[[T], int]) -> Iterator[list[T]]:
    """Group a stream into lists of about `BLOCK_CHARS` characters."""
    block: list[T] = []
    size = 0
    for item in items:
        block.append(item)
        size += chars(item) + 8  # an empty item takes memory too
        if size >= BLOCK_CHARS:
            yield block
            block, size = [], 0
    if block:
        yield block
