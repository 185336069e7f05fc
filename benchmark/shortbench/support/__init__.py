"""Errors, files, progress and plugin look-up: what every layer needs and none owns."""
