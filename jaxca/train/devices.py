"""Where the work runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import psutil

from jaxca.config.settings import Device
from jaxca.errors import JaxcaError


@contextmanager
def using(device: Device) -> Iterator[None]:
    """Run the block on this kind of device; `auto` is JAX's own choice."""
    if device == "auto":
        yield
        return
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
    """The device in use, in words."""
    return str(_current().device_kind)


def platform() -> str:
    return str(_current().platform)


def require_memory(needed: int, what: str, remedies: str) -> None:
    """Refuse at the start a job whose tables, `needed` bytes in all, cannot fit."""
    available = (_current().memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total
    if needed > 0.9 * available:
        raise JaxcaError(
            f"{what} need about {needed / 1e9:,.1f} GB, and {name()} has {available / 1e9:,.1f} GB. {remedies}."
        )


def _current() -> jax.Device:
    return jax.config.jax_default_device or jax.local_devices()[0]
