"""Joins the context to the encoder's states, and attends over the result."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.basic import Dense, project

Scorer = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # [B, K, D] outputs and keys -> [B, K, S]


class Memory(NamedTuple):
    """What the decoder attends over; made once for each input."""

    values: tf.Tensor  # [B, S, E]
    keys: tf.Tensor  # [B, S, D]
    score_offsets: tf.Tensor  # [B, 1, S], hugely negative on padding


class ContextProjection(keras.layers.Layer):
    """A dense layer whose input is first centred and scaled by fixed amounts.

    Act vectors come from a ReLU and share a large mean. Left in, it lets each update shift every
    state at once, and the model learns more slowly than one with no context.
    """

    def __init__(self, inputs: int, units: int, name: str) -> None:
        super().__init__(name=name)
        self.mean = self.add_weight((inputs,), "zeros", trainable=False, name="mean")
        self.spread = self.add_weight((), "ones", trainable=False, name="spread")
        self.kernel = self.add_weight((inputs, units), "glorot_uniform", name="kernel")
        self.built = True

    def adapt(self, contexts: tf.Tensor) -> None:
        """Fits the fixed amounts to a [B, C] sample, whose rows then have a length of about 1."""
        mean, variance = tf.nn.moments(contexts, axes=[0])
        self.mean.assign(mean)
        self.spread.assign(tf.sqrt(tf.reduce_sum(variance) + 1e-3))

    def call(self, contexts: tf.Tensor) -> tf.Tensor:
        return project((contexts - self.mean) / self.spread, self.kernel)


def dot_scores(outputs: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    return tf.matmul(outputs, keys, transpose_b=True)


class MemoryBuilder(keras.layers.Layer):
    def __init__(
        self, config: ModelConfig, keys: int, values: int, context: int, outputs: int, name: str
    ) -> None:
        """Takes the widths of the encoder's keys and values, any context and the decoder."""
        super().__init__(name=name)
        units, fused = config.attention_units, config.decoder.num_units
        # Unscaled, a high learning rate saturates the softmax on the source's END, where no
        # gradient reaches it again, and the model goes on with no attention at all.
        self.scale = units**-0.5 if config.scale_attention else 1.0
        # One dense layer over [state; context], kept as two halves so that the context's half
        # is multiplied once for each input and not once for each token.
        self.from_states = Dense(values, fused, f"{name}_states") if config.fuse else None
        self.from_context = (
            ContextProjection(context, fused, f"{name}_context") if context else None
        )
        self.key = Dense(fused if config.fuse else keys, units, f"{name}_key")
        self.query = Dense(outputs, units, f"{name}_query")
        self.scorer: Scorer = dot_scores
        if config.attention == "AttentionLayerBahdanau":
            self.vector = Dense(units, 1, f"{name}_vector", use_bias=False)
            self.scorer = self._additive_scores
        self.built = True

    def call(
        self, keys: tf.Tensor, values: tf.Tensor, real: tf.Tensor, context: tf.Tensor
    ) -> Memory:
        """Takes what the encoder gives, real where [B, S] says, and the [B, C] context."""
        if self.from_states is not None:
            fused = self.from_states(values)
            if self.from_context is not None:
                fused += self.from_context(context)[:, None]
            # Without tanh, context shifts all scores equally and softmax cancels it.
            keys = values = tf.tanh(fused)
        if self.scorer is not dot_scores:
            return Memory(values, self.key(keys), tf.where(real, 0.0, -1e9)[:, None])
        # key . (output W + b) = (key W') . output + key . b, so the query's layer can be applied
        # to the keys, here, and the decoder's loop is spared a matrix product.
        keys = self.key(keys) * self.scale
        offsets = project(keys, self.query.bias[:, None])[..., 0]
        return Memory(
            values,
            project(keys, self.query.kernel, transpose=True),
            tf.where(real, offsets, -1e9)[:, None],
        )

    def _additive_scores(self, outputs: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        joined = tf.tanh(self.query(outputs)[:, :, None] + keys[:, None])  # [B, K, S, A]
        return self.vector(joined)[..., 0] * self.scale


def attend(
    outputs: tf.Tensor, memory: Memory, scorer: Scorer = dot_scores
) -> tuple[tf.Tensor, tf.Tensor]:
    """Attention from [B, K, D] decoder outputs, K of them for each input.

    Returns the [B, K, E] readouts and the [B, K, S] weights.
    """
    weights = tf.nn.softmax(scorer(outputs, memory.keys) + memory.score_offsets)
    return tf.matmul(weights, memory.values), weights


def attend_backward(
    d_readouts: tf.Tensor, weights: tf.Tensor, memory: Memory
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradient of dot `attend` for its [B, K, D] outputs and for its [B, K, S] scores."""
    weighted = weights * tf.matmul(d_readouts, memory.values, transpose_b=True)
    d_scores = weighted - weights * tf.reduce_sum(weighted, axis=-1, keepdims=True)
    return tf.matmul(d_scores, memory.keys), d_scores
