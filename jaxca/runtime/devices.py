"""Where the work runs. JAX loads on the first question about it, which a small job with a trained model never asks."""

import functools
import importlib.util
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from jaxca.config.settings import Device
from jaxca.errors import JaxcaError, log

T = TypeVar("T")
R = TypeVar("R")

THREADS_PER_ACCELERATOR = 3
"""While one thread's lane is on the device, another prepares the next and a third waits to hand its result over."""
GPU_FILES = ("/dev/nvidia0", "/dev/nvidiactl")


@dataclass(frozen=True)
class Devices:
    """The devices of one job: all of a kind, where `auto` is JAX's own choice, or those of a given mesh."""

    kind: Device = "auto"
    given_mesh: Any = None

    @functools.cached_property
    def all(self) -> list[Any]:
        """Those of every process."""
        jax = _jax()
        if self.given_mesh is not None:
            if not isinstance(self.given_mesh, jax.sharding.Mesh):
                raise JaxcaError(f"mesh must be a jax.sharding.Mesh, not {type(self.given_mesh).__name__}.")
            return list(self.given_mesh.devices.flat)
        default = jax.config.jax_default_device  # a device, or the name of a platform
        try:
            return list(jax.devices(getattr(default, "platform", default) if self.kind == "auto" else self.kind))
        except RuntimeError as error:
            extra = {"gpu": "cuda"}.get(self.kind, self.kind)
            raise JaxcaError(
                f"JAX finds no {self.kind} here, only {jax.default_backend()}. If this machine has one, run "
                f'pip install ".[{extra}]" in your jaxca checkout; otherwise leave the device unset.'
            ) from error

    @functools.cached_property
    def local(self) -> list[Any]:
        """Those of this process."""
        index = _jax().process_index()
        local = [device for device in self.all if device.process_index == index]
        if not local:
            raise JaxcaError(f"the mesh has no device of process {index}. Give it devices of every process.")
        return local

    @property
    def platform(self) -> str:
        return str(self.all[0].platform)

    def name(self) -> str:
        """Describe the devices in words."""
        if not self._need_asking():
            return "cpu"
        kind = str(self.all[0].device_kind)
        return kind if len(self.all) == 1 else f"{len(self.all)} × {kind}"

    @property
    def accelerated(self) -> bool:
        """Whether there is more than the one CPU device, on which NumPy is as fast and has nothing to compile."""
        return self._need_asking() and (self.platform != "cpu" or len(self.local) > 1)

    @property
    def batch_factor(self) -> int:
        """How much larger than on a CPU to make the batches whose size changes no result."""
        return 1 if self.platform == "cpu" else 16

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Make JAX put new arrays on these devices, whatever mesh the caller has set. An absent kind is refused."""
        chosen, jax = self.given_mesh is not None or self.kind != "auto", sys.modules.get("jax")
        with ExitStack() as stack:
            if hasattr(jax, "sharding") and not _forked and not _jax().sharding.get_abstract_mesh().empty:
                stack.enter_context(_jax().set_mesh(None))
            if chosen and not (_forked and self.kind == "cpu"):
                stack.enter_context(_jax().default_device(self.local[0]))
            yield

    def in_turn(self, start: Callable[[Any, T], Any], batches: Iterable[T], depth: int = 2) -> Iterator[Any]:
        """Yield `start(device, batch)` for each batch, dealing them to the local devices.

        A few of JAX's asynchronous calls stay in flight, so that the host prepares one while the devices run others.
        """
        running = deque[Any]()
        for device, batch in zip(itertools.cycle(self.local), batches):
            with _jax().default_device(device):
                running.append(start(device, batch))
            if len(running) > depth * len(self.local):
                yield running.popleft()
        yield from running

    def side_by_side(self, work: Callable[[Any, T], R], items: Sequence[T]) -> Generator[R, None, None]:
        """Yield `work(device, item)` for each item in order, from enough threads to keep all cores or devices busy.

        XLA's scatter uses only one core of a CPU, but the calls of several threads run at the same time.
        """
        threads = cores() if self.platform == "cpu" else THREADS_PER_ACCELERATOR * len(self.local)
        devices = itertools.cycle(self.local[:threads])
        if min(threads, len(items)) <= 1:
            yield from map(work, devices, items)
            return
        running = deque[Future[R]]()
        pool = ThreadPoolExecutor(threads)
        try:
            for device, item in zip(devices, items, strict=False):
                running.append(pool.submit(work, device, item))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def warn_of_unused_gpu(self) -> None:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or os.environ.get("JAX_PLATFORMS") == "cpu"
        if self.kind == "auto" and not hidden and any(Path(f).exists() for f in GPU_FILES) and self.platform == "cpu":
            log.warning(
                "This machine has an NVIDIA GPU that JAX cannot use, so training runs on the CPU. In your jaxca "
                'checkout, run: pip install ".[cuda]". Choosing the device cpu silences this.'
            )

    def _need_asking(self) -> bool:
        """Tell whether there may be more than one CPU device, without paying for JAX's import where there cannot."""
        if _forked:
            return False
        asked_for = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
        return "jax" in sys.modules or asked_for or _has_plugins()


class Resident:
    """Arrays that go to each device once. A call gives that device's copy."""

    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays
        self._copies = dict[Any, Any]()
        self._lock = threading.Lock()

    def __call__(self, device: Any) -> Any:
        with self._lock:
            if device not in self._copies:
                self._copies[device] = _jax().device_put(self._arrays, device)
            return self._copies[device]

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, (self._arrays,)


@functools.cache
def compiled(function: Callable[..., T], *static: str) -> Callable[..., T]:
    """Return the `jax.jit` of a function that is written to the array API, and whose module imports no JAX."""
    return _jax().jit(function, static_argnames=static)


def cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def require_jax() -> None:
    """Refuse at once what would otherwise hang: JAX's threads do not survive a fork."""
    if _forked:
        raise JaxcaError(
            "this needs JAX, which cannot run in a process that was forked after its parent had used it. "
            "Start workers with multiprocessing.get_context('spawn')."
        )


def _jax() -> Any:
    require_jax()
    import jax

    return jax


@functools.cache
def _has_plugins() -> bool:
    return any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))


def _note_fork() -> None:
    global _forked
    _forked |= bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))  # JAX has no public way to ask


_forked = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
