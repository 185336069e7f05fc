"""Submissions: writing them, checking them, and reading their scores."""
