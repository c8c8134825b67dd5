"""The ways in which padded runs of ids are cut from tokenised turns."""

import tensorflow as tf

from seq2seq_ctx.examples import END, Sequences
from seq2seq_ctx.text.window import Window


class PackedTurns:
    """N turns as one run of ids, each closed by END, from which sources and targets are cut."""

    def __init__(self, turns: tf.RaggedTensor) -> None:
        """Takes [N, tokens] ids."""
        splits = tf.cast(turns.row_splits, tf.int32)
        splits += tf.range(tf.size(splits))
        self._starts, self._ends = splits[:-1], splits[1:]
        ids = turns.values
        places = tf.range(tf.size(ids)) + tf.cast(turns.value_rowids(), tf.int32)
        self._ids = tf.tensor_scatter_nd_update(tf.fill([splits[-1]], END), places[:, None], ids)

    def joined(self, window: Window, max_length: int) -> Sequences:
        """The turns of each window, one after the other. The oldest tokens are cut."""
        starts = tf.gather(self._starts, window.turns[:, 0])
        ends = tf.gather(self._ends, window.turns[:, -1])
        return self._spans(tf.maximum(starts, ends - max_length), ends)

    def targets(self, max_length: int | None = None) -> Sequences:
        """Every turn as a reply. One that is cut short has no END, for it did not end."""
        starts, ends = self._starts, self._ends
        return self._spans(starts, tf.minimum(ends, starts + max_length) if max_length else ends)

    def utterances(self, max_length: int) -> Sequences:
        """Every turn as the classifier reads it, with no END unless the turn is empty.

        A long turn loses its middle: its first words and its last mark tell most about its act.
        The width is always `max_length`.
        """
        words = self._ends - self._starts - 1
        lengths = tf.clip_by_value(words, 1, max_length)
        offsets = tf.range(max_length)
        skipped = tf.maximum(words - max_length, 0)[:, None]
        offsets += tf.where(offsets >= max_length - max(1, max_length // 5), skipped, 0)
        return Sequences(self._read(self._starts[:, None] + offsets, lengths), lengths)

    def _spans(self, starts: tf.Tensor, ends: tf.Tensor) -> Sequences:
        lengths = ends - starts
        places = starts[:, None] + tf.range(tf.reduce_max(lengths))
        return Sequences(self._read(places, lengths), lengths)

    def _read(self, places: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        inside = tf.sequence_mask(lengths, tf.shape(places)[1])
        return tf.gather(self._ids, tf.where(inside, places, tf.size(self._ids) - 1))
