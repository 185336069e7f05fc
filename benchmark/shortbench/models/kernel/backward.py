"""The kernel's backward loops, which visit only the winners. `forward.py` has the terms and shapes.

They hold one image at a time with its channels last. So a row of a filter meets one *run* of
adjacent floats, which is rounded up to whole vectors.
"""

from typing import Any

import numpy as np

from shortbench.models.kernel.forward import NOBODY, SIDE, Array, aligned_zeros
from shortbench.models.kernel.vectors import LANES, add, inlined, load, multiply_add, spread, store


def weight_gradient(
    first: int, last: int, x: Array, dy: Array, winners: Array, sums: Array, bias_sums: Array
) -> None:
    """Adds to some pieces' `sums` [pieces, outputs, 5, run] and `bias_sums` [pieces, outputs].

    Each piece has its own, so that no rounding depends on how threads share the pieces.
    """
    channels, height, width = x.shape[1:]
    outputs, rows, columns = dy.shape[1:]
    cells, run, down = rows * columns, sums.shape[3], width * channels
    places, listed = _corner_places(rows, columns, width, channels), np.empty(cells, np.uint32)
    pixels = np.zeros(height * down + LANES, np.float32)  # the last run ends in the spare floats
    for image in range(first * LANES, min(last * LANES, len(x))):
        piece = image // LANES
        _put_channels_last(x[image], pixels)
        for output in range(outputs):
            count = _list_winners(winners, image, output, listed)
            gradients, total = (image * outputs + output) * cells, np.float32(0)
            for part in range(0, run, LANES):
                at = (piece * outputs + output) * SIDE * run + part
                totals, total = _load_rows(sums, at, run), np.float32(0)
                for i in range(count):
                    cell = gradients + listed[i] // 4
                    patch = _load_rows(pixels, places[listed[i]] + part, down)
                    totals = _add_rows(totals, spread(dy, cell), patch)
                    total += dy.flat[cell]
                _store_rows(sums, at, run, totals)
            bias_sums[piece, output] += total


def input_gradient(
    first: int, last: int, filters: Array, dy: Array, winners: Array, dx: Array
) -> None:
    """Fills `dx` for some pieces. `filters` is [outputs, 5, run], padded with zeros."""
    channels, height, width = dx.shape[1:]
    outputs, rows, columns = dy.shape[1:]
    cells, run, down = rows * columns, filters.shape[2], 2 * columns * LANES
    places = _corner_places(rows, columns, 2 * columns, LANES)
    listed, counts = np.empty((outputs, cells), np.uint32), np.empty(outputs, np.uintp)
    pixels = np.empty(height * width * channels + LANES, np.float32)
    # Neighbours' runs overlap, and stores that overlap are slow. So each is first summed apart.
    runs = aligned_zeros(height * down)
    for image in range(first * LANES, min(last * LANES, len(dx))):
        pixels[:] = 0
        for output in range(outputs):
            counts[output] = _list_winners(winners, image, output, listed[output])
        for part in range(0, run, LANES):
            runs[:] = 0
            for output in range(outputs):
                gradients = (image * outputs + output) * cells
                taps = _load_rows(filters, output * SIDE * run + part, run)
                for i in range(counts[output]):
                    corner = listed[output, i]
                    factor, at = spread(dy, gradients + corner // 4), places[corner]
                    _store_rows(runs, at, down, _add_rows(_load_rows(runs, at, down), factor, taps))
            _add_runs(runs, pixels[part:], height, width, channels, 2 * columns)
        _put_channels_first(pixels, dx[image])


@inlined
def _add_runs(
    runs: Array, pixels: Array, height: int, width: int, channels: int, starts: int
) -> None:
    """Adds the vectors [height, starts] to the pixels at which they start."""
    for column in range(starts):
        for row in range(height):
            to = (row * width + column) * channels
            store(pixels, to, add(load(runs, (row * starts + column) * LANES), load(pixels, to)))


@inlined
def _corner_places(rows: int, columns: int, width: int, floats: int) -> Array:
    """Each corner's position, by 4 · cell + corner, where a pixel takes this many floats."""
    places = np.empty(4 * rows * columns, np.intp)
    for i in range(len(places)):
        cell, corner = i // 4, i % 4
        down, across = 2 * (cell // columns) + corner // 2, 2 * (cell % columns) + corner % 2
        places[i] = (down * width + across) * floats
    return places


@inlined
def _list_winners(winners: Array, image: int, output: int, listed: Array) -> Any:
    """Lists one output's winners as 4 · cell + corner, and gives their number."""
    piece, lane = np.uintp(image // LANES), np.uintp(output * LANES + image % LANES)
    count = np.uintp(0)
    for cell in range(len(listed)):
        winner = winners[piece, cell, lane]
        # A cell without one is written too, and then overwritten: a branch would be unpredictable.
        listed[count] = 4 * cell + winner
        count += np.uintp(winner < NOBODY)
    return count


@inlined
def _put_channels_last(image: Array, pixels: Array) -> None:
    channels, area = len(image), image[0].size
    if channels == 3:  # with the number known, the compiler interleaves whole vectors
        for pixel in range(area):
            for channel in range(3):
                pixels[np.uintp(pixel * 3 + channel)] = image.flat[channel * area + pixel]
        return
    for channel in range(channels):
        for pixel in range(area):
            pixels[np.uintp(pixel * channels + channel)] = image.flat[channel * area + pixel]


@inlined
def _put_channels_first(pixels: Array, image: Array) -> None:
    channels, area = len(image), image[0].size
    for channel in range(channels):
        for pixel in range(area):
            image.flat[channel * area + pixel] = pixels[np.uintp(pixel * channels + channel)]


@inlined
def _load_rows(array: Array, at: int, step: int) -> Any:
    """A vector from each of a filter's 5 rows."""
    return (
        load(array, at),
        load(array, at + step),
        load(array, at + 2 * step),
        load(array, at + 3 * step),
        load(array, at + 4 * step),
    )


@inlined
def _add_rows(sums: Any, factor: Any, rows: Any) -> Any:
    return (
        multiply_add(factor, rows[0], sums[0]),
        multiply_add(factor, rows[1], sums[1]),
        multiply_add(factor, rows[2], sums[2]),
        multiply_add(factor, rows[3], sums[3]),
        multiply_add(factor, rows[4], sums[4]),
    )


@inlined
def _store_rows(array: Array, at: int, step: int, rows: Any) -> None:
    for row in range(SIDE):
        store(array, at + row * step, rows[row])
