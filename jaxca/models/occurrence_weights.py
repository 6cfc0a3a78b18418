"""Small networks that give each occurrence a log weight from its context, and are trained end to end.

Written to the array API, so the lines that JAX trains also run in NumPy, and a query needs no JAX.
"""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxca.data.vectors import unit
from jaxca.models.pooling import PerSlot

Params = dict[str, Any]
Rows = Float[Any, "texts width dim"]
Features = Float[Any, "texts width units"]

UNITS = 48
LARGEST_LOG_WEIGHT = 2.0
_SCALARS = 3


def initial_params(kind: str, size: int, rng: "np.random.Generator") -> Params:
    """Return the parameters of a `cnn` or a `gru` that starts by giving every occurrence the weight 1."""

    def matrix(rows: int, columns: int, deviation: float | None = None) -> np.ndarray:
        return rng.normal(0, deviation or rows**-0.5, (rows, columns)).astype(np.float32)

    if kind == "cnn":
        reader = {"kernels": matrix(3 * UNITS, UNITS)}
    else:
        reader = {"inputs": matrix(UNITS, 3 * UNITS), "recurrent": matrix(UNITS, 3 * UNITS)}
    return reader | {
        "words": matrix(size, UNITS, 0.2),
        "scalars": matrix(_SCALARS, UNITS),
        "local": matrix(UNITS, UNITS),
        "whole": matrix(UNITS, UNITS, 0.5 * UNITS**-0.5),
        "output": np.zeros(UNITS, np.float32),
    }


def log_weights(params: Params, rows: Rows, prior: PerSlot) -> PerSlot:
    """Return each occurrence's log factor on its prior. They average 0 in a text, and a prior of 0 is padding."""
    xp = prior.__array_namespace__()
    raw = hidden_features(params, rows, prior) @ params["output"]
    is_word = prior > 0
    mean = (raw * is_word).sum(1, keepdims=True) / xp.maximum(is_word.sum(1, keepdims=True, dtype=raw.dtype), 1)
    return LARGEST_LOG_WEIGHT * xp.tanh((raw - mean) / LARGEST_LOG_WEIGHT)


def hidden_features(params: Params, rows: Rows, prior: PerSlot) -> Features:
    """Describe each occurrence by its neighbours, and by the maximum of such features over its text."""
    xp = prior.__array_namespace__()
    is_word = (prior > 0)[..., None]
    inputs = _inputs(params, rows, prior) * is_word
    local = (_convolution(params, inputs) if "kernels" in params else _recurrence(params, inputs)) * is_word
    whole = xp.maximum(local.max(1, keepdims=True), 0)
    return xp.maximum(local @ params["local"] + whole @ params["whole"], 0)


def _inputs(params: Params, rows: Rows, prior: PerSlot) -> Features:
    """Describe a word by its direction, its length, its share of the text's sum, and its cosine with that."""
    xp = prior.__array_namespace__()
    total = prior[:, None] @ rows
    lengths = xp.sqrt(xp.vecdot(rows, rows) + 1e-12)
    shares = prior * lengths / xp.sqrt(xp.vecdot(total, total) + 1e-12)
    cosines = (rows @ unit(total).mT)[..., 0] / lengths
    scalars = xp.stack([xp.log(lengths + 0.1), 2 * shares, 2 * cosines], axis=-1)
    return rows @ params["words"] / lengths[..., None] + scalars @ params["scalars"]


def _convolution(params: Params, inputs: Features) -> Features:
    """Apply kernels of width 3."""
    xp = inputs.__array_namespace__()
    padded = xp.pad(inputs, ((0, 0), (1, 1), (0, 0)))
    windows = xp.concatenate([padded[:, :-2], inputs, padded[:, 2:]], axis=-1)
    return xp.maximum(windows @ params["kernels"], 0)


def _recurrence(params: Params, inputs: Features) -> Features:
    """Return the states of a GRU that reads from left to right."""
    xp = inputs.__array_namespace__()
    projected = inputs @ params["inputs"]
    states = [xp.zeros_like(inputs[:, 0])]
    for place in range(inputs.shape[1]):
        state = states[-1]
        own = projected[:, place]
        carried = state @ params["recurrent"]
        gates = (1 + xp.tanh((own[:, : 2 * UNITS] + carried[:, : 2 * UNITS]) / 2)) / 2  # the sigmoid
        update, reset = xp.split(gates, 2, axis=1)
        candidate = xp.tanh(own[:, 2 * UNITS :] + reset * carried[:, 2 * UNITS :])
        states.append(update * state + (1 - update) * candidate)
    return xp.stack(states[1:], axis=1)
