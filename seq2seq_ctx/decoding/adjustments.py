"""Bans, penalties and bonuses, in one form that search adds to any part of the vocabulary."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.layers.softmax import add_at, is_among

NEVER = -1e9


class Adjustments(NamedTuple):
    """Amounts added to the log-probabilities of the next token, for N rows."""

    by_word: np.ndarray  # [V], the same for every row
    ids: tf.Tensor  # [N, P]; an id that is listed twice gets both amounts
    amounts: tf.Tensor  # [N, P]

    def take(self, rows: tf.Tensor) -> "Adjustments":
        return Adjustments(self.by_word, tf.gather(self.ids, rows), tf.gather(self.amounts, rows))

    def apply(self, log_probs: tf.Tensor, first_id: int) -> tf.Tensor:
        """Adjusts [N, W] log-probabilities of the W ids from `first_id` on."""
        stop = first_id + log_probs.shape[1]
        adjusted = log_probs + self.by_word[first_id:stop]
        return add_at(adjusted, range(first_id, stop), self.ids, self.amounts)

    def most(self, among: range) -> tf.Tensor:
        """[N] upper bounds on what any of those ids gains, given none has two positive amounts."""
        inside = is_among(self.ids, among)
        listed = tf.reduce_max(self.amounts * tf.cast(inside, tf.float32), axis=1)
        return tf.maximum(listed, 0.0) + self.by_word[among.start : among.stop].max()
