"""From text to vector. Only `fit/` trains, and only `context/` needs a network."""
