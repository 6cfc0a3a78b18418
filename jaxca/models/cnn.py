"""The convolutional regressor: kernels of several widths, a global max-pool, and a dense layer.

A *tap* is one word's contribution to one bank of kernels at one offset. Taps are computed once for each distinct
word; a window's pre-activation is a sum of taps, and a substitution swaps one term of that sum.
"""

from functools import reduce
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxca.models.regressor import Regressor, Substituted, Substitutes, Texts, owners_of, take

LOWEST = -jnp.inf


class Windows(NamedTuple):
    """Every window that overlaps a text, in order of its last position. Each text has `length + reach` rows."""

    taps: Int[Array, "offsets rows banks"]
    """The tap of the word `offset` places before the window's end, or a zero tap outside the text or the kernel."""
    owners: Int[Array, " rows"]
    activations: Float[Array, "rows features"]
    top: Float[Array, "texts features"]
    best: Int[Array, "texts features"]
    """The row at which `top` is reached."""


class CNN(Regressor):
    """The paper's convolutional regressor. A *bank* is the kernels of one width."""

    widths: tuple[int, ...] = (3, 4, 5, 6, 7, 8)
    kernels: int = 128

    def setup(self) -> None:
        features = len(self.widths) * self.kernels
        self.filters = self.matrix("filters", self.size, sum(self.widths) * self.kernels, self.size * max(self.widths))
        self.filter_bias = self.param("filter_bias", nn.initializers.zeros, (1, features), jnp.float32)
        self.dense = self.matrix("dense", features, self.size)
        self.dense_bias = self.param("dense_bias", nn.initializers.zeros, (1, self.size), jnp.float32)

    def __call__(self, texts: Texts, key: Array | None = None) -> Float[Array, "texts out"]:
        texts = jax.tree.map(jnp.asarray, texts)
        taps = self._taps(texts.vectors)
        windows = self._windows(jax.lax.stop_gradient(taps), texts)
        # Only each kernel's best window has a gradient, so that one alone is differentiated.
        banks, kernels = np.divmod(np.arange(windows.best.shape[1]), self.kernels)
        by_window = windows.taps.reshape(len(windows.taps), -1).T
        chosen = take(by_window, windows.best * len(self.widths) + banks[None])
        pooled = take(taps.ravel(), chosen * self.kernels + kernels[None, :, None]).sum(-1)
        return self._head(self._features(jnp.where(texts.lengths[:, None] > 0, pooled, LOWEST)))

    def substituted(self, texts: Texts, substitutes: Substitutes) -> Substituted:
        """Recompute only the windows that cover each slot, and compare them with the best of the others."""
        texts, substitutes = jax.tree.map(jnp.asarray, (texts, substitutes))
        taps = self._taps(texts.vectors)
        owners = texts.owners
        widths = np.repeat(self.widths, self.kernels)[None]
        windows = self._windows(taps, texts)
        rows = jnp.arange(len(owners)) + owners * (max(self.widths) - 1)  # the window that ends at each slot
        elsewhere = _best_elsewhere(windows, rows, owners, widths)
        # The windows that cover each slot, less the slot's own tap.
        offsets = np.arange(max(self.widths))[:, None]
        own = take(taps, self._tap_ids(texts.tokens[None], len(texts.vectors))).reshape(len(offsets), len(rows), -1)
        others = jnp.where((offsets < widths)[:, None], take(windows.activations, rows[None] + offsets) - own, LOWEST)
        groups, samples, size = substitutes.vectors.shape
        new_ids = self._tap_ids(np.arange(samples * groups)[None], samples * groups)
        new_taps = take(self._taps(substitutes.vectors.swapaxes(0, 1).reshape(-1, size)), new_ids)
        before = self._features(windows.top)

        def with_sample(new: Float[Array, "offsets groups features"], following: Any) -> tuple[Any, Any]:
            added = (take(tap, substitutes.groups) if groups > 1 else tap for tap in new)
            after = self._features(reduce(jnp.maximum, map(jnp.add, others, added), elsewhere))
            moved = (jnp.abs(after - take(before, owners)) > 1e-4).sum(-1, dtype=jnp.float32)
            return following, (self._head(after), moved)

        # Each sample arrives as the carry: sliced inside the step, it would keep XLA from vectorising the maximum.
        by_sample = new_taps.reshape(len(others), samples, groups, -1).swapaxes(0, 1)
        changed, moved = jax.lax.scan(with_sample, by_sample[0], jnp.roll(by_sample, -1, 0))[1]
        return Substituted(self._head(before), changed, moved.mean(0))

    def _taps(self, vectors: Float[Array, "words dim"]) -> Float[Array, "taps kernels"]:
        """Return the taps by word, then by bank, then by offset. An extra word gives the zero taps."""
        # Two extra, because the CPU's bfloat16 product needs an even count in the backward pass.
        return self.dot(jnp.pad(vectors, ((0, 2), (0, 0))), self.filters).reshape(-1, self.kernels)

    def _tap_ids(self, words: Int[Array | np.ndarray, "#offsets n"], zero_word: int) -> Int[Array, "offsets n banks"]:
        widths = np.array(self.widths)[None, None]
        offsets = np.arange(max(self.widths))[:, None, None]
        ids = words[..., None] * sum(self.widths) + (widths.cumsum(-1) - widths + offsets)
        return jnp.where(offsets < widths, ids, zero_word * sum(self.widths))

    def _windows(self, taps: Float[Array, "taps kernels"], texts: Texts) -> Windows:
        reach = max(self.widths) - 1
        count = len(texts.lengths)
        rows = jnp.arange(len(texts.tokens) + reach * count)
        owners = owners_of(texts.lengths + reach, len(rows))
        starts, lengths = texts.starts[owners], texts.lengths[owners]
        ends = rows - owners * reach - starts
        places = ends[None] - jnp.arange(reach + 1)[:, None]
        inside = (places >= 0) & (places < lengths[None])
        ids = self._tap_ids(
            jnp.where(inside, texts.tokens[starts[None] + places], len(texts.vectors)), len(texts.vectors)
        )
        # A window that ends far enough past the text holds no real word, and stays out of the pool.
        real = (lengths > 0)[:, None] & ((ends - lengths + 1)[:, None] < np.array(self.widths)[None])
        activations = jnp.where(real[..., None], reduce(jnp.add, (take(taps, column) for column in ids)), LOWEST)
        top = jax.ops.segment_max(activations, owners, count)
        best = jax.ops.segment_max(jnp.where(activations >= take(top, owners), rows[:, None, None], 0), owners, count)
        return Windows(ids, owners, _flat(activations), _flat(top), _flat(best).clip(0))

    def _features(self, pooled: Float[Array, "n features"]) -> Float[Array, "n features"]:
        return nn.relu(pooled + self.filter_bias)

    def _head(self, features: Float[Array, "batch features"]) -> Float[Array, "batch out"]:
        return self.dot(features, self.dense) + self.dense_bias


