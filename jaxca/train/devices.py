"""Where the work runs. JAX loads on the first question about it, which a small job with a trained model never asks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from jaxca import progress
from jaxca.config.settings import Device
from jaxca.errors import JaxcaError

GPU_FILES = ("/dev/nvidia0", "/dev/nvidiactl")


@contextmanager
def using(device: Device) -> Iterator[None]:
    """Run the block on this kind of device; `auto` is JAX's own choice."""
    if device == "auto":
        yield
        return
    jax = _jax()
    try:
        first = jax.local_devices(backend=device)[0]
    except RuntimeError as error:
        extra = {"gpu": "cuda"}.get(device, device)
        raise JaxcaError(
            f"JAX finds no {device} here, only {jax.default_backend()}. If this machine has one, run "
            f'pip install ".[{extra}]" in your jaxca checkout; otherwise leave the device unset.'
        ) from error
    with jax.default_device(first):
        yield


def name() -> str:
    """The devices in use, in words."""
    kind, count = str(_current().device_kind), _jax().device_count(platform())
    return kind if count == 1 else f"{count} × {kind}"


def platform() -> str:
    return str(_current().platform)


def accelerated() -> bool:
    """Whether there is more than the one CPU device, on which NumPy is as fast and has nothing to compile."""
    return platform() != "cpu" or len(local()) > 1


def batch_factor() -> int:
    """How much larger than on a CPU to make the batches whose size changes no result."""
    return 1 if platform() == "cpu" else 16


def local() -> list[Any]:
    """This process's devices of the kind in use."""
    return _jax().local_devices(backend=platform())


class Resident:
    """Arrays that go to each device once. A call gives the current device's copy."""

    def __init__(self, arrays: Any) -> None:
        self._arrays, self._copies = arrays, dict[Any, Any]()

    def __call__(self) -> Any:
        if (device := _current()) not in self._copies:
            self._copies[device] = _jax().device_put(self._arrays, device)
        return self._copies[device]

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, (self._arrays,)


def warn_of_unused_gpu() -> None:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or os.environ.get("JAX_PLATFORMS") == "cpu"
    if platform() == "cpu" and not hidden and any(Path(file).exists() for file in GPU_FILES):
        progress.log.warning(
            "This machine has an NVIDIA GPU that JAX cannot use, so training runs on the CPU. In your jaxca checkout, "
            'run: pip install ".[cuda]". Choosing the device cpu silences this.'
        )


def require_memory(sharded: int, what: str, remedies: str, on_host: int = 0) -> None:
    """Refuse at the start a job that cannot fit. The devices share `sharded` bytes; each process holds `on_host`."""
    limit = (_current().memory_stats() or {}).get("bytes_limit")
    if limit:
        needs = [(sharded / _jax().device_count(platform()), limit, f"each {_current().device_kind}")]
    else:  # CPU devices have no memory of their own
        needs, on_host = [], on_host + sharded // _jax().process_count()
    for needed, available, where in [*needs, (on_host, _host_memory(), "this machine")]:
        if needed > 0.9 * available:
            raise JaxcaError(
                f"{what} need about {needed / 1e9:,.1f} GB on {where}, which has {available / 1e9:,.1f} GB. {remedies}."
            )


def _host_memory() -> int:
    """A container's limit counts, because the system kills what exceeds it."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(total)


def _current() -> Any:
    return _jax().config.jax_default_device or _jax().local_devices()[0]


def _jax() -> Any:
    import jax

    return jax
