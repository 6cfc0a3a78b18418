"""Training an encoder. `pipeline.py` is the method from end to end."""
