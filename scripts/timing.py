"""Clocks for the benchmarks: whole processes with their peak memory, and calls in this one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Result = dict[str, float]

QUICK_SECONDS = 20
"""What takes less is measured several times."""

# A child inherits its parent's peak memory on Linux, so a small process in between starts it and reports.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def launched(*command: object, folder: Path, compiled: Path | None = None) -> Result:
    """Time one run of `python COMMAND` in `folder`. Without `compiled`, its compilation cache is empty.

    OpenBLAS is left to find the processor's own kernels, for jaxca and for its peers alike.
    """
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    with tempfile.TemporaryDirectory() as empty:
        environment["JAX_COMPILATION_CACHE_DIR"] = str(compiled or empty)
        arguments = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)]
        done = subprocess.run(arguments, env=environment, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return {"seconds": seconds, "gigabytes": peak_bytes / 1e9}


def median(measure: Callable[[], Result], repeats: int = 3) -> Result:
    """Return the median of several measurements if they are short, or else one."""
    results = [measure()]
    if results[0]["seconds"] < QUICK_SECONDS:
        results += [measure() for _ in range(repeats - 1)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def timed(call: Callable[[], object], repeats: int = 3) -> Result:
    """Time a call in this process."""

    def once() -> Result:
        start = time.perf_counter()
        call()
        return {"seconds": time.perf_counter() - start}

    return median(once, repeats)
