"""Pictures of datasets and of runs."""
