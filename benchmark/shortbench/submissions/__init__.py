"""Submissions: writing them, checking them, and the pages that are made from them."""
