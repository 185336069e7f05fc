"""Defaults that the functions and the commands share."""

from pathlib import Path

DEFAULT_DATASET = "digits_photos"
DEFAULT_STORE = Path("results")
DEFAULT_LEADERBOARDS = Path("leaderboards")
DEFAULT_SUITE = "core"
QUICK_DATASETS = "--dataset adult --dataset law_school --dataset b3db"
"""The flags for a verdict on real data in about a minute."""
