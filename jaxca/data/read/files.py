"""From a path or a URL to lines of text."""

import codecs
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

from jaxca.data.read import limits
from jaxca.data.read.encodings import choose_encoding
from jaxca.data.urls import Location, display_name, local_copy
from jaxca.errors import JaxcaError

STDIN = Path("-")
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
SAMPLE_BYTES = 250_000
"""The size of the blocks in which a file is searched for its first character beyond ASCII."""


def format_suffix(name: str) -> str:
    """Return the suffix that tells a file's format: `.csv` for `A.CSV.gz`."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSED else path.suffix


@dataclass(frozen=True)
class File:
    """A local file that can be read more than once."""

    path: Path
    name: str
    """What messages call the file."""
    given_encoding: str | None = None

    @property
    def suffix(self) -> str:
        return format_suffix(self.path.name)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, decompressed. A failure in the block becomes a `JaxcaError`."""
        from xopen import xopen

        try:
            with xopen(self.path, "rb", threads=0) as stream:
                yield stream
        except JaxcaError:
            raise
        except Exception as error:  # each decompressor and format library has exceptions of its own
            raise JaxcaError(f"cannot read {self.name}: {error}. Check that it is whole and readable.") from error

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return _known(self.given_encoding)
        with self.binary() as stream:
            blocks = iter(lambda: stream.read(SAMPLE_BYTES) + stream.readline(4 * limits.MAX_DOCUMENT_CHARS), b"")
            return choose_encoding(blocks, self.name)

    def chunks(self, keep_line_ends: bool = False) -> Iterator[str]:
        """Yield the text in pieces of whole lines. Every line ends in `\\n` unless its own ending is kept."""
        with (
            self.binary() as stream,
            io.TextIOWrapper(stream, self.encoding, newline="" if keep_line_ends else None) as text,
        ):
            try:
                chunk = text.read(1).removeprefix("\ufeff")
                while chunk := chunk + text.read(limits.BLOCK_CHARS):
                    chunk += text.readline(limits.MAX_DOCUMENT_CHARS + 1)
                    last_line = len(chunk) - chunk.rfind("\n", 0, -1) - 1 - chunk.endswith("\n")
                    if last_line > limits.MAX_DOCUMENT_CHARS:
                        raise limits.too_long(f"a line of {self.name}")
                    yield chunk
                    chunk = ""
            except UnicodeDecodeError as error:
                near = error.object[max(error.start - 30, 0) : error.end + 30]
                raise JaxcaError(
                    f"{self.name}, line {self._undecodable_line()} is not valid {self.encoding.upper()}: see the byte "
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


@contextmanager
def opened(location: Location, encoding: str | None = None) -> Iterator[File]:
    """Yield the file at a path or a URL."""
    with local_copy(location) as path, rereadable(path, display_name(location), encoding) as file:
        yield file


@contextmanager
def rereadable(path: Path, name: str, encoding: str | None) -> Iterator[File]:
    """Yield a local file. Standard input and pipes can be read only once, so they are copied first."""
    if path.is_file() and path != STDIN:
        yield File(path, name, encoding)
        return
    if path != STDIN and (path.is_dir() or not path.exists()):
        raise JaxcaError(f"{name} {'is a folder' if path.is_dir() else 'does not exist'}. Give the path of a file.")
    with tempfile.TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, path.name)
        with copy.open("wb") as target:
            if path == STDIN:
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield File(copy, "standard input" if path == STDIN else name, encoding)


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError) as error:
        raise JaxcaError(f"unknown encoding {encoding!r}. Give a name such as utf-8, cp1251 or gbk.") from error
    return encoding
