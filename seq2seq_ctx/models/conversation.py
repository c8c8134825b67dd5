"""A classifier with a second head, which corrects an utterance's scores from those before it."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.examples import Tensor, Utterances
from seq2seq_ctx.layers.base import serializable
from seq2seq_ctx.layers.basic import Dense, take_rows
from seq2seq_ctx.layers.dropout import Dropout
from seq2seq_ctx.models.css import ActClassifier


@serializable
class ConversationClassifier(ActClassifier):
    def __init__(
        self, config: ClassifierConfig, vocab_size: int, labels: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(config, vocab_size, labels, **kwargs)
        units = config.hidden_units
        gist = max(1, units // 8)
        self.gist = Dense(units, gist, name="gist")
        self.with_history = Dense(units + 2 * config.history * gist, units, name="with_history")
        self.correction = Dense(units, len(labels), name="correction")

    def heads(self, vectors: Tensor, utterances: Utterances, dropout: Dropout) -> list[Tensor]:
        alone = self.logits(vectors, dropout)
        back = ops.arange(self.config.history, 0, -1, dtype="int32")  # [H], the oldest first
        real = back <= utterances.earlier[:, None]  # [B, H]
        rows = ops.maximum(ops.arange(ops.shape(vectors)[0], dtype="int32")[:, None] - back, 0)
        own = ops.equal(take_rows(utterances.speakers, rows), utterances.speakers[:, None])
        # An earlier turn's gist goes to one of two slots: the speaker's own, or another's.
        slots = ops.cast(ops.stack([real & own, real & ~own], axis=2), "float32")
        gists = take_rows(ops.tanh(self.gist(vectors)), rows)[:, :, None] * slots[..., None]
        gists = ops.reshape(gists, (-1, self.with_history.kernel.shape[0] - vectors.shape[1]))
        hidden = ops.relu(self.with_history(ops.concatenate([vectors, gists], axis=1)))
        return [alone, alone + self.correction(dropout(hidden, self.config.dropout_keep_prob))]
