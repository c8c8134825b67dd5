"""Ids for the words of a window that are outside the vocabulary, so that they can be copied."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.examples import UNKNOWN, Sequences
from seq2seq_ctx.text.normalize import fold_case


class UnknownWords(NamedTuple):
    """An unknown word that first comes nth in its row's window has the id `first_id + n`."""

    written: tf.Tensor  # [B, W] tokens of the windows
    first_id: int

    def named(self, sequences: Sequences, written: tf.Tensor) -> Sequences:
        """Replaces UNKNOWN wherever the [B, L] token as `written` is in the row's window."""
        same = fold_case(written)[:, :, None] == fold_case(self.written)[:, None, :]
        ids = self.first_id + tf.argmax(same, axis=2, output_type=tf.int32)
        copyable = (sequences.ids == UNKNOWN) & tf.reduce_any(same, axis=2)
        return sequences._replace(ids=tf.where(copyable, ids, sequences.ids))
