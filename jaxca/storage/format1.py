"""The reader of format 1: an Orbax checkpoint, a .npy file for each very large array, and lists as JSON.

MODEL/data-*/arrays/    MODEL/data-*/large/    MODEL/data-*/*.json
"""

import io
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

_first_reader: int | None = None
"""The process that started TensorStore's threads. A fork of it would abort on using them."""


def read(model: Path, manifest: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Check every file, and return the arrays, by names such as `encoder/contexts`, and the lists."""
    folder = model / Path(manifest["data"]).name
    files = manifest["files"]
    for name, checksum in files.items():
        if _checksum(folder / name) != checksum:
            raise ValueError(f"{folder.name}/{name} is truncated or altered")
    flat = {name.replace(".", "/"): array for name, array in _checkpoint(folder / "arrays").items()}
    for name in files:
        if name.startswith("large/"):
            flat[name.removeprefix("large/").removesuffix(".npy")] = np.load(folder / name)
    lists = {Path(name).stem: json.loads((folder / name).read_bytes()) for name in files if "/" not in name}
    return flat, lists


def _checkpoint(folder: Path) -> dict[str, np.ndarray]:
    """Read through TensorStore, which is Orbax's own storage layer, and in a fork through a fresh process."""
    global _first_reader
    # Where Orbax has imported TensorStore, nothing tells whether that was before a fork.
    may_be_a_fork = "tensorstore" in sys.modules if _first_reader is None else _first_reader != os.getpid()
    if may_be_a_fork:
        done = subprocess.run([sys.executable, "-P", __file__, folder], capture_output=True)
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace")[-300:])
        return dict(np.load(io.BytesIO(done.stdout)))
    _first_reader = os.getpid()
    import tensorstore

    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/"}}).result()
    names = [key.decode().removesuffix("/.zarray") for key in store.list().result() if key.endswith(b"/.zarray")]
    opened = (tensorstore.open({"driver": "zarr"}, kvstore=store / f"{name}/", read=True).result() for name in names)
    return {name: array.read().result() for name, array in zip(names, opened, strict=True)}


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            checksum = zlib.crc32(block, checksum)
    return checksum


if __name__ == "__main__":
    np.savez(sys.stdout.buffer, allow_pickle=False, **_checkpoint(Path(sys.argv[1])))
