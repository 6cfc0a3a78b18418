"""The recurrent regressor: the paper's GRU cell, then dropout and a dense layer on the last real step."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxca.models.regressor import Regressor, Substituted, Substitutes, Texts

_GROUP = 32
"""Slots whose substitutions advance together."""


class GRU(Regressor):
    """The paper's recurrent regressor."""

    units: int = 512
    dropout: float = 0.1
    horizon: int = 3
    """How many words after a substitution are recomputed. Shifts are exact for slots that close to the end."""

    recurrent: ClassVar[bool] = True

    def setup(self) -> None:
        self.inputs = self.matrix("inputs", self.size, 3 * self.units)
        # The update gate starts mostly shut, so that early words reach the last step from the first epoch on.
        self.bias = self.param(
            "bias", lambda _: jnp.zeros((1, 3 * self.units), jnp.float32).at[:, : self.units].set(2.0)
        )
        self.gates = self.matrix("gates", self.units, 2 * self.units)
        self.candidate = self.matrix("candidate", self.units, self.units)
        self.dense = self.matrix("dense", self.units, self.size)
        self.dense_bias = self.param("dense_bias", nn.initializers.zeros, (1, self.size), jnp.float32)

    def __call__(self, texts: Texts, key: Array | None = None) -> Float[Array, "texts out"]:
        texts = jax.tree.map(jnp.asarray, texts)
        last = self._run(self._project(texts.vectors), texts)[0][-1]
        if key is not None:
            last = jnp.where(jax.random.bernoulli(key, 1 - self.dropout, last.shape), last / (1 - self.dropout), 0)
        return self._head(last)

    def substituted(self, texts: Texts, substitutes: Substitutes) -> Substituted:
        """Start from the state before each slot, and recompute up to `horizon` further words.

        What then differs from the original state is carried to the end by the product of the later update gates,
        which is the cell's direct path from one state to the next.
        """
        texts, substitutes = jax.tree.map(jnp.asarray, (texts, substitutes))
        projected = self._project(texts.vectors)
        owners = texts.owners
        groups, samples, _ = substitutes.vectors.shape
        new_words = self._project(substitutes.vectors.reshape(groups * samples, -1)).reshape(groups, samples, -1)
        states, update, reset = self._run(projected, texts)
        earlier = jnp.concatenate([jnp.zeros_like(states[:1]), states[:-1]])
        _, retained = jax.lax.scan(lambda kept, z: (kept * z, kept), jnp.ones_like(update[0]), update, reverse=True)
        places = jnp.arange(len(owners)) - texts.starts[owners]
        spans = (texts.lengths[owners] - places).clip(0, self.horizon + 1)

        def outputs(slots: Array) -> Array:
            owner, place, span = owners[slots], places[slots], spans[slots]

            def advance(k: Array, h: Array) -> Array:
                x = jnp.where(k == 0, new_words[substitutes.groups[slots]], projected[texts.tokens[slots + k], None])
                return jnp.where((k < span)[:, None, None], self._cell(h, x)[0], h)

            start = jnp.broadcast_to(earlier[place, owner, None], (len(slots), samples, self.units))
            h = jax.lax.fori_loop(0, span.max(), advance, start)
            last = place + span - 1
            final = states[-1, owner, None] + (h - states[last, owner, None]) * retained[last, owner, None]
            return self._head(final.reshape(-1, self.units)).reshape(len(slots), samples, -1)

        order = jnp.argsort(spans)  # a group runs as long as its longest span
        grouped = jnp.pad(order, (0, -len(order) % _GROUP), "edge").reshape(-1, _GROUP)
        changed = jax.lax.map(outputs, grouped).reshape(grouped.size, samples, -1)[jnp.argsort(order)].swapaxes(0, 1)
        return Substituted(self._head(states[-1]), changed, jnp.linalg.norm(reset, axis=-1)[places, owners])

    def _project(self, vectors: Float[Array, "words dim"]) -> Float[Array, "words 3*units"]:
        return self.dot(vectors, self.inputs) + self.bias

    def _cell(self, h: Float[Array, "*batch units"], x: Float[Array, "*batch 3*units"]) -> tuple[Array, Array, Array]:
        """Return the next state, with the update and reset gates. Reset acts before the recurrent matrix."""
        z, r = jnp.split(nn.sigmoid(x[..., : 2 * self.units] + self.dot(h, self.gates)), 2, -1)
        candidate = jnp.tanh(x[..., 2 * self.units :] + self.dot(r * h, self.candidate))
        return z * h + (1 - z) * candidate, z, r

    def _run(self, projected: Float[Array, "words 3*units"], texts: Texts) -> tuple[Array, Array, Array]:
        """Return states, update gates and reset gates, each `(steps, texts, units)`. A finished text stays put."""
        steps = jnp.arange(texts.longest or len(texts.tokens))[:, None]

        def step(h: Array, inputs: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array, Array]]:
            x, real = inputs
            new, z, r = self._cell(h, x)
            h = jnp.where(real[:, None], new, h)
            return h, (h, jnp.where(real[:, None], z, 1), r)

        words = projected[texts.tokens[texts.starts[None] + steps]]
        is_real = steps < texts.lengths[None]
        first_state = jnp.zeros((len(texts.lengths), self.units), jnp.float32)
        return jax.lax.scan(step, first_state, (words, is_real))[1]

    def _head(self, h: Float[Array, "texts units"]) -> Float[Array, "texts out"]:
        return self.dot(h, self.dense) + self.dense_bias
