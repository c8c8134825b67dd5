"""What a reply may not say, and what it is discouraged from saying."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.blocklist import BlockList, Veto
from seq2seq_ctx.examples import END, START, UNKNOWN
from seq2seq_ctx.text.vocabulary import Vocabulary


class Said(NamedTuple):
    """What the rules know of the conversation, with one row for each hypothesis."""

    words: tf.Tensor  # [N, S] ids of the turn being answered, or of all that may be copied from
    copyable: tf.Tensor  # [N, S] those words as written, if the model copies; or else [N, 1] of ""
    blocked: tf.Tensor  # as `copyable`, True where the block list holds the word
    steered: tf.Tensor  # [N], True where an act was asked for


class Constraints:
    def __init__(self, decoding: Decoding, vocabulary: Vocabulary, copies: int = 0) -> None:
        """Must be made outside any graph. `copies` is how many ids follow the vocabulary's."""
        self._decoding, self._copies = decoding, copies
        self.block_list = BlockList(decoding, vocabulary)
        banned = np.pad(self.block_list.banned, (0, copies))
        banned[[START, *vocabulary.unwritten]] = True
        banned[UNKNOWN] = not decoding.allow_unknown
        self._by_word = np.where(banned, NEVER, 0).astype(np.float32)

    def adjustments(self, so_far: tf.Tensor, said: Said) -> Adjustments:
        """For the token that follows the [N, T] ids written so far."""
        decoding, (words, copyable, blocked, steered) = self._decoding, said
        ends = tf.fill([tf.shape(so_far)[0], 1], END)
        # An acceptance or a rejection may need no more than a word.
        shortest = tf.where(steered, min(decoding.min_length, 1), decoding.min_length)[:, None]
        rules = [(ends, tf.where(tf.shape(so_far)[1] < shortest, NEVER, 0.0))]
        if decoding.block_ngrams:
            rules.append((so_far, NEVER * _continues(so_far, so_far, decoding.block_ngrams)))
        if decoding.repeat_penalty:
            rules.append((so_far, -float(decoding.repeat_penalty)))
        if decoding.echo_penalty:
            lifted = _continues(words, so_far, 2) * tf.cast(words != END, tf.float32)
            rules.append((words, -decoding.echo_penalty * lifted))
        if self._copies:
            rules.append((words, tf.where(blocked, NEVER, 0.0)))
        return Adjustments(
            self._by_word,
            tf.concat([ids for ids, _ in rules], axis=1),
            tf.concat([tf.broadcast_to(amount, tf.shape(ids)) for ids, amount in rules], axis=1),
            Veto(self.block_list, so_far, copyable) if self.block_list.spans_tokens else None,
        )


def _padded(ids: tf.Tensor, count: int, filler: int = -1) -> tf.Tensor:
    """Puts END before [N, L] ids, and `count` fillers before that."""
    opened = tf.pad(ids, [[0, 0], [1, 0]], constant_values=END)
    return tf.pad(opened, [[0, 0], [count, 0]], constant_values=filler)


def _continues(text: tf.Tensor, so_far: tf.Tensor, size: int) -> tf.Tensor:
    """1 at each of the [N, L] ids of `text` that, written next, would repeat its `size`-gram.

    Both are read as if END came before them, so an opening matches an opening.
    """
    before, recent = _padded(text, size, filler=-2), _padded(so_far, size)
    matches = tf.ones_like(text, tf.bool)
    for back in range(1, size):
        matches &= before[:, size + 1 - back : -back] == recent[:, -back, None]
    return tf.cast(matches, tf.float32)
