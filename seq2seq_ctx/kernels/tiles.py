"""Matrix products for replying, when the weights no longer change and the rows are few.

A CPU hardly speeds such a product up by sharing it among threads, but it runs separate products
side by side. So each matrix is cut, once, into a few tiles of columns.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

_TILE_WEIGHTS, _MOST_TILES = 130_000, 4
_CACHE_LINE = 16  # floats


class Tiles:
    """The tiles of every matrix met so far. They are copies, which no later update reaches."""

    def __init__(self) -> None:
        self._made: dict[tuple[int, bool], list[tf.Variable]] = {}

    def __call__(self, rows: tf.Tensor, kernel: keras.Variable, transposed: bool) -> tf.Tensor:
        """`Kernels.product`, for [N, I] rows."""
        if (key := (id(kernel), transposed)) not in self._made:
            with tf.init_scope():
                tiles = [held(x) for x in cut(tf.transpose(kernel) if transposed else kernel)]
            self._made.setdefault(key, tiles)  # another thread may already be using its own
        return product(rows, self._made[key])


def product(rows: tf.Tensor, tiles: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.matmul(rows, tile) for tile in tiles], axis=1)


def held(tile: tf.Tensor) -> tf.Variable:
    """As a variable. One that tf.function lifted out of its graph would be traced for again."""
    return tf.Variable(tile, trainable=False, experimental_enable_variable_lifting=False)


def cut(matrix: tf.Tensor) -> list[tf.Tensor]:
    inputs, outputs = matrix.shape
    count = min(inputs * outputs // _TILE_WEIGHTS + 1, _MOST_TILES)
    # With an even number of cache lines to a row, the rows would evict each other.
    width = (-(-outputs // (count * _CACHE_LINE)) | 1) * _CACHE_LINE
    return [matrix[:, start : start + width] for start in range(0, outputs, width)]
