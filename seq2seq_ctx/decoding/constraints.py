"""What a reply may not say."""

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

    words: tf.Tensor  # [N, W] ids of the words that may be copied, or one END if none may
    copyable: tf.Tensor  # [N, W], those words as written
    blocked: tf.Tensor  # [N, W], True where the block list holds the word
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
        self._vocabulary = vocabulary

    def adjustments(self, so_far: tf.Tensor, said: Said) -> Adjustments:
        """For the token that follows the [N, T] ids written so far."""
        decoding, (words, copyable, blocked, steered) = self._decoding, said
        ends = tf.fill([tf.shape(so_far)[0], 1], END)
        # An acceptance or a rejection may need no more than a word.
        shortest = tf.where(steered, min(decoding.min_length, 1), decoding.min_length)[:, None]
        bans = [(ends, tf.shape(so_far)[1] < shortest)]
        if decoding.block_ngrams:
            repeats = _repeats(so_far, decoding.block_ngrams)
            if self._vocabulary.has_pieces:
                repeats &= ~_in_number(self.block_list.spelled(so_far, copyable))
            bans.append((so_far, repeats))
        if self._copies and not self._vocabulary.spells_words:  # or the veto sees to it
            bans.append((words, blocked))
        ids, banned = (tf.concat(column, axis=1) for column in zip(*bans, strict=True))
        return Adjustments(
            self._by_word,
            ids,
            tf.where(banned, NEVER, 0.0),
            Veto(self.block_list, so_far, copyable) if self.block_list.spans_tokens else None,
        )


def _repeats(so_far: tf.Tensor, size: int) -> tf.Tensor:
    """Marks each of the [N, T] ids that, written next, would repeat a run of `size` tokens."""
    padded = tf.pad(so_far, [[0, 0], [size, 0]], constant_values=-1)
    matches = tf.ones_like(so_far, tf.bool)
    for back in range(1, size):
        matches &= padded[:, size - back : -back] == padded[:, -back, None]
    return matches


def _in_number(tokens: tf.Tensor) -> tf.Tensor:
    """Marks [N, T] digits and what stands between them, which may well recur, as in 0000 0000."""
    digits = tf.strings.regex_full_match(tokens, r"[ -]?\pN[\pN -]*")
    around = tf.pad(digits, [[0, 0], [1, 1]])
    return digits | (around[:, :-2] & around[:, 2:])
