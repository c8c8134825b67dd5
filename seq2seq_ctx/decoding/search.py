"""Beam search and sampling, in the graph, over a step callback. Greedy is a beam of width 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.candidates import Candidates, shortlist, with_tails
from seq2seq_ctx.decoding.sampling import draw, stragglers
from seq2seq_ctx.examples import END, START
from seq2seq_ctx.layers.softmax import NextToken

Step = Callable[[tf.Tensor, Any], tuple[NextToken, Any]]
Adjust = Callable[[tf.Tensor], Adjustments]


class Hypotheses(NamedTuple):
    """K replies for each of B inputs. While searching, the first two axes are one, N."""

    ids: tf.Tensor  # [B, K, T], padded with END
    lengths: tf.Tensor  # [B, K], END not counted
    log_probs: tf.Tensor  # [B, K], the model's own, END included
    scores: tf.Tensor  # [B, K], with the adjustments and, once search is over, the length penalty


class Frontier(NamedTuple):
    """Where search stands, with a row for each of the N = B * K beams."""

    beams: Hypotheses
    tokens: tf.Tensor  # each beam's last
    parents: tf.Tensor  # the row that it came from
    state: Any

    def live(self) -> tf.Tensor:
        return (self.tokens != END) & (self.beams.scores > NEVER / 2)


def search(
    step: Step, state: Any, adjust: Adjust, decoding: Decoding, uniforms: tf.Tensor | None = None
) -> Hypotheses:
    """Returns finished replies, best first. A slot that no reply can fill scores NEVER or less.

    `step` takes [N] tokens and a state, and `adjust` the [N, T] ids so far. Each tensor of
    `state` has B rows. Sampling needs [B, K, max_length + 1] `uniforms`, from 0 to 1.
    """
    first = start(state, decoding)
    ((beams, *_),) = tf.while_loop(
        lambda frontier: tf.reduce_any(frontier.live()),
        lambda frontier: [advance(frontier, step, adjust, decoding, uniforms)],
        [first],
        [_shapes(first)],
    )
    beams = beams._replace(scores=_penalised(beams, decoding))
    return best_first(Hypotheses(*(_unflatten(x, decoding.width) for x in beams)))


def trace(step: Step, state: Any, adjust: Adjust, decoding: Decoding) -> list[tf.Tensor]:
    """Beam search's tokens, parents, scores, log-probabilities and live beams, each [B, K, T]."""

    def noted(frontier: Frontier) -> list[tf.Tensor]:
        beams, tokens, parents, _ = frontier
        scores = _penalised(beams, decoding)
        columns = [tokens, parents % decoding.width, scores, beams.log_probs, frontier.live()]
        return [column[:, None] for column in columns]

    def note(frontier: Frontier, notes: list[tf.Tensor]) -> tuple[Frontier, list[tf.Tensor]]:
        frontier = advance(frontier, step, adjust, decoding)
        return frontier, [tf.concat(pair, 1) for pair in zip(notes, noted(frontier), strict=True)]

    first = start(state, decoding)
    notes = [column[:, :0] for column in noted(first)]
    _, notes = tf.while_loop(
        lambda frontier, _: tf.reduce_any(frontier.live()),
        note,
        (first, notes),
        (_shapes(first), [tf.TensorShape([None, None])] * len(notes)),
    )
    return [_unflatten(column, decoding.width) for column in notes]


def start(state: Any, decoding: Decoding) -> Frontier:
    rows = tf.range(tf.shape(tf.nest.flatten(state)[0])[0] * decoding.width)
    zeros, no_ids = tf.zeros_like(rows, tf.float32), tf.zeros([tf.size(rows), 0], tf.int32)
    # All beams start alike, so only the first may be extended. Samples need no such care.
    scores = zeros if decoding.top_k else tf.where(rows % decoding.width == 0, 0.0, NEVER)
    beams = Hypotheses(no_ids, tf.zeros_like(rows), zeros, scores)
    state = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows // decoding.width), state)
    return Frontier(beams, tf.fill(tf.shape(rows), START), rows, state)


def advance(
    frontier: Frontier,
    step: Step,
    adjust: Adjust,
    decoding: Decoding,
    uniforms: tf.Tensor | None = None,
) -> Frontier:
    """Adds one token to every beam. A finished beam adds END, at no cost."""
    (beams, tokens, parents, state), width = frontier, decoding.width
    next_token, state = step(tokens, state)
    time, finished = tf.shape(beams.ids)[1], tokens == END
    adjustments = adjust(beams.ids)._replace(tilt=next_token.tilt)
    closing = finished | (time >= decoding.max_length)
    count = decoding.top_k or width + 1  # one spare, for the length penalty treats END apart
    best = shortlist(next_token.head, 0, adjustments, count)
    best = best.closed(closing, tf.where(finished, 0.0, next_token.head[:, END]))
    floors = best.scores[:, -1] if decoding.top_k else _floors(beams, best, decoding)
    best = with_tails(best, next_token.tails, adjustments, tf.where(closing, -NEVER, floors))
    if decoding.top_k:
        slots = draw(best, tf.reshape(tf.gather(uniforms, time, axis=2), [-1]), decoding)
        picks = parents * count + slots
    else:
        picks = tf.math.top_k(_ranked(beams, best, decoding), width).indices
        picks = tf.reshape(picks + (tf.range(tf.shape(picks)[0]) * width * count)[:, None], [-1])
        parents = picks // count
        beams, state = tf.nest.map_structure(lambda x: tf.gather(x, parents), (beams, state))
    tokens, log_probs, scores = (tf.gather(tf.reshape(x, [-1]), picks) for x in best)
    if decoding.top_k and decoding.awaited < 1:
        late = stragglers(tokens, decoding)
        tokens, scores = tf.where(late, END, tokens), tf.where(late, NEVER, scores)
    beams = Hypotheses(
        tf.concat([beams.ids, tokens[:, None]], axis=1),
        beams.lengths + tf.cast(tokens != END, tf.int32),
        beams.log_probs + log_probs,
        beams.scores + scores,
    )
    return Frontier(beams, tokens, parents, state)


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


def _penalised(beams: Hypotheses, decoding: Decoding) -> tf.Tensor:
    scores = beams.scores / length_penalty(beams.lengths, decoding.length_penalty)
    return tf.where(beams.scores > NEVER / 2, scores, NEVER)


def _shapes(frontier: Frontier) -> Frontier:
    """An axis that starts with length 0 may grow, as that of the ids does."""
    return tf.nest.map_structure(
        lambda x: tf.TensorShape([None, *(size or None for size in x.shape[1:])]), frontier
    )


def _unflatten(tensor: tf.Tensor, width: int) -> tf.Tensor:
    rows, *rest = tf.unstack(tf.shape(tensor))
    return tf.reshape(tensor, [rows // width, width, *rest])
