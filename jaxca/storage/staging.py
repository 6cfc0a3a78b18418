"""Writing an output whole or not at all, and leaving no copy of it behind."""

import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxca.errors import JaxcaError
from jaxca.storage.locks import lock

_PREFIX = ".jaxca-"
_IDLE_SECONDS = 86_400
"""Where there are no locks, a folder counts as abandoned when nothing in it has changed for this long."""


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield a private folder in `parent` that vanishes afterwards, and remove those that killed processes left."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
    # The lock dies with its process, which is how a later run tells an abandoned folder from one in use.
    try:
        with lock(_lock_file(folder)):
            folder.mkdir(0o700)
            yield folder
    finally:
        _remove(folder)


def remove_abandoned(parent: Path) -> None:
    """Remove the staging folders in `parent` whose processes have ended."""
    for folder in parent.glob(f"{_PREFIX}*"):
        if folder.suffix:
            continue
        with suppress(OSError):  # in use, or another user's
            with lock(_lock_file(folder), wait=False) as held:
                abandoned = held or _is_idle(folder)
            if abandoned:
                _remove(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which takes the place and the mode of `path` on success."""
    target = path.resolve()
    try:
        with staging_folder(target.parent) as folder:
            partial = folder / path.name.lower()
            yield partial
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            partial.replace(target)
    except PermissionError as error:
        if _PREFIX not in str(error.filename):
            raise
        raise JaxcaError(f"cannot write {path}: {error.strerror}.") from error


def _lock_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def _is_idle(folder: Path) -> bool:
    last_change = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
    return time.time() - last_change > _IDLE_SECONDS


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        _lock_file(folder).unlink()
