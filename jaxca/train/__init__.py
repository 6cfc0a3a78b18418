"""One training loop for every model, and the folders that keep its results."""
