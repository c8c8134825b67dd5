"""Ids for the words of a window that are outside the vocabulary, so that they can be copied."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.examples import UNKNOWN, Sequences
from seq2seq_ctx.text.exact import ExactVocabulary, unless_whole
from seq2seq_ctx.text.rows import real_places
from seq2seq_ctx.text.vocabulary import Vocabulary

_ABSENT = 2**30


class UnknownWords(NamedTuple):
    """An unknown word that first comes nth in its row's window has the id `vocabulary.size + n`."""

    window: Sequences  # [B, W], with UNKNOWN for each such word
    written: tf.Tensor  # [B, W]
    vocabulary: Vocabulary

    def named_window(self) -> Sequences:
        places = self._places()
        ids = self._ids(tf.gather_nd(self.written, places), places[:, 0])
        return self.window._replace(ids=tf.tensor_scatter_nd_update(self.window.ids, places, ids))

    def encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """The ids of [B] replies, in which each word that can be copied is."""
        vocabulary = self.vocabulary
        if not isinstance(vocabulary, ExactVocabulary):
            tokens = vocabulary.tokens(texts)
            ids = vocabulary.encode(tokens).values
            copied = self._ids(tokens.values, tokens.value_rowids())
            return tokens.with_values(tf.where(ids == UNKNOWN, copied, ids))
        words = vocabulary.tokenize(texts)
        copied = self._ids(words.values, words.value_rowids())
        spelled = vocabulary.encode(vocabulary.pieces(words.values))
        return words.with_values(unless_whole(spelled, copied != UNKNOWN, copied)).merge_dims(1, 2)

    def _places(self) -> tf.Tensor:
        return tf.where((self.window.ids == UNKNOWN) & real_places(self.window))

    def _ids(self, words: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Of [N] words, each in the window of its row, or else UNKNOWN."""
        places = self._places()
        words = self.vocabulary.key(tf.concat([tf.gather_nd(self.written, places), words], 0))
        owners = tf.strings.as_string(tf.concat([places[:, 0], rows], axis=0))
        keys, numbers = tf.unique(owners + " " + words)
        columns = tf.concat([places[:, 1], tf.zeros_like(rows) + _ABSENT], axis=0)
        firsts = tf.math.unsorted_segment_min(tf.cast(columns, tf.int32), numbers, tf.size(keys))
        found = tf.gather(firsts, numbers[tf.shape(places)[0] :])
        return tf.where(found < _ABSENT, self.vocabulary.size + found, UNKNOWN)
