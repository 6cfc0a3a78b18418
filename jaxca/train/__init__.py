"""One training loop for every model, with sparse updates and checkpoints."""
