"""A vocabulary with which any text is written back exactly as it was read.

A token is a word, a piece of one or a mark, with any space before it and in its own letter case.
Whatever else a text holds is spelled in bytes, so nothing is unknown.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

from seq2seq_ctx.examples import FIRST_WORD, UNKNOWN
from seq2seq_ctx.text.normalize import split_at, valid_utf8
from seq2seq_ctx.text.vocabulary import RECURRING, Vocabulary, Word

_GROUPS = r" ?\d{3,}(?:[ -]\d{2,}){1,7}"  # as of a card or a phone number, which is one word
_EMAIL = r" ?[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
_WORD = rf"{_EMAIL}|['’](?:s|t|m|d|re|ve|ll)\b| ?[\pL\pM]+|{_GROUPS}| ?\pN+| ?[^ ]| "
# A word that is copied as one. In a script with no spaces it would be a whole clause.
_WHOLE = r"[^\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\pC\p{Zl}\p{Zp}]+"
# With fewer tokens than this, even common words are unknown, and a pointer cannot tell them apart.
_FEW, _NAME_OR_VALUE = 30_000, r".*[\p{Lu}\pN@].*"
_WORD_CHARACTERS = 32  # which bounds the rounds of matching
_TOKEN_BYTES = 24
_PIECE_CHARACTERS = 3
_DIVIDER = b"\xff"  # which no UTF-8 holds
_BYTES = [chr(byte) if 0x20 <= byte < 0x7F else f"<0x{byte:02X}>" for byte in range(0x100)]


class ExactVocabulary(Vocabulary):
    has_pieces = spells_words = True

    def __init__(self, words: Sequence[Word]) -> None:
        super().__init__(words)
        names = ["", "", "", *(word.spelling for word in words)]
        self.surfaces = list(map(_surface, names))
        self.unwritten = [n for n, x in enumerate(self.surfaces) if b"" < x < b" " or x == b"\x7f"]
        self._names, self._surfaces = tf.constant(names), tf.constant(self.surfaces)
        ids = tf.lookup.KeyValueTensorInitializer(
            self._surfaces[FIRST_WORD:], tf.range(FIRST_WORD, self.size)
        )
        self._ids = tf.lookup.StaticHashTable(ids, UNKNOWN)
        self.tables.append(self._ids)

    def key(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return _words(texts)

    def split(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tokens.with_values(self.pieces(tokens.values)).merge_dims(1, 2)

    def copyable(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """A name or a number stays whole, so that no letter or digit of it can go astray."""
        words = self.tokenize(texts)
        whole = tf.strings.regex_full_match(words.values, _WHOLE)
        if sum(word.frequency for word in self.words) < _FEW:
            whole &= tf.strings.regex_full_match(words.values, _NAME_OR_VALUE)
        units = unless_whole(self.pieces(words.values), whole, words.values)
        return words.with_values(units).merge_dims(1, 2)

    def pieces(self, every_word: tf.Tensor) -> tf.RaggedTensor:
        """[N, tokens]. In each round, every word gives up the longest token that it starts with."""
        sizes = tf.range(1, _TOKEN_BYTES + 1)

        def one_round(rests: tf.Tensor, left: tf.Tensor, ids: tf.Tensor, owners: tf.Tensor) -> list:
            starts = tf.repeat(rests, _TOKEN_BYTES)
            lengths = tf.tile(sizes, tf.shape(rests))
            found = self._ids.lookup(tf.strings.substr(starts, tf.zeros_like(lengths), lengths))
            found, whole = tf.reshape(found, [-1, _TOKEN_BYTES]), tf.strings.length(rests)
            size = tf.reduce_max(
                tf.where((found != UNKNOWN) & (sizes <= whole[:, None]), sizes, 1), 1
            )
            ids = tf.concat([ids, tf.gather(found, size - 1, batch_dims=1)], axis=0)
            rests, going = tf.strings.substr(rests, size, whole), size < whole
            return [rests[going], left[going], ids, tf.concat([owners, left], axis=0)]

        words, places = tf.unique(every_word)
        count, nothing = tf.size(words, tf.int64), tf.zeros([0], tf.int32)
        _, _, ids, owners = tf.while_loop(
            lambda rests, *_: tf.size(rests) > 0,
            one_round,
            [words, tf.range(tf.size(words)), nothing, nothing],
            [tf.TensorShape([None])] * 4,
        )
        order = tf.argsort(owners, stable=True)
        pieces = tf.RaggedTensor.from_value_rowids(
            tf.gather(self._names, tf.gather(ids, order)),
            tf.cast(tf.gather(owners, order), tf.int64),
            count,
            validate=False,
        )
        return tf.gather(pieces, places)

    def to_text(self, ids: tf.Tensor, copyable: tf.Tensor | None = None) -> tf.Tensor:
        surfaces = tf.gather(self._surfaces, tf.minimum(ids, self.size - 1))
        if copyable is not None:
            surfaces = tf.where(ids < self.size, surfaces, self.copied(ids, copyable))
        joined = valid_utf8(tf.strings.reduce_join(surfaces, axis=-1))
        return tf.strings.regex_replace(joined, "^ ", "", replace_global=False)


def unless_whole(pieces: tf.RaggedTensor, whole: tf.Tensor, words: tf.Tensor) -> tf.RaggedTensor:
    """The [N, pieces] of N words, but for those marked `whole`, each of which stands alone."""
    owners = pieces.value_rowids()
    values = tf.where(tf.gather(whole, owners), tf.gather(words, owners), pieces.values)
    first = tf.range(tf.size(owners, tf.int64)) == tf.gather(pieces.row_starts(), owners)
    kept = first | ~tf.gather(whole, owners)
    return tf.ragged.boolean_mask(pieces.with_values(values), pieces.with_values(kept))


def learn_tokens(batches: Iterable[tf.Tensor], most: int) -> list[Word]:
    """The words and pieces that recur in several turns, and each character, commonest first."""
    words = Counter[str]()
    for texts in batches:
        for turn in _words(texts).to_list():
            words.update(word.decode() for word in set(turn))
    pieces = Counter(
        piece
        for word, count in words.items()
        if count < RECURRING or len(word.encode()) > _TOKEN_BYTES
        for piece in {
            word[start : start + size]
            for size in range(2, _PIECE_CHARACTERS + 1)
            for start in range(len(word) - size + 1)
        }
    )
    characters = {character: 1 for word in words for character in word}
    counts = {x: count for x, count in (words | pieces).items() if count >= RECURRING}
    # Most pieces lose to a longer one, so they are counted again by their use.
    for _ in range(2):
        used = _uses(completed(characters | counts, len(characters) + len(counts)), words)
        counts = characters | {x: n for x, n in used.items() if n >= RECURRING or x in characters}
    return completed(counts, most)


def completed(counts: Mapping[str, int], most: int) -> list[Word]:
    """The `most` commonest tokens, and every byte."""
    ranked = sorted(filter(str.isprintable, counts), key=lambda token: (-counts[token], token))
    kept = {*ranked[:most], *_BYTES}
    return [Word(x, counts.get(x, 1)) for x in dict.fromkeys([*ranked, *_BYTES]) if x in kept]


def _uses(tokens: Sequence[Word], words: Mapping[str, int]) -> Counter[str]:
    spelled, uses = ExactVocabulary(tokens).pieces(tf.constant(list(words))), Counter[str]()
    for pieces, count in zip(spelled.to_list(), words.values(), strict=True):
        for piece in pieces:
            uses[piece.decode()] += count
    return uses


def _words(texts: tf.Tensor) -> tf.RaggedTensor:
    """A text is given a space to open with, so that its first word is like any other."""
    marked = tf.where(texts == "", "", " " + valid_utf8(texts))
    for pattern in (f"[^ ]{{{_WORD_CHARACTERS}}}", _WORD):
        marked = tf.strings.regex_replace(marked, pattern, b"\\0" + _DIVIDER)
    words = split_at(marked, _DIVIDER)
    return tf.ragged.boolean_mask(words, words.with_values(words.values != ""))


def _surface(name: str) -> bytes:
    return bytes.fromhex(name[3:5]) if re.fullmatch(r"<0x[0-9A-F]{2}>", name) else name.encode()
