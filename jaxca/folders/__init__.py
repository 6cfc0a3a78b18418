"""Folders of documentation: which files count, their chunks, and what has changed since a model read them."""
