"""This process's share of a benchmark, and how its cores and GPUs divide among the workers."""

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from jaxca.errors import JaxcaError

MOST_CPU_WORKERS = 4
"""Training a small model keeps about one core busy, so cells gain more from running side by side than from more
cores. On a large machine each worker still gets several."""
WORKER_BYTES = 1 << 30
BYTES_PER_TEXT_BYTE = 40
"""A generous estimate of a worker's memory, which keeps the cells of a large corpus from running side by side."""


@dataclass(frozen=True)
class Place:
    """Where one worker runs."""

    cores: list[int]
    gpu: str | None


def part_of_grid(part: str | None) -> tuple[int, int]:
    """Return this process's number from 0 and the number of parts, from `part` as in "2/4" or from a Slurm array."""
    if part is not None:
        match = re.fullmatch(r"(\d+)/(\d+)", part)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise JaxcaError(f"the part must be like 2/4, for the second of four, not {part!r}.")
        return int(match[1]) - 1, int(match[2])
    if "SLURM_ARRAY_TASK_ID" not in os.environ:
        return 0, 1

    def slurm(name: str, default: int) -> int:
        return int(os.environ.get(f"SLURM_ARRAY_TASK_{name}", default))

    task = slurm("ID", 0)
    first = slurm("MIN", 0)
    step = slurm("STEP", 1)
    count = slurm("COUNT", (slurm("MAX", task) - first) // step + 1)
    last = first + step * (count - 1)
    if slurm("MAX", last) != last or not first <= task <= last:
        raise JaxcaError("the Slurm array's task numbers are not evenly spaced. Use a range such as --array=0-7.")
    return (task - first) // step, count


def places(jobs: int | None, cells: int, text_bytes: int) -> list[Place]:
    """Return a place for each worker. By default there is one for each GPU, or else a few that share the cores."""
    cores = _cores()
    gpus = _gpus()
    if jobs is None and gpus:
        jobs = len(gpus)
    elif jobs is None and importlib.util.find_spec("libtpu"):
        jobs = 1  # only one process can open a TPU
    elif jobs is None:
        room = psutil.virtual_memory().available
        if "SLURM_MEM_PER_NODE" in os.environ:
            room = min(room, int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
        jobs = max(1, min(len(cores), MOST_CPU_WORKERS, room // (WORKER_BYTES + BYTES_PER_TEXT_BYTE * text_bytes)))
    jobs = min(jobs, cells)
    return [Place(cores[job::jobs] or cores, gpus[job % len(gpus)] if gpus else None) for job in range(jobs)]


def hardware() -> dict[str, Any]:
    """Describe what this process runs on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    # Asking would start JAX on a GPU, whose memory a baseline may need.
    devices = sys.modules["jax"].devices() if "jaxca.train" in sys.modules else []
    return {
        "system": platform.platform(),
        "processor": named[1] if named else platform.machine(),
        "cores": len(_cores()),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "accelerators": [device.device_kind for device in devices if device.platform != "cpu"],
        "visible_gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }


def _cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def _gpus() -> list[str]:
    """Return the names by which CUDA knows the GPUs that this process may use. JAX would take hold of them all."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi") or os.environ.get("JAX_PLATFORMS") == "cpu":
        return []
    listed = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return listed.stdout.split() if listed.returncode == 0 else []
