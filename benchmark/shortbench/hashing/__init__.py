"""Digests of code, which change when its meaning may have, and only then."""
