"""The report on a store of runs."""
