"""Weights from a network: the regressor's batches, and the substitution shifts."""
