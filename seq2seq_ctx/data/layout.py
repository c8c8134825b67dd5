"""Shares one batch among replicas and passes, and pads it to one of a few fixed shapes.

A row that only fills a shape is all zeros, which both models read as nothing to learn from.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf


class Padding(NamedTuple):
    """Which fixed shapes there are. Coarse ones are few, and so compile quickly."""

    rows: int = 8  # times a power of 2
    growth: int = 4  # from one width to the next


class Layout(NamedTuple):
    replicas: int = 1
    local: range = range(1)  # the replicas that this process feeds
    passes: int = 1  # whose gradients are added up
    fixed_shapes: bool = False

    def deal(
        self, take: Callable[[tf.Tensor], Any], items: tf.Tensor, widths: Any, padding: Padding
    ) -> list[Any]:
        """The examples of each local replica; with several passes, stacked on a first axis.

        `widths` has a number for each tensor of the examples. With fixed shapes its second axis
        is padded to that number times a power of the growth, unless the number is 0.
        """
        count = self.replicas * self.passes
        parts = [take(items[part::count]) for part in range(count)]
        if self.fixed_shapes or count > 1:
            padded = functools.partial(self._padded, padding)
            columns = map(padded, tf.nest.flatten(widths), *map(tf.nest.flatten, parts))
            parts = [tf.nest.pack_sequence_as(parts[0], row) for row in zip(*columns, strict=True)]
        if self.passes == 1:
            return [parts[replica] for replica in self.local]
        return [
            tf.nest.map_structure(lambda *each: tf.stack(each), *parts[replica :: self.replicas])
            for replica in self.local
        ]

    def _padded(self, padding: Padding, width: int, *tensors: tf.Tensor) -> list[tf.Tensor]:
        shape = tf.unstack(tf.reduce_max([tf.shape(tensor) for tensor in tensors], axis=0))
        if self.fixed_shapes:
            shape[0] = _round_up(shape[0], padding.rows, 2)
        if self.fixed_shapes and width:
            shape[1] = _round_up(shape[1], width, padding.growth)
        known = [None, *(None if width else size for size in tensors[0].shape[1:])]
        return [
            tf.ensure_shape(
                tf.pad(x, tf.pad((shape - tf.shape(x))[:, None], [[0, 0], [1, 0]])), known
            )
            for x in tensors
        ]


def _round_up(size: tf.Tensor, least: int, factor: int) -> tf.Tensor:
    sizes = tf.constant([least * factor**power for power in range(10)])
    return tf.reduce_min(tf.where(sizes >= size, sizes, tf.maximum(size, sizes[-1])))
