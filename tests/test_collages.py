import numpy as np
import pytest
import torch
from PIL import Image

import fakes
import shortbench as sb
from toy import make_task

pytestmark = pytest.mark.filterwarnings("ignore:.*not the pinned ones")

BLOCKS = {  # collection, classes, row, column
    "mnist": ("mnist", (0, 1), 0, 0),
    "cifar": ("cifar10", (1, 9), 1, 0),
    "fashion": ("fashion_mnist", (2, 4), 0, 1),
    "svhn": ("svhn", (0, 1), 1, 1),
}


@pytest.fixture
def collages(fake_sources):
    return lambda name="collages", **kwargs: sb.get_dataset(name, sources=fake_sources, **kwargs)


def tiles(split, row, column, side=8):
    part = split.images[:, 0, row * side : (row + 1) * side, column * side : (column + 1) * side]
    return [tile.tobytes() for tile in part.numpy()]


def classes_of_tiles(block, split, step=4):
    """Every tile that a source could give, made the slow way."""
    collection, classes, *_ = BLOCKS[block]
    found = {}
    for image, label in zip(*fakes.images(collection, split), strict=True):
        if label in classes:
            grey = np.round(sum(image.astype(float)) / len(image)).astype(np.uint8)
            found[np.pad(grey, (32 - len(grey)) // 2)[::step, ::step].tobytes()] = classes.index(
                label
            )
    return found


@pytest.mark.parametrize("block", BLOCKS)
def test_each_block_shows_its_source_and_follows_the_label_where_it_should(collages, block):
    data = collages()
    for name in data.spec.splits:
        split = data.split(name)
        class_of = classes_of_tiles(block, "test" if data.spec.splits[name] == "test" else "train")
        shown = torch.tensor([class_of[tile] for tile in tiles(split, *BLOCKS[block][2:])])
        assert torch.equal(shown, split.metadata[f"{block}_class"])
        agreement = float((shown == split.labels).float().mean())
        predictive = name in ("train", "val", "id", block, f"ood_val_{block}")
        assert agreement == (1 if predictive else pytest.approx(0.5, abs=0.04))


def test_sizes(collages):
    data = collages()
    assert [len(data.split(s)) for s in data.spec.splits] == [51_200] + [2048] * 5 + [10_240] * 5
    assert data.split("train").labels.sum() == 25_600
    assert collages("collages_2block", downsample=8).split("id").images.shape[1:] == (1, 8, 4)


def test_splits_share_no_tile_even_if_a_source_repeats_images(tmp_path):
    fakes.write_hub_layout(tmp_path)
    train, test = fakes.images("svhn", "train"), fakes.images("svhn", "test")
    repeats = [np.concatenate([a, a, b]) for a, b in zip(train, test, strict=True)]
    fakes.hub_path(tmp_path, "svhn", "train").write_bytes(fakes.parquet("svhn", *repeats))
    data = sb.get_dataset("collages", sources=tmp_path)
    for *_, row, column in BLOCKS.values():
        train, val, test = (
            {
                tile
                for name in data.spec.splits_for(*roles)
                for tile in tiles(data.split(name), row, column)
            }
            for roles in (["train"], ["val", "ood_val"], ["test"])
        )
        assert len(train | val | test) == len(train) + len(val) + len(test)


def test_only_block_changes_training_but_not_the_blocks_test_sets(collages):
    usual, bound = collages(), collages(only_block="cifar")
    train = bound.split("train")
    agreement = {
        b: float((train.metadata[f"{b}_class"] == train.labels).float().mean()) for b in BLOCKS
    }
    assert agreement == pytest.approx(
        {"mnist": 0.5, "cifar": 1, "fashion": 0.5, "svhn": 0.5}, abs=0.01
    )
    assert torch.equal(usual.split("cifar").images, bound.split("cifar").images)


def test_shuffled_collages_hold_the_same_tiles_in_any_place(collages):
    ordered, shuffled = (
        list(
            zip(
                *(tiles(collages(order=order).split("val"), r, c) for r in (0, 1) for c in (0, 1)),
                strict=True,
            )
        )
        for order in ("ordered", "shuffled")
    )
    assert list(map(sorted, ordered)) == list(map(sorted, shuffled))
    assert len({tuple(map(b.index, a)) for a, b in zip(ordered, shuffled, strict=True)}) == 24


@pytest.mark.parametrize("setting", ["downsample=3", "only_block=svhn", "order=random"])
def test_bad_parameters_are_refused(cli, setting):
    assert (
        "Input should be"
        in cli("preview", "collages_2block", "--set", f"dataset.{setting}", status=2).err
    )


def test_a_typed_downsampling_factor_is_a_number(cli, fake_sources):
    cli("preview", "collages_2block", "--set", "dataset.downsample=16", "--sources", fake_sources)
    assert Image.open("collages_2block.png").width > 500


def test_the_recipe_is_an_mlp_with_one_logit(collages):
    task = make_task(dataset=collages())
    model = task.new_model()
    assert sum(p.numel() for p in model.parameters()) == 257 * 16 + 17 * 16 + 17
    outputs, y = model(task.val.inputs()), task.val.labels
    assert not outputs[:, 0].any()
    binary = torch.nn.functional.binary_cross_entropy_with_logits(outputs[:, 1], y.float())
    torch.testing.assert_close(task.loss(outputs, y).mean(), binary)
