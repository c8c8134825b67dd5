"""Copying: attention over the window's words, mixed with the vocabulary through a learned gate.

The gate is a sentinel (Merity et al. 2017): it opens as far as the best words outscore it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import END, FIRST_WORD, START, UNKNOWN, Tensor, WindowWords
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense, Embedding, merge_rows, take_rows, within
from seq2seq_ctx.layers.softmax import NextToken, Tail, add_at, is_among

# Words seen fewer times than this are read as unknown. An unknown word hardly ever recurs in the
# training split, so copying one has to be learned from words that look the same.
_RARE = 16
_BANDS = 16  # of frequency, each twice the one before
_TINY = 1e-30


class Keys(NamedTuple):
    """What the pointer knows of the window's W words; made once for each input."""

    ids: Tensor  # [B, W]
    vectors: Tensor  # [B, W, P]
    offsets: Tensor  # [B, W], hugely negative on END and padding
    follow_on: Tensor  # [B, W], a word's bonus when the one before it has just been written
    trust: Tensor  # [B, W], the weight on what the vocabulary's softmax thinks of the word


def band_sizes(frequencies: Sequence[int]) -> list[int]:
    """How many of a vocabulary's words were seen 16 times or more, 32 times or more, and so on."""
    return [int(np.sum(np.array(frequencies) >= _RARE << band)) for band in range(_BANDS - 1)]


def ages(window: WindowWords) -> Tensor:
    """[B, W]: 1 in the turn being answered, 2 in the one before it, and 0 on padding."""
    ids, lengths = window.words
    ends = ops.cast(ops.equal(ids, END) & within(lengths, ids), "int32")
    return ops.flip(ops.cumsum(ops.flip(ends, axis=1), axis=1), axis=1)


@serializable
class Pointer(Layer):
    """A word's key is made from itself, its two neighbours, its rarity, case and turn."""

    def __init__(
        self,
        config: ModelConfig,
        vocab_size: int,
        bands: Sequence[int],
        cues: int,
        features: int,
        **kwargs: Any,
    ) -> None:
        """Takes `band_sizes`, and the widths of what it points by and of the softmax's input."""
        super().__init__(**kwargs)
        width, units, turns = config.embedding_dim, config.copy_units, config.copy_window
        ids = np.arange(vocab_size, dtype=np.int32)
        self._bands = (ids[:, None] < np.add(bands, FIRST_WORD)).sum(axis=1).astype(np.int32)
        self._bands[:FIRST_WORD] = 0
        self._read_as = np.where((self._bands > 0) | (ids == END), ids, UNKNOWN)
        self.scale, self._oldest = units**-0.5, turns
        self.neighbours = Dense(3 * width, units, name="pointer_neighbours")
        self.kinds = Embedding(2 * _BANDS, units, 0.3, name="pointer_kinds")
        self.ages = Embedding(turns + 1, units, 0.3, name="pointer_ages")
        self.scores = Dense(units, 3, name="pointer_scores")
        self.query = Dense(cues, units, name="pointer_query")
        self.sentinel = Dense(features, 1, name="pointer_sentinel")
        self.sentinel.bias.assign(np.array([3.0]))  # nearly shut at first
        self.built = True

    def keys(self, window: WindowWords, known: Tensor, embedding: Embedding) -> Keys:
        """`known` is the window's [B, W] ids, with UNKNOWN for those outside the vocabulary."""
        ids = window.words.ids
        is_word = ops.not_equal(ids, END)
        words = self.kernels.select(merge_rows(is_word))
        read = ops.pad(take_rows(self._read_as, known), [[0, 0], [1, 1]], constant_values=END)
        triples = ops.stack([read[:, :-2], read[:, 1:-1], read[:, 2:]], axis=2)
        triples = embedding(words.take(merge_rows(triples)))
        kinds = 2 * take_rows(self._bands, known) + ops.where(is_word, window.capitals.ids, 0)
        vectors = ops.tanh(
            self.neighbours(ops.reshape(triples, (-1, self.neighbours.kernel.shape[0])))
            + self.kinds(words.take(merge_rows(kinds)))
            + self.ages(words.take(merge_rows(ops.minimum(ages(window), self._oldest))))
        )

        def laid_out(values: Tensor) -> Tensor:
            return ops.reshape(words.put(values), (*ops.shape(ids), values.shape[1]))

        offsets, follow_on, trust = ops.unstack(laid_out(self.scores(vectors)), axis=2)
        offsets = ops.where(is_word, offsets, -1e9)
        return Keys(ids, laid_out(vectors), offsets, follow_on, ops.sigmoid(trust))

    def proxies(self, ids: Tensor) -> Tensor:
        """Stands the vocabulary's rarest word in for each unknown one."""
        rarest = len(self._bands) - 1
        return ops.where(ops.equal(ids, UNKNOWN), rarest, ops.minimum(ids, rarest))

    def call(self, cues: Tensor, previous: Tensor, keys: Keys) -> tuple[Tensor, Tensor]:
        """Takes all that the decoder has at [B, K] steps, and the tokens that led to them.

        Returns the [B, K, W] scores of the words, and the [B, K, P] readouts of their keys.
        """
        before = ops.pad(keys.ids, [[0, 0], [1, 0]], constant_values=END)[:, None, :-1]
        follows = ops.equal(before, ops.where(ops.equal(previous, START), END, previous)[..., None])
        scores = ops.matmul(self.query(cues) * self.scale, ops.swapaxes(keys.vectors, 1, 2))
        scores += keys.offsets[:, None] + ops.where(follows, keys.follow_on[:, None], 0.0)
        weights = ops.where(ops.not_equal(keys.ids[:, None], END), ops.softmax(scores), 0.0)
        return scores, ops.matmul(weights, keys.vectors)

    def copies(self, features: Tensor, scores: Tensor, ids: Tensor) -> "Copies":
        """Sets N rows of scores, for the [N, W] ids, against the sentinel."""
        shares = ops.softmax(ops.concatenate([self.sentinel(features), scores], axis=1))
        return Copies(shares[:, 0], ids, shares[:, 1:])


