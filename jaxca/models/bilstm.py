"""A stack of bidirectional LSTM layers over short, masked sequences."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Pair = Float[Array, "2 batch units"]
"""The forward direction above the backward one, so that one product serves both."""


def lstm_cell(gates: Float[Array, "*batch four_units"], cell: Float[Array, "*batch units"]) -> tuple[Array, Array]:
    """The next cell and output. The forget gate's +1 makes an untrained cell remember."""
    admit, forget, candidate, emit = jnp.split(gates, 4, axis=-1)
    cell = nn.sigmoid(forget + 1) * cell + nn.sigmoid(admit) * jnp.tanh(candidate)
    return cell, nn.sigmoid(emit) * jnp.tanh(cell)


class BiLSTM(nn.Module):
    """One layer. Returns every step's output, and each direction's last, with `units / 2` numbers a direction."""

    units: int

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "steps batch features"], present: Bool[Array, "steps batch"]
    ) -> tuple[Float[Array, "steps batch units"], Float[Array, "batch units"]]:
        half = self.units // 2
        recurrent = self.param("recurrent", nn.initializers.lecun_uniform(batch_axis=0), (2, half, 4 * half))
        # All steps' input projections are one large product, which leaves only the recurrent one to the scan.
        forward, backward = jnp.split(nn.Dense(8 * half, name="inputs")(inputs), 2, axis=-1)

        def step(state: tuple[Pair, Pair], now: tuple[Array, Array]) -> tuple[tuple[Array, Array], Pair]:
            projected, real = now
            cell, output = lstm_cell(projected + state[1] @ recurrent, state[0])
            state = jnp.where(real, cell, state[0]), jnp.where(real, output, state[1])
            return state, state[1]

        start = jnp.zeros((2, inputs.shape[1], half))
        both = jnp.stack([forward, backward[::-1]], 1), jnp.stack([present, present[::-1]], 1)[..., None]
        (_, last), outputs = jax.lax.scan(step, (start, start), both, unroll=4)
        return jnp.concatenate([outputs[:, 0], outputs[::-1, 1]], -1), jnp.concatenate([last[0], last[1]], -1)
