"""The datasets and the suite that ship: one file for each family."""
