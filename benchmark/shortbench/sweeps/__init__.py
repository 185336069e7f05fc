"""Grids of runs: studies and searches."""
