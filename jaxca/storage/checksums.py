"""Files that check themselves: each block has a checksum, which is tested when the block is first read.

    body | checksum of each block of the body | notes as JSON | trailer | footer

The trailer holds the file's own checksum, which covers all but the body, and so vouches for the blocks' checksums. Only
Parquet has a footer. Other readers skip what lies between the body and the footer: for safetensors it is one more
tensor, and Parquet allows unused bytes there.
"""

import io
import json
import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from jaxtyping import UInt8
from xxhash import xxh3_64, xxh3_64_hexdigest, xxh3_64_intdigest

from jaxca.errors import JaxcaError
from jaxca.storage.mapping import Mapping

BLOCK_BYTES = 1 << 16
"""A block takes a few microseconds to check, and the checksums take one byte in 8,192."""
RELEASED_BLOCKS = 512
"""A long check gives its pages back after every so many blocks, so that it takes no memory to speak of."""
_MAGIC = b"xxh3blks"
_TRAILER = struct.Struct("<QQ16s8s")
"""The lengths of the body and of the notes, the file's checksum, and `_MAGIC`."""

Bytes = UInt8[np.ndarray, " bytes"]


def overhead(body_bytes: int, notes: dict[str, Any]) -> int:
    """Return how many bytes `write` puts between a body of this length and its footer."""
    return 8 * _count_blocks(body_bytes) + len(json.dumps(notes)) + _TRAILER.size


def write(stream: IO[bytes], body: Iterable[Any], notes: dict[str, Any], footer: bytes) -> str:
    """Write a body that comes in pieces of any length, with its checksums. Returns the file's checksum."""
    checksums = []
    block = xxh3_64()
    written = 0
    for data in body:
        stream.write(data)
        piece = memoryview(data)
        while piece.nbytes:
            taken = piece[: BLOCK_BYTES - written % BLOCK_BYTES]
            piece = piece[taken.nbytes :]
            block.update(taken)
            written += taken.nbytes
            if written % BLOCK_BYTES == 0:
                checksums.append(block.intdigest())
                block.reset()
    if written % BLOCK_BYTES:
        checksums.append(block.intdigest())

    encoded_notes = json.dumps(notes).encode()
    covered = np.array(checksums, "<u8").tobytes() + encoded_notes
    checksum = xxh3_64_hexdigest(covered + footer)
    stream.write(covered + _TRAILER.pack(written, len(encoded_notes), checksum.encode(), _MAGIC) + footer)
    return checksum


class CheckedBytes:
    """The bytes of a stored file, which are only handed out once their blocks have matched their checksums.

    A file of format 2 has no checksums of its own. It counts as one block, with the checksum that its manifest gives.
    """

    def __init__(self, unchecked: Bytes, footer_bytes: int, checksum: str | None, damage: str) -> None:
        """Check all but the body, and against `checksum` if a manifest gives one. `damage` is the error's message."""
        self.unchecked = unchecked
        self.damage = damage
        footer_start = len(unchecked) - footer_bytes
        trailer_start = footer_start - _TRAILER.size
        if trailer_start >= 0 and unchecked[footer_start - len(_MAGIC) : footer_start].tobytes() == _MAGIC:
            self._read_checksums(trailer_start, footer_start)
        elif checksum is not None and footer_start >= 0:
            self._as_one_block(checksum, footer_start)
        else:
            raise JaxcaError(damage)
        if checksum not in (None, self.checksum):
            raise JaxcaError(damage)
        self._checked = bytearray(len(self._checksums))

    def read(self, start: int, stop: int) -> Bytes:
        """Return a range of the bytes."""
        self.check(start, stop)
        return self.unchecked[start:stop]

    def check(self, start: int, stop: int) -> None:
        """Check the blocks that a range of bytes touches."""
        if start >= stop:
            return
        end = (stop - 1) // self._block_bytes + 1
        block = self._checked.find(False, start // self._block_bytes, end)
        count = 0
        while block >= 0:
            self._check_block(block)
            block = self._checked.find(False, block, end)
            count += 1
            if count % RELEASED_BLOCKS == 0:
                self.release()

    def body_pieces(self) -> Iterator[memoryview]:
        """Yield the body in pieces, such that a pass over it holds one of them in memory at a time."""
        step = RELEASED_BLOCKS * BLOCK_BYTES
        for start in range(0, self.body_bytes, step):
            yield self.read(start, min(start + step, self.body_bytes)).data
            self.release()

    def release(self) -> None:
        """Give back the memory that reading has taken."""
        if isinstance(self.unchecked.base, Mapping):
            self.unchecked.base.release()

    def _read_checksums(self, trailer_start: int, footer_start: int) -> None:
        self.body_bytes, notes_bytes, stated, _ = _TRAILER.unpack(self.unchecked[trailer_start:footer_start].data)
        notes_start = self.body_bytes + 8 * _count_blocks(self.body_bytes)
        if notes_start + notes_bytes != trailer_start:
            raise JaxcaError(self.damage)
        digest = xxh3_64(self.unchecked[self.body_bytes : trailer_start].data)
        digest.update(self.unchecked[footer_start:].data)
        self.checksum: str = digest.hexdigest()
        if self.checksum.encode() != stated:
            raise JaxcaError(self.damage)
        self.notes: dict[str, Any] = json.loads(self.unchecked[notes_start:trailer_start].tobytes())
        self._checksums = self.unchecked[self.body_bytes : notes_start].view("<u8")
        self._block_bytes = BLOCK_BYTES
        self._covered_bytes = self.body_bytes

    def _as_one_block(self, checksum: str, footer_start: int) -> None:
        self.body_bytes = footer_start
        self.checksum = checksum
        self.notes = {}
        self._checksums = np.array([int(checksum, 16)], np.uint64)
        self._block_bytes = max(len(self.unchecked), 1)
        self._covered_bytes = len(self.unchecked)

    def _check_block(self, number: int) -> None:
        start = number * self._block_bytes
        block = self.unchecked[start : min(start + self._block_bytes, self._covered_bytes)]
        if xxh3_64_intdigest(block.data) != int(self._checksums[number]):
            raise JaxcaError(self.damage)
        self._checked[number] = True


class CheckedStream(io.RawIOBase):
    """Checked bytes as a file object, for a library that reads them by itself."""

    def __init__(self, content: CheckedBytes) -> None:
        self._content = content
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: len(self._content.unchecked)}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        stop = len(self._content.unchecked) if size < 0 else self._position + size
        piece = self._content.read(self._position, stop)
        self._position += len(piece)
        return piece.tobytes()


def _count_blocks(body_bytes: int) -> int:
    return -(-body_bytes // BLOCK_BYTES)
