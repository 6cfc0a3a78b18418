"""When a run is saved, where, and what ends it. What is saved is up to each stage.

    DIRECTORY/OUTPUT-KEY/          one run: the key covers its data, settings, seed and output
        STAGE-N/                   the Nth stage of that name, which may hold stages of its own
        STAGE-KEY/                 the finished shards of a stage

Every stage is deterministic, so one that left nothing is computed again. A small, short run writes nothing at all.
"""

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

from jaxca.errors import JaxcaError, log
from jaxca.runtime import processes
from jaxca.shards.workspace import Workspace, key
from jaxca.storage import leftovers
from jaxca.storage.locks import lock

EVERY_SECONDS = 60.0
WORK_PER_SAVE = 10
"""A stage works this many times as long as its last save held it up, however short the interval is."""


@dataclass
class _Session:
    directory: Path
    output: str
    every: float
    started: float = field(default_factory=time.monotonic)
    locks: ExitStack = field(default_factory=ExitStack)
    claimed: set[Path] = field(default_factory=set)
    """The runs' folders that exist and are ours."""
    stop: int = 0
    """The signal that asked the run to end."""
    stepping: int = 0
    """Open stages that will soon come to a point where they can save."""
    resumed: bool = False
    warned: bool = False

    @property
    def is_long(self) -> bool:
        """Whether the run has lasted long enough, with any earlier attempt, that a finished stage should be saved."""
        return self.resumed or time.monotonic() - self.started >= self.every

    def claim(self, folder: Path, notes: dict[str, Any]) -> None:
        """Make a run's folder, with its notes, and lock it."""
        if folder in self.claimed:
            return
        self.directory.mkdir(parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)  # checkpoints hold the user's data
        self.locks.enter_context(lock(folder / ".lock", wait=False))
        self.claimed.add(folder)
        if self.output:
            leftovers.note_checkpoints(self.output, self.directory)
        if not (folder / "notes.json").exists():
            (folder / "notes.new").write_text(json.dumps(notes))
            (folder / "notes.new").replace(folder / "notes.json")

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
        """Whether any process finds the run long. All of them have to ask."""
        return bool(processes.gathered(self.session.is_long).any())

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
                self.session.claim(self.run, self.notes)
            write()
        self.last = time.monotonic()
        self.pause = self.last - started

    @contextmanager
    def tolerating_write_errors(self) -> Iterator[None]:
        """Turn a failed write into one warning, or into an error where other processes depend on it."""
        try:
            yield
        except (OSError, ValueError) as error:  # Orbax's storage layer reports a full disk as a ValueError
            self.cannot_write(error)

    def cannot_write(self, error: BaseException) -> None:
        problem = f"write a checkpoint in {self.session.directory}: {_reason(error)}"
        if processes.count() > 1:  # the others are waiting for this one's part
            raise JaxcaError(f"cannot {problem}. Earlier checkpoints are intact.") from error
        if not self.session.warned:
            log.warning(f"Cannot {problem}. Training goes on, and earlier checkpoints are intact.")
        self.session.warned = True

    @contextmanager
    def inner(self, name: str, stepping: bool) -> Iterator["Slot"]:
        """Open the place of a stage inside this one. A `stepping` stage promises to call `offer` often."""
        session = self.session
        name = leftovers.plain_name(name)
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


class CheckpointWorkspace(Workspace):
    """Finished shards among a run's checkpoints. Small ones are written only once the run is long."""

    def __init__(self, slot: Slot, name: str) -> None:
        super().__init__(slot.folder / name)
        self._slot = slot

    def _keeps_small_results(self) -> bool:
        return self._slot.session.is_long

    def _create_folder(self) -> None:
        if processes.leading():
            self._slot.session.claim(self._slot.run, self._slot.notes)
        super()._create_folder()

    def _cannot_write(self, error: OSError) -> None:
        self._slot.cannot_write(error)


_session: ContextVar[_Session | None] = ContextVar("session", default=None)


@contextmanager
def checkpointing(
    directory: str | os.PathLike[str] = "checkpoints",
    output: str | os.PathLike[str] = "",
    every: float = EVERY_SECONDS,
) -> Iterator[None]:
    """Make the training inside the block resumable: after a kill, running the same block again goes on.

    It is saved `every` so many seconds, and on SIGTERM or Ctrl-C. `output` keeps equal runs apart. A block that
    ends without an error removes its checkpoints and the older ones of its output, so save the model inside it.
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
        stack.enter_context(session.locks)
        try:
            yield
        except BaseException:
            if session.claimed:
                log.warning(f"Stopped. Run the same command again to go on from {directory}.")
            raise
        for folder in session.claimed:
            shutil.rmtree(folder, ignore_errors=True)
        if output and processes.leading():
            leftovers.clear_checkpoints(output, directory)


@contextmanager
def run_slot(identity: Callable[[], list[Any]], **notes: Any) -> Iterator[Slot | None]:
    """Open the run with this `identity` in the enclosing `checkpointing` block; None outside one.

    The slot's `notes` are the given ones, as they were when the run first began.
    """
    session = _session.get()
    if session is None:
        yield None
        return
    folder = session.directory / (leftovers.run_prefix(session.output) + key(*identity()))
    slot = Slot(session, folder, folder, notes)
    exists = os.path.isdir(folder)  # noqa: PTH112 (Path.is_dir raises where the directory cannot be read)
    if exists:
        with suppress(OSError, ValueError):
            slot.notes = notes | json.loads((folder / "notes.json").read_bytes())
    if processes.leading() and (exists or processes.count() > 1):  # processes meet in their finished shards
        session.resumed |= exists
        try:
            session.claim(folder, slot.notes)
        except TimeoutError as error:
            raise JaxcaError(
                f"the same run is already going on: {folder} is locked. Wait for it, or end it."
            ) from error
        except OSError as error:
            slot.cannot_write(error)
    processes.barrier("claimed")
    yield slot


def _reason(error: BaseException) -> str:
    """Say why a write failed, in the system's words. Orbax wraps them in a page of its own."""
    if isinstance(error, JaxcaError) and error.__cause__:
        error = error.__cause__
    code = re.search(r"os_error_code='(\d+)'", str(error))
    if code:
        return os.strerror(int(code[1]))
    return getattr(error, "strerror", None) or str(error)[:300]
