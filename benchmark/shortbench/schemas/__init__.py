"""Validated records. Nothing here imports torch."""
