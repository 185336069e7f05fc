"""The frame of scores, and the one board that ranks them."""
