"""The normaliser and tokeniser, and the way back from tokens to ordinary text."""

import tensorflow as tf

from seq2seq_ctx.text.nfkc import nfkc

JOINER = "##"  # starts a piece that goes on from another; no token can start so
MAX_TOKEN_BYTES = 1000
TOO_LONG = "<long>"  # stands for a longer token; no token can be spelled so

_WORD = r"[\pL\pN][\pL\pN\pM\x{200C}\x{200D}]*"
_FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
# Any other visible character, with the modifiers and joined parts that make up one emoji.
_SYMBOL = r"\S(?:[\pM\x{1F3FB}-\x{1F3FF}]|\x{200D}\p{So})*"
_CLITIC = r"'(?i:s|t|m|d|re|ve|ll)"

_TOKENIZING = (
    (r"[\x{2018}\x{2019}\x{02BC}`]", "'"),
    (r"[\x{201C}\x{201D}]", '"'),
    (r"[\pZ\p{Cc}\x{200B}\x{200E}\x{200F}\x{FEFF}]+", " "),
    (r"--+| - |[\x{2013}\x{2014}]", "--"),
    (r"\.(?: ?\.){2,}", "..."),
    (rf"'?{_WORD}(?:'{_WORD})*|\.\.\.|--|{_FLAG}|{_SYMBOL}", r" \0 "),
    (rf"((?:{_CLITIC})+) ", r" \1 "),
)

_DETOKENIZING = (
    (rf" ?{JOINER}", ""),
    (r'" ([^"]*) "', r'"\1"'),
    (r"(\d) ([.,:]) (\d)", r"\1\2\3"),
    (rf" ([.,!?;:%)\]>\x{{0964}}。、]|(?:{_CLITIC})+\b|'\B)", r"\1"),
    (r"([(\[<$£€¿¡]) | ([-/]) ", r"\1\2"),
)


def tokenize(texts: tf.Tensor) -> tf.RaggedTensor:
    """Splits [N] texts into [N, tokens] words and marks, in their own letter case.

    "Don't!" gives "Don", "'t" and "!". Bytes that are not UTF-8 become U+FFFD.
    """
    return split_at(_rewrite(nfkc(texts), _TOKENIZING), "")


def limited(tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    """Puts TOO_LONG, which is never learned or copied, in place of each token past the limit."""
    fits = tf.strings.length(tokens.values) <= MAX_TOKEN_BYTES
    return tokens.with_values(tf.where(fits, tokens.values, TOO_LONG))


def valid_utf8(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="replace")


def split_at(texts: tf.Tensor, separator: str | bytes) -> tf.RaggedTensor:
    """An empty `separator` stands for runs of white space."""
    pieces = tf.raw_ops.StringSplitV2(input=texts, sep=separator)
    return tf.RaggedTensor.from_value_rowids(
        pieces.values, pieces.indices[:, 0], nrows=tf.size(texts, tf.int64), validate=False
    )


def fold_case(tokens: tf.Tensor) -> tf.Tensor:
    """The form under which a token is counted and looked up."""
    return tf.strings.lower(tokens, encoding="utf-8")


def detokenize(tokens: tf.Tensor) -> tf.Tensor:
    """Joins [..., T] tokens, padded with empty strings, into ordinarily spaced [...] texts."""
    spaced = tf.strings.strip(tf.strings.reduce_join(tokens, axis=-1, separator=" "))
    return tf.strings.strip(_rewrite(spaced, _DETOKENIZING))


def _rewrite(texts: tf.Tensor, rules: tuple[tuple[str, str], ...]) -> tf.Tensor:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts
