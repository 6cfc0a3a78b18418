"""When a run is saved, where, and what ends it. What is saved is up to each stage.

    DIRECTORY/OUTPUT-KEY/          one run: the key covers its data, settings, seed and output
        STAGE-N/                   the Nth stage of that name, which may hold stages of its own

Every stage is deterministic, so one that left nothing is computed again. A short run writes nothing at all.
"""

import hashlib
import json
import os
import re
import shutil
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from jaxca.data.spool import pieces
from jaxca.errors import JaxcaError, log
from jaxca.runtime import processes

EVERY_SECONDS = 60.0
WORK_PER_SAVE = 10
"""A stage works this many times as long as its last save held it up, however short the interval is."""


def key(*parts: Any) -> str:
    """Return a short name for arrays and JSON-ready values."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            for piece in pieces(part):
                digest.update(np.ascontiguousarray(piece).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:20]


@dataclass
class _Session:
    directory: Path
    output: str
    every: float
    started: float = field(default_factory=time.monotonic)
    locks: dict[Path, filelock.BaseFileLock] = field(default_factory=dict)
    """The runs' folders that exist and are ours."""
    stop: int = 0
    """The signal that asked the run to end."""
    stepping: int = 0
    """Open stages that will soon come to a point where they can save."""
    warned: bool = False

    def claim(self, folder: Path) -> None:
        if folder not in self.locks:
            self.directory.mkdir(parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)  # checkpoints hold the user's data
            lock = filelock.FileLock(folder / ".lock")  # the system's lock, which dies with the process
            lock.acquire(blocking=False)
            self.locks[folder] = lock

    def unlock(self) -> None:
        for lock in self.locks.values():
            lock.release()

    def on_signal(self, number: int, _: Any) -> None:
        at_once = self.stop or not self.stepping
        self.stop = number
        if at_once:
            self.end()

    def end(self) -> None:
        raise KeyboardInterrupt if self.stop == signal.SIGINT else SystemExit(128 + self.stop)


@dataclass
class Slot:
    """One stage's place in a run."""

    session: _Session
    run: Path
    folder: Path
    notes: dict[str, Any]
    """The run's choices that depend on the device."""
    last: float = field(default_factory=time.monotonic)
    pause: float = 0.0
    names: Counter[str] = field(default_factory=Counter)

    @property
    def worth_keeping(self) -> bool:
        """Whether the run has become long, or is a resumed one, so that a finished stage should be saved."""
        session = self.session
        long = self.run in session.locks or time.monotonic() - session.started >= session.every
        return bool(processes.gathered(long).any())

    @property
    def outermost(self) -> bool:
        return self.folder.parent == self.run

    def offer(self, write: Callable[[], None]) -> None:
        """Save if it is time to, and end the run if a signal asked. Call it wherever the stage could go on from."""
        session = self.session
        waited = time.monotonic() - self.last
        due = waited >= max(session.every, WORK_PER_SAVE * self.pause) or not session.every
        stop, due = processes.gathered([session.stop, due]).max(0).tolist()
        if stop or due:
            self.save(write)
        if stop:
            session.stop = stop
            session.end()

    def save(self, write: Callable[[], None]) -> None:
        """Write a checkpoint. One that cannot be written costs neither the run nor the checkpoint before it."""
        started = time.monotonic()
        with self.tolerating_write_errors():
            if processes.leading():
                self.session.claim(self.run)
                if not (notes := self.run / "notes.json").exists():
                    notes.with_suffix(".new").write_text(json.dumps(self.notes))
                    notes.with_suffix(".new").replace(notes)
            write()
        self.last = time.monotonic()
        self.pause = self.last - started

    @contextmanager
    def tolerating_write_errors(self) -> Iterator[None]:
        """Turn a failed write into one warning, or into an error where other processes depend on it."""
        try:
            yield
        except (OSError, ValueError) as error:  # Orbax's storage layer reports a full disk as a ValueError
            problem = f"write a checkpoint in {self.session.directory}: {_reason(error)}"
            if processes.count() > 1:  # the others are waiting for this one's part
                raise JaxcaError(f"cannot {problem}. Earlier checkpoints are intact.") from error
            if not self.session.warned:
                log.warning(f"Cannot {problem}. Training goes on, and earlier checkpoints are intact.")
            self.session.warned = True

    @contextmanager
    def inner(self, name: str, stepping: bool) -> Iterator["Slot"]:
        """Open the place of a stage inside this one. A `stepping` stage promises to call `offer` often."""
        session, name = self.session, _plain(name)
        slot = Slot(session, self.run, self.folder / f"{name}-{self.names[name]}", self.notes)
        self.names[name] += 1
        session.stepping += stepping
        try:
            yield slot
        finally:
            session.stepping -= stepping
        if session.stop and not session.stepping:
            session.end()

    def drop_inner(self) -> None:
        """Remove the stages inside this one, once its own checkpoint covers them."""
        for folder in self.folder.glob("*-[0-9]*"):
            shutil.rmtree(folder, ignore_errors=True)


_session: ContextVar[_Session | None] = ContextVar("session", default=None)


@contextmanager
def checkpointing(
    directory: str | os.PathLike[str] = "checkpoints",
    output: str | os.PathLike[str] = "",
    every: float = EVERY_SECONDS,
) -> Iterator[None]:
    """Make the training inside the block resumable: after a kill, running the same block again goes on.

    It is saved `every` so many seconds, and on SIGTERM or Ctrl-C. `output` keeps equal runs apart. A block that
    ends without an error removes its checkpoints, so save the model inside it.
    """
    if not every >= 0:
        raise JaxcaError(f"the time between checkpoints must be 0 or more seconds, not {every}.")
    directory, output = Path(directory).resolve(), output and Path(output).resolve()
    if output and directory.is_relative_to(output):
        raise JaxcaError(f"checkpoints cannot go inside the output {output}. Choose another --checkpoint-dir.")
    session = _Session(directory, str(output), every)
    with ExitStack() as stack:
        stack.callback(_session.reset, _session.set(session))
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, session.on_signal))
        stack.callback(session.unlock)
        try:
            yield
        except BaseException:
            if session.locks:
                log.warning(f"Stopped. Run the same command again to go on from {directory}.")
            raise
        for folder in session.locks:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def run_slot(identity: Callable[[], list[Any]], **notes: Any) -> Iterator[Slot | None]:
    """Open the run with this `identity` in the enclosing `checkpointing` block; None outside one.

    The slot's `notes` are the given ones, as they were when the run first began.
    """
    session = _session.get()
    if session is None:
        yield None
        return
    folder = session.directory / f"{_plain(Path(session.output).name or 'run')}-{key(session.output, *identity())}"
    if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where the directory cannot be read)
        with suppress(OSError, ValueError):
            notes = notes | json.loads((folder / "notes.json").read_bytes())
        try:
            if processes.leading():
                session.claim(folder)
        except filelock.Timeout as error:
            raise JaxcaError(
                f"the same run is already going on: {folder} is locked. Wait for it, or end it."
            ) from error
    yield Slot(session, folder, folder, notes)


def _reason(error: BaseException) -> str:
    """Say why a write failed, in the system's words. Orbax wraps them in a page of its own."""
    error = error.__cause__ or error if isinstance(error, JaxcaError) else error
    code = re.search(r"os_error_code='(\d+)'", str(error))
    return os.strerror(int(code[1])) if code else getattr(error, "strerror", None) or str(error)[:300]


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-") or "run"
