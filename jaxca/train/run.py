"""What a training job passes down to every stage: its devices, its listeners and its place for checkpoints."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress, Stage
from jaxca.shards.workspace import Workspace
from jaxca.train.checkpoints import CheckpointWorkspace, Slot, run_slot

History = list[dict[str, Any]]
"""A record for each epoch of each stage."""


@dataclass(frozen=True)
class Run:
    devices: Devices = field(default_factory=Devices)
    progress: Progress = field(default_factory=Progress)
    slot: Slot | None = None
    """Where the current stage keeps its checkpoints, if any are wanted."""
    history: History = field(default_factory=list)
    """Shared by all stages, which append to it."""

    @contextmanager
    def resumable(self, identity: Callable[[], list[Any]]) -> Iterator["Run"]:
        """Give the run the checkpoints of any earlier one with this `identity`, inside `jaxca.checkpointing`."""
        with run_slot(identity, platform=self.devices.platform) as slot:
            yield dataclasses.replace(self, slot=slot)

    @property
    def first_platform(self) -> str:
        """The kind of device on which the run began. It keeps that kind's batch sizes when it goes on elsewhere."""
        return self.slot.notes["platform"] if self.slot else self.devices.platform

    @contextmanager
    def inner(self, name: str, stepping: bool = False) -> Iterator["Run"]:
        """Enter a stage that has checkpoints of its own. A `stepping` one promises to call `slot.offer` often."""
        if self.slot is None:
            yield self
            return
        with self.slot.inner(name, stepping) as slot:
            yield dataclasses.replace(self, slot=slot)

    def workspace(self, name: str, cache: Path | None = None) -> Workspace:
        """Return the place of a stage's finished shards: in the `cache` for other runs, or else among checkpoints.

        The name has to cover all that decides them: for a checkpoint, all that the run's identity does not.
        """
        if cache is not None:
            return Workspace(cache / name)
        return CheckpointWorkspace(self.slot, name) if self.slot else Workspace()

    def reporting(self, name: str, total: int, unit: str = "tokens") -> AbstractContextManager[Stage]:
        """Report the progress of a stage that runs on the devices."""
        return self.progress.stage(name, total, unit, self.devices.name)
