"""Words by falling frequency, with lookup in both directions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.examples import FIRST_WORD, START, UNKNOWN
from seq2seq_ctx.text.normalize import MAX_TOKEN_BYTES, detokenize, fold_case, limited, tokenize

RECURRING = 3  # turns of a user's that must hold a word for a vocabulary file to name it

_SENTENCE_ENDS = (".", "!", "?")


class Word(NamedTuple):
    spelling: str  # in its usual letter case: "I", "London", "the"
    frequency: int


def count_words(batches: Iterable[tf.Tensor], most: int, whole: bool = True) -> list[Word]:
    """Returns the `most` commonest words in batches of texts, commonest first.

    A word is spelled as it most often is inside a sentence, where a capital is its own. One past
    the limit on a token is left out, if the words are to be used `whole`.
    """
    totals: Counter[bytes] = Counter()
    inside: Counter[bytes] = Counter()
    for texts in batches:
        tokens = tokenize(texts)
        before = tf.roll(tokens.values, 1, axis=0)
        follows_word = tf.strings.regex_full_match(before, r"[\pL,'].*")
        follows_word &= tf.ragged.range(tokens.row_lengths()).values > 0
        totals.update(_counts(tokens.values))
        inside.update(_counts(tokens.values[follows_word]))

    forms = [form for form in totals if len(form) <= MAX_TOKEN_BYTES or not whole]
    forms.sort(key=lambda form: (-inside[form], form))
    frequencies: Counter[bytes] = Counter()
    spellings: dict[bytes, bytes] = {}
    for form, folded in zip(forms, fold_case(tf.constant(forms, tf.string)).numpy(), strict=True):
        frequencies[folded] += totals[form]
        spellings.setdefault(folded, form if inside[form] else folded)
    ranked = sorted(frequencies, key=lambda folded: (-frequencies[folded], folded))[:most]
    return [Word(spellings[folded].decode(), frequencies[folded]) for folded in ranked]


def _counts(tokens: tf.Tensor) -> dict[bytes, int]:
    unique, _, counts = tf.unique_with_counts(tokens)
    return dict(zip(unique.numpy(), counts.numpy().tolist(), strict=True))


def _capital(words: tf.Tensor) -> tf.Tensor:
    first = tf.strings.upper(tf.strings.substr(words, 0, 1, "UTF8_CHAR"), "utf-8")
    return first + tf.strings.regex_replace(words, "^.", "")


class Vocabulary:
    """Ids 0 to 2 are END, START and UNKNOWN; the words follow in the order given."""

    has_pieces = False  # whether a word can be made of several tokens
    spells_words = False  # whether even common words are, so that none is over before its end
    unwritten: Sequence[int] = ()  # ids that no reply may hold

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.size = FIRST_WORD + len(words)
        spellings = [word.spelling for word in words]
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(
                self.key(tf.constant(spellings, tf.string)), tf.range(FIRST_WORD, self.size)
            ),
            default_value=UNKNOWN,
        )
        self.tables = [self.table]
        # The bytes that each id adds to a text, for the block list to read.
        self.surfaces = [b"", b"", b" <unk>", *(f" {each}".encode() for each in spellings)]
        written = ["", "", "<unk>", *spellings]
        # Each id's usual spelling, then all of them again as they open a sentence.
        self._spellings = tf.constant([*written, *(w[:1].upper() + w[1:] for w in written)])
        self._opens_sentence = [START, *(i for i, w in enumerate(written) if w in _SENTENCE_ENDS)]

    def key(self, tokens: tf.Tensor) -> tf.Tensor:
        """The form under which tokens are looked up."""
        return fold_case(tokens)

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tokenize(texts)

    def tokens(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[N] texts as [N, tokens] units that have ids."""
        return self.split(self.tokenize(texts))

    def split(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        """[N, tokens] words as the units that have ids, which here are the words themselves."""
        return limited(tokens)

    def copyable(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[N] texts as the units that a pointer copies."""
        return self.tokens(texts)

    def encode(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tokens.with_values(self.table.lookup(self.key(tokens.values)))

    def to_text(self, ids: tf.Tensor, copyable: tf.Tensor | None = None) -> tf.Tensor:
        """Writes [B, K, T] ids, padded with END, as [B, K] texts in ordinary letter case.

        Id `size + n` is the nth of its row's [B, W] `copyable`, as it was written.
        """
        before = tf.pad(ids, [[0, 0], [0, 0], [1, 0]], constant_values=START)[..., :-1]
        opening = tf.reduce_any(tf.equal(before[..., None], self._opens_sentence), axis=-1)
        inside = tf.minimum(ids, self.size - 1)
        tokens = tf.gather(self._spellings, tf.where(opening, inside + self.size, inside))
        if copyable is not None:
            copied = self.copied(ids, copyable)
            tokens = tf.where(ids < self.size, tokens, tf.where(opening, _capital(copied), copied))
        return detokenize(tokens)

    def copied(self, ids: tf.Tensor, copyable: tf.Tensor) -> tf.Tensor:
        """The word that each of [B, ...] ids stands for, if it is past the vocabulary."""
        places = tf.clip_by_value(ids - self.size, 0, tf.shape(copyable)[1] - 1)
        return tf.gather(copyable, places, batch_dims=1)

    def log_frequencies(self) -> np.ndarray:
        """[V] log-probabilities of the ids with nothing else known. END and UNKNOWN are guesses."""
        counts = np.array([word.frequency for word in self.words], np.float64)
        counts = np.concatenate([[counts.max(), 1e-3, 0.01 * counts.sum()], counts])
        return np.log(counts / counts.sum()).astype(np.float32)
