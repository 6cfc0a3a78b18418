"""Writing an output whole or not at all, and leaving no copy of it behind."""

import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from jaxca.errors import JaxcaError

_PREFIX = ".jaxca-"


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield a private folder in `parent` that vanishes afterwards, and remove those that killed processes left."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
    # The system's lock dies with its process, which is how a later run tells an abandoned folder from one in use.
    with _owning(folder, blocking=True):
        folder.mkdir(0o700)
        yield folder


def remove_abandoned(parent: Path) -> None:
    for name in {path.name.removesuffix(".lock") for path in parent.glob(f"{_PREFIX}*")}:
        with suppress(OSError), _owning(parent / name, blocking=False):
            pass


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which takes the place and the mode of `path` on success."""
    target = path.resolve()
    try:
        with staging_folder(target.parent) as folder:
            yield (partial := folder / path.name.lower())
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            partial.replace(target)
    except PermissionError as error:
        if _PREFIX not in str(error.filename):
            raise
        raise JaxcaError(f"cannot write {path}: {error.strerror}.") from error


@contextmanager
def _owning(folder: Path, blocking: bool) -> Iterator[None]:
    lock = folder.with_name(f"{folder.name}.lock")
    held = filelock.FileLock(lock).acquire(blocking=blocking)
    try:
        with held:
            try:
                yield
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            lock.unlink()
