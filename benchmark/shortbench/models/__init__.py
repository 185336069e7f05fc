"""Architectures, and the running of several as one."""
