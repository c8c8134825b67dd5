"""SentencePiece's unigram tokeniser (Kudo 2018), as multilingual encoders have it, in core ops."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.examples import Sequences
from seq2seq_ctx.text.nfkc import nfkc
from seq2seq_ctx.text.normalize import split_at
from seq2seq_ctx.text.wordpieces import MAX_PIECES, framed, opening_of

_OPENS_WORD = "▁"
_UNKNOWN_COST = 10.0  # nats more than the rarest piece
_LONGEST = 4 * MAX_PIECES  # characters of a word that are read
_SPACES = r"[\t\n\f\r\pZ\x{200B}-\x{200F}\x{2581}\x{FEFF}\x{FFFD}]"


class Unigrams:
    english = False

    def __init__(self, description: Mapping[str, Any]) -> None:
        """Takes the contents of a tokenizer.json."""
        pieces, log_probs = zip(*description["model"]["vocab"], strict=True)
        self._unknown, self._size = description["model"]["unk_id"], max(map(len, pieces))
        self._opening, self._closing = pieces.index("<s>"), pieces.index("</s>")
        self._log_probs = np.array(log_probs, np.float32)
        self._log_probs[self._unknown] = min(log_probs) - _UNKNOWN_COST
        special = {token["content"] for token in description["added_tokens"]}
        ids = {piece: number for number, piece in enumerate(pieces) if piece not in special}
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), tf.string, tf.int32
        )
        self.tables = [tf.lookup.StaticHashTable(entries, self._unknown)]

    def __call__(self, texts: tf.Tensor) -> Sequences:
        """The ids of [N] texts. A long one keeps its start."""
        texts = tf.strings.regex_replace(nfkc(opening_of(texts)), _SPACES, " ")
        words = split_at(tf.strings.regex_replace(texts, r"\p{Cc}", ""), "")[:, :MAX_PIECES]
        pieces = self._likeliest(_OPENS_WORD + words.values)
        return framed(words.with_values(pieces).merge_dims(1, 2), self._opening, self._closing)

    def _likeliest(self, words: tf.Tensor) -> tf.RaggedTensor:
        """The [W, pieces] of W words, by Viterbi's search from each word's end to its start."""
        letters = tf.strings.unicode_split(words, "UTF-8")[:, :_LONGEST].with_row_splits_dtype(
            "int32"
        )
        count, owners = tf.size(letters.values), letters.value_rowids()
        places, sizes = tf.range(count), tf.range(1, self._size + 1)
        left = tf.gather(letters.row_limits(), owners) - places  # letters from here to the end
        padded = tf.concat([letters.values, tf.fill([self._size], "")], axis=0)
        spans = itertools.accumulate(padded[n : count + n] for n in range(self._size))
        ids = self.tables[0].lookup(tf.stack(list(spans), axis=1))  # [letters, sizes]
        possible = (sizes <= left[:, None]) & ((ids != self._unknown) | (sizes == 1))
        log_probs = tf.where(possible, tf.gather(self._log_probs, ids), -np.inf)
        # Where each piece leads. Place `count` stands for the end of any word.
        following = tf.where(sizes < left[:, None], places[:, None] + sizes, count)

        def settle(distance: tf.Tensor, best: tf.Tensor) -> list[tf.Tensor]:
            rows = tf.where(left == distance)
            totals = tf.gather_nd(log_probs, rows) + tf.gather(best, tf.gather_nd(following, rows))
            return [distance + 1, tf.tensor_scatter_nd_update(best, rows, tf.reduce_max(totals, 1))]

        _, best = tf.while_loop(
            lambda distance, _: tf.reduce_any(left >= distance), settle, [1, tf.zeros([count + 1])]
        )
        choices = tf.argmax(log_probs + tf.gather(best, following), axis=1, output_type=tf.int32)
        ids, jumps = (tf.gather(x, choices, batch_dims=1) for x in (ids, following))

        def follow(at: tf.Tensor, taken: tf.Tensor) -> list[tf.Tensor]:
            taken = tf.tensor_scatter_nd_update(taken, at[:, None], tf.ones_like(at, tf.bool))
            at = tf.gather(jumps, at)
            return [at[at < count], taken]

        _, taken = tf.while_loop(
            lambda at, _: tf.size(at) > 0,
            follow,
            [letters.row_starts(), tf.zeros([count], tf.bool)],
            [tf.TensorShape([None])] * 2,
        )
        # Unknown letters side by side are one piece.
        unknown = taken & (ids == self._unknown)
        taken &= ~(unknown & tf.roll(unknown, 1, axis=0))
        kept = tf.ragged.boolean_mask(letters.with_values(ids), letters.with_values(taken))
        return kept.with_row_splits_dtype(tf.int64)
