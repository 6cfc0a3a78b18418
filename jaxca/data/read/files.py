"""From a path to lines of text. xopen decompresses, and chardet names the encoding."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

from jaxca.data.read import limits
from jaxca.errors import JaxcaError
from jaxca.progress import log

STDIN = Path("-")
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
# Left to choose among all encodings, detectors misread short Windows-1252 files.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SAMPLE_BYTES = 4_000_000


@dataclass(frozen=True)
class File:
    """A file that can be read more than once, and what messages call it."""

    path: Path
    name: str

    @property
    def suffix(self) -> str:
        """The suffix that tells the format: `.csv` for `A.CSV.gz`."""
        path = Path(self.name.lower())
        return Path(path.stem).suffix if path.suffix in COMPRESSED else path.suffix

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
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
        import chardet

        with self.binary() as stream:
            sample = stream.read(SAMPLE_BYTES + 4)  # more than chardet examines, so it expects a cut character
        name = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=SAMPLE_BYTES)["encoding"]
        if name is None:
            raise JaxcaError(
                f"{self.name} is a binary file, not text. "
                "Give text in UTF-8, UTF-16 or Windows-1252, or a table with its usual suffix."
            )
        if name == "Windows-1252":
            log.warning(f"{self.name} is not valid UTF-8, and is read as {name}. If that is wrong, save it as UTF-8")
        return "utf-8" if name == "ascii" else name  # the sample's end is not the file's

    def chunks(self) -> Iterator[str]:
        """The text in pieces of whole lines, with every line ending turned into `\\n`."""
        with self.binary() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            try:
                while chunk := text.read(limits.BLOCK_CHARS):
                    chunk += text.readline(limits.MAX_DOCUMENT_CHARS + 1)
                    last_line = len(chunk) - chunk.rfind("\n", 0, -1) - 1 - chunk.endswith("\n")
                    if last_line > limits.MAX_DOCUMENT_CHARS:
                        raise limits.too_long(f"a line of {self.name}")
                    yield chunk
            except UnicodeDecodeError as error:
                near = error.object[max(error.start - 30, 0) : error.end + 30]
                raise JaxcaError(f"{self.name} is not all {self.encoding}: see {near!r}. Save it as UTF-8.") from error

    def line_blocks(self) -> Iterator[list[str]]:
        # Not splitlines(), which also breaks at form feeds and Unicode separators, and so would shift rows.
        return (chunk.removesuffix("\n").split("\n") for chunk in self.chunks())

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.line_blocks())


@contextmanager
def opened(path: Path) -> Iterator[File]:
    """The file at `path`. Standard input and pipes can be read only once, so they are copied first."""
    if path.is_file() and path != STDIN:
        yield File(path, str(path))
        return
    if path != STDIN and (path.is_dir() or not path.exists()):
        raise JaxcaError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give the path of a file.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as target:
            if path == STDIN:
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield File(copy, "standard input" if path == STDIN else str(path))
