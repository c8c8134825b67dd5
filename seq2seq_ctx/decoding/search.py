"""Beam search and sampling, in the graph, over a step callback. Greedy is a beam of width 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.candidates import Candidates, shortlist, with_tails
from seq2seq_ctx.decoding.sampling import draw
from seq2seq_ctx.layers.softmax import NextToken
from seq2seq_ctx.text.vocabulary import END, START

Step = Callable[[tf.Tensor, Any], tuple[NextToken, Any]]


class Hypotheses(NamedTuple):
    """K replies for each of B inputs. While searching, the first two axes are one, N."""

    ids: tf.Tensor  # [B, K, T], padded with END
    lengths: tf.Tensor  # [B, K], END not counted
    log_probs: tf.Tensor  # [B, K], the model's own, END included
    scores: tf.Tensor  # [B, K], with the adjustments and, once search is over, the length penalty


def search(
    step: Step,
    state: Any,
    adjust: Callable[[tf.Tensor], Adjustments],
    decoding: Decoding,
    uniforms: tf.Tensor | None = None,
) -> Hypotheses:
    """Returns finished replies, best first. A slot that no reply can fill scores NEVER or less.

    `step` takes [N] tokens and a state, and `adjust` the [N, T] ids so far. Each tensor of
    `state` has B rows. Sampling needs [B, K, max_length + 1] `uniforms`, from 0 to 1.
    """
    width = decoding.width
    batch = tf.shape(tf.nest.flatten(state)[0])[0]
    rows = tf.range(batch * width)
    state = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows // width), state)

    def advance(beams: Hypotheses, tokens: tf.Tensor, state: Any) -> tuple[Any, ...]:
        next_token, state = step(tokens, state)
        time, finished = tf.shape(beams.ids)[1], tokens == END
        adjustments, closing = adjust(beams.ids), finished | (time >= decoding.max_length)
        # One spare candidate, because the length penalty treats END apart from the words.
        best = shortlist(next_token.head, 0, adjustments, decoding.top_k or width + 1)
        best = best.closed(closing, tf.where(finished, 0.0, next_token.head[:, END]))
        if decoding.top_k:
            floors = tf.where(closing, -NEVER, best.scores[:, -1])
            best = with_tails(best, next_token.tails, adjustments, floors)
            slots = draw(best, tf.reshape(tf.gather(uniforms, time, axis=2), [-1]), decoding)
            picks = rows * best.ids.shape[1] + slots
        else:
            floors = tf.where(closing, -NEVER, _floors(beams, best, decoding))
            best = with_tails(best, next_token.tails, adjustments, floors)
            picks = tf.math.top_k(_ranked(beams, best, decoding), width).indices
            picks = tf.reshape(picks + (tf.range(batch) * width * best.ids.shape[1])[:, None], [-1])
            parents = picks // best.ids.shape[1]
            beams, state = tf.nest.map_structure(lambda x: tf.gather(x, parents), (beams, state))
        tokens, log_probs, scores = (tf.gather(tf.reshape(x, [-1]), picks) for x in best)
        beams = Hypotheses(
            tf.concat([beams.ids, tokens[:, None]], axis=1),
            beams.lengths + tf.cast(tokens != END, tf.int32),
            beams.log_probs + log_probs,
            beams.scores + scores,
        )
        return beams, tokens, state

    zeros = tf.zeros_like(rows, tf.float32)
    # All beams start alike, so only the first may be extended. Samples need no such care.
    scores = zeros if decoding.top_k else tf.where(rows % width == 0, 0.0, NEVER)
    start = Hypotheses(tf.zeros([batch * width, 0], tf.int32), tf.zeros_like(rows), zeros, scores)
    loop = (start, tf.fill([batch * width], START), state)
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), loop)
    beams, _, _ = tf.while_loop(
        lambda beams, tokens, _: tf.reduce_any((tokens != END) & (beams.scores > NEVER / 2)),
        advance,
        loop,
        (shapes[0]._replace(ids=tf.TensorShape([None, None])), *shapes[1:]),
    )
    scores = beams.scores / length_penalty(beams.lengths, decoding.length_penalty)
    beams = beams._replace(scores=tf.where(beams.scores > NEVER / 2, scores, NEVER))
    return best_first(Hypotheses(*(_unflatten(x, batch, width) for x in beams)))


def best_first(found: Hypotheses) -> Hypotheses:
    order = tf.math.top_k(found.scores, found.scores.shape[1]).indices
    return Hypotheses(*(tf.gather(tensor, order, batch_dims=1) for tensor in found))


def length_penalty(lengths: tf.Tensor, weight: float) -> tf.Tensor | float:
    """What a score is divided by (Wu et al. 2016)."""
    return ((5.0 + tf.cast(lengths, tf.float32)) / 6.0) ** weight if weight else 1.0


def _ranked(beams: Hypotheses, best: Candidates, decoding: Decoding) -> tf.Tensor:
    """[B, K * M] scores by which the continuations of each input's beams compete."""
    count = best.ids.shape[1]
    scores = beams.scores[:, None] + best.scores
    if decoding.length_penalty:
        lengths = beams.lengths[:, None] + tf.cast(best.ids != END, tf.int32)
        scores /= length_penalty(lengths, decoding.length_penalty)
    return tf.reshape(scores, [-1, decoding.width * count])


def _floors(beams: Hypotheses, best: Candidates, decoding: Decoding) -> tf.Tensor:
    """[N] scores that a further word must beat to displace one of the K best candidates."""
    worst_kept = tf.math.top_k(_ranked(beams, best, decoding), decoding.width).values[:, -1:]
    worst_kept = tf.reshape(tf.tile(worst_kept, [1, decoding.width]), [-1])
    return worst_kept * length_penalty(beams.lengths + 1, decoding.length_penalty) - beams.scores


def _unflatten(tensor: tf.Tensor, batch: tf.Tensor, width: int) -> tf.Tensor:
    return tf.reshape(tensor, [batch, width, *tf.unstack(tf.shape(tensor))[1:]])
