"""Puts the replies that search found into a better order than their likelihood's."""

import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Tagger
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.decoding.search import Hypotheses, best_first, length_penalty
from seq2seq_ctx.examples import ANY_ACT, UNKNOWN, Prompt, Sequences
from seq2seq_ctx.inference.tagging import tag
from seq2seq_ctx.text.rows import blanked, chosen_rows

_CUT_OFF_COST = 100.0
_WRONG_ACT_COST = 1000.0


def prefer_specific(
    found: Hypotheses, generator: Generator, prompts: Prompt, decoding: Decoding
) -> Hypotheses:
    """Maximum mutual information (Li et al. 2016): marks down what fits any prompt."""
    model, count = generator.model, tf.size(found.lengths)
    blank = model.encode(chosen_rows(blanked(chosen_rows(prompts, [0]), tf.constant([True])), [0]))
    encoding = tf.nest.map_structure(
        lambda x: None if x is None else tf.gather(x, tf.zeros([count], tf.int32)), blank
    )
    lengths = tf.minimum(found.lengths + 1, tf.shape(found.ids)[2])
    ids = tf.reshape(found.ids, [count, -1])
    ids = tf.where(ids < generator.vocabulary.size, ids, UNKNOWN)  # nothing is left to copy from
    replies = Sequences(ids, tf.reshape(lengths, [-1]))
    anywhere = tf.reduce_sum(
        model.log_probs(*model.teacher_force(encoding, ids), replies, encoding), axis=1
    )
    anywhere = tf.reshape(anywhere, [-1, decoding.width])
    anywhere /= length_penalty(found.lengths, decoding.length_penalty)
    # Subtracting would also forgive a reply for being cut off in mid-sentence.
    cut_off = _CUT_OFF_COST * tf.cast(found.lengths == decoding.max_length, tf.float32)
    scores = found.scores - decoding.generic_penalty * anywhere - cut_off
    return best_first(found._replace(scores=scores))


def prefer_act(
    found: Hypotheses, texts: tf.Tensor, tagger: Tagger, wanted: tf.Tensor
) -> tuple[Hypotheses, tf.Tensor]:
    """Puts first those of the [B, K] `texts` that the tagger gives the [B] acts wanted.

    Also returns their [B] counts.
    """
    probabilities = tag(tagger, tf.reshape(texts, [-1]))["probabilities"]
    acts = tf.reshape(tf.argmax(probabilities, 1, tf.int32), [-1, found.scores.shape[1]])
    wrong = (acts != wanted[:, None]) & (wanted != ANY_ACT)[:, None]
    right = tf.math.count_nonzero(~wrong & (found.scores > NEVER / 2), axis=1, dtype=tf.int32)
    scores = found.scores - tf.where(wrong, _WRONG_ACT_COST, 0.0)
    return best_first(found._replace(scores=scores)), right
