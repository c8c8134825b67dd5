"""Scores how well a reply fits its conversation, from frozen sentence vectors.

Axes: B batch, H recent turns, D the width of a sentence vector.
"""

from typing import Any

import keras
from keras import ops

from seq2seq_ctx.config.network import RankerConfig
from seq2seq_ctx.examples import RankExamples, Tensor
from seq2seq_ctx.layers.base import Layer, Model, serializable
from seq2seq_ctx.layers.basic import HIDDEN, Dense, unit_length
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout

_SHARPNESS = 10.0  # turns the sum of two cosines into nats


@serializable
class Tower(Layer):
    """Gives a sentence vector beside a changed one, so that a product sums two cosines."""

    def __init__(self, config: RankerConfig, turns: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep = config.dropout_keep_prob
        self.hidden = Dense(turns * width, config.hidden_units, name=f"{self.name}_hidden")
        self.change = Dense(config.hidden_units, width, name=f"{self.name}_change")
        self.built = True

    def call(self, turns: Tensor, dropout: Dropout = NO_DROPOUT) -> Tensor:
        """From [B, turns, D] to [B, 2 D]."""
        last, root = turns[:, -1], turns.shape[2] ** 0.5  # times `root`, each number is about 1
        hidden = ops.relu(self.hidden(root * ops.reshape(turns, (-1, self.hidden.kernel.shape[0]))))
        changed = root * last + self.change(dropout(hidden, self.keep))
        return ops.concatenate([last, unit_length(changed)], axis=1)


@serializable
class Ranker(Model):
    """A score is in nats, but only its difference from another reply's means anything."""

    def __init__(self, config: RankerConfig, width: int, **kwargs: Any) -> None:
        super().__init__(**{"name": "ranker"} | kwargs)
        self.config = config
        self.conversation = Tower(config, config.window, width, name="conversation")
        self.reply = Tower(config, 1, width, name="reply")
        self.seeds, self.built = keras.random.SeedGenerator(0), True

    def scores(self, turns: Tensor, replies: Tensor) -> Tensor:
        """Of the [B, K, D] replies to each of [B, H, D] conversations: [B, K]."""
        count, each, width = ops.shape(replies)
        answers = self.reply(ops.reshape(replies, (-1, 1, width)))
        answers = ops.reshape(answers, (count, each, 2 * width))
        return _SHARPNESS * ops.sum(self.conversation(turns)[:, None] * answers, axis=2)

    def call(
        self, examples: RankExamples, training: bool = False, dropout: Dropout | None = None
    ) -> Tensor:
        """[B, B]: each conversation's log-probabilities over all the replies in the batch."""
        dropout = dropout or Dropout.drawn(self.seeds, training)
        asked = self.conversation(examples.turns, dropout=dropout)
        answers = self.reply(examples.replies[:, None], dropout=dropout)
        scores = _SHARPNESS * self.kernels.product(asked, answers, transposed=True)
        return ops.log_softmax(scores + ops.where(real_replies(examples), 0.0, HIDDEN))


def real_replies(examples: RankExamples) -> Tensor:
    """[B], False for a row that only fills the batch."""
    return ops.any(ops.not_equal(examples.replies, 0), axis=1)
