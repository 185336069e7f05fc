"""Whether a model that was trained elsewhere relies on a dataset's shortcut."""
