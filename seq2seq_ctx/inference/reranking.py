"""What is known of a whole reply besides its likelihood. Each function gives [B, K] values."""

import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Ranking, Tagger
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.decoding.search import Hypotheses
from seq2seq_ctx.examples import ANY_ACT, UNKNOWN, Prompt, Sequences
from seq2seq_ctx.inference.tagging import tag
from seq2seq_ctx.text.history import History
from seq2seq_ctx.text.rows import blanked, chosen_rows
from seq2seq_ctx.text.window import context_window, window_vectors


def rank(ranking: Ranking, history: History, replies: tf.Tensor) -> tf.Tensor:
    """The ranker's scores of [B, K] texts. A text that comes twice is encoded once."""
    size = ranking.model.config.window
    turns, first, last = history.recent(size)
    texts, places = tf.unique(tf.concat([turns, tf.reshape(replies, [-1])], axis=0))
    vectors = tf.gather(ranking.sentences.vectors(texts), places)
    answers = tf.reshape(vectors[tf.size(turns) :], [tf.size(first), -1, vectors.shape[1]])
    return ranking.model.scores(window_vectors(vectors, context_window(first, last, size)), answers)


def log_probs_unprompted(found: Hypotheses, generator: Generator, prompts: Prompt) -> tf.Tensor:
    """High for a reply that fits any prompt. Subtracting it maximises mutual information."""
    model, count = generator.model, tf.size(found.lengths)
    blank = model.encode(chosen_rows(blanked(chosen_rows(prompts, [0]), tf.constant([True])), [0]))
    encoding = tf.nest.map_structure(
        lambda x: None if x is None else tf.gather(x, tf.zeros([count], tf.int32)), blank
    )
    lengths = tf.minimum(found.lengths + 1, tf.shape(found.ids)[2])
    ids = tf.reshape(found.ids, [count, -1])
    ids = tf.where(ids < generator.vocabulary.size, ids, UNKNOWN)  # nothing is left to copy from
    replies = Sequences(ids, tf.reshape(lengths, [-1]))
    log_probs = model.log_probs(*model.teacher_force(encoding, ids), replies, encoding)
    return tf.reshape(tf.reduce_sum(log_probs, axis=1), tf.shape(found.lengths))


def has_act(texts: tf.Tensor, tagger: Tagger, wanted: tf.Tensor) -> tf.Tensor:
    """Whether the tagger gives each of [B, K] texts its row's `wanted` act, or none is wanted."""
    probabilities = tag(tagger, tf.reshape(texts, [-1]))["probabilities"]
    acts = tf.reshape(tf.argmax(probabilities, 1, tf.int32), tf.shape(texts))
    return (acts == wanted[:, None]) | (wanted == ANY_ACT)[:, None]
