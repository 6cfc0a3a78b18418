"""Cutting a large text file into pieces of whole rows, without decoding it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import IO

from jaxca.data.read import limits
from jaxca.data.read.encodings import is_wide_or_binary
from jaxca.data.read.files import File, TextFile


@dataclass(frozen=True, eq=False)
class Piece(TextFile):
    """The bytes of a file from `start` to `stop`, counted after decompression."""

    file: File
    start: int = 0
    stop: int = 0
    data: bytes | None = None
    """The bytes themselves, if the file is compressed."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.file.name

    def chunks(self, keep_line_ends: bool = False) -> Iterator[str]:
        return TextFile.chunks(replace(self, data=self._content()), keep_line_ends)  # fetched once, and not kept

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        yield io.BytesIO(self._content())

    @cached_property
    def encoding(self) -> str:
        # Finding the file's encoding may mean reading far into it.
        return "ascii" if not self.file.given_encoding and self._content().isascii() else self.file.encoding

    @cached_property
    def lines_before(self) -> int:
        lines = 0
        with self.file.binary() as stream:
            for position in range(0, self.start, limits.BLOCK_CHARS):
                lines += stream.read(min(limits.BLOCK_CHARS, self.start - position)).count(b"\n")
        return lines

    def _content(self) -> bytes:
        if self.data is not None:
            return self.data
        with self.file.binary() as stream:
            stream.seek(self.start)
            return stream.read(self.stop - self.start)


def can_be_cut(file: File) -> bool:
    """Tell whether a file's lines end where its bytes are line feeds, which is not so in UTF-16 or with bare CRs."""
    with file.binary() as stream:
        start = stream.read(8192)
    if file.given_encoding and not "a\n".encode(file.encoding).endswith(b"a\n"):
        return False
    return not is_wide_or_binary(start) and (b"\n" in start or b"\r" not in start)


def quoted_rows(delimiter: str, spaced: bool) -> re.Pattern[bytes]:
    """Return a pattern for any number of whole rows of a table in which a quoted cell may hold line breaks."""
    opening = ' *+"' if spaced else '"'
    cell = rf'(?:{opening}(?:[^"]++|"")*+"|(?!{opening}))[^{re.escape(delimiter)}\n]*+'
    return re.compile(rf"(?:{cell}(?:{re.escape(delimiter)}{cell})*+\n)*+".encode())


def cut(file: File, whole_rows: re.Pattern[bytes] | None = None) -> Iterator[Piece]:
    """Yield a file's pieces. A row is a line, unless `whole_rows` matches the rows at the start of some bytes."""
    longest_row = 4 * limits.MAX_DOCUMENT_CHARS + 1  # a row that is cut here is refused when its piece is read
    start = 0
    carried = b""
    with file.binary() as stream:
        for number in count():
            characters, documents = limits.shard_size(number)
            data = carried + stream.read(min(characters, limits.SHARD_DOCUMENTS))
            if not data:
                return
            # The first lines tell how many bytes the wanted number of lines will take.
            size = max(len(data), min(characters, documents * len(data) // (data.count(b"\n") + 1)))
            if whole_rows is None and not file.is_compressed:
                stream.seek(min(start + size, file.size))
                stream.readline(longest_row)
                stop = stream.tell()
                yield Piece(file, start, stop)
            else:
                data += stream.read(size - len(data)) + stream.readline(longest_row)
                if whole_rows is not None:
                    data, carried = _split_after_rows(data, stream, whole_rows, longest_row)
                stop = start + len(data)
                yield Piece(file, start, stop, data if file.is_compressed else None)
            start = stop


def _split_after_rows(data: bytes, stream: IO[bytes], rows: re.Pattern[bytes], longest_row: int) -> tuple[bytes, bytes]:
    """Return the whole rows of `data` and the unfinished one, reading on for as long as no row is whole."""
    while True:
        skipped = 3 if data.startswith(b"\xef\xbb\xbf") else 0
        match = rows.match(data, skipped)
        if match and match.end() > skipped and data.endswith(b"\n"):
            return data[: match.end()], data[match.end() :]
        more = stream.read(len(data)) + stream.readline(longest_row) if len(data) < longest_row else b""
        if not more:
            return data, b""
        data += more
