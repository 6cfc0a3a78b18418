"""What the two regressors have in common: their input, their loss, and the substitution shift."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PyTree, Shaped


@struct.dataclass
class Texts:
    """A batch of texts, end to end. Slots past the last text, and texts of length 0, are padding."""

    vectors: Float[Array, "words dim"]
    """The batch's distinct words, so that each is projected once."""
    tokens: Int[Array, " slots"]
    lengths: Int[Array, " texts"]
    longest: int = struct.field(pytree_node=False, default=0)
    """A bound on the lengths, which saves a recurrent network steps; 0 where none is known."""

    @property
    def starts(self) -> Int[Array, " texts"]:
        return jnp.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> Int[Array, " slots"]:
        return owners_of(self.lengths, len(self.tokens))


class Substitutes(NamedTuple):
    """Slot `j` is replaced, in turn, by each word of group `groups[j]`."""

    vectors: Float[Array, "groups samples dim"]
    groups: Int[Array, " slots"]


class Substituted(NamedTuple):
    """A network's output for some texts as they are, and after each substitution."""

    original: Float[Array, "texts out"]
    changed: Float[Array, "samples slots out"]
    activity: Float[Array, " slots"]
    """Table 4's measure: the pooled features that a substitution changes, or the norm of the reset gate."""


class Regressor(nn.Module):
    """Maps the word vectors of a text to its document vector."""

    size: int
    dtype: Any = jnp.float32
    """What the operands of matrix products are rounded to. Sums and parameters stay float32."""

    recurrent: ClassVar[bool] = False

    def __call__(self, texts: Texts, key: Array | None = None) -> Float[Array, "texts out"]:
        """Return a vector for each text. `key` turns on whatever is random in training."""
        raise NotImplementedError

    def substituted(self, texts: Texts, substitutes: Substitutes) -> Substituted:
        """Return the output after every substitution at every slot.

        This runs the network again for each position and sample, on all texts at once. Override it with a shortcut.
        """
        texts, substitutes = jax.tree.map(jnp.asarray, (texts, substitutes))
        owners = texts.owners
        groups, samples, _ = substitutes.vectors.shape
        positions = jnp.arange(len(owners)) - texts.starts[owners]
        vectors = jnp.concatenate([texts.vectors, substitutes.vectors.reshape(groups * samples, -1)])
        original = self(texts)
        network, variables = self.unbind()

        def with_sample(sample: Array) -> Array:
            def at(position: Array, changed: Array) -> Array:
                new = len(texts.vectors) + substitutes.groups * samples + sample
                tokens = jnp.where(positions == position, new, texts.tokens)
                outputs: Any = network.apply(variables, Texts(vectors, tokens, texts.lengths, texts.longest))
                return jnp.where((positions == position)[:, None], outputs[owners], changed)

            return jax.lax.fori_loop(0, texts.lengths.max(), at, original[owners])

        changed = jax.lax.map(with_sample, jnp.arange(samples))
        return Substituted(original, changed, jnp.linalg.norm(changed - original[owners][None], axis=-1).mean(0))

    def matrix(self, name: str, rows: int, columns: int, fan_in: int | None = None) -> Float[Array, "rows columns"]:
        """Declare a parameter whose products start with a variance of about 1."""
        return self.param(name, nn.initializers.normal((fan_in or rows) ** -0.5), (rows, columns), jnp.float32)

    def dot(self, x: Float[Array, "*batch n"], matrix: Float[Array, "n m"]) -> Float[Array, "*batch m"]:
        """Multiply by a matrix in the network's precision."""
        return _dot(x.reshape(-1, x.shape[-1]), matrix, self.dtype).reshape(*x.shape[:-1], -1)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _dot(a: Float[Array, "m k"], b: Float[Array, "k n"], dtype: Any) -> Float[Array, "m n"]:
    """Multiply rounded operands. Plain autodiff would leave the backward products in float32."""
    # The barrier keeps XLA from folding a transpose into the product, which would cost it the fast kernel.
    a, b = jax.lax.optimization_barrier((a.astype(dtype), b.astype(dtype)))
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


_dot.defvjp(
    lambda a, b, dtype: (_dot(a, b, dtype), (a, b)),
    lambda dtype, saved, g: (_dot(g, saved[1].T, dtype), _dot(saved[0].T, g, dtype)),
)


def take(table: Shaped[Array, "rows *rest"], ids: Int[Array, "*n"]) -> Shaped[Array, "..."]:
    """Return `table[ids]` for ids that are not negative. Without the wrap-around, XLA fuses it into what follows."""
    return table.at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def owners_of(lengths: Int[Array, " texts"], slots: int) -> Int[Array, " slots"]:
    """Return the text that each slot falls in; the last one for slots past the end."""
    return (jnp.arange(slots)[:, None] >= jnp.cumsum(lengths)[None, :-1]).sum(-1)


def cosine_distance(a: Float[Array, "*#batch dim"], b: Float[Array, "*#batch dim"]) -> Float[Array, "*batch"]:
    return 1 - (a * b).sum(-1) * jax.lax.rsqrt((a * a).sum(-1) * (b * b).sum(-1) + 1e-20)


@partial(jax.jit, static_argnums=0, static_argnames="activity")
def substitution_shifts(
    network: Regressor,
    params: PyTree[Array],
    texts: Texts,
    substitutes: Substitutes,
    targets: Float[Array, "texts out"] | None = None,
    *,
    activity: bool = False,
) -> Float[Array, " slots"]:
    """Run Algorithm 1: return, for each slot, the mean cosine distance from its text's target after substitution.

    Without `targets`, the distance is from the network's own output on the unchanged text.
    With `activity`, the result is `Substituted.activity` instead.
    """
    result: Substituted = network.apply(params, texts, substitutes, method="substituted")  # type: ignore[assignment]
    reference = result.original if targets is None else targets
    return result.activity if activity else cosine_distance(result.changed, reference[None, texts.owners]).mean(0)
