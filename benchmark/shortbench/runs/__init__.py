"""Running a method on a dataset, and the store of finished runs."""