def _flat(values: Float[Array, "n banks kernels"]) -> Float[Array, "n features"]:
    return values.reshape(len(values), -1)


def _best_elsewhere(
    windows: Windows, rows: Int[Array, " slots"], owners: Int[Array, " slots"], widths: Int[np.ndarray, "1 features"]
) -> Float[Array, "slots features"]:
    """Return, for each slot, the largest activation among the windows that do not cover it.

    That is the text's maximum, unless the best window covers the slot. Then it is either far from the best window,
    which is one maximum for the whole text, or among the few windows on either side of the slot.
    """
    activations = windows.activations
    widest = int(widths.max())
    distant = jnp.abs(jnp.arange(len(activations))[:, None] - take(windows.best, windows.owners)) >= widths
    runner_up = take(
        jax.ops.segment_max(jnp.where(distant, activations, LOWEST), windows.owners, len(windows.top)), owners
    )
    offsets = np.array([*range(1 - widest, 0), *range(widths.min(), 2 * widest - 1)])[:, None]
    near = rows[None] + offsets
    inside = (near >= 0) & (near < len(activations)) & (windows.owners[near] == owners[None])
    for row, usable, uncovered in zip(near * inside, inside, (offsets < 0) | (offsets >= widths), strict=True):
        runner_up = jnp.maximum(runner_up, jnp.where(usable[:, None] & uncovered[None], take(activations, row), LOWEST))
    lead = take(windows.best, owners) - rows[:, None]
    return jnp.where((lead >= 0) & (lead < widths), runner_up, take(windows.top, owners))
