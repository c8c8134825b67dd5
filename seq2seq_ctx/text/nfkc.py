"""Unicode's NFKC form, and text without its accents, in core TensorFlow ops.

tensorflow-text's op for this needs ICU's data, which TensorFlow Serving 2.20 does not link. So the
graph holds its own tables, made from Python's `unicodedata`, and follows the standard's three
steps: decompose each character, put the marks in order, and compose again.
"""

import functools
import unicodedata
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_LAST_CHANGED = 0x2FA1D  # no later character is decomposed or is a mark
_CODES = 0x110000
_HANGUL = range(0xAC00, 0xD7A4)
_HANGUL_FINALS = 28  # syllables that share a first consonant and a vowel, one having no final


class _Table(NamedTuple):
    """Maps integers to integers by binary search, which needs no resource in an export."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, mapping: Mapping[int, int], key_type: type = np.int32) -> "_Table":
        keys = sorted(mapping)
        return cls(np.array(keys, key_type), np.array([mapping[key] for key in keys], np.int32))

    def find(self, keys: tf.Tensor) -> tf.Tensor:
        """The value of each of [N] keys, or 0."""
        listed = tf.constant(self.keys)
        places = tf.searchsorted(listed[:-1], keys)
        return tf.where(tf.gather(listed, places) == keys, tf.gather(self.values, places), 0)


class _Tables(NamedTuple):
    decomposed: _Table  # a character -> the place of its parts in `parts`
    parts: list[str]
    classes: _Table  # a mark -> its combining class; that of a base is 0
    composed: _Table  # first * _CODES + second -> the character that they make


def nfkc(texts: tf.Tensor) -> tf.Tensor:
    """Normalises [N] texts. Bytes that are not UTF-8 become U+FFFD."""
    return _beyond_ascii(texts, _normalised)


def without_accents(texts: tf.Tensor) -> tf.Tensor:
    """Decomposes [N] texts and drops the marks that take no space, as an uncased BERT does."""
    bare = _beyond_ascii(texts, lambda some: _replaced(some, *_canonical_parts()))
    return tf.strings.regex_replace(bare, r"\p{Mn}", "")


def _beyond_ascii(texts: tf.Tensor, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    rows = tf.where(~tf.strings.regex_full_match(texts, r"[\x00-\x7F]*"))
    return tf.cond(
        tf.size(rows) > 0,
        lambda: tf.tensor_scatter_nd_update(texts, rows, change(tf.gather_nd(texts, rows))),
        lambda: texts,
    )


def _replaced(texts: tf.Tensor, table: _Table, parts: list[str]) -> tf.Tensor:
    """Each character that `table` has gives way to its entry in `parts`."""
    splits, codes = _decoded(texts)
    places = table.find(codes)
    characters = _encoded(codes, tf.range(tf.size(codes) + 1))
    characters = tf.where(places > 0, tf.gather(parts, places), characters)
    rows = tf.ragged.row_splits_to_segment_ids(splits, out_type=tf.int32)
    return tf.strings.unsorted_segment_join(characters, rows, tf.size(texts))


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def _normalised(texts: tf.Tensor) -> tf.Tensor:
    # A space opens each text, so that its first mark cannot reach into the text before.
    splits, codes = _decoded(" " + _replaced(texts, _tables().decomposed, _tables().parts))
    codes = _composed(_ordered(codes))
    kept = codes >= 0
    splits = tf.gather(tf.pad(tf.cumsum(tf.cast(kept, tf.int32)), [[1, 0]]), splits)
    return tf.strings.substr(_encoded(codes[kept], splits), 1, -1)


def _ordered(codes: tf.Tensor) -> tf.Tensor:
    """Sorts each run of marks by combining class."""
    classes = _tables().classes.find(codes)
    marks = tf.where(classes > 0)
    runs = marks[:, 0] - tf.range(tf.size(marks, tf.int64))  # alike within a run, and rising
    order = tf.argsort(256 * runs + tf.cast(tf.gather_nd(classes, marks), tf.int64), stable=True)
    return tf.tensor_scatter_nd_update(codes, marks, tf.gather(tf.gather_nd(codes, marks), order))


def _composed(codes: tf.Tensor) -> tf.Tensor:
    """Merges each base with what follows it, one character a round. Those taken in become -1."""
    tables = _tables()

    def merge(codes: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        places = tf.cast(tf.where(codes >= 0)[:, 0], tf.int32)
        left = tf.gather(codes, places)
        classes = tables.classes.find(left)
        # A character is cut off from its base by a mark between them whose class is no lower.
        reaches = (classes[:-1] == 0) | (classes[:-1] < classes[1:])
        bases = tf.gather(places[classes == 0], tf.cumsum(tf.cast(classes[:-1] == 0, tf.int32)) - 1)
        pairs = tf.cast(tf.gather(codes, bases), tf.int64) * _CODES + tf.cast(left[1:], tf.int64)
        made = tables.composed.find(pairs)
        found = tf.where(reaches & (made > 0))[:, 0]
        merging, numbers = tf.unique(tf.gather(bases, found))
        firsts = tf.math.segment_min(found, numbers)
        free = _not_taken_in(merging, tf.gather(places[1:], firsts))
        merging, firsts = merging[free], firsts[free]
        codes = tf.tensor_scatter_nd_update(codes, merging[:, None], tf.gather(made, firsts))
        taken = tf.gather(places[1:], firsts)
        codes = tf.tensor_scatter_nd_update(codes, taken[:, None], tf.fill(tf.shape(taken), -1))
        return codes, tf.size(taken) > 0

    return tf.while_loop(lambda _, again: again, merge, (codes, True))[0]


def _not_taken_in(bases: tf.Tensor, taken: tf.Tensor) -> tf.Tensor:
    """Where each merger takes in the next one's base, as Kirat Rai's can, every other one waits."""
    opens = bases != tf.pad(taken, [[1, 0]], constant_values=-1)[:-1]
    numbers = tf.range(tf.size(bases))
    return (numbers - tf.gather(numbers[opens], tf.cumsum(tf.cast(opens, tf.int32)) - 1)) % 2 == 0


def _decoded(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", Tsplits=tf.int32)


def _encoded(codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8"
    )


@functools.cache
def _tables() -> _Tables:
    decomposed, parts, classes, composed = {}, [""], {}, {}
    for code in range(_LAST_CHANGED + 1):
        character = chr(code)
        if combining := unicodedata.combining(character):
            classes[code] = combining
        if code in _HANGUL:  # a syllable is its first consonant and vowel, and then any final
            letters = [*map(ord, unicodedata.normalize("NFD", character))]
            first = code - (code - _HANGUL.start) % _HANGUL_FINALS if letters[2:] else letters[0]
            composed[first * _CODES + letters[-1]] = code
        elif fields := unicodedata.decomposition(character).split():
            decomposed[code] = len(parts)
            parts.append(unicodedata.normalize("NFKD", character))
            if unicodedata.is_normalized("NFKC", character):
                composed[int(fields[0], 16) * _CODES + int(fields[1], 16)] = code
    return _Tables(_Table.of(decomposed), parts, _Table.of(classes), _Table.of(composed, np.int64))


@functools.cache
def _canonical_parts() -> tuple[_Table, list[str]]:
    changed = [c for c in range(_LAST_CHANGED + 1) if not unicodedata.is_normalized("NFD", chr(c))]
    parts = [unicodedata.normalize("NFD", chr(code)) for code in changed]
    return _Table.of({code: place for place, code in enumerate(changed, start=1)}), ["", *parts]
