"""Baseline methods, one a file, written on shortbench's public API alone."""
