"""Each row's best next tokens, found without computing the tails that cannot hold one."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.examples import END
from seq2seq_ctx.layers.softmax import Tail

_BLOCK = 40
_SPARES = 8  # candidates that may take the place of vetoed ones


class Candidates(NamedTuple):
    """M tokens for each of N rows, best first."""

    ids: tf.Tensor  # [N, M]
    log_probs: tf.Tensor  # [N, M]
    scores: tf.Tensor  # [N, M], log-probabilities with the adjustments

    def closed(self, rows: tf.Tensor, log_probs: tf.Tensor) -> "Candidates":
        """Leaves the [N] rows marked nothing but END, with the given [N] log-probabilities."""
        only_end = log_probs[:, None] + ([0.0] + [NEVER] * (self.ids.shape[1] - 1))
        ending = Candidates(END, only_end, only_end)
        return Candidates(
            *(tf.where(rows[:, None], *pair) for pair in zip(ending, self, strict=True))
        )


def shortlist(
    log_probs: tf.Tensor, first_id: int, adjustments: Adjustments, count: int
) -> Candidates:
    """The `count` best of [N, W] log-probabilities, which are for the ids from `first_id` on."""
    if adjustments.veto is not None:
        more = shortlist(log_probs, first_id, adjustments._replace(veto=None), count + _SPARES)
        vetoed = adjustments.veto(more.ids)
        ids, scores = tf.where(vetoed, END, more.ids), tf.where(vetoed, NEVER, more.scores)
        order = tf.math.top_k(scores, count).indices
        return Candidates(
            *(tf.gather(x, order, batch_dims=1) for x in (ids, more.log_probs, scores))
        )
    scores = adjustments.apply(log_probs, first_id)
    if (missing := count - log_probs.shape[1]) > 0:
        scores, log_probs = (
            tf.pad(x, [[0, 0], [0, missing]], constant_values=2 * NEVER)
            for x in (scores, log_probs)
        )
    scores, columns = top_k(scores, count)
    ids = tf.where(scores > NEVER / 2, columns + first_id, END)
    return Candidates(ids, tf.gather(log_probs, columns, batch_dims=1), scores)


def top_k(scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k` of [N, W] scores, but several times faster when W is large.

    The best scores all lie in the blocks with the best maxima, so only those blocks are sorted.
    """
    blocks = -(-scores.shape[1] // _BLOCK)
    if blocks < 2 * count:
        return tf.math.top_k(scores, count)
    if missing := blocks * _BLOCK - scores.shape[1]:
        scores = tf.pad(scores, [[0, 0], [0, missing]], constant_values=scores.dtype.min)
    scores = tf.reshape(scores, [-1, blocks, _BLOCK])
    chosen = tf.math.top_k(tf.reduce_max(scores, axis=2), count).indices
    kept = tf.reshape(tf.gather(scores, chosen, batch_dims=1), [-1, count * _BLOCK])
    best, places = tf.math.top_k(kept, count)
    return best, tf.gather(chosen, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK


def with_tails(
    best: Candidates, tails: Sequence[Tail], adjustments: Adjustments, floors: tf.Tensor
) -> Candidates:
    """Merges in every tail word that scores above its row's entry in the [N] `floors`.

    No word outscores its whole tail, so a tail under the floor is skipped and nothing is lost.
    """
    wanted = [tail.ceiling > floors for tail in tails]

    def merge_all() -> Candidates:
        merged = best
        for tail, rows in zip(tails, wanted, strict=True):
            merged = _merge(merged, tail, tf.where(rows), adjustments)
        return merged

    return tf.cond(tf.reduce_any(wanted), merge_all, lambda: best) if tails else best


def _merge(best: Candidates, tail: Tail, places: tf.Tensor, adjustments: Adjustments) -> Candidates:
    rows, count = places[:, 0], best.ids.shape[1]
    rare = shortlist(tail.log_probs(rows), tail.ids.start, adjustments.take(rows), count)
    both = Candidates(
        *(
            tf.concat([tf.gather(old, rows), new], axis=1)
            for old, new in zip(best, rare, strict=True)
        )
    )
    order = tf.math.top_k(both.scores, count).indices
    return Candidates(
        *(
            tf.tensor_scatter_nd_update(old, places, tf.gather(joined, order, batch_dims=1))
            for old, joined in zip(best, both, strict=True)
        )
    )
