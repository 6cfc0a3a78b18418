"""Readers, tokens and batches, with no JAX."""
