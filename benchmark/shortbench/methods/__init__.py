"""The contract between a method and the suite."""
