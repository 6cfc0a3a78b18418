"""Running the next-query network: in NumPy, which starts at once, or on an accelerator for many users."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Float32

from jaxca.data.corpus import padded
from jaxca.models.next_query import Logits, NetworkInputs, NetworkWeights, next_query_logits
from jaxca.runtime.devices import Devices, Resident, compiled
from jaxca.topics.timeline import HISTORIES_TOGETHER

Probabilities = tuple[Float32[np.ndarray, "batch topics"], Float32[np.ndarray, "batch buckets"]]

LEAST_ACCELERATED_FORECASTS = 1 << 14


def worth_using(devices: Devices, forecasts: int) -> Devices | None:
    """Return the devices if they would be faster than the host for this many forecasts."""
    return devices if forecasts >= LEAST_ACCELERATED_FORECASTS and devices.accelerated else None


def probabilities(
    weights: NetworkWeights, batches: Iterable[NetworkInputs], devices: Devices | None = None
) -> Probabilities:
    """Return both softmaxes for all batches, computed on `devices` or else on the host."""
    if devices is None:
        logits: Iterable[tuple[int, Logits]] = ((len(b.present), next_query_logits(weights, b)) for b in batches)
    else:
        resident = Resident(weights)

        def start(device: object, batch: NetworkInputs) -> tuple[int, Logits]:
            whole = NetworkInputs(*(padded(part, HISTORIES_TOGETHER) for part in batch))
            return len(batch.present), compiled(exact_logits)(resident(device), whole)

        logits = devices.in_turn(start, batches)
    topics = []
    times = []
    for count, (topic_logits, time_logits) in logits:
        topics.append(_softmax(np.asarray(topic_logits)[:count]))
        times.append(_softmax(np.asarray(time_logits)[:count]))
    return np.concatenate(topics), np.concatenate(times)


def exact_logits(weights: NetworkWeights, inputs: NetworkInputs) -> Logits:
    """Run the network at full precision, so that a user gets the forecast that NumPy gives."""
    import jax

    with jax.default_matmul_precision("highest"):
        return next_query_logits(weights, inputs)


def _softmax(logits: Float[np.ndarray, "batch classes"]) -> Float32[np.ndarray, "batch classes"]:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
