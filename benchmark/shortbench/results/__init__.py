"""Scores by seed, read from the store, and the tables that show them."""
