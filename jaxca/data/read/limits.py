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

BLOCK_ROWS = 16_384
"""A block also ends with this row, so that short texts do not make a shard too long."""

BATCH_ROWS = 4096
"""How many rows are taken from a frame or a Parquet file at once."""

SHARD_CHARS = 8_000_000
SHARD_DOCUMENTS = 65_536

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
        if size >= BLOCK_CHARS or len(block) >= BLOCK_ROWS:
            yield block
            block = []
            size = 0
    if block:
        yield block


def shard_size(number: int) -> tuple[int, int]:
    """Return the characters and documents that fill an input's shard. Later ones grow, lest there be too many."""
    factor = 2 ** min(number // 64, 4)
    return factor * SHARD_CHARS, factor * SHARD_DOCUMENTS


def in_shards(items: Iterable[T], measure: Callable[[T], tuple[int, int]], number: int = 0) -> Iterator[list[T]]:
    """Group a stream into shards, from shard `number` on. `measure` gives an item's characters and documents."""
    shard: list[T] = []
    characters = documents = 0
    for item in items:
        shard.append(item)
        more_characters, more_documents = measure(item)
        characters += more_characters
        documents += more_documents
        most_characters, most_documents = shard_size(number)
        if characters >= most_characters or documents >= most_documents:
            yield shard
            shard = []
            characters = documents = 0
            number += 1
    if shard:
        yield shard
