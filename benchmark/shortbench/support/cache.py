"""The folder that keeps downloads, decoded images, features and compiled code."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import platformdirs

from shortbench.support.files import writing_to


def cache_folder() -> Path:
    chosen = os.environ.get("SHORTBENCH_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("shortbench")


def writing_to_cache() -> AbstractContextManager[None]:
    return writing_to(cache_folder(), "SHORTBENCH_CACHE")
