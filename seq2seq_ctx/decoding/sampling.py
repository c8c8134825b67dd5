"""Top-k and nucleus sampling whose draws depend on a row's own text and seed, not on its batch."""

import math

import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.candidates import Candidates
from seq2seq_ctx.examples import END

_LEVELS = 1 << 23


def uniforms_for(keys: tf.Tensor, decoding: Decoding) -> tf.Tensor:
    """[B, K, max_length + 1] numbers from 0 to 1, by hashing the [B] keys with each place."""
    shape = (decoding.width, decoding.max_length + 1)
    places = tf.strings.as_string(tf.reshape(tf.range(shape[0] * shape[1]), shape))
    digests = tf.strings.as_string(tf.strings.to_hash_bucket_fast(keys, 1 << 62))
    levels = tf.strings.to_hash_bucket_fast(digests[:, None, None] + " " + places, _LEVELS)
    return tf.cast(levels, tf.float32) / _LEVELS


def draw(best: Candidates, uniforms: tf.Tensor, decoding: Decoding) -> tf.Tensor:
    """Picks one of each row's candidates by the [N] `uniforms`. Returns their [N] columns."""
    probabilities = tf.nn.softmax(best.scores / decoding.temperature)
    in_nucleus = tf.cumsum(probabilities, axis=1, exclusive=True) < decoding.top_p
    totals = tf.cumsum(tf.where(in_nucleus, probabilities, 0.0), axis=1)
    return tf.reduce_sum(tf.cast(totals < uniforms[:, None] * totals[:, -1:], tf.int32), axis=1)


def stragglers(tokens: tf.Tensor, decoding: Decoding) -> tf.Tensor:
    """From each of N samples' last token, marks those that go on when enough others have ended.

    The longest of twelve alone would take a sixth of the steps, and is seldom the best.
    """
    ended = tf.reshape(tokens == END, [-1, decoding.width])
    count = tf.math.count_nonzero(ended, axis=1, keepdims=True)
    return tf.reshape(~ended & (count >= math.ceil(decoding.awaited * decoding.width)), [-1])
