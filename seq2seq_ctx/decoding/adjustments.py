"""Bans, and any tilt, in one form that search adds to any part of the vocabulary."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.decoding.blocklist import Veto
from seq2seq_ctx.layers.softmax import add_at

NEVER = -1e9


class Adjustments(NamedTuple):
    """Amounts added to the log-probabilities of the next token, for N rows."""

    by_word: np.ndarray  # [V], the same for every row
    ids: tf.Tensor  # [N, P]; an id that is listed twice gets both amounts
    amounts: tf.Tensor  # [N, P], none above 0
    veto: Veto | None = None  # too costly to ask of every token, so it sees only the best
    tilt: tf.Tensor | None = None  # [N, V], from a model that has no tails

    def take(self, rows: tf.Tensor) -> "Adjustments":
        ids, amounts = tf.gather(self.ids, rows), tf.gather(self.amounts, rows)
        return Adjustments(
            self.by_word, ids, amounts, None if self.veto is None else self.veto.take(rows)
        )

    def apply(self, log_probs: tf.Tensor, first_id: int) -> tf.Tensor:
        """Adjusts [N, W] log-probabilities of the W ids from `first_id` on."""
        stop = first_id + log_probs.shape[1]
        adjusted = log_probs + self.by_word[first_id:stop]
        if self.tilt is not None:
            adjusted += self.tilt
        return add_at(adjusted, range(first_id, stop), self.ids, self.amounts)
