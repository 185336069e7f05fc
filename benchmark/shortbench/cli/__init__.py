"""The commands. Each imports what it needs when called, so that `--help` stays quick."""
