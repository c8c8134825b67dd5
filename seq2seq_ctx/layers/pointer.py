"""Copying: attention over the window's words, mixed with the vocabulary through a learned gate.

The gate is a sentinel (Merity et al. 2017): it opens as far as the best words outscore it.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.basic import Dense, Embedding
from seq2seq_ctx.layers.execution import Selection
from seq2seq_ctx.layers.softmax import NextToken, Tail, add_at, is_among
from seq2seq_ctx.text.featurizer import WindowWords
from seq2seq_ctx.text.vocabulary import END, FIRST_WORD, START, UNKNOWN, Vocabulary

# Words seen fewer times than this are read as unknown. An unknown word hardly ever recurs in the
# training split, so copying one has to be learned from words that look the same.
_RARE = 16
_BANDS = 16  # of frequency, each twice the one before
_TINY = 1e-30


class Keys(NamedTuple):
    """What the pointer knows of the window's W words; made once for each input."""

    ids: tf.Tensor  # [B, W]
    vectors: tf.Tensor  # [B, W, P]
    offsets: tf.Tensor  # [B, W], hugely negative on END and padding
    follow_on: tf.Tensor  # [B, W], a word's bonus when the one before it has just been written
    trust: tf.Tensor  # [B, W], the weight on what the vocabulary's softmax thinks of the word


class Pointed(NamedTuple):
    """Where the pointer looks, for each of [...] decoder outputs."""

    scores: tf.Tensor  # [..., W]
    readout: tf.Tensor  # [..., P]


