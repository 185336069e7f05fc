"""Running a method on a suite, and the table of the results."""
