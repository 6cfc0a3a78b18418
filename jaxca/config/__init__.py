"""Settings: frozen dataclasses hold the defaults, and recipes, flags and `--set` override them."""
