"""Metrics, member selection and intervals, from predicted labels alone."""
