"""What the reply model is told about a conversation, alike in training and in serving."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.text.sequences import Sequences, Turns
from seq2seq_ctx.text.vocabulary import END, Vocabulary
from seq2seq_ctx.text.window import average_context, context_window


class Prompt(NamedTuple):
    source: Sequences
    context: tf.Tensor  # [B, C]; C is 0 for a baseline

    def take(self, rows: tf.Tensor) -> "Prompt":
        return Prompt(self.source.take(rows), tf.gather(self.context, rows))

    def blanked(self, rows: tf.Tensor) -> "Prompt":
        """Tells the model nothing about the [B] rows marked: an empty source and no context."""
        ids, lengths = self.source
        source = Sequences(tf.where(rows[:, None], END, ids), tf.where(rows, 1, lengths))
        return Prompt(source, tf.where(rows[:, None], 0.0, self.context))


class Featurizer(NamedTuple):
    config: ModelConfig
    vocabulary: Vocabulary
    act_vectors: Callable[[tf.RaggedTensor], tf.Tensor]  # [N, tokens] turns -> [N, C]

    def prompts(
        self, tokens: tf.RaggedTensor, first_turn: tf.Tensor, answered_turn: tf.Tensor
    ) -> Prompt:
        """Takes [N, tokens] turns and, for each of B replies, two places among them.

        The classifier reads each turn once, however many windows hold it.
        """
        source = self.sources(Turns(self.vocabulary.encode(tokens)), first_turn, answered_turn)
        if not self.config.use_context:
            return Prompt(source, tf.zeros([tf.size(answered_turn), 0]))
        window = context_window(first_turn, answered_turn, self.config.window)
        return Prompt(source, average_context(self.act_vectors(tokens), window))

    def sources(self, turns: Turns, first_turn: tf.Tensor, answered_turn: tf.Tensor) -> Sequences:
        size = self.config.window if self.config.join_window else 1
        window = context_window(first_turn, answered_turn, size)
        return turns.joined(window, self.config.source_max_len)

    def replies(self, tokens: tf.RaggedTensor, max_length: int | None = None) -> Sequences:
        return Turns(self.vocabulary.encode(tokens)).targets(max_length)
