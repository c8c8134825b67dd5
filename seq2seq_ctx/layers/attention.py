"""Joins the context to the encoder's states, and attends over the result."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.layers.basic import Dense, project


class Memory(NamedTuple):
    """What the decoder attends over; made once for each input."""

    values: tf.Tensor  # [B, S, D]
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


class MemoryBuilder(keras.layers.Layer):
    def __init__(
        self,
        state_size: int,
        context_size: int,
        units: int,
        attention_units: int,
        scaled: bool,
        name: str,
    ) -> None:
        """A `context_size` of 0 builds a baseline, which has no context."""
        super().__init__(name=name)
        # Unscaled, a high learning rate saturates the softmax on the source's END, where no
        # gradient reaches it again, and the model goes on with no attention at all.
        self.scale = attention_units**-0.5 if scaled else 1.0
        # One dense layer over [state; context], kept as two halves so that the context's half
        # is multiplied once for each input and not once for each token.
        self.from_states = Dense(state_size, units, f"{name}_states")
        self.from_context = (
            ContextProjection(context_size, units, f"{name}_context") if context_size else None
        )
        self.key = Dense(units, attention_units, f"{name}_key")
        self.query = Dense(units, attention_units, f"{name}_query")
        self.built = True

    def call(self, states: tf.Tensor, real: tf.Tensor, context: tf.Tensor | None) -> Memory:
        """Fuses [B, S, E] states, real where [B, S] says, with the [B, C] context."""
        fused = self.from_states(states)
        if self.from_context is not None:
            fused += self.from_context(context)[:, None]
        # Without tanh, context shifts all scores equally and softmax cancels it.
        values = tf.tanh(fused)
        # key . (output W + b) = (key W') . output + key . b, so the query's layer can be applied
        # to the keys, here, and the decoder's loop is spared a matrix product.
        keys = self.key(values) * self.scale
        offsets = project(keys, self.query.bias[:, None])[..., 0]
        return Memory(
            values,
            project(keys, self.query.kernel, transpose=True),
            tf.where(real, offsets, -1e9)[:, None],
        )


def attend(outputs: tf.Tensor, memory: Memory) -> tuple[tf.Tensor, tf.Tensor]:
    """Multiplicative attention from [B, K, D] decoder outputs, K of them for each input.

    Returns the [B, K, D] readouts and the [B, K, S] weights.
    """
    weights = tf.nn.softmax(
        tf.matmul(outputs, memory.keys, transpose_b=True) + memory.score_offsets
    )
    return tf.matmul(weights, memory.values), weights


def attend_backward(
    d_readouts: tf.Tensor, weights: tf.Tensor, memory: Memory
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradient of `attend` for its [B, K, D] outputs and for its [B, K, S] scores."""
    weighted = weights * tf.matmul(d_readouts, memory.values, transpose_b=True)
    d_scores = weighted - weights * tf.reduce_sum(weighted, axis=-1, keepdims=True)
    return tf.matmul(d_scores, memory.keys), d_scores
