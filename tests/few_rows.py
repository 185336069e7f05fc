"""Datasets that are cut short, for tests that train on many of them."""

import shortbench as sb
from fake_posts import small_draw
from shortbench.data.registry import Family
from shortbench.datasets import collages

ROWS = 48

_build = Family.build
_built = {}


def build_few_rows(monkeypatch):
    """From now on a dataset is built once in this process, and keeps a few rows of each split."""
    monkeypatch.setattr(Family, "build", _few_rows)
    monkeypatch.setattr(collages, "SIZES", {"train": 512, "val": 128, "test": 128})


def _few_rows(family, parameters, seed, sources):
    key = family.spec.id, parameters.model_dump_json(), seed
    if key not in _built:
        small = parameters.model_copy(update=small_draw(family.spec))
        data = _build(family, small, seed, sources)
        rows = slice(None if family.spec.fixed else ROWS)  # the made-up photographs are few already
        splits = {name: split.subset(rows) for name, split in data._splits.items()}
        _built[key] = splits, data.canonical
    return sb.Dataset(family.spec, parameters, seed, *_built[key])
