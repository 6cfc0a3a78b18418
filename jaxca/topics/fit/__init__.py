"""Learning a next-query model. Using one needs nothing from here, and so no JAX."""
