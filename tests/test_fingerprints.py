"""A failure here means that a dataset's bytes have changed, which needs a new version."""

import pytest

import shortbench as sb


@pytest.mark.parametrize("name", ["mnist_cifar@1", "mnist_cifar_small@1", "collages_2block@1"])
def test_real_data_has_the_fingerprints_that_its_spec_pins(real_sources, name):
    for seed in range(5):
        data = sb.get_dataset(name, seed, sources=real_sources)
        assert data.canonical
        assert data.fingerprint[:12] == data.spec.fingerprints[seed]


@pytest.mark.parametrize(
    ("name", "start"), [("mnist_cifar@1", "2a37d1c3be88"), ("collages@1", "9a90c1d23618")]
)
def test_made_up_sources_give_the_same_bytes_as_ever(fake_sources, name, start):
    with pytest.warns(UserWarning, match="not the pinned"):
        assert sb.get_dataset(name, sources=fake_sources).fingerprint.startswith(start)
