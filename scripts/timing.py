"""Clocks for the benchmarks: whole processes with their peak memory, and calls in this one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

Result = dict[str, float | None]

QUICK_SECONDS = 6
"""What takes less is measured three times."""

# A child inherits its parent's peak memory on Linux, so a small process in between starts it and reports.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.stdout.write(done.stdout.decode())
"""


def launched(*command: object, compiled: str | None = None, cwd: str | None = None) -> tuple[Result, str]:
    """One run of `python COMMAND`, and what it printed. Without `compiled`, its compilation cache is empty.

    OpenBLAS is left to find the processor's own kernels, for jaxca and for its peers alike.
    """
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)],
            env={name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
            | {"JAX_COMPILATION_CACHE_DIR": compiled or empty},
            cwd=cwd,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise SystemExit(done.stderr)
    figures, _, output = done.stdout.partition("\n")
    seconds, peak = map(float, figures.split())
    return {"seconds": seconds, "gigabytes": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)}, output


def median(measure: Callable[[], Result], repeats: int = 3) -> Result:
    results = [measure()]
    if results[0]["seconds"] < QUICK_SECONDS:
        results += [measure() for _ in range(repeats - 1)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def process(*command: object, compiled: str | None = None, before: Callable[[], object] = list) -> Result:
    """`before` restores what the command changes."""
    return median(lambda: (before(), launched(*command, compiled=compiled)[0])[1])


def timed(call: Callable[[], object], repeats: int = 3, scale: float = 1.0) -> Result:
    def once() -> Result:
        start = time.perf_counter()
        call()
        return {"seconds": time.perf_counter() - start}

    return {"seconds": median(once, repeats)["seconds"] * scale}
