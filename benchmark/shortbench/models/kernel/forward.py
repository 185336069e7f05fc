"""The kernel's forward loop, in which each lane of a vector holds another image.

A *piece* is LANES images of a batch. A *cell* is the 2×2 pixels that one pooled value stands for,
and its *winner* is the corner, 0 to 3, that the value came from, or NOBODY.

    x        [images, channels, height, width]
    y        [images, outputs, rows, columns]
    winners  [pieces, cells, outputs · LANES]

Nothing here checks a shape: `operations.py` makes every array to fit.
"""

from typing import Any

import numpy as np

from shortbench.models.kernel.vectors import (
    LANES,
    inlined,
    load,
    multiply_add,
    spread,
    store,
    transpose_square,
)

Array = Any

SIDE = 5
"""A filter's height and width."""
NOBODY = 4


def forward(
    first: int,
    last: int,
    x: Array,
    weight: Array,
    bias: Array,
    floor: float,
    choose: bool,
    winners: Array,
    y: Array,
) -> None:
    """Fills `y` for some pieces. It can `choose` their winners, or follow those that are there."""
    channels, height, width = x.shape[1:]
    outputs, rows, columns = y.shape[1:]
    area, cells = height * width, rows * columns
    # Without the gap, the planes of 32×32 images would compete for the same lines of the cache.
    plane = area + SIDE + 1
    pixels = aligned_zeros(channels * plane * LANES)
    corners = aligned_zeros(4 * outputs * LANES)
    pooled = aligned_zeros(cells * outputs * LANES)
    for piece in range(first, last):
        images = min(LANES, len(x) - piece * LANES)
        for channel in range(channels):
            source = (piece * LANES * channels + channel) * area, channels * area
            _transpose(x, source, pixels, (channel * plane * LANES, LANES), images, area)
        for cell in range(cells):
            start = 2 * (cell // columns * width + cell % columns)
            _convolve(pixels, start, width, plane, weight, bias, corners)
            own = pooled[cell * outputs * LANES :]
            if choose:
                _pool(corners, floor, winners[piece, cell], own)
            else:
                _pick(corners, winners[piece, cell], own)
        for output in range(outputs):
            target = (piece * LANES * outputs + output) * cells, outputs * cells
            _transpose(pooled, (output * LANES, outputs * LANES), y, target, cells, images)


@inlined
def aligned_zeros(size: int) -> Array:
    """A vector that straddles two lines of the cache takes twice as long to load."""
    floats = np.zeros(size + LANES, np.float32)
    skipped = -np.intp(floats.ctypes.data) // 4 % LANES
    return floats[skipped : skipped + size]


@inlined
def _transpose(
    source: Array, place: Any, target: Array, target_place: Any, rows: int, columns: int
) -> None:
    """Copies a matrix, transposed. A place is a first position and the step from row to row."""
    (start, step), (target_start, target_step) = place, target_place
    if min(rows, columns) < LANES:
        for row in range(rows):
            for column in range(columns):
                value = source.flat[start + row * step + column]
                target.flat[target_start + column * target_step + row] = value
        return
    for down in range(0, rows, LANES):
        for across in range(0, columns, LANES):
            # The last square overlaps the one before it, and so stays within the matrix.
            row, column = min(down, rows - LANES), min(across, columns - LANES)
            at, to = start + row * step + column, target_start + column * target_step + row
            transpose_square(source, at, step, target, to, target_step)


@inlined
def _convolve(
    pixels: Array, start: int, width: int, plane: int, weight: Array, bias: Array, corners: Array
) -> None:
    """Fills one cell's `corners` [4, outputs, LANES].

    It takes two outputs at a time, since 8 independent sums keep the multipliers busy.
    """
    outputs, channels = weight.shape[:2]
    size = channels * SIDE * SIDE
    for one in range(0, outputs, 2):
        other = min(one + 1, outputs - 1)
        a, b = spread(bias, one), spread(bias, other)
        ones, others = (a, a, a, a), (b, b, b, b)
        for channel in range(channels):
            for down in range(SIDE):
                for across in range(SIDE):
                    cell = _load_cell(
                        pixels, start + channel * plane + down * width + across, width
                    )
                    tap = (channel * SIDE + down) * SIDE + across
                    ones = _add_cell(ones, spread(weight, one * size + tap), cell)
                    others = _add_cell(others, spread(weight, other * size + tap), cell)
        for corner in range(4):
            store(corners, (corner * outputs + one) * LANES, ones[corner])
            store(corners, (corner * outputs + other) * LANES, others[corner])


@inlined
def _load_cell(pixels: Array, at: int, width: int) -> Any:
    return (
        load(pixels, at * LANES),
        load(pixels, (at + 1) * LANES),
        load(pixels, (at + width) * LANES),
        load(pixels, (at + width + 1) * LANES),
    )


@inlined
def _add_cell(sums: Any, factor: Any, cell: Any) -> Any:
    return (
        multiply_add(factor, cell[0], sums[0]),
        multiply_add(factor, cell[1], sums[1]),
        multiply_add(factor, cell[2], sums[2]),
        multiply_add(factor, cell[3], sums[3]),
    )


@inlined
def _pool(corners: Array, floor: float, winners: Array, pooled: Array) -> None:
    """As in PyTorch, the first of equal values wins, and a NaN beats any number."""
    for i in range(len(winners)):
        best, winner = floor, np.uint8(NOBODY)
        for corner in range(4):
            value = corners[np.uintp(corner * len(winners) + i)]
            if (value > best) | np.isnan(value):
                best, winner = value, np.uint8(corner)
        pooled[i], winners[i] = best, winner


@inlined
def _pick(corners: Array, winners: Array, pooled: Array) -> None:
    for i in range(len(winners)):
        picked = np.float32(0)
        for corner in range(4):
            value = corners[np.uintp(corner * len(winners) + i)]
            picked = value if winners[i] == corner else picked
        pooled[i] = picked
