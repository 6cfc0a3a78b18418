"""Progress bars, notices and metrics files for a running command."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from jaxca import progress
from jaxca.cli.console import err, plain


def _summary(stage: progress.Stage) -> str:
    loss = "" if stage.loss is None else f"loss {stage.loss:.4f}, "
    return f"{loss}{stage.rate:,.0f} {stage.unit}/s on {stage.device()}"


EPOCH_LINES: ContextVar[bool] = ContextVar("epoch_lines", default=True)
"""The demo turns them off: it trains a dozen small models, and its results should not scroll away."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(plain(record.getMessage()), style="yellow" if record.levelno > logging.INFO else None, soft_wrap=True)


class _Display:
    """On a terminal, a bar for the running stage. Everywhere, a line for each finished epoch and long stage."""

    def __init__(self) -> None:
        self._stage: progress.Stage | None = None
        self._epoch: int | None = None
        self._bar: Progress | None = None

    def __call__(self, stage: progress.Stage) -> None:
        self._stage = self._stage or stage
        if stage is not self._stage:  # a part of the stage on show
            return
        if stage.epoch != self._epoch and EPOCH_LINES.get():
            self._epoch = stage.epoch
            err.print(f"{stage.name}, epoch {stage.epoch}: {_summary(stage)}", style="dim", soft_wrap=True)
        if self._bar is None and err.is_terminal and stage.seconds > 0.2:
            columns = TextColumn(stage.name, markup=False), BarColumn(20), TextColumn("{task.description}")
            self._bar = Progress(*columns, TimeElapsedColumn(), console=err, transient=True, redirect_stdout=False)
            self._bar.add_task("", total=stage.total or None)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=stage.done, description=_summary(stage))
        if stage.finished:
            self.close()
            if stage.epoch is None and stage.seconds > 2 and stage.rate > 100:
                err.print(f"{stage.name}: {_summary(stage)}", style="dim", soft_wrap=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._stage = self._epoch = self._bar = None


@contextmanager
def shown() -> Iterator[None]:
    """Show the library's stages and notices on standard error."""
    display, handler = _Display(), _Notices()
    with ExitStack() as stack:
        progress.log.addHandler(handler)
        progress.log.setLevel(logging.INFO)
        progress.log.propagate = False
        stack.callback(setattr, progress.log, "propagate", True)
        stack.callback(progress.log.removeHandler, handler)
        stack.callback(display.close)
        stack.callback(EPOCH_LINES.set, True)
        stack.enter_context(progress.listening(display))
        yield


@contextmanager
def metrics(path: Path | None) -> Iterator[None]:
    """Write a JSON line to `path` as each epoch and each stage ends."""
    if path is None:
        yield
        return
    written = set()
    with path.open("w", encoding="utf-8", buffering=1) as stream:

        def write(stage: progress.Stage) -> None:
            if (stage.epoch or stage.finished) and (stage, stage.epoch) not in written:
                written.add((stage, stage.epoch))
                record = {"stage": stage.name, "epoch": stage.epoch, "loss": stage.loss, "seconds": stage.seconds}
                stream.write(
                    json.dumps(record | {"rate": stage.rate, "unit": stage.unit, "device": stage.device()}) + "\n"
                )

        with progress.listening(write):
            yield
