"""The checkpoints that stopped runs have left for a model. They hold its documents, so they go when those do.

Checkpoints can be anywhere, and only their owner can read them. So each user has a list of the folders that they
used for each model.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path
from xxhash import xxh3_64_hexdigest

from jaxca.storage.locks import lock


def run_prefix(model: str | os.PathLike[str]) -> str:
    """Return what the folder of every run that writes this model starts with."""
    if not model:
        return "run-"
    path = Path(model).resolve()
    return f"{plain_name(path.name)}-{_key(path)}-"


def plain_name(name: str) -> str:
    """Return a short form of a name that any file system accepts."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-") or "run"


def note_checkpoints(model: str | os.PathLike[str], directory: Path) -> None:
    """Remember that `directory` holds checkpoints of this model."""
    with suppress(OSError):  # a cluster's nodes may have no home folder
        notes = _notes_of(model)
        notes.mkdir(parents=True, exist_ok=True)
        (notes / _key(directory)).write_bytes(os.fsencode(directory))


def clear_checkpoints(model: str | os.PathLike[str], usual_directory: Path = Path("checkpoints")) -> None:
    """Delete the checkpoints of this model, apart from those of a run that is going on."""
    notes = _notes_of(model)
    _clear(model, usual_directory)
    with suppress(OSError):
        for note in notes.iterdir():
            if _clear(model, Path(os.fsdecode(note.read_bytes()))):
                note.unlink()
        notes.rmdir()


def _clear(model: str | os.PathLike[str], directory: Path) -> bool:
    """Delete the model's stopped runs in one directory, and tell whether none of its runs is left."""
    runs = []
    with suppress(OSError):
        runs = list(directory.glob(f"{run_prefix(model)}*"))
    for run in runs:
        with suppress(OSError), lock(run / ".lock", wait=False):
            shutil.rmtree(run, ignore_errors=True)
    return not any(run.exists() for run in runs)


def _notes_of(model: str | os.PathLike[str]) -> Path:
    return user_state_path("jaxca") / "checkpoints" / _key(Path(model).resolve())


def _key(path: Path) -> str:
    return xxh3_64_hexdigest(os.fsencode(path))
