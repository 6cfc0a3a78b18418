"""The text and binary formats of word2vec, which GloVe and fastText's `.vec` share apart from the header."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import IO

import numpy as np

from jaxca.data.pretrained.matching import BATCH_KEYS, Keys, Vector, VectorFile

_READ_BYTES = 1 << 20
_LONGEST_KEY = 1 << 16
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|inf)", re.IGNORECASE)
# The last byte of a float32 that is zero, or between about 1e-17 and 1e5 in size.
_USUAL_EXPONENTS = bytes(sign + high for sign in (0, 128) for high in (0, *range(0x23, 0x48)))

Row = tuple[bytes, bytes]
"""A key, and its values as they are written."""


def read_word2vec(stream: IO[bytes]) -> VectorFile:
    """Read a file as a stream, parsing only the vectors that are asked for. Damage raises `ValueError`."""
    first = stream.readline(_READ_BYTES).removeprefix(b"\xef\xbb\xbf")
    header = _HEADER.fullmatch(first)
    head = (b"" if header else first) + stream.read(_READ_BYTES) + stream.readline(_READ_BYTES)
    fields = [line.split() for line in head.split(b"\n", 20)[:20] if line.strip()]
    if header:
        count = int(header[1])
        width = int(header[2])
    elif fields:
        count = 0
        width = Counter(map(len, fields)).most_common(1)[0][0] - 1
    else:
        raise ValueError("it is empty")
    # Binary values hardly ever look like numbers at the end of a line.
    counts = [_final_numbers(line[1:]) for line in fields]
    numbers = {found for found in counts if found >= min(width, 2)}
    if header and width and not numbers:
        return VectorFile(width, _batches(_binary_rows(head, stream, width), count, _from_bytes))
    if not width or max(numbers, default=0) < width:
        raise ValueError(f"its first lines are not a word followed by {width or 'some'} numbers")
    if min(numbers) > width:
        raise ValueError(f"its header says {width} values for each word, but its first lines have {min(numbers)}")
    rows = _text_rows(chain(io.BytesIO(head), stream), width, 2 if header else 1)
    return VectorFile(width, _batches(rows, count, _from_text))


def _final_numbers(fields: list[bytes]) -> int:
    return next((count for count, field in enumerate(reversed(fields)) if not _NUMBER.fullmatch(field)), len(fields))


def _batches(rows: Iterator[Row], promised: int, parse: Callable[[bytes], Vector]) -> Iterator[Keys]:
    count = 0
    while batch := list(islice(rows, BATCH_KEYS)):
        count += len(batch)
        yield [key.decode(errors="replace") for key, _ in batch], lambda row: parse(batch[row][1])
    if count < promised:
        raise ValueError(
            f"its header counts {promised:,} vectors, but it holds {count:,}. Fetch it again, or correct its first line"
        )


def _text_rows(lines: Iterable[bytes], width: int, first_line: int) -> Iterator[Row]:
    for number, line in enumerate(lines, first_line):
        key, _, values = line.rstrip().partition(b" ")
        if values.count(b" ") == width - 1 and b"\t" not in line:
            yield key, values
        elif line.strip():  # the key is a space or has one, or the separators are unusual
            fields = line.rsplit(None, width)
            if len(fields) < width + (not line[:1].isspace()):
                raise ValueError(f"line {number} has {len(fields) - 1} values, not {width}")
            yield b"".join(fields[:-width]), b" ".join(fields[-width:])


def _from_text(values: bytes) -> Vector:
    return np.array(values.split(), np.float32)


def _binary_rows(data: bytes, stream: IO[bytes], width: int) -> Iterator[Row]:
    """Yield each key and the bytes after its space. A row that is cut short ends the file."""
    size = 4 * width
    start = 0
    while True:
        if len(data) - start < size + _LONGEST_KEY:
            data = data[start:] + stream.read(_READ_BYTES + size)
            start = 0
        end = data.find(b" ", start)
        if end < 0 or end + 1 + size > len(data):
            return
        if data[end + 4 : end + 1 + size : 4].translate(None, _USUAL_EXPONENTS):
            end = _end_of_spaced_key(data, end, size)
        yield data[start:end].lstrip(b"\n"), data[end + 1 : end + 1 + size]
        start = end + 1 + size


def _end_of_spaced_key(data: bytes, first_space: int, size: int) -> int:
    """Return the space after which the values look like a vector's, for a key that is a space or holds some."""
    for space in re.compile(b" ").finditer(data, first_space + 1, min(first_space + 200, len(data) - size)):
        end = space.start()
        rest_of_key = data[first_space:end].decode(errors="surrogateescape")
        if rest_of_key.isprintable() and not data[end + 4 : end + 1 + size : 4].translate(None, _USUAL_EXPONENTS):
            return end
    return first_space


def _from_bytes(values: bytes) -> Vector:
    return np.frombuffer(values, "<f4")
