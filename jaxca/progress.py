"""How long jobs report on themselves. The library only emits; whoever listens decides what to show."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

log = logging.getLogger("jaxca")
"""Notices: `warning` for what a user must see, `info` for what only the command line prints."""


@dataclass(eq=False)
class Stage:
    """The live state of one stage of a job."""

    name: str
    total: int
    unit: str
    device: Callable[[], str]
    """Names the device. It is asked only for what is shown, since asking starts JAX."""
    done: int = 0
    epoch: int | None = None
    loss: float | None = None
    finished: bool = False
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def rate(self) -> float:
        return self.done / max(self.seconds, 1e-9)

    def advance(self, amount: int) -> None:
        self.done += amount
        for listener in _listeners.get():
            listener(self)

    def end_epoch(self, epoch: int, loss: float) -> None:
        self.epoch, self.loss = epoch, loss
        self.advance(0)


_listeners: ContextVar[tuple[Callable[[Stage], None], ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Callable[[Stage], None]) -> Iterator[None]:
    """Call `listener` at every change of every stage that runs inside the block."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def stage(name: str, total: int, unit: str = "tokens", device: Callable[[], str] = lambda: "cpu") -> Iterator[Stage]:
    """Report a stage of at most `total` units; one that converges may finish sooner."""
    current = Stage(name, total, unit, device)
    current.advance(0)
    yield current
    current.finished = True
    current.advance(0)
