"""A pretrained language model's byte-pair tokeniser, in core TensorFlow ops."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.examples import END, FIRST_WORD, UNKNOWN
from seq2seq_ctx.text.normalize import split_at, valid_utf8
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

_WORD = r"'(?:s|t|re|ve|m|ll|d)| ?\pL+| ?[^ \pL\pN]+|\pN| "
_LONGEST = 64  # characters that are merged as one word, which bounds the rounds of merging
_NO_MERGE = 2**31 - 1


def byte_letters() -> list[str]:
    """The visible letter that stands for each byte in a token's name: "Ġ" for a space."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    spare = iter(range(0x100, 0x200))
    return [chr(byte if byte in visible else next(spare)) for byte in range(0x100)]


class BytePairVocabulary(Vocabulary):
    """The model's own tokens, renumbered so that END is the line break which closes a turn.

    Two of its special tokens become START and UNKNOWN. No text is ever read as a special token.
    """

    has_pieces = True

    def __init__(self, description: Mapping[str, Any]) -> None:
        """Takes the contents of a tokenizer.json."""
        letters, published = byte_letters(), dict(description["model"]["vocab"])
        special = {token["content"]: token["id"] for token in description["added_tokens"]}
        published |= special
        names = list(dict.fromkeys([letters[ord("\n")], *special, *published]))
        super().__init__([Word(name, 1) for name in names[FIRST_WORD:]])
        self.ids = ids = {name: place for place, name in enumerate(names)}
        self.published_ids = np.array([published[name] for name in names])

        to_bytes = dict(zip(map(ord, letters), range(0x100), strict=True))
        self.surfaces = [
            b"" if name in special else name.translate(to_bytes).encode("latin-1") for name in names
        ]
        self.surfaces[END] = b""
        self.unwritten = [
            place
            for place, surface in enumerate(self.surfaces)
            if place >= FIRST_WORD and min(surface, default=0) < ord(" ")
        ]
        self._names, self._surfaces = tf.constant(names), tf.constant(self.surfaces)
        self._of_byte = tf.constant([ids.get(letter, UNKNOWN) for letter in letters], tf.int64)

        merges = [
            merge.split(" ") if isinstance(merge, str) else merge
            for merge in description["model"]["merges"]
        ]
        pairs = tf.constant([ids[left] * self.size + ids[right] for left, right in merges], "int64")
        self._merged = tf.constant([ids[left + right] for left, right in merges], tf.int64)
        self._ranks = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(pairs, tf.range(len(merges))), _NO_MERGE
        )
        self.tables.append(self._ranks)

    def key(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Into words, each with the space before it. A turn is one line, and follows a space."""
        line = tf.strings.regex_replace(valid_utf8(texts), r" *[\p{Cc}\p{Zl}\p{Zp}][ \p{Cc}]*", " ")
        spaced = tf.strings.regex_replace(" " + tf.strings.strip(line), " $", "")
        lines = tf.strings.regex_replace(spaced, _WORD, "\\0\n")
        words = split_at(tf.strings.regex_replace(lines, f".{{{_LONGEST}}}", "\\0\n"), "\n")
        return tf.ragged.boolean_mask(words, words.with_values(words.values != ""))

    def split(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        words, places = tf.unique(tokens.values)
        lengths = tf.strings.length(words)
        codes = tf.io.decode_raw(tf.strings.reduce_join(words), tf.uint8)
        ids = tf.gather(self._of_byte, tf.cast(codes, tf.int32))
        known = ids != UNKNOWN  # a few bytes have no token
        ids, owners = self._merge(ids[known], tf.repeat(tf.range(tf.size(words)), lengths)[known])
        pieces = tf.RaggedTensor.from_value_rowids(
            tf.gather(self._names, ids),
            tf.cast(owners, tf.int64),
            tf.size(words, tf.int64),
            validate=False,
        )
        return tokens.with_values(tf.gather(pieces, places)).merge_dims(1, 2)

    def to_text(self, ids: tf.Tensor, copyable: tf.Tensor | None = None) -> tf.Tensor:
        joined = tf.strings.reduce_join(tf.gather(self._surfaces, ids), axis=-1)
        return tf.strings.strip(valid_utf8(joined))

    def _merge(self, ids: tf.Tensor, owners: tf.Tensor) -> list[tf.Tensor]:
        """In each round, every word joins that pair of its tokens which has the lowest rank.

        `owners` tells which word each of the ids belongs to.
        """

        def one_round(ids: tf.Tensor, owners: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor]:
            ranks = self._ranks.lookup(ids[:-1] * self.size + ids[1:])
            pairs = tf.where((ranks != _NO_MERGE) & (owners[:-1] == owners[1:]))[:, 0]
            _, words = tf.unique(tf.gather(owners, pairs))
            # Of equal ranks, the first pair wins.
            ranked = tf.cast(tf.gather(ranks, pairs), tf.int64) * 2**32 + pairs
            best = tf.math.segment_min(ranked, words)
            places = best[:, None] % 2**32
            ids = tf.tensor_scatter_nd_update(ids, places, tf.gather(self._merged, best // 2**32))
            owners = tf.tensor_scatter_nd_update(owners, places + 1, tf.fill(tf.shape(best), -1))
            return [ids[owners >= 0], owners[owners >= 0], tf.size(best) > 0]

        return tf.while_loop(lambda _, __, again: again, one_round, [ids, owners, True])[:2]
