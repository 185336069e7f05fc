"""What a split takes as its labels and metadata."""

import numpy as np
import pytest

import shortbench as sb

IMAGES = np.zeros((3, 1, 4, 4), np.uint8)


@pytest.mark.parametrize("value", [0.7, np.nan, np.inf])
def test_a_value_that_is_no_whole_number_is_refused_with_its_row(value):
    with pytest.raises(ValueError, match=f"labels must be whole numbers, but row 1 has {value}"):
        sb.Split(IMAGES, np.array([0, value, 1]))
    with pytest.raises(ValueError, match="age must be whole numbers, but row 2"):
        sb.Split(IMAGES, np.arange(3), {"age": np.array([0, 1, value])})


def test_whole_floats_are_labels():
    assert sb.Split(IMAGES, np.array([2.0, 0.0, 1.0])).labels.tolist() == [2, 0, 1]
