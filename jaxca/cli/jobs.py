"""What surrounds a long command: its other processes, its checkpoints, and its metrics file."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxca.cli import reporting
from jaxca.cli.console import check_outside, err, plain
from jaxca.errors import JaxcaError
from jaxca.progress import log


@contextmanager
def joined(distributed: bool, device: str | None) -> Iterator[bool]:
    """Yields whether this process leads, and so writes the results."""
    from jaxca.train import devices, processes

    processes.join() if distributed else processes.warn_if_unjoined()
    if device in (None, "auto"):
        devices.warn_of_unused_gpu()
    try:
        yield processes.leading()
    except BaseException as error:
        if processes.count() == 1:
            raise
        # An orderly exit would wait for the others, which are waiting for this process in a collective.
        status = _report(error)
        sys.stderr.flush()
        os._exit(status)


@contextmanager
def training(
    output: Path | None,
    directory: Path,
    every: float,
    device: str | None,
    metrics: Path | None = None,
    distributed: bool = False,
) -> Iterator[bool]:
    """`joined`, with checkpoints that last until the block has saved the model."""
    from jaxca.train.checkpoints import checkpointing

    check_outside(output, directory, metrics)
    with (
        joined(distributed, device) as leading,
        checkpointing(directory, output or "", every),
        reporting.metrics(metrics if leading else None),
    ):
        yield leading


def _report(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return int(getattr(error, "code", 130) or 1)
    if isinstance(error, JaxcaError | OSError):
        err.print(f"error: {plain(error)}", soft_wrap=True)
        return 2
    log.error(
        f"error: this process cannot go on, most likely because another one of the job has ended: "
        f"{type(error).__name__}: {str(error)[:500]}. Start the job again to resume it."
    )
    return 1
