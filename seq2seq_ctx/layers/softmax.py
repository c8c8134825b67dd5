"""The output layer: an adaptive softmax (Grave et al. 2017), or with no tails a full one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.layers.basic import Dense
from seq2seq_ctx.layers.execution import Selection, current

_TINY = 1e-37


class Tail(NamedTuple):
    """A run of rare words, whose probabilities are computed only for the rows that ask."""

    ids: range
    ceiling: tf.Tensor  # [N] log-probability of the whole run, which none of its words exceeds
    log_probs: Callable[[tf.Tensor], tf.Tensor]  # [R] row numbers -> [R, words in the run]


class NextToken(NamedTuple):
    """N distributions over the vocabulary."""

    head: tf.Tensor  # [N, commonest words] log-probabilities
    tails: Sequence[Tail] = ()


def is_among(ids: tf.Tensor, among: range) -> tf.Tensor:
    return (ids >= among.start) & (ids < among.stop)


def add_at(values: tf.Tensor, among: range, ids: tf.Tensor, amounts: tf.Tensor) -> tf.Tensor:
    """Adds the [N, P] amounts of [N, P] ids to [N, W] values, whose columns are the ids `among`."""
    places = tf.where(is_among(ids, among) & (amounts != 0))
    columns = tf.cast(tf.gather_nd(ids, places) - among.start, tf.int64)
    cells = tf.stack([places[:, 0], columns], axis=1)
    return tf.tensor_scatter_nd_add(values, cells, tf.gather_nd(amounts, places))


class AdaptiveSoftmax(keras.layers.Layer):
    """The head predicts the common words and one cluster for each tail of rarer words."""

    def __init__(
        self, inputs: int, size: int, cutoffs: Sequence[int], tail_dims: Sequence[int], name: str
    ) -> None:
        """Cut-offs beyond the vocabulary's `size` are ignored."""
        super().__init__(name=name)
        bounds = [*(cutoff for cutoff in cutoffs if cutoff < size), size]
        self.head_size = bounds[0]
        self.ranges = tuple(zip(bounds, bounds[1:], strict=False))
        self.head = Dense(inputs, self.head_size + len(self.ranges), f"{name}_head")
        self.narrowings, self.tails = [], []
        for index, ((start, stop), width) in enumerate(zip(self.ranges, tail_dims, strict=False)):
            self.narrowings.append(Dense(inputs, width, f"{name}_narrowing{index}", use_bias=False))
            self.tails.append(Dense(width, stop - start, f"{name}_tail{index}"))
        self.built = True

    def start_from(self, log_frequencies: np.ndarray) -> None:
        """Sets the biases so that an untrained model already predicts each word's frequency."""
        runs = [log_frequencies[start:stop] for start, stop in self.ranges]
        clusters = [np.logaddexp.reduce(run) for run in runs]
        self.head.bias.assign(np.append(log_frequencies[: self.head_size], clusters))
        for tail, run, cluster in zip(self.tails, runs, clusters, strict=True):
            tail.bias.assign(run - cluster)

    def call(
        self, features: tf.Tensor, head: tf.Tensor, ids: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """The [N] log-probabilities of [N] ids, given [N, D] features and their `head` logits."""
        by_hand = training and not current().fixed_shapes
        log_prob, in_tails = _log_prob_for_training if by_hand else _log_prob, []
        for index, (start, stop) in enumerate(self.ranges):
            rows = Selection(is_among(ids, range(start, stop)))
            logits = self._tail_logits(index, rows.take(features))
            columns = tf.clip_by_value(rows.take(ids), start, stop - 1) - start
            in_tails.append(rows.put(log_prob(logits, columns)))
        return tf.add_n([log_prob(head, self._in_head(ids)), *in_tails])

    def rough_log_probs(self, head: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Of [N, W] ids, by the head alone: a tail's words all get the whole tail's."""
        return tf.gather(tf.nn.log_softmax(head), self._in_head(ids), batch_dims=1)

    def next_token(self, features: tf.Tensor, head: tf.Tensor) -> NextToken:
        """The distributions that [N, D] features and their `head` logits stand for."""
        head = tf.nn.log_softmax(head)

        def tail(index: int) -> Tail:
            cluster = head[:, self.head_size + index]

            def log_probs(rows: tf.Tensor) -> tf.Tensor:
                within = tf.nn.log_softmax(self._tail_logits(index, tf.gather(features, rows)))
                return within + tf.gather(cluster, rows)[:, None]

            return Tail(range(*self.ranges[index]), cluster, log_probs)

        return NextToken(head[:, : self.head_size], [tail(i) for i in range(len(self.ranges))])

    def _in_head(self, ids: tf.Tensor) -> tf.Tensor:
        columns = ids
        for index, (start, _) in enumerate(self.ranges):
            columns = tf.where(ids >= start, self.head_size + index, columns)
        return columns

    def _tail_logits(self, index: int, features: tf.Tensor) -> tf.Tensor:
        return self.tails[index](self.narrowings[index](features))


def _log_prob(logits: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    return tf.gather(tf.nn.log_softmax(logits), ids, batch_dims=1)


@tf.custom_gradient
def _log_prob_for_training(logits: tf.Tensor, ids: tf.Tensor) -> Any:
    """`_log_prob`, with a gradient that is several times faster than the stock cross-entropy's."""
    probs = tf.nn.softmax(logits)
    places = tf.stack([tf.range(tf.size(ids)), ids], axis=1)

    def backward(upstream: tf.Tensor) -> tuple[tf.Tensor, None]:
        return tf.tensor_scatter_nd_add(probs * -upstream[:, None], places, upstream), None

    return tf.math.log(tf.gather_nd(probs, places) + _TINY), backward
