"""Built datasets, and one file per family with its specs and builder."""
