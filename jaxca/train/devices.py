"""Where the work runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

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
    return str((jax.config.jax_default_device or jax.local_devices()[0]).device_kind)
