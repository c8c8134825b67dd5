"""Dialogues as they are served: one string each, with a turn on each line."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.text.window import context_window

_BLANK = r"[\s\pZ]*"


class History(NamedTuple):
    """The turns of B dialogues in one list. Each dialogue has at least one."""

    texts: tf.Tensor  # [N]
    first: tf.Tensor  # [B] places in `texts`
    last: tf.Tensor  # [B]

    def recent(self, count: int) -> "History":
        """Each dialogue's last `count` turns."""
        window = context_window(self.first, self.last, count)
        texts = tf.gather(self.texts, tf.gather_nd(window.turns, tf.where(window.mask)))
        return _from_counts(texts, tf.reduce_sum(tf.cast(window.mask, tf.int32), axis=1))

    def own(self, count: int) -> "History":
        """The last `count` turns of whoever speaks next, made up to that many with empty ones."""
        window = context_window(self.first, self.last, 2 * count)
        texts = tf.where(window.mask, tf.gather(self.texts, window.turns), "")[:, ::2]
        return _from_counts(tf.reshape(texts, [-1]), tf.fill(tf.shape(self.first), count))


def split_turns(dialogues: tf.Tensor) -> History:
    """Blank lines are no turns, but a dialogue with nothing else has one empty turn."""
    lines = tf.raw_ops.StringSplitV2(input=dialogues, sep="\n")
    rows, columns = tf.unstack(lines.indices, num=2, axis=1)
    silent = tf.gather(tf.strings.regex_full_match(dialogues, _BLANK), rows) & (columns == 0)
    kept = silent | ~tf.strings.regex_full_match(lines.values, _BLANK)
    counts = tf.math.unsorted_segment_sum(tf.cast(kept, tf.int32), rows, tf.size(dialogues))
    return _from_counts(tf.gather_nd(lines.values, tf.where(kept)), counts)


def _from_counts(texts: tf.Tensor, counts: tf.Tensor) -> History:
    ends = tf.cumsum(counts)
    return History(texts, ends - counts, ends - 1)
