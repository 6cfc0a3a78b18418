"""Several processes as one job. Every process runs the same program. A process that is alone imports no JAX here."""

import io
import itertools
import os
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxca.data.corpus import bucket, padded
from jaxca.errors import JaxcaError, log

Arrays = tuple[np.ndarray, ...]

_ADDRESS, _COUNT, _INDEX = "JAX_COORDINATOR_ADDRESS", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID"
HEARTBEAT_SECONDS = 60
SHORT_MESSAGE_BYTES = 1 << 15
"""Up to this size, a message goes through the coordinator, which takes less time than setting up a collective."""
_LONGEST_WAIT_MS = 20 * 86_400_000
_VERDICT = "jaxca/verdict"
"""The key under which the first process to fail leaves its message. It is empty after a success."""
_meetings = itertools.count()
"""Numbers the times at which all processes meet, which they do in the same order."""


def join() -> None:
    """Join the job that three variables describe, or else the Slurm, MPI, Kubernetes or TPU pod job that JAX finds."""
    import jax

    options: dict[str, Any] = {}
    if _COUNT in os.environ or _INDEX in os.environ:
        address, count, index = (os.environ.get(name, "") for name in (_ADDRESS, _COUNT, _INDEX))
        if not (address.rpartition(":")[2].isdecimal() and ":" in address and count.isdecimal() and index.isdecimal()):
            raise JaxcaError(f"--distributed needs {_ADDRESS} as HOST:PORT, and {_COUNT} and {_INDEX} as numbers.")
        options = {
            "coordinator_address": address,
            # JAX's own default listens on every interface.
            "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
            "num_processes": int(count),
            "process_id": int(index),
            "cluster_detection_method": "deactivate",
        }
    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM, which checkpoints handle
    try:
        jax.distributed.initialize(heartbeat_timeout_seconds=HEARTBEAT_SECONDS, **options)
    except (ValueError, RuntimeError) as error:
        raise JaxcaError(
            f"--distributed could not join a job: {error} Start the command with srun or on a TPU pod, "
            f"or set {_ADDRESS}, {_COUNT} and {_INDEX}."
        ) from error
    # Processes with different compilation caches compile different programs, and may wait for each other forever.
    cache = jax.config.values["jax_compilation_cache_dir"]
    if cache and "://" not in cache and not all_share(Path(cache)):
        jax.config.update("jax_enable_compilation_cache", False)


def all_share(folder: Path) -> bool:
    """Tell whether every process sees a file that the first one puts in this folder."""
    probe = folder / from_leader("probe", f".probe-{uuid.uuid4().hex}")
    if leading():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            probe.touch()
    barrier("probe")
    seen = os.path.exists(probe)  # noqa: PTH110 (Path.exists raises where the folder cannot be read)
    all_see = bool(gathered(seen).all())
    if leading() and seen:
        probe.unlink()
    return all_see


def watch_for_failure(end: Callable[[str], None]) -> Callable[[], None]:
    """Call `end(message)` from a thread once any process has failed, even while this one waits in a collective.

    Returns the function with which a successful process finishes: it waits for all, however long the leader saves.
    """
    import jax

    def watch() -> None:
        with suppress(jax.errors.JaxRuntimeError):  # the leader is gone, which JAX reports itself
            if message := _client().blocking_key_value_get(_VERDICT, _LONGEST_WAIT_MS).strip():
                end(message)

    def finish() -> None:
        barrier("finished")
        report_failure(" ")
        watcher.join()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    return finish


def report_failure(message: str) -> None:
    """Tell every process, this one too, why the job ends. Only the first message counts."""
    import jax

    with suppress(jax.errors.JaxRuntimeError):
        _client().key_value_set(_VERDICT, message)


def barrier(name: str) -> None:
    """Wait until every process has come here. Unlike a collective, this has no time limit of its own."""
    if count() > 1:
        _client().wait_at_barrier(f"jaxca/{name}/{next(_meetings)}", _LONGEST_WAIT_MS)


def from_leader(name: str, text: str) -> str:
    """Return the leader's `text` in every process."""
    if count() == 1:
        return text
    key = f"jaxca/{name}/{next(_meetings)}"
    if leading():
        _client().key_value_set(key, text)
    return str(_client().blocking_key_value_get(key, _LONGEST_WAIT_MS))


def _client() -> Any:
    from jax._src.distributed import global_state  # JAX offers its coordination service under no public name

    return global_state.client


def warn_if_unjoined() -> None:
    tasks = os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS", "")
    if tasks.isdecimal() and int(tasks) > 1:
        log.warning(
            f"This Slurm job has {tasks} tasks, and each one that runs this command will train the whole model "
            "by itself. Add --distributed, and start it with srun, to have them share the work."
        )


def count() -> int:
    """Return the number of processes in the job."""
    return sys.modules["jax"].process_count() if _joined() else 1


def index() -> int:
    """Return this process's number, from 0."""
    return sys.modules["jax"].process_index() if _joined() else 0


def leading() -> bool:
    """Tell whether this is the process that writes results."""
    return index() == 0


def _joined() -> bool:
    distributed = getattr(sys.modules.get("jax"), "distributed", None)
    return distributed is not None and distributed.is_initialized()


def gathered(values: Any) -> np.ndarray:
    """Return every process's `values`, along a new first axis. A decision that all must share is taken from this."""
    return np.stack([theirs for (theirs,) in exchange(np.asarray(values))])


def exchange(*arrays: np.ndarray) -> list[Arrays]:
    """Return every process's arrays, in the order of the processes. Their sizes may differ, and 64 bits stay 64.

    This waits for a slow process without limit. So a collective that follows it is safe from Gloo's 30 seconds.
    """
    if count() == 1:
        return [arrays]
    buffer = io.BytesIO()
    np.savez(buffer, *arrays)
    message = buffer.getvalue()
    short = message if len(message) <= SHORT_MESSAGE_BYTES else b""
    posted = _through_coordinator(len(message).to_bytes(8, "little") + short)
    sizes = [int.from_bytes(one[:8], "little") for one in posted]
    messages = [one[8:] for one in posted]
    if max(sizes) > SHORT_MESSAGE_BYTES:
        from jax.experimental.multihost_utils import process_allgather

        received = process_allgather(padded(np.frombuffer(message, np.uint8), bucket(max(sizes), 1 << 20)))
        messages = [data[:size].tobytes() for data, size in zip(received, sizes, strict=True)]
    return [tuple(np.load(io.BytesIO(one)).values()) for one in messages]


def summed_over_processes(values: np.ndarray) -> np.ndarray:
    """Add up every process's values."""
    return gathered(values).sum(0)


def _through_coordinator(message: bytes) -> list[bytes]:
    """Post a short message, and return those of all processes."""
    folder = f"jaxca/messages/{next(_meetings)}/"
    own_key = f"{folder}{index():08}"
    _client().key_value_set_bytes(own_key, message)
    barrier("posted")
    posted = sorted(_client().key_value_dir_get_bytes(folder))
    barrier("collected")
    _client().key_value_delete(own_key)
    return [theirs for _, theirs in posted]
