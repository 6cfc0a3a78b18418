"""Model folders, exports and older formats."""
