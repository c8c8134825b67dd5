"""Finds the replies that say again what the conversation has already heard."""

import tensorflow as tf

from seq2seq_ctx.text.history import History
from seq2seq_ctx.text.normalize import fold_case, split_at, valid_utf8

_OWN_TURNS = 16  # how far back a speaker remembers
_BYTES = 1000  # of each turn


def said_before(history: History, replies: tf.Tensor) -> tf.Tensor:
    """Marks those of [B, K] replies that echo the prompt or a sentence of it, or their speaker.

    Two questions are taken for the same if their last three words are.
    """
    own, (count, width) = history.own(_OWN_TURNS), tf.unstack(tf.shape(replies))
    rows = tf.range(count)
    prompts = tf.strings.substr(tf.gather(history.texts, history.last), 0, _BYTES)
    parts = prompts + "\n" + tf.strings.regex_replace(valid_utf8(prompts), r"[.!?]+ ", "\n")
    parts = split_at(parts, "\n")
    echoes = _keys(parts.values, parts.value_rowids())[:, :1]
    earlier = _keys(own.texts, tf.repeat(rows, _OWN_TURNS))
    heard, _ = tf.unique(tf.concat([echoes.values, earlier.values], axis=0))
    keys = _keys(tf.reshape(replies, [-1]), tf.repeat(rows, width))
    _, places = tf.unique(tf.concat([heard, keys.values], axis=0))
    old = tf.cast(places[tf.size(heard) :] < tf.size(heard), tf.int32)
    counts = tf.math.unsorted_segment_sum(old, keys.value_rowids(), count * width)
    return tf.reshape(counts > 0, tf.shape(replies))


def _keys(texts: tf.Tensor, rows: tf.Tensor) -> tf.RaggedTensor:
    """For each of [N] texts, its words and each question's end, after its row's number."""
    plain = fold_case(valid_utf8(tf.strings.substr(texts, 0, _BYTES)))
    whole = tf.strings.regex_replace(plain, r"[^\pL\pN]+", "")
    spaced = tf.strings.regex_replace(plain, r"[^\pL\pN.!?]+", " ")
    questions = tf.strings.regex_replace(spaced, r"[^?]*$|[^?]*[.!]", "")
    endings = tf.strings.regex_replace(questions, r"[^?]*?((?:[^ ?]+ ){0,2}[^ ?]+) ?\?+", "\n\\1?")
    keys = split_at(whole + endings, "\n")
    owners = tf.gather(tf.strings.as_string(rows), keys.value_rowids())
    return keys.with_values(owners + " " + keys.values)
