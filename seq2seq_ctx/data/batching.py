"""Turns a corpus into batches, a chunk at a time, in an order that the seed alone decides.

A chunk is a few thousand conversations drawn at random. It is large enough to sort into batches
with little padding, and small enough that its act vectors need not be kept for the whole corpus.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

# Replies whose lengths are within this ratio share a batch. A narrower range would pad less,
# but each batch would then pull the model towards one length.
_LENGTH_RATIO = 1.5


class Position(NamedTuple):
    """The next batch of an endless training stream."""

    chunk: Any = 0  # counts on through the epochs
    batch: Any = 0


class Batch(NamedTuple):
    examples: Any
    following: Position
    epochs: tf.Tensor  # passes over the corpus once this batch is done


class Chunk(NamedTuple):
    examples: Any  # tensors with one row for each example
    batches: tf.RaggedTensor  # [batches, examples] row numbers


def shuffled(values: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    order = tf.argsort(tf.random.stateless_uniform([tf.shape(values)[0]], seed), stable=True)
    return tf.gather(values, order)


def split_evenly(rows: tf.Tensor, costs: tf.Tensor, budget: int) -> tf.RaggedTensor:
    """Cuts [N] rows, in order, into batches whose [N] costs add up to about `budget` each."""
    costs = tf.cast(costs, tf.int64)
    total = tf.reduce_sum(costs)
    count = (total + budget - 1) // budget
    # Renumbering drops the batches that one costly row would leave empty.
    _, numbers = tf.unique(tf.cumsum(costs, exclusive=True) * count // total, tf.int64)
    return tf.RaggedTensor.from_value_rowids(rows, numbers, validate=False)


def order_by_length(source_lengths: tf.Tensor, reply_lengths: tf.Tensor) -> tf.Tensor:
    """Sorts [N] examples into bands of reply length, and by source length within each band."""
    lengths = tf.cast(tf.maximum(reply_lengths, 4), tf.float32)
    band = tf.cast(tf.math.log(lengths) / math.log(_LENGTH_RATIO), tf.int32)
    # Bands run up and down in turn, so that a batch across two of them has like sources too.
    within = tf.where(band % 2 == 0, source_lengths, -source_lengths)
    return tf.argsort(band * (2 * tf.reduce_max(source_lengths) + 1) + within, stable=True)


class Batcher(NamedTuple):
    size: int  # conversations or utterances in the corpus
    chunk_size: int
    # From the numbers of some of them, and a seed that is None outside training, to a chunk.
    make_chunk: Callable[[tf.Tensor, tf.Tensor | None], Chunk]
    take: Callable[[Any, tf.Tensor], Any]  # from a chunk's examples and row numbers to a batch

    def once(self) -> tf.data.Dataset:
        """Every example once, for evaluation."""
        items = tf.data.Dataset.range(self.size, output_type=tf.int32).batch(self.chunk_size)
        return items.map(lambda numbers: self.make_chunk(numbers, None)).flat_map(
            lambda chunk: tf.data.Dataset.from_tensor_slices(chunk.batches).map(
                lambda rows: self.take(chunk.examples, rows)
            )
        )

    def endless(self, seed: int, start: Position) -> tf.data.Dataset:
        """Epoch after epoch of `Batch`es, each epoch holding every example once."""
        per_epoch = math.ceil(self.size / self.chunk_size)

        def make_chunk(number: tf.Tensor) -> tuple[tf.Tensor, Chunk, tf.Tensor]:
            items = shuffled(tf.range(self.size), tf.stack([seed, 3 * (number // per_epoch)]))
            items = items[tf.cast(number % per_epoch, tf.int32) :: per_epoch]
            chunk = self.make_chunk(items, tf.stack([seed, 3 * number + 1]))
            order = shuffled(tf.range(chunk.batches.nrows()), tf.stack([seed, 3 * number + 2]))
            return number, chunk, order

        def batches(number: tf.Tensor, chunk: Chunk, order: tf.Tensor) -> tf.data.Dataset:
            count = tf.size(order, tf.int64)

            def batch(index: tf.Tensor) -> Batch:
                examples = self.take(chunk.examples, chunk.batches[order[index]])
                epochs = (tf.cast(number, tf.float64) + (index + 1) / count) / per_epoch
                return Batch(examples, Position(number, index + 1), epochs)

            first = tf.where(number == start.chunk, tf.constant(start.batch, tf.int64), 0)
            return tf.data.Dataset.range(first, count).map(batch)

        chunks = tf.data.Dataset.counter(start.chunk).map(make_chunk).prefetch(1)
        return chunks.flat_map(batches).prefetch(4)
