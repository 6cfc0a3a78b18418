"""How long jobs report on themselves. The library only emits; whoever listens decides what to show."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

Listener = Callable[["Stage"], object]


@dataclass(eq=False)
class Stage:
    """The live state of one stage of a job. A callback receives it at every change."""

    name: str
    total: int
    unit: str
    device: Callable[[], str]
    """Names the device. It is asked only for what is shown, since asking starts JAX."""
    listeners: tuple[Listener, ...] = field(repr=False)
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
        for listener in self.listeners:
            listener(self)

    def end_epoch(self, epoch: int, loss: float) -> None:
        self.epoch, self.loss = epoch, loss
        self.advance(0)


@dataclass(frozen=True)
class Progress:
    """Those who follow one job. An estimator makes it once, and passes it down."""

    listeners: tuple[Listener, ...] = ()

    @classmethod
    def current(cls, callback: Listener | None = None) -> "Progress":
        """Collect the listeners of the enclosing `listening` blocks, and the caller's own."""
        return cls((*_listeners.get(), *([callback] if callback else [])))

    @contextmanager
    def stage(
        self, name: str, total: int, unit: str = "tokens", device: Callable[[], str] = lambda: "cpu"
    ) -> Iterator[Stage]:
        """Report a stage of at most `total` units; one that converges may finish sooner."""
        current = Stage(name, total, unit, device, self.listeners)
        current.advance(0)
        yield current
        current.finished = True
        current.advance(0)


_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` at every change of every job that starts inside the block."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)
