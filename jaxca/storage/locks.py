"""Locks that end with their process, so that a kill never leaves one behind."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def lock(path: Path, *, wait: bool = True, reentrant: bool = False) -> Iterator[bool]:
    """Hold the system's lock on a file, and yield whether it is held.

    It is not held on a file system without locks, such as Lustre as it is often mounted. A marker file would outlive a
    killed process there. Without `wait`, a lock that another holds raises `TimeoutError`. A `reentrant` lock
    may be taken again by the thread that holds it.
    """
    import filelock

    file_lock = filelock.FileLock(path, is_singleton=reentrant, fallback_to_soft=False)
    try:
        file_lock.acquire(blocking=wait)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        held = False
    else:
        held = True
    try:
        yield held
    finally:
        if held:
            file_lock.release()
