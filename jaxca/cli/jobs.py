"""What surrounds a long command: its other processes, its checkpoints, and its metrics."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from jaxca.cli import reporting
from jaxca.cli.console import check_outside, err, print_error
from jaxca.errors import JaxcaError

GRACE_SECONDS = 1.0
"""A failed process stays this long, so that its message reaches the others before its connections close."""


@contextmanager
def joined(distributed: bool) -> Iterator[bool]:
    """Join the job's other processes. Yields whether this one leads, and so prints and writes the results."""
    if not distributed:
        yield True
        return
    from jaxca.runtime import processes

    # Gloo, which joins CPU processes, greets on the standard output. Results get a descriptor of their own.
    sys.stdout.flush()
    results = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        processes.join()
    except BaseException:
        os.dup2(results, 1)
        raise
    sys.stdout = os.fdopen(results, "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    err.quiet = not processes.leading()
    finish = processes.watch_for_failure(_end_with)
    try:
        yield processes.leading()
        finish()
    except (KeyboardInterrupt, SystemExit) as stop:
        _exit(int(getattr(stop, "code", 130) or 1))
    except BaseException as error:
        if isinstance(error, JaxcaError | OSError):
            message = f"2 process {processes.index()}: {error}"
        else:
            cause = "most likely because another one of the job has ended"
            message = f"1 process {processes.index()} cannot go on, {cause}: {error!r:.500}. Start it again to resume."
        processes.report_failure(message)
        time.sleep(3 * GRACE_SECONDS)  # the watching thread ends this process, unless the leader is gone
        _end_with(message)


@contextmanager
def training(
    output: Path | None,
    directory: Path,
    every: float,
    device: Any,
    metrics: Path | None = None,
    distributed: bool = False,
) -> Iterator[bool]:
    """Do what `joined` does, with checkpoints that last until the block has saved the model."""
    from jaxca.runtime import processes
    from jaxca.runtime.devices import Devices
    from jaxca.train.checkpoints import checkpointing

    check_outside(output, directory, metrics)
    if not distributed:
        processes.warn_if_unjoined()
    with joined(distributed) as leading, checkpointing(directory, output or "", every):
        Devices(device or "auto").warn_of_unused_gpu()
        with reporting.metrics(metrics if leading else None):
            yield leading


def _end_with(message: str) -> NoReturn:
    """End with a message that starts with the exit status."""
    status, _, text = message.partition(" ")
    err.quiet = False
    print_error(text)
    time.sleep(GRACE_SECONDS)
    _exit(int(status))


def _exit(status: int) -> NoReturn:
    """An orderly exit would wait for the others, which are waiting for this process in a collective."""
    sys.stderr.flush()
    os._exit(status)
