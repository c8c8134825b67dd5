"""Matrix products for replying, when the weights no longer change and the rows are few.

A CPU hardly speeds such a product up by sharing it among threads, but it runs separate products
side by side. So each matrix is cut, once, into a few tiles of columns.
"""

import keras
import tensorflow as tf

_TILE_WEIGHTS, _MOST_TILES = 130_000, 4
CACHE_LINE = 16  # floats


class Tiles:
    """The tiles of every matrix met so far. They are copies, which no later update reaches."""

    def __init__(self) -> None:
        self._made: dict[tuple[int, bool, int, int], list[tf.Variable]] = {}

    def product(
        self, rows: tf.Tensor, kernel: keras.Variable, transpose: bool, first: int = 0
    ) -> tf.Tensor:
        """[N, I] rows times I of a kernel's rows, from `first` on, or of its transpose's."""
        if (key := (id(kernel), transpose, first, rows.shape[1])) not in self._made:
            with tf.init_scope():
                matrix = tf.transpose(kernel) if transpose else kernel
                tiles = [_variable(tile) for tile in _cut(matrix[first:][: rows.shape[1]])]
            self._made.setdefault(key, tiles)  # another thread may already be using its own
        return tf.concat([tf.matmul(rows, tile) for tile in self._made[key]], axis=1)


def _variable(tile: tf.Tensor) -> tf.Variable:
    """One that tf.function lifted out of its graph would make it trace the whole graph again."""
    return tf.Variable(tile, trainable=False, experimental_enable_variable_lifting=False)


def _cut(matrix: tf.Tensor) -> list[tf.Tensor]:
    inputs, outputs = matrix.shape
    count = min(inputs * outputs // _TILE_WEIGHTS + 1, _MOST_TILES)
    # With an even number of cache lines to a row, the rows would evict each other.
    width = (-(-outputs // (count * CACHE_LINE)) | 1) * CACHE_LINE
    return [matrix[:, start : start + width] for start in range(0, outputs, width)]
