"""From a file's bytes to lines of text."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import PurePath
from typing import IO, Any
from urllib.parse import unquote

from jaxca.data.read import limits
from jaxca.data.read.encodings import choose_encoding, is_wide_or_binary
from jaxca.errors import JaxcaError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
SAMPLE_BYTES = 250_000
"""The size of the blocks in which a file is searched for its first character beyond ASCII."""

_COMPRESSED_STARTS = (
    b"\x1f\x8b",
    *(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
)


def format_suffix(name: str) -> str:
    """Return the suffix that tells a file's format: `.csv` for `A.CSV.gz`."""
    stem, _, ending = name.rpartition("/")[2].lower().rpartition(".")
    if f".{ending}" in COMPRESSED:
        stem, _, ending = stem.rpartition(".")
    return f".{ending}" if stem and ending else ""


class TextFile:
    """A whole file, or a piece of one, that can be read as lines."""

    name: str
    """What messages call the file."""
    start = 0
    """Where in the file it starts, in bytes."""

    def binary(self) -> AbstractContextManager[IO[bytes]]:
        raise NotImplementedError

    @cached_property
    def encoding(self) -> str:
        raise NotImplementedError

    @cached_property
    def lines_before(self) -> int:
        return 0

    def place(self, line: int) -> str:
        """Return what messages call a line. For a piece that reads all before it, so call it only for a message."""
        return f"{self.name}, line {self.lines_before + line}"

    def chunks(self, keep_line_ends: bool = False) -> Iterator[str]:
        """Yield the text in pieces of whole lines. Every line ends in `\\n` unless its own ending is kept."""
        with (
            self.binary() as stream,
            io.TextIOWrapper(stream, self.encoding, newline="" if keep_line_ends else None) as text,
        ):
            try:
                chunk = text.read(1).removeprefix("\ufeff") + text.read(limits.BLOCK_CHARS)
                while chunk:
                    chunk += text.readline(limits.MAX_DOCUMENT_CHARS + 1)
                    last_line = len(chunk) - chunk.rfind("\n", 0, -1) - 1 - chunk.endswith("\n")
                    if last_line > limits.MAX_DOCUMENT_CHARS:
                        raise limits.too_long(f"a line of {self.name}")
                    yield chunk
                    chunk = text.read(limits.BLOCK_CHARS)
            except UnicodeDecodeError as error:
                near = error.object[max(error.start - 30, 0) : error.end + 30]
                raise JaxcaError(
                    f"{self.place(self._undecodable_line())} is not valid {self.encoding.upper()}: see the byte "
                    f"{error.object[error.start]:#04x} in {near!r}. Correct it, or name the encoding with encoding=."
                ) from error

    def line_blocks(self) -> Iterator[list[str]]:
        # Not splitlines(), which also breaks at form feeds and Unicode separators, and so would shift rows.
        return (chunk.removesuffix("\n").split("\n") for chunk in self.chunks())

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.line_blocks())

    def starts_with(self, prefix: str) -> bool:
        """Tell whether the text starts with `prefix`, after any white space."""
        return next(self.chunks(), "").lstrip().startswith(prefix)

    def _undecodable_line(self) -> int:
        line = 1
        with self.binary() as stream, suppress(UnicodeDecodeError):
            for text in codecs.iterdecode(stream, self.encoding):
                line += text.count("\n")
        return line


