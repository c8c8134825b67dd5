"""tf-seq2seq's vocabularies, for text that is already tokenised and is left as it is."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from seq2seq_ctx.examples import END, FIRST_WORD, MARKERS
from seq2seq_ctx.text.normalize import split_at, valid_utf8
from seq2seq_ctx.text.vocabulary import Vocabulary, Word


class VerbatimVocabulary(Vocabulary):
    def __init__(self, words: Sequence[Word], delimiter: str) -> None:
        """An empty `delimiter` makes each character a token."""
        super().__init__(words)
        self.delimiter = delimiter
        self.names = [*reversed(MARKERS), *(word.spelling for word in words)]  # of each id
        self._names = tf.constant(self.names)

    def key(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if not self.delimiter:
            return tf.strings.unicode_split(valid_utf8(texts), "UTF-8")
        pieces = split_at(valid_utf8(texts), self.delimiter)
        return tf.ragged.boolean_mask(pieces, pieces.with_values(pieces.values != ""))

    def split(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tokens

    def to_text(self, ids: tf.Tensor, copyable: tf.Tensor | None = None) -> tf.Tensor:
        tokens = tf.gather(self._names, ids)
        later = tf.range(tf.shape(ids)[2]) > 0
        tokens = tf.where(later, self.delimiter + tokens, tokens)
        return tf.strings.reduce_join(tf.where(ids == END, "", tokens), axis=-1)

    def file_ids(self, ids: np.ndarray) -> np.ndarray:
        """As tf-seq2seq numbers them: the file's lines from 0, and then the markers."""
        return np.where(ids < FIRST_WORD, self.size - 1 - ids, ids - FIRST_WORD)