class Copies(NamedTuple):
    """How N rows share their probability between the vocabulary and the window's words."""

    vocabulary_share: Tensor  # [N]
    ids: Tensor  # [N, W]; past the vocabulary's size for words outside it
    shares: Tensor  # [N, W]

    def log_probs(self, ids: Tensor, generated: Tensor, size: int) -> Tensor:
        """Of [N] ids, given their [N] log-probabilities in a vocabulary of that `size`."""
        copied = ops.sum(ops.where(ops.equal(self.ids, ids[:, None]), self.shares, 0.0), axis=1)
        written = ops.where(ids < size, self.vocabulary_share * ops.exp(generated), 0.0)
        return ops.log(written + copied + _TINY)

    def next_token(self, generated: NextToken, outside: range) -> NextToken:
        """The words `outside` the vocabulary become one more tail, so search stays exact."""
        nothing = Tail(
            outside,
            ops.full_like(self.vocabulary_share, -1e9),
            lambda rows: ops.full((ops.shape(rows)[0], len(outside)), -1e9),
        )
        tails = [self._tail(tail) for tail in (*generated.tails, nothing)]
        return NextToken(self._mixed(generated.head, range(generated.head.shape[1])), tails)

    def _tail(self, tail: Tail) -> Tail:
        def log_probs(rows: Tensor) -> Tensor:
            taken = Copies(*(take_rows(field, rows) for field in self))
            return taken._mixed(tail.log_probs(rows), tail.ids)

        copied = ops.sum(ops.where(is_among(self.ids, tail.ids), self.shares, 0.0), axis=1)
        ceiling = self.vocabulary_share * ops.exp(tail.ceiling) + copied
        return Tail(tail.ids, ops.log(ceiling + _TINY), log_probs)

    def _mixed(self, log_probs: Tensor, ids: range) -> Tensor:
        written = self.vocabulary_share[:, None] * ops.exp(log_probs) + _TINY
        return ops.log(add_at(written, ids, self.ids, self.shares))
