"""Dividing a file of texts, and the output made from it, between the processes of a job."""

import itertools
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxca.cli.console import write_lines
from jaxca.data.read import Documents
from jaxca.data.read.documents import text_size
from jaxca.embed.encoder import READ_TOGETHER
from jaxca.errors import JaxcaError
from jaxca.runtime import processes

_HEADER_BYTES = 128


def own_shares(blocks: Iterable[Documents]) -> Iterator[tuple[int, Documents]]:
    """Yield this process's part of each block, with the row at which it starts. Parts hold equally much text."""
    start, index, count = 0, processes.index(), processes.count()
    for block in blocks:
        sizes = np.cumsum([0, *(text_size(text) + 1 for text in block.texts)])
        own = slice(*sizes.searchsorted(sizes[-1] * np.array([index, index + 1]) // count).tolist())
        yield (
            start + own.start,
            Documents(block.texts[own], block.ids and block.ids[own], block.tags and block.tags[own]),
        )
        start += len(block.texts)


@contextmanager
def shared_output(open_output: Callable[[], Any]) -> Iterator[Path]:
    """Yield, in every process, the temporary file that the leader has opened."""
    with ExitStack() as stack:
        name = str(stack.enter_context(open_output()).absolute()) if processes.leading() else ""
        file = Path(processes.from_leader("output", name))
        if not file.parent.is_dir():
            raise JaxcaError("with --distributed, the output must be on a file system that all processes share.")
        yield file


def write_shared_vectors(file: Path, model: Any, blocks: Iterable[Documents], ids: list[str]) -> tuple[int, int]:
    """Have each process write its rows into one .npy file. `ids` fills as `blocks` are drawn."""
    size = model.n_features_out
    file.touch()
    with file.open("r+b") as stream:
        shares = own_shares(blocks)
        while together := list(itertools.islice(shares, READ_TOGETHER)):
            vectors = model.transform_blocks([share for _, share in together])
            for start, share in together:
                own, vectors = np.split(vectors, [len(share.texts)])
                stream.seek(_HEADER_BYTES + 4 * size * start)
                stream.write(own.tobytes())
        if processes.leading():
            stream.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(ids), size)}
            np.lib.format.write_array_header_1_0(stream, header)
            assert stream.tell() == _HEADER_BYTES
    processes.barrier("written")
    return len(ids), size


def write_shared_lines(file: Path, records: Callable[[Documents], Iterable[Any]], blocks: Iterable[Documents]) -> None:
    """Have each process write the JSON lines of its shares, and the leader put them end to end."""
    for start, share in own_shares(blocks):
        write_lines(file.with_name(f"{start:016}-{processes.index():06}.part"), records(share))
    processes.barrier("written")
    if processes.leading():
        with file.open("wb") as whole:
            for part in sorted(file.parent.glob("*.part")):
                with part.open("rb") as stream:
                    shutil.copyfileobj(stream, whole)
