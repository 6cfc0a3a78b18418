"""Locks that end with their process, so that a kill never leaves one behind."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def lock(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold the system's lock on a file, which a thread may take more than once. Yields whether it is held.

    It is not held on a file system without locks, such as Lustre as it is often mounted. A marker file would outlive a
    killed process there. Without `wait`, a lock that another holds raises `TimeoutError`.
    """
    import filelock

    file_lock = filelock.FileLock(path, is_singleton=True, fallback_to_soft=False)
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
