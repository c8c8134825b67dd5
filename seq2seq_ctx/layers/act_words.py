"""Steers a pretrained decoder towards the words of an act, by counting them."""

from typing import Any

import numpy as np
from keras import ops

from seq2seq_ctx.examples import START, Tensor
from seq2seq_ctx.layers.base import Layer, serializable

_DOUBT = 20  # a token must be seen about this often before its counts are believed


@serializable
class ActWords(Layer):
    """Adds log P(act | token) - log P(act) to each token's logit, which is Bayes's rule.

    A short run meets too few rejections to learn them by its gradient. A reply's first token tells
    the most, so it has counts of its own.
    """

    def __init__(self, acts: int, vocab_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.odds = self.add_weight((2 * acts, vocab_size), "zeros", trainable=False, name="odds")
        self.built = True

    def adapt(self, ids: np.ndarray, first: np.ndarray, acts: np.ndarray) -> None:
        """Takes N tokens of replies, whether each opens its reply, and that reply's act."""
        counts = np.zeros((2, self.odds.shape[0] // 2, self.odds.shape[1]))
        np.add.at(counts, (np.where(first, 0, 1), acts, ids), 1)
        totals = counts.sum(axis=2, keepdims=True) + 1
        prior = totals / totals.sum(axis=1, keepdims=True)
        given = (counts + _DOUBT * prior) / (counts.sum(axis=1, keepdims=True) + _DOUBT)
        self.odds.assign(np.log(given / prior).reshape(self.odds.shape))

    def call(self, previous: Tensor, acts: Tensor) -> Tensor:
        """[N, V], from the [N] tokens before and [N, acts] one-hot rows, or zeros for any act."""
        first = ops.cast(ops.equal(previous, START), "float32")[:, None]
        rows = ops.concatenate([acts * first, acts * (1 - first)], axis=1)
        return self.kernels.product(rows, self.odds)