class Pointer(keras.layers.Layer):
    """A word's key is made from itself, its two neighbours, its rarity, case and turn."""

    def __init__(
        self, vocabulary: Vocabulary, config: ModelConfig, cues: int, features: int, name: str
    ) -> None:
        """Takes the widths of what it points by, and of what the output layer reads."""
        super().__init__(name=name)
        width, units, turns = config.embedding_dim, config.copy_units, config.copy_window
        counts = np.array([0] * FIRST_WORD + [word.frequency for word in vocabulary.words])
        bands = np.log2(np.maximum(2 * counts // _RARE, 1)).astype(np.int32)
        self._bands = np.minimum(bands, _BANDS - 1)
        self._read_as = np.where(bands > 0, np.arange(len(bands), dtype=np.int32), UNKNOWN)
        self._read_as[END] = END
        self.scale = units**-0.5
        self.neighbours = Dense(3 * width, units, f"{name}_neighbours")
        self.kinds = Embedding(2 * _BANDS, units, 0.3, f"{name}_kinds")
        self.ages = Embedding(turns + 1, units, 0.3, f"{name}_ages")
        self.scores = Dense(units, 3, f"{name}_scores")
        self.query = Dense(cues, units, f"{name}_query")
        self.sentinel = Dense(features, 1, f"{name}_sentinel")
        self.sentinel.bias.assign([3.0])  # nearly shut at first
        self.built = True

    def keys(self, window: WindowWords, known: tf.Tensor, embedding: Embedding) -> Keys:
        """`known` is the window's [B, W] ids, with UNKNOWN for those outside the vocabulary."""
        ids = window.words.ids
        read = tf.pad(tf.gather(self._read_as, known), [[0, 0], [1, 1]], constant_values=END)
        real = Selection(tf.reshape(ids != END, [-1]))
        triples = tf.stack([read[:, :-2], read[:, 1:-1], read[:, 2:]], axis=2)
        triples = embedding(real.take(tf.reshape(triples, [-1, 3])))
        kinds = 2 * tf.gather(self._bands, known) + tf.where(ids != END, window.capitals, 0)
        vectors = tf.tanh(
            self.neighbours(tf.reshape(triples, [-1, self.neighbours.kernel.shape[0]]))
            + self.kinds(real.take(tf.reshape(kinds, [-1])))
            + self.ages(real.take(tf.reshape(window.ages(), [-1])))
        )

        def laid_out(values: tf.Tensor) -> tf.Tensor:
            return tf.reshape(real.put(values), [*tf.unstack(tf.shape(ids)), values.shape[1]])

        offsets, follow_on, trust = tf.unstack(laid_out(self.scores(vectors)), axis=2)
        offsets = tf.where(ids != END, offsets, -1e9)
        return Keys(ids, laid_out(vectors), offsets, follow_on, tf.sigmoid(trust))

    def proxies(self, ids: tf.Tensor) -> tf.Tensor:
        """Stands the vocabulary's rarest word in for each unknown one."""
        return tf.where(ids == UNKNOWN, len(self._bands) - 1, tf.minimum(ids, len(self._bands) - 1))

    def point(self, cues: tf.Tensor, previous: tf.Tensor, keys: Keys) -> Pointed:
        """Takes all that the decoder has at [B, K] steps, and the tokens that led to them."""
        before = tf.pad(keys.ids, [[0, 0], [1, 0]], constant_values=END)[:, None, :-1]
        follows = before == tf.where(previous == START, END, previous)[..., None]
        scores = tf.matmul(self.query(cues) * self.scale, keys.vectors, transpose_b=True)
        scores += keys.offsets[:, None] + tf.where(follows, keys.follow_on[:, None], 0.0)
        weights = tf.where(keys.ids[:, None] != END, tf.nn.softmax(scores), 0.0)
        return Pointed(scores, tf.matmul(weights, keys.vectors))

    def copies(self, features: tf.Tensor, scores: tf.Tensor, ids: tf.Tensor) -> "Copies":
        """Sets N rows of scores, for the [N, W] ids, against the sentinel."""
        shares = tf.nn.softmax(tf.concat([self.sentinel(features), scores], axis=1))
        return Copies(shares[:, 0], ids, shares[:, 1:])


class Copies(NamedTuple):
    """How N rows share their probability between the vocabulary and the window's words."""

    vocabulary_share: tf.Tensor  # [N]
    ids: tf.Tensor  # [N, W]; past the vocabulary's size for words outside it
    shares: tf.Tensor  # [N, W]

    def log_probs(self, ids: tf.Tensor, generated: tf.Tensor, size: int) -> tf.Tensor:
        """Of [N] ids, given their [N] log-probabilities in a vocabulary of that `size`."""
        copied = tf.reduce_sum(tf.where(self.ids == ids[:, None], self.shares, 0.0), axis=1)
        written = tf.where(ids < size, self.vocabulary_share * tf.exp(generated), 0.0)
        return tf.math.log(written + copied + _TINY)

    def next_token(self, generated: NextToken, outside: range) -> NextToken:
        """The words `outside` the vocabulary become one more tail, so search stays exact."""
        nothing = Tail(
            outside,
            tf.fill(tf.shape(self.vocabulary_share), -1e9),
            lambda rows: tf.fill([tf.size(rows), len(outside)], -1e9),
        )
        tails = [self._tail(tail) for tail in (*generated.tails, nothing)]
        return NextToken(self._mixed(generated.head, range(generated.head.shape[1])), tails)

    def _tail(self, tail: Tail) -> Tail:
        def log_probs(rows: tf.Tensor) -> tf.Tensor:
            taken = Copies(*(tf.gather(field, rows) for field in self))
            return taken._mixed(tail.log_probs(rows), tail.ids)

        copied = tf.reduce_sum(tf.where(is_among(self.ids, tail.ids), self.shares, 0.0), axis=1)
        ceiling = self.vocabulary_share * tf.exp(tail.ceiling) + copied
        return Tail(tail.ids, tf.math.log(ceiling + _TINY), log_probs)

    def _mixed(self, log_probs: tf.Tensor, ids: range) -> tf.Tensor:
        written = self.vocabulary_share[:, None] * tf.exp(log_probs) + _TINY
        mixed = add_at(written, ids, self.ids, self.shares)
        return tf.ensure_shape(tf.math.log(mixed), [None, len(ids)])
