"""Turns a corpus into batches, a chunk at a time, in an order that the seed alone decides.

A chunk is a few thousand conversations drawn at random. It is large enough to sort into batches
with little padding, and small enough that its context vectors fit in memory.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.data.layout import Layout, Padding

# Replies whose lengths are within this ratio share a batch. A narrower range would pad less,
# but each batch would then pull the model towards one length.
_LENGTH_RATIO = 1.5
_WHOLE = Layout()
_as_written = tf.autograph.experimental.do_not_convert  # AutoGraph would take seconds


class Position(NamedTuple):
    """The next batch of an endless training stream."""

    chunk: Any = 0  # counts on through the epochs
    batch: Any = 0


class Batch(NamedTuple):
    examples: Any  # one replica's share
    units: tf.Tensor  # tokens or utterances to learn from, in all the shares
    following: Position
    epochs: tf.Tensor  # passes over the corpus once this batch is done


class Chunk(NamedTuple):
    examples: Any
    batches: tf.RaggedTensor  # [batches, items] numbers of replies, or of runs of utterances
    units: tf.Tensor  # [items]


def shuffled(values: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    order = tf.argsort(tf.random.stateless_uniform([tf.shape(values)[0]], seed), stable=True)
    return tf.gather(values, order)


def split_evenly(
    rows: tf.Tensor, costs: tf.Tensor, budget: int, groups: tf.Tensor | None = None
) -> tf.RaggedTensor:
    """Cuts [N] rows, in order, into batches whose [N] costs add up to about `budget` each.

    No batch holds rows of two `groups`, which are [N] numbers that never fall.
    """
    costs = tf.cast(costs, tf.int64)
    groups = tf.zeros_like(costs) if groups is None else tf.cast(groups, tf.int64)
    totals = tf.math.segment_sum(costs, groups)
    total, before = (tf.gather(x, groups) for x in (totals, tf.cumsum(totals, exclusive=True)))
    count = (total + budget - 1) // budget
    within = (tf.cumsum(costs, exclusive=True) - before) * count // total
    # Renumbering drops the batches that one costly row would leave empty.
    _, numbers = tf.unique(before + within, tf.int64)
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
    take: Callable[[Any, tf.Tensor], Any]  # from a chunk's examples and item numbers to a batch
    widths: Any  # see `Layout.deal`
    shuffle: bool = True
    padding: Padding = Padding()

    def once(self, layout: Layout = _WHOLE) -> tf.data.Dataset:
        """Every example once, for evaluation."""

        @_as_written
        def batches(numbers: tf.Tensor) -> tf.data.Dataset:
            chunk = self.make_chunk(numbers, None)
            shares = _as_written(lambda items: self._shares(chunk, items, layout))
            return tf.data.Dataset.from_tensor_slices(chunk.batches).flat_map(shares)

        items = tf.data.Dataset.range(self.size, output_type=tf.int32).batch(self.chunk_size)
        return _on_own_threads(items.flat_map(batches))

    def endless(self, seed: int, start: Position, layout: Layout = _WHOLE) -> tf.data.Dataset:
        """Epoch after epoch of `Batch`es, each epoch holding every example once."""
        per_epoch = math.ceil(self.size / self.chunk_size)

        def ordered(count: tf.Tensor, draw: tf.Tensor) -> tf.Tensor:
            numbers = tf.range(count)
            return shuffled(numbers, tf.stack([seed, draw])) if self.shuffle else numbers

        @_as_written
        def make_chunk(number: tf.Tensor) -> tuple[tf.Tensor, Chunk, tf.Tensor]:
            items, part = ordered(self.size, 3 * (number // per_epoch)), number % per_epoch
            in_turn = slice(part * self.size // per_epoch, (part + 1) * self.size // per_epoch)
            items = items[tf.cast(part, tf.int32) :: per_epoch] if self.shuffle else items[in_turn]
            chunk = self.make_chunk(items, tf.stack([seed, 3 * number + 1]))
            return number, chunk, ordered(chunk.batches.nrows(), 3 * number + 2)

        @_as_written
        def batches(number: tf.Tensor, chunk: Chunk, order: tf.Tensor) -> tf.data.Dataset:
            count = tf.size(order, tf.int64)

            @_as_written
            def batch(index: tf.Tensor) -> tf.data.Dataset:
                items = chunk.batches[order[index]]
                units = tf.reduce_sum(tf.gather(chunk.units, items))
                epochs = (tf.cast(number, tf.float64) + (index + 1) / count) / per_epoch
                facts = units, Position(number, index + 1), epochs
                labelled = _as_written(lambda examples: Batch(examples, *facts))
                return self._shares(chunk, items, layout).map(labelled)

            first = tf.where(number == start.chunk, tf.constant(start.batch, tf.int64), 0)
            return tf.data.Dataset.range(first, count).flat_map(batch)

        chunks = tf.data.Dataset.counter(start.chunk).map(make_chunk).prefetch(1)
        return _on_own_threads(chunks.flat_map(batches).prefetch(4 * len(layout.local)))

    def _shares(self, chunk: Chunk, items: tf.Tensor, layout: Layout) -> tf.data.Dataset:
        shares = layout.deal(
            lambda part: self.take(chunk.examples, part), items, self.widths, self.padding
        )
        datasets = map(tf.data.Dataset.from_tensors, shares)
        return functools.reduce(tf.data.Dataset.concatenate, datasets)


def _on_own_threads(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Making a chunk waits for the context encoders, which need the threads that models run on."""
    options = tf.data.Options()
    options.threading.private_threadpool_size = 2
    return dataset.with_options(options)
