"""The output layer: an adaptive softmax (Grave et al. 2017), or with no tails a full one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense, take_rows


class Tail(NamedTuple):
    """A run of rare words, whose probabilities are computed only for the rows that ask."""

    ids: range
    ceiling: Tensor  # [N] log-probability of the whole run, which none of its words exceeds
    log_probs: Callable[[Tensor], Tensor]  # [R] row numbers -> [R, words in the run]


class NextToken(NamedTuple):
    """N distributions over the vocabulary."""

    head: Tensor  # [N, commonest words] log-probabilities
    tails: Sequence[Tail] = ()
    tilt: Tensor = None  # as `head`; guides search, but is no part of a reply's log-probability


def is_among(ids: Tensor, among: range) -> Tensor:
    return (ids >= among.start) & (ids < among.stop)


def add_at(values: Tensor, among: range, ids: Tensor, amounts: Tensor) -> Tensor:
    """Adds the [N, P] amounts of [N, P] ids to [N, W] values, whose columns are the ids `among`."""
    count, width = ops.shape(values)[0], len(among)
    starts = ops.expand_dims(ops.arange(0, count * width, width, dtype="int32"), 1)
    inside = is_among(ids, among)
    places = ops.reshape(ops.where(inside, ids - among.start, 0) + starts, (-1, 1))
    added = ops.scatter(
        places, ops.reshape(ops.where(inside, amounts, 0.0), (-1,)), (count * width,)
    )
    return values + ops.reshape(added, (-1, width))


@serializable
class AdaptiveSoftmax(Layer):
    """The head predicts the common words and one cluster for each tail of rarer words."""

    def __init__(
        self,
        inputs: int,
        size: int,
        cutoffs: Sequence[int],
        tail_dims: Sequence[int],
        **kwargs: Any,
    ) -> None:
        """Cut-offs beyond the vocabulary's `size` are ignored."""
        super().__init__(**kwargs)
        bounds = [*(cutoff for cutoff in cutoffs if cutoff < size), size]
        self.head_size = bounds[0]
        self.ranges = list(map(range, bounds, bounds[1:]))
        self.head = Dense(inputs, self.head_size + len(self.ranges), name="softmax_head")
        self.narrowings, self.tails = [], []
        for index, (ids, width) in enumerate(zip(self.ranges, tail_dims, strict=False)):
            self.narrowings.append(Dense(inputs, width, False, name=f"softmax_narrowing{index}"))
            self.tails.append(Dense(width, len(ids), name=f"softmax_tail{index}"))
        self.built = True

    def start_from(self, log_frequencies: np.ndarray) -> None:
        """Sets the biases so that an untrained model already predicts each word's frequency."""
        runs = [log_frequencies[ids.start : ids.stop] for ids in self.ranges]
        clusters = [np.logaddexp.reduce(run) for run in runs]
        self.head.bias.assign(np.append(log_frequencies[: self.head_size], clusters))
        for tail, run, cluster in zip(self.tails, runs, clusters, strict=True):
            tail.bias.assign(run - cluster)

    def call(self, features: Tensor, ids: Tensor, head: Tensor = None) -> Tensor:
        """The [N] log-probabilities of [N] ids, given [N, D] features, and any `head` of them."""
        total = _log_prob(self.head(features) if head is None else head, self._in_head(ids))
        for index, among in enumerate(self.ranges):
            rows = self.kernels.select(is_among(ids, among))
            logits = self._tail_logits(index, rows.take(features))
            columns = ops.clip(rows.take(ids) - among.start, 0, len(among) - 1)
            total += rows.put(_log_prob(logits, columns))
        return total

    def rough_log_probs(self, head: Tensor, ids: Tensor) -> Tensor:
        """Of [N, W] ids, by the head alone: a tail's words all get the whole tail's."""
        return ops.take_along_axis(ops.log_softmax(head), self._in_head(ids), axis=1)

    def next_token(self, features: Tensor, head: Tensor = None) -> NextToken:
        """The distributions that [N, D] features stand for."""
        head = ops.log_softmax(self.head(features) if head is None else head)

        def tail(index: int) -> Tail:
            cluster = head[:, self.head_size + index]

            def log_probs(rows: Tensor) -> Tensor:
                within = ops.log_softmax(self._tail_logits(index, take_rows(features, rows)))
                return within + ops.expand_dims(take_rows(cluster, rows), 1)

            return Tail(self.ranges[index], cluster, log_probs)

        return NextToken(head[:, : self.head_size], [tail(i) for i in range(len(self.ranges))])

    def _in_head(self, ids: Tensor) -> Tensor:
        columns = ids
        for index, among in enumerate(self.ranges):
            columns = ops.where(ids >= among.start, self.head_size + index, columns)
        return columns

    def _tail_logits(self, index: int, features: Tensor) -> Tensor:
        return self.tails[index](self.narrowings[index](features))


def _log_prob(logits: Tensor, ids: Tensor) -> Tensor:
    """Taking the one column would give the same, but its gradient is several times slower."""
    return ops.sum(ops.log_softmax(logits) * ops.one_hot(ids, logits.shape[1]), axis=1)
