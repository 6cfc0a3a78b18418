"""Progress bars, notices and metrics files for a running command."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from jaxca.cli.console import TENSORBOARD, err, with_flags
from jaxca.data.urls import uploading
from jaxca.errors import import_extra, log
from jaxca.runtime import progress


def _summary(stage: progress.Stage) -> str:
    loss = "" if stage.loss is None else f"loss {stage.loss:.4f}, "
    return f"{loss}{stage.rate:,.0f} {stage.unit}/s on {stage.device()}"


EPOCH_LINES: ContextVar[bool] = ContextVar("epoch_lines", default=True)
"""The demo turns them off: its results should not scroll away."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(
            with_flags(record.getMessage()), style="yellow" if record.levelno > logging.INFO else None, soft_wrap=True
        )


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
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
        stack.callback(setattr, log, "propagate", True)
        stack.callback(log.removeHandler, handler)
        stack.callback(display.close)
        stack.callback(EPOCH_LINES.set, True)
        stack.enter_context(progress.listening(display))
        yield


@contextmanager
def metrics(path: Path | None) -> Iterator[None]:
    """Write a JSON line to `path`, or events to `tensorboard:FOLDER`, as each epoch and each stage ends."""
    if path is None:
        yield
        return
    written, folder = set(), str(path).removeprefix(TENSORBOARD)
    with _tensorboard(folder) if folder != str(path) else _json_lines(path) as write:

        def listen(stage: progress.Stage) -> None:
            if (stage.epoch or stage.finished) and (stage, stage.epoch) not in written:
                written.add((stage, stage.epoch))
                record = {"stage": stage.name, "epoch": stage.epoch, "loss": stage.loss, "seconds": stage.seconds}
                write(record | {"rate": stage.rate, "unit": stage.unit, "device": stage.device()})

        with progress.listening(listen):
            yield


@contextmanager
def _json_lines(path: Path) -> Iterator[Callable[[dict[str, Any]], object]]:
    with uploading(path) as file, file.open("w", encoding="utf-8", buffering=1) as stream:
        yield lambda record: stream.write(json.dumps(record) + "\n")


@contextmanager
def _tensorboard(folder: str) -> Iterator[Callable[[dict[str, Any]], object]]:
    def write(record: dict[str, Any]) -> None:
        for name in (name for name in ("loss", "rate", "seconds") if record[name] is not None):
            writer.add_scalar(f"{record['stage']}/{name}", record[name], record["epoch"] or 0)
        writer.flush()

    with import_extra("tensorboardX", "tensorboard").SummaryWriter(folder) as writer:
        yield write
