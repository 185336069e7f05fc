"""Which runs to make: searches, grids, studies and the benchmark."""
