"""How texts are spelled: their runs of a few letters, hashed.

A sentence vector hardly tells AirWatch 2 from AirWatch 3, and is lost with a typing mistake.
"""

import tensorflow as tf

from seq2seq_ctx.text.nfkc import nfkc
from seq2seq_ctx.text.normalize import fold_case
from seq2seq_ctx.text.wordpieces import opening_of

BUCKETS, WIDTH = 1 << 16, 512

_SIZES = (3, 4, 5)


def letter_runs(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The bucket of each different run in [N] texts, and the text that it is from."""
    words = tf.strings.regex_replace(
        fold_case(nfkc(opening_of(texts))), r"[^\pL\pM\pN\p{So}]+", " "
    )
    letters = tf.strings.unicode_split(" " + tf.strings.strip(words) + " ", "UTF-8")
    runs = tf.strings.ngrams(letters, _SIZES, separator="")
    buckets = tf.strings.to_hash_bucket_fast(runs.values, BUCKETS)
    different, _ = tf.unique(runs.value_rowids() * BUCKETS + buckets)
    return different % BUCKETS, different // BUCKETS


def spelling_vectors(texts: tf.Tensor, rarities: tf.Tensor) -> tf.Tensor:
    """[N, WIDTH] of length 1. Runs that share a place have random signs, and so tend to cancel."""
    buckets, rows = letter_runs(texts)
    signed = tf.gather(rarities, buckets) * tf.where(buckets // WIDTH % 2 == 0, 1.0, -1.0)
    places = tf.stack([rows, buckets % WIDTH], axis=1)
    return tf.math.l2_normalize(tf.scatter_nd(places, signed, [tf.size(texts, tf.int64), WIDTH]), 1)


def latin_share(texts: tf.Tensor) -> tf.Tensor:
    """Of each text's letters; 0 if it has none."""
    latin, letters = (
        tf.strings.length(tf.strings.regex_replace(opening_of(texts), others, ""), unit="UTF8_CHAR")
        for others in (r"\P{Latin}", r"\PL")
    )
    return tf.cast(latin, tf.float32) / tf.cast(tf.maximum(letters, 1), tf.float32)
