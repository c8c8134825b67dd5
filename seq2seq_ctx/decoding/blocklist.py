"""The words that a reply may not hold, whatever tokens would spell them."""

import re
import unicodedata
from importlib import resources
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.examples import END
from seq2seq_ctx.text.normalize import TOO_LONG, tokenize, valid_utf8
from seq2seq_ctx.text.vocabulary import Vocabulary

_OPENS, _CLOSES = r"(?:^|[^\pL\pN])", r"(?:$|[^\pL\pN])"


class BlockList:
    """It is matched against text, as whole words and in any letter case."""

    def __init__(self, decoding: Decoding, vocabulary: Vocabulary) -> None:
        """Reads the vocabulary, so it must be made outside any graph."""
        phrases = tokenize(tf.constant(decoding.blocked_words, tf.string)).to_list()
        patterns = [_phrase_pattern([x.decode() for x in phrase]) for phrase in phrases if phrase]
        if decoding.block_profanity:
            patterns.append(f"{_OPENS}(?:{_profanity_pattern()}){_CLOSES}")
        self._pattern = f"(?is).*(?:{'|'.join([TOO_LONG, *patterns])}).*"
        self._surfaces, self._vocabulary = tf.constant(vocabulary.surfaces), vocabulary
        # Where each word is one token, and no entry has two, banning tokens is enough.
        self.spans_tokens = any(len(phrase) > 1 for phrase in phrases)
        self.banned = np.zeros(vocabulary.size, bool)
        if vocabulary.has_pieces:
            self.spans_tokens = bool(patterns)
        else:
            self.banned = self.holds(self._surfaces).numpy()

    def holds(self, texts: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_full_match(valid_utf8(texts), self._pattern)

    def last(self, ids: tf.Tensor, copyable: tf.Tensor) -> tf.Tensor:
        """As `spelled`, at a text's end. A word in pieces may go on: "spic" may become "spice"."""
        spelled = self.spelled(ids, copyable)
        if not self._vocabulary.spells_words:
            return spelled
        over = (
            (ids == END)
            | (ids >= self._vocabulary.size)
            | (tf.strings.substr(spelled, 0, 1) == " ")
        )
        return tf.where(over, spelled, spelled + "a")

    def spelled(self, ids: tf.Tensor, copyable: tf.Tensor) -> tf.Tensor:
        """What each of [N, M] ids adds to a text. Those past the vocabulary are `copyable`."""
        size, copied = self._vocabulary.size, self._vocabulary.copied(ids, copyable)
        known = tf.gather(self._surfaces, tf.minimum(ids, size - 1))
        return tf.where(
            ids < size, known, copied if self._vocabulary.spells_words else " " + copied
        )


class Veto(NamedTuple):
    """Tells which next tokens would complete an entry, for N replies that are being written."""

    blocked: BlockList
    so_far: tf.Tensor  # [N, T] ids
    copyable: tf.Tensor  # [N, W] words, of which there is at least one

    def take(self, rows: tf.Tensor) -> "Veto":
        return Veto(self.blocked, tf.gather(self.so_far, rows), tf.gather(self.copyable, rows))

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Marks [N, M] ids."""
        written = self.blocked.spelled(self.so_far, self.copyable)
        written = tf.strings.reduce_join(written, axis=1, keepdims=True)
        return self.blocked.holds(written + self.blocked.last(ids, self.copyable))


def _phrase_pattern(tokens: list[str]) -> str:
    """Only two words need a space between them, and only in a script that has spaces."""

    def spaced(character: str) -> bool:
        return character.isalnum() and unicodedata.east_asian_width(character) != "W"

    pattern = _OPENS if spaced(tokens[0][0]) else ""
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        pattern += re.escape(token).replace("'", "['’]")
        if following:
            pattern += " +" if spaced(token[-1]) and spaced(following[0]) else " *"
    return pattern + (_CLOSES if spaced(tokens[-1][-1]) else "")


def _profanity_pattern() -> str:
    lines = (resources.files(__package__) / "profanity.txt").read_text("utf-8").splitlines()
    entries = [entry for line in lines if not line.startswith("#") for entry in line.split()]
    harmless = {entry[1:] for entry in entries if entry.startswith("!")}
    forms = {form for entry in entries if entry[0] != "!" for form in (entry, *_plurals(entry))}
    return "|".join(sorted(forms - harmless)).replace("*", "[^ ]*")


def _plurals(word: str) -> list[str]:
    if word.endswith("*"):
        return []
    if word.endswith(("s", "x", "ch", "sh")):
        return [f"{word}es"]
    if word.endswith("z"):
        return [f"{word}es", f"{word}zes"]
    if word.endswith("y"):
        return [f"{word}s", f"{word.removesuffix('y').removesuffix('e')}ies"]
    return [f"{word}s", f"{word}es"] if word.endswith("o") else [f"{word}s"]
