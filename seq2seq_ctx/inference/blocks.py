"""Bounds a graph's memory, by working through a long axis a block at a time."""

from collections.abc import Callable

import tensorflow as tf


def in_blocks(
    compute: Callable[[slice], tf.Tensor],
    count: tf.Tensor,
    size: tf.Tensor | int,
    width: int | None,
) -> tf.Tensor:
    """Joins the [size or fewer, width] results for each block of `count` places."""
    blocks, shape = (count + size - 1) // size, [None, width]

    def add(block: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        return block + 1, done.write(block, compute(slice(block * size, (block + 1) * size)))

    empty = tf.TensorArray(tf.float32, blocks, infer_shape=False, element_shape=shape)
    _, done = tf.while_loop(lambda block, _: block < blocks, add, (0, empty), parallel_iterations=1)
    return tf.ensure_shape(done.concat(), shape)
