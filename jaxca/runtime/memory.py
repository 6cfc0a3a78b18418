"""The host's memory: refusing a job that cannot fit, and reusing what a job frees."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from jaxca.errors import JaxcaError
from jaxca.runtime.devices import Devices

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MALLOC_OPTIONS = {"M_TRIM_THRESHOLD": (-1, 1 << 27), "M_TOP_PAD": (-2, 1 << 26), "M_MMAP_THRESHOLD": (-3, 1 << 25)}
"""The number of each option of glibc's `mallopt`, and its value in bytes."""


def require_memory(devices: Devices, on_device: int, what: str, remedies: str, on_host: int = 0) -> None:
    """Check that each device can hold `on_device` bytes, and each process `on_host`."""
    device = devices.local[0]
    needs = [(on_host, host_memory(), "this machine")]
    device_memory = (device.memory_stats() or {}).get("bytes_limit")  # a CPU device has none of its own
    if device_memory:
        needs.insert(0, (on_device, device_memory, f"each {device.device_kind}"))
    for needed, available, where in needs:
        if needed > 0.9 * available:
            raise JaxcaError(
                f"{what} need about {needed / 1e9:,.1f} GB on {where}, which has {available / 1e9:,.1f} GB. {remedies}."
            )


@cache
def reuse_freed_memory() -> None:
    """Make glibc keep some of the memory that this process frees.

    XLA frees a network's scratch space after each call. Faulting it in again can take as long as the call itself.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in _MALLOC_OPTIONS.values():
            ctypes.CDLL(None).mallopt(option, value)


def host_memory() -> int:
    """Return the bytes that this process may use. A container's or a Slurm job's limit counts."""
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Yield the limit of this process's group and of each above it, in either version of cgroups."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    name = "memory.limit_in_bytes" if controllers else "memory.max"
                    yield int((CGROUPS / controllers / folder / name).read_text())
