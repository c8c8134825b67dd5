"""The frozen classifiers that a reply model reads its conversation through."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.models.act_classifier import ActClassifier


class ContextEncoders(NamedTuple):
    config: ModelConfig
    classifiers: tuple[ActClassifier, ...] = ()  # tf-seq2seq's models have none

    @property
    def tagger(self) -> ActClassifier:
        """The first classifier, whose labels are the acts that are shown and steered by."""
        return self.classifiers[0]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.tagger.labels if self.classifiers else ()

    @property
    def size(self) -> int:
        """The width of the context vector; 0 for a baseline."""
        units = sum(each.config.hidden_units for each in self.classifiers)
        return units if self.config.use_context else 0

    def vectors(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """Every classifier's hidden layer for [N, tokens] turns, side by side: [N, size]."""
        if not self.config.use_context:
            return tf.zeros([tokens.nrows(), 0])
        return tf.concat([each.turn_vectors(tokens) for each in self.classifiers], axis=1)

    def acts(self, tokens: tf.RaggedTensor, vectors: tf.Tensor) -> tf.Tensor:
        """The [N] likeliest labels of turns whose `vectors` are known."""
        units = self.tagger.config.hidden_units
        own = vectors[:, :units] if self.config.use_context else self.tagger.turn_vectors(tokens)
        return tf.argmax(self.tagger.logits(own), axis=1, output_type=tf.int32)
