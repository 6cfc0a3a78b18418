"""Losses and networks in JAX and Flax, with no I/O."""
