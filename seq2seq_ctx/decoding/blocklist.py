"""The words that a reply may not hold."""

import re
from collections.abc import Sequence
from importlib import resources

import tensorflow as tf

from seq2seq_ctx.examples import UNKNOWN
from seq2seq_ctx.text.normalize import fold_case
from seq2seq_ctx.text.vocabulary import Vocabulary


def profanity_pattern() -> str:
    """Matches, in lower case, the slurs and strong profanity that profanity.txt lists."""
    lines = (resources.files(__package__) / "profanity.txt").read_text("utf-8").splitlines()
    entries = [entry for line in lines if not line.startswith("#") for entry in line.split()]
    harmless = {entry[1:] for entry in entries if entry.startswith("!")}
    forms = {form for entry in entries if entry[0] != "!" for form in (entry, *_plurals(entry))}
    # An apostrophe, as of a quotation, can be part of a token.
    return f"'?(?:{'|'.join(sorted(forms - harmless)).replace('*', '.*')})(?:'.*)?"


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


def blocked_phrases(
    texts: Sequence[str], vocabulary: Vocabulary
) -> tuple[list[list[int]], list[str]]:
    """The ids of each text that has no unknown word, and patterns for the unknown words."""
    tokens = vocabulary.tokens(tf.constant(texts, tf.string))
    ids = vocabulary.encode(tokens)
    unknown = fold_case(tokens.values[ids.values == UNKNOWN]).numpy()
    phrases = [phrase for phrase in ids.to_list() if phrase and UNKNOWN not in phrase]
    return phrases, [re.escape(word.decode()) for word in unknown]