@dataclass(frozen=True, eq=False)
class File(TextFile):
    """A file on a disk or in a store."""

    path: str
    """On the disk or in the store. A string, since `pathlib` takes longer than listing a file does."""
    name: str
    size: int
    stamp: str | None
    """Changes with the content: a time of change or an ETag. None for the copy of a pipe."""
    given_encoding: str | None = None
    copy: Any = None
    """Keeps a temporary copy from being deleted."""
    store: Any = None
    """The fsspec file system of a remote file."""
    is_link: bool = False

    @property
    def suffix(self) -> str:
        return format_suffix(self.path)

    @property
    def address(self) -> str:
        """Its URL, or its absolute path."""
        return self.name if self.store or self.copy else os.path.abspath(self.path)  # noqa: PTH100 (no system call)

    @property
    def identity(self) -> tuple[Any, ...] | None:
        """What a reading of the file depends on, if that can be told without reading it."""
        return None if self.stamp is None else (self.address, self.size, self.stamp, self.given_encoding)

    @property
    def partitions(self) -> dict[str, Any]:
        """The columns that Hive's layout leaves to the folders above a file, such as `lang=de`."""
        values: dict[str, Any] = {}
        for folder in takewhile(lambda part: "=" in part, reversed(PurePath(self.address).parts[:-1])):
            name, _, value = map(unquote, folder.partition("="))
            if value == "__HIVE_DEFAULT_PARTITION__":
                values[name] = None
            else:
                values[name] = int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value
        return values

    @cached_property
    def is_compressed(self) -> bool:
        with self._stored_bytes() as stream:
            return self._is_compressed(stream.read(10))

    def text(self, keep_line_ends: bool) -> str:
        """Return the whole text, as one document."""
        if not self.given_encoding and self.size <= limits.MAX_DOCUMENT_CHARS:
            with self._stored_bytes() as stream:
                data = stream.read()
            if not self._is_compressed(data) and not is_wide_or_binary(data):
                with suppress(UnicodeDecodeError):  # plain UTF-8, as most files are, is opened only once
                    text = data.decode("utf-8-sig")
                    return text if keep_line_ends else text.replace("\r\n", "\n").replace("\r", "\n")
        text = ""
        for chunk in self.chunks(keep_line_ends):
            text += chunk
            if len(text) > limits.MAX_DOCUMENT_CHARS:
                raise limits.too_long(self.name)
        return text

    @cached_property
    def head(self) -> "File":
        """The file for a look at its first rows. If they are ASCII, its encoding is not searched for further on."""
        if self.given_encoding or self.size <= limits.BLOCK_CHARS:
            return self
        with self.binary() as stream:
            start = stream.read(limits.BLOCK_CHARS)
        return replace(self, given_encoding="latin-1") if start.isascii() and not is_wide_or_binary(start) else self

    def starts_with(self, prefix: str) -> bool:
        return TextFile.starts_with(self.head, prefix)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, decompressed. A failure in the block becomes a `JaxcaError`."""
        with self._stored_bytes() as stored:
            if not self.is_compressed:
                yield stored
                return
            from xopen import xopen

            with xopen(stored, "rb", threads=0) as stream:
                yield stream

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return _known(self.given_encoding)
        with self.binary() as stream:
            blocks = iter(lambda: stream.read(SAMPLE_BYTES) + stream.readline(4 * limits.MAX_DOCUMENT_CHARS), b"")
            return choose_encoding(blocks, self.name)

    def _is_compressed(self, start: bytes) -> bool:
        return self.path.lower().endswith(COMPRESSED) or start.startswith(_COMPRESSED_STARTS)

    def _remote_bytes(self) -> IO[bytes]:
        """Read by requests for ranges. Some stores' own `open` gives all callers one position in the file."""
        from fsspec.spec import AbstractBufferedFile

        ranges = AbstractBufferedFile(self.store, self.path, size=self.size, cache_type="none")
        return io.BufferedReader(ranges, 1 << 20)

    @contextmanager
    def _stored_bytes(self) -> Iterator[IO[bytes]]:
        try:
            with self._remote_bytes() if self.store else open(self.path, "rb") as stream:  # noqa: PTH123
                yield stream
        except JaxcaError:
            raise
        except Exception as error:  # each store, decompressor and format library has exceptions of its own
            raise JaxcaError(
                f"cannot read {self.name}: {str(error).rstrip('.')}. Check that it is whole and readable."
            ) from error


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError) as error:
        raise JaxcaError(f"unknown encoding {encoding!r}. Give a name such as utf-8, cp1251 or gbk.") from error
    return encoding
