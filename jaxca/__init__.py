"""Document vectors with a weight for every word, and next-query topics, in JAX."""
