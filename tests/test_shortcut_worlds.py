import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import fakes
import shortbench as sb
from shortbench.support.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore:.*not the pinned ones")


@pytest.fixture
def world(fake_sources):
    return lambda seed=0, **kwargs: sb.get_dataset(
        "mnist_cifar", seed, sources=fake_sources, **kwargs
    )


def distinct(images):
    return {image.numpy().tobytes() for image in images}


def backgrounds(split):
    return set(split.metadata["background"].tolist())


def test_an_image_is_its_background_with_the_digit_cut_out(world):
    split, control = (world(input_mode=mode).split("id") for mode in ("composite", "digit_only"))
    digits, labels = fakes.images("mnist", "test")
    label_of = {np.pad(d[0] > 0, 2).tobytes(): y for d, y in zip(digits, labels, strict=True)}
    photos, classes = fakes.images("cifar10", "test")
    photos = photos[sorted(range(len(photos)), key=lambda i: (classes[i], photos[i].tobytes()))]

    assert control.images.unique().tolist() == [0, 255]
    for row in range(len(split)):
        mask = control.images[row, 0].numpy() == 255
        assert label_of[mask.tobytes()] == split.labels[row]
        photo = photos[split.metadata["background"][row]]
        assert np.array_equal(split.images[row], np.where(mask, 0, photo))


def test_splits_share_no_digit(world):
    data = world(input_mode="digit_only")
    digits = {name: distinct(data.split(name).images) for name in data.spec.splits}
    assert [len(digits[name]) for name in ("train", "val", "id")] == [100, 2000, 200]
    assert len(digits["train"] | digits["val"] | digits["id"]) == 2300
    assert digits["ood_val"] == digits["val"]
    assert digits["seen_shuffle"] == digits["unseen_background"] == digits["id"]


def test_shifted_copies_of_a_digit_stay_in_one_split():
    def shapes(name):
        masks = sb.get_dataset("digits_photos", input_mode="digit_only").split(name).images[:, 0]
        return distinct(mask[mask.any(1).bool()][:, mask.any(0).bool()] for mask in masks)

    train, val, test = map(shapes, ("train", "val", "id"))
    assert (len(train), len(val), len(test)) == (1240, 150, 350)
    assert len(train | val | test) == 1740


def test_each_class_owns_its_backgrounds_and_the_unseen_ones_are_unseen(world):
    data = world(backgrounds_per_class=3)
    seen = [data.split(name) for name in data.spec.splits if name != "unseen_background"]
    pairs = {
        pair
        for split in seen
        for pair in zip(
            *(split.metadata[k].tolist() for k in ("background", "background_class")), strict=True
        )
    }
    assert len(pairs) == len(dict(pairs)) == 30
    assert np.bincount(list(dict(pairs).values())).tolist() == [3] * 10
    assert not backgrounds(data.split("unseen_background")) & set(dict(pairs))
    for name in ("train", "val", "id"):
        assert torch.equal(data.split(name).metadata["background_class"], data.split(name).labels)


@pytest.mark.parametrize(("name", "each"), [("seen_shuffle", 2), ("ood_val", 20)])
def test_the_shuffle_is_balanced(world, name, each):
    split = world().split(name)
    assert (torch.bincount(10 * split.labels + split.metadata["background_class"]) == each).all()


def test_spurious_strength_is_the_share_on_their_own_background(world):
    train = world(spurious_strength=0.7).split("train")
    own = train.metadata["background_class"] == train.labels
    assert torch.bincount(train.labels[own]).tolist() == [7] * 10
    assert torch.equal(train.metadata["group"], 2 * train.labels + ~own)


def test_the_fingerprint_follows_seed_and_parameters(world):
    assert world().fingerprint == world().fingerprint
    others = [world(), world(1), world(backgrounds_per_class=2), world(spurious_strength=0.5)]
    assert len({data.fingerprint for data in others}) == 4


def test_a_split_works_in_a_data_loader():
    split = sb.get_dataset("digits_photos").split("val")
    x, y, metadata = next(iter(DataLoader(split, batch_size=7, num_workers=1)))
    assert torch.equal(x, split.images[:7] / 255)
    assert torch.equal(y, split.labels[:7])
    assert torch.equal(metadata["background_class"], y)


def test_too_many_backgrounds_is_refused_with_the_limit(world):
    with pytest.raises(UsageError, match="at most 15"):
        world(backgrounds_per_class=16)


@pytest.mark.parametrize(
    ("name", "train"), [("mnist_cifar", 52_210), ("mnist_cifar_small", 10_000)]
)
def test_the_real_worlds_have_the_protocols_sizes(real_sources, name, train):
    data = sb.get_dataset(f"{name}@1", sources=real_sources)
    assert data.canonical
    assert [len(data.split(s)) for s in data.spec.splits] == [train, 2000, 2000, 8920, 8920, 8920]
    assert int((data.split("seen_shuffle").metadata["conflict"] == 0).sum()) == 892
