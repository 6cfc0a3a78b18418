"""Stored documents, and finding them by vector or by word. This layer takes arrays and knows no encoder."""
