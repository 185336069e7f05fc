"""A fixture for test files that plan hundreds of runs, each of which looks up some names."""

import sys
from functools import cache
from importlib.metadata import entry_points

import pytest
import timm

from shortbench.support import plugins


@pytest.fixture(scope="module", autouse=True)
def names_listed_once():
    """Lists timm's models once, and the entry points once for each value of `sys.path`."""

    @cache
    def on_path(path, **query):
        return entry_points(**query)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plugins, "entry_points", lambda **query: on_path(tuple(sys.path), **query))
        patch.setattr(timm, "list_models", cache(timm.list_models))
        patch.setattr(timm, "list_pretrained", cache(timm.list_pretrained))
        yield
