"""Finds blocked words in a vocabulary."""

import re
from collections.abc import Sequence
from importlib import resources

import tensorflow as tf

from seq2seq_ctx.text.normalize import tokenize
from seq2seq_ctx.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary


def blocked_ids(vocabulary: Vocabulary) -> list[int]:
    """The ids of the slurs and strong profanity that profanity.txt lists."""
    lines = (resources.files(__package__) / "profanity.txt").read_text("utf-8").splitlines()
    patterns = [pattern for line in lines if not line.startswith("#") for pattern in line.split()]
    listed = re.compile("|".join(patterns).replace("*", ".*"))
    words = enumerate(vocabulary.words, start=FIRST_WORD)
    return [index for index, word in words if listed.fullmatch(word.spelling.lower())]


def blocked_phrases(texts: Sequence[str], vocabulary: Vocabulary) -> list[list[int]]:
    """The ids of each text. One with an unknown word is left out: it can never be written."""
    phrases = vocabulary.encode(tokenize(tf.constant(texts, tf.string))).to_list()
    return [phrase for phrase in phrases if phrase and UNKNOWN not in phrase]
