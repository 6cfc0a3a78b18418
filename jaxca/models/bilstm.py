"""A bidirectional LSTM layer over short, masked sequences.

Written to the array API, so the same lines run in NumPy, with nothing to compile, and under `jax.jit`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

Pair = Float[Any, "2 batch half"]
"""The forward direction above the backward one, so that one product serves both."""


def sigmoid(x: Float[Any, "*shape"]) -> Float[Any, "*shape"]:
    """Return the logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * x.__array_namespace__().tanh(0.5 * x)


def lstm_cell(gates: Float[Any, "2 batch four_halves"], cell: Pair) -> tuple[Pair, Pair]:
    """Return the next cell and output. The forget gate's +1 makes an untrained cell remember."""
    xp = gates.__array_namespace__()
    admit, forget, candidate, emit = xp.split(gates, 4, axis=-1)
    cell = sigmoid(forget + 1) * cell + sigmoid(admit) * xp.tanh(candidate)
    return cell, sigmoid(emit) * xp.tanh(cell)


def bilstm(
    weights: dict[str, Any], inputs: Float[Any, "steps batch features"], present: Bool[Any, "steps batch"]
) -> tuple[Float[Any, "steps batch units"], Float[Any, "batch units"]]:
    """Return every step's output, and each direction's last, with `units / 2` numbers a direction."""
    xp, recurrent, (steps, batch, features) = inputs.__array_namespace__(), weights["recurrent"], inputs.shape
    # All steps' input projections are one large product, which leaves only the recurrent one to the scan.
    projected = inputs.reshape(steps * batch, features) @ weights["inputs"]["kernel"] + weights["inputs"]["bias"][None]
    forward, backward = xp.split(projected.reshape(steps, batch, -1), 2, axis=-1)

    def step(state: tuple[Pair, Pair], now: tuple[Any, Any]) -> tuple[tuple[Pair, Pair], Pair]:
        gates, real = now
        cell, output = lstm_cell(gates + state[1] @ recurrent, state[0])
        state = xp.where(real, cell, state[0]), xp.where(real, output, state[1])
        return state, state[1]

    start = xp.zeros((2, batch, recurrent.shape[1]), forward.dtype)
    both = xp.stack([forward, backward[::-1]], 1), xp.stack([present, present[::-1]], 1)[..., None]
    (_, last), outputs = _scan(step, (start, start), both)
    return xp.concat([outputs[:, 0], outputs[::-1, 1]], axis=-1), xp.concat([last[0], last[1]], axis=-1)


def _scan(step: Callable[[Any, Any], tuple[Any, Any]], state: Any, inputs: tuple[Any, ...]) -> tuple[Any, Any]:
    """Do what `jax.lax.scan` does, for NumPy's arrays too."""
    if not isinstance(inputs[0], np.ndarray):
        import jax

        return jax.lax.scan(step, state, inputs)
    outputs = []
    for now in zip(*inputs, strict=True):
        state, output = step(state, now)
        outputs.append(output)
    return state, np.stack(outputs)
