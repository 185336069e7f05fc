"""A failure here means that a dataset's bytes have changed, which needs a new version."""

import pytest

import shortbench as sb


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "mnist_cifar@1",
        "mnist_cifar_small@1",
        "mnist_cifar_partial@1",
        "collages_2block@1",
        "colored_mnist@1",
        "mnist_cifar_small@2",
        "mnist_cifar_partial@2",
        "collages_2block@2",
        "colored_mnist@2",
        "mnist_cifar_partial@3",
        "collages_2block@3",
        "colored_mnist@3",
        "edos@1",
    ],
)
def test_real_data_has_the_fingerprints_that_its_spec_pins(real_dataset, name):
    for seed in (0, 4 if name.endswith("@1") else 9):
        data = real_dataset(name, seed)
        assert data.canonical
        assert data.fingerprint[:12] == data.spec.fingerprints[seed]


def test_colored_mnist_has_the_papers_rates(real_sources):
    data = sb.get_dataset("colored_mnist", sources=real_sources)
    train, test = data.split("train"), data.split("reversed")
    assert train.metadata["environment"].bincount().tolist() == [25_000, 25_000]
    for split, environment, rate in ((train, 0, 0.8), (train, 1, 0.9), (test, 2, 0.1)):
        own = split.subset(split.metadata["environment"] == environment)
        red = own.images[:, 0].flatten(1).any(1)
        assert (red == own.labels).float().mean() == pytest.approx(rate, abs=0.01)
        shape = own.metadata["digit"] >= 5
        assert (shape == own.labels).float().mean() == pytest.approx(0.75, abs=0.015)
