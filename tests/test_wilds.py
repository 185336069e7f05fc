"""A dataset as WILDS' own loaders, groupers and `eval` have it."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import shortbench as sb
from code_blocks import ROOT
from fake_photos import BACKBONE
from shortbench.data.registry import DATASETS
from shortbench.submissions import loading

pytestmark = pytest.mark.filterwarnings("ignore:.*not the pinned ones")


def scatter_mean(src, index, dim_size, reduce):
    """In place of torch_scatter, which WILDS' `eval` needs for its group means and has no wheel."""
    return src.new_zeros(dim_size).scatter_reduce(0, index, src, reduce, include_self=False)


@pytest.fixture(autouse=True)
def wilds(monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # WILDS would look for a newer version
    monkeypatch.setitem(sys.modules, "torch_scatter", SimpleNamespace(scatter=scatter_mean))
    return pytest.importorskip("wilds")


def grouper_of(dataset, fields):
    from wilds.common.grouper import CombinatorialGrouper

    return CombinatorialGrouper(dataset, fields)


def wilds_waterbirds(wilds, sources):
    """WILDS' own dataset, on the same files."""
    Path("data/waterbirds_v1.0").mkdir(parents=True)
    Path("data/waterbirds_v1.0/RELEASE_v1.0.txt").touch()
    table = next(sources.glob("waterbird*/metadata.csv"))
    Path("data/waterbirds_v1.0/metadata.csv").write_bytes(table.read_bytes())
    return wilds.get_dataset("waterbirds", root_dir="data")


def check_eval_against_wilds(wilds, data, sources):
    test, theirs = data.get_subset("test"), wilds_waterbirds(wilds, sources)
    metadata = test.metadata_array[:, [data.metadata_fields.index(f) for f in ("place", "y")]]
    official = theirs.get_subset("test").metadata_array[:, :2]
    assert sorted(metadata.tolist()) == sorted(official.tolist())
    right = np.random.default_rng(0).random(len(test)) < 0.9 - 0.3 * metadata[:, 0].numpy()
    predicted = torch.where(torch.from_numpy(right), test.y_array, 1 - test.y_array)
    expected, _ = theirs.eval(predicted, test.y_array, metadata)
    found, text = data.eval(predicted, test.y_array, test.metadata_array)
    assert found.pop("acc_avg") == pytest.approx(right.mean())
    renamed = {key.replace("background", "place"): value for key, value in expected.items()}
    assert found == pytest.approx(renamed)
    assert f"Worst-group acc: {expected['acc_wg']:.3f}" in text
    ours = sb.score(data, {"test": predicted}, order="split")
    assert (found["acc_wg"], found["adj_acc_avg"]) == pytest.approx(
        (ours["worst_group_accuracy"], ours["mean_accuracy"])
    )


@pytest.mark.filterwarnings("ignore:.*at chance")
def test_eval_equals_wilds_own(wilds, fake_sources):
    data = sb.get_dataset("waterbirds", sources=fake_sources)
    check_eval_against_wilds(wilds, data, fake_sources)


@pytest.mark.slow
def test_eval_equals_wilds_own_on_the_real_waterbirds(wilds, real_dataset, real_sources):
    check_eval_against_wilds(wilds, real_dataset("waterbirds"), real_sources)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_changes_nothing(seed):
    data, generator = sb.get_dataset("toy", seed), torch.Generator().manual_seed(seed)
    test = data.get_subset("ood")
    rows = torch.randint(3, [len(test)], generator=generator), test.y_array, test.metadata_array
    order = torch.randperm(len(test), generator=generator)
    assert data.eval(*(each[order] for each in rows)) == test.eval(*rows)
    assert data.eval(*rows)[0]["acc_avg"] == pytest.approx((rows[0] == rows[1]).float().mean())


def test_eval_names_what_it_cannot_score():
    test = sb.get_dataset("toy").get_subset("ood")
    y, metadata = test.y_array, test.metadata_array
    logits = torch.eye(3)[y]
    assert test.eval(logits, y, metadata, lambda x: x.argmax(-1))[0]["acc_wg"] == 1
    for rows, message in (
        ((logits, y, metadata), "prediction_fn"),
        ((y, y, metadata[:, :1]), r"\[N, 3\]"),
        ((y, y, metadata.flip(0)), "not of the same rows"),
    ):
        with pytest.raises(sb.ShortbenchError, match=message):
            test.eval(*rows)


@pytest.mark.filterwarnings("ignore:Minimum metadata value")
@pytest.mark.parametrize("made_on", ["the dataset", "train"])
def test_a_grouper_gives_each_group_of_any_split_an_id_of_its_own(made_on):
    data = sb.get_dataset("digits_photos")
    assert data.split("unseen_background").metadata["background_class"].min() == -1
    whole = data.split("train") if made_on == "train" else data
    grouper, pairs = grouper_of(whole, ["background_class", "y"]), set()
    for name in data.spec.splits:
        split = data.split(name)
        rows = split if made_on == "train" else data.get_subset(name)
        ids = grouper.metadata_to_group(rows.metadata_array).tolist()
        values = split.metadata["background_class"].tolist(), split.labels.tolist()
        pairs |= set(zip(ids, zip(*values, strict=True), strict=True))
    assert len(pairs) == len(dict(pairs)) == len({values for _, values in pairs})
    assert dict(pairs).keys() <= set(range(grouper.n_groups))


def test_a_subset_has_items_as_in_wilds():
    data = sb.get_dataset("toy")
    split, (x, y, metadata) = data.split("ood"), data.get_subset("ood", transform=torch.neg)[7]
    assert torch.equal(x, -split.inputs(7))
    assert metadata.tolist() == [split.metadata["group"][7], split.metadata["colour"][7], y]
    assert grouper_of(data, ["group", "y"]).group_str(5) == "y = bottom, group = conflicts"
    assert len(data.get_subset("train", frac=0.25)) == 25


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*at chance")
def test_a_wilds_loop_reaches_a_table_and_the_board(
    cli, fake_sources, offline_backbones, monkeypatch
):
    family = DATASETS.get("waterbirds")
    recipe = family.spec.recipe.replace(backbone=BACKBONE, epochs=1)
    spec = family.spec.model_copy(update={"recipe": recipe, "train_seeds": 2})
    monkeypatch.setitem(DATASETS._items, "waterbirds", {spec.version: replace(family, spec=spec)})
    monkeypatch.setattr(loading, "COMMITTED", Path("nowhere"))
    monkeypatch.setenv("SHORTBENCH_SOURCES", str(fake_sources))
    runpy.run_path(str(ROOT / "examples/wilds_loop.py"))["main"](seeds=2, epochs=1, batch_size=8)
    for method in ("erm", "group_dro"):
        cli("submit", "--method", method, "--dataset", "waterbirds")
    table = cli("table", "my_loop", "erm", "group_dro", "--dataset", "waterbirds").out
    assert [
        line.partition(" (non-canonical")[0].split(" | ") for line in table.splitlines()[2:5]
    ] == [
        ["| my_loop", "Group labels or shifted data for training, recorded"],
        ["| ERM", "No group labels, fixed hyperparameters"],
        ["| Group DRO", "Group labels or shifted data for training, fixed hyperparameters"],
    ]
    cli("submit", "--recorded", "my_loop", "--authors", "A", "--url", "https://example.org")
    assert "Verified 3 submissions" in cli("verify").out
