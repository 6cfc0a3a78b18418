"""Document vectors: the context-aware pipeline and its estimator."""
