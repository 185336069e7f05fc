"""What a dataset is, and where its inputs come from."""
