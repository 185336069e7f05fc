"""The batched augmentation does to each image what torchvision does."""

import pytest
import torch
from scipy.stats import ks_2samp
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as reference

from shortbench.methods import augmenting


def images(channels):
    x = torch.rand(6, channels, 12, 20, generator=torch.manual_seed(0))
    x[:, :, :2], x[:, 1:, 2:4] = 0.5, x[:, :1, 2:4].flip(3)  # greys, and ties between channels
    return x


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("ours", "theirs", "neutral"),
    [
        (augmenting.brightened, reference.adjust_brightness, 1),
        (augmenting.with_contrast, reference.adjust_contrast, 1),
        (augmenting.saturated, reference.adjust_saturation, 1),
        (augmenting.with_hue, reference.adjust_hue, 0),
    ],
)
def test_colours(ours, theirs, neutral, channels):
    x, amounts = images(channels), torch.linspace(-0.3, 0.3, 6)
    expected = [theirs(image, neutral + a) for image, a in zip(x, amounts.tolist(), strict=True)]
    torch.testing.assert_close(ours(x, amounts.view(-1, 1, 1, 1)), torch.stack(expected))


def test_crops_and_flips():
    x = images(3)
    corners, sizes = augmenting.random_boxes(x)
    flipped = torch.arange(6) % 2 == 0
    views = augmenting.cropped(x, corners, sizes, flipped)
    boxes = torch.cat([corners, sizes], dim=1).int().tolist()
    for image, view, box, flip in zip(x, views, boxes, flipped, strict=True):
        expected = reference.resized_crop(image, *box, size=[12, 20])
        torch.testing.assert_close(view, expected.flip(2) if flip else expected)


@pytest.mark.parametrize("size", [(32, 32), (20, 28), (8, 40)], ids=str)
def test_boxes_are_drawn_alike(size):
    torch.manual_seed(0)
    x = torch.zeros(1000, 1, *size)
    ours = torch.cat(augmenting.random_boxes(x), dim=1)
    theirs = [v2.RandomResizedCrop.get_params(image, [0.7, 1], [3 / 4, 4 / 3]) for image in x]
    assert ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.001


def test_each_image_has_its_own_draws():
    x = images(3)[:1].expand(500, -1, -1, -1)
    views = augmenting.random_views(x)
    assert len(views.unique(dim=0)) == 500
    assert 0 <= views.min() < views.max() <= 1
    in_grey = (views[:, 0] == views[:, 1]).flatten(1).all(1)
    assert in_grey.float().mean() == pytest.approx(0.1, abs=0.04)
