"""The bidirectional LSTM encoder."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.layers.lstm import add_lstm_kernel
from seq2seq_ctx.layers.recurrence import State, unroll


class Encoded(NamedTuple):
    states: tf.Tensor  # [B, S, E]; those past a row's length mean nothing
    final_state: tf.Tensor  # [B, E]: each direction's output once it has read the whole row


class BidirectionalLSTM(keras.layers.Layer):
    def __init__(self, inputs: int, units: int, name: str) -> None:
        super().__init__(name=name)
        self.units = units
        self.forward = add_lstm_kernel(self, inputs, units, "forward")
        self.backward = add_lstm_kernel(self, inputs, units, "backward")
        self.built = True

    def call(self, embedded: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> Encoded:
        """Reads [B, S, I] vectors, of which each row's first `lengths` (1 or more) are real."""
        zeros = tf.zeros([tf.size(lengths), self.units])
        first = State(zeros, zeros, zeros[:, :0])

        def reverse(values: tf.Tensor) -> tf.Tensor:
            return tf.reverse_sequence(values, lengths, seq_axis=0, batch_axis=1)

        inputs = tf.transpose(embedded, [1, 0, 2])  # [S, B, I]
        forward, _ = unroll(self.forward, inputs, first, training=training)
        backward, _ = unroll(self.backward, reverse(inputs), first, training=training)
        both = tf.concat([forward, reverse(backward)], axis=-1)
        last = tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1)
        final_state = tf.concat(
            [tf.gather_nd(forward, last), tf.gather_nd(backward, last)], axis=-1
        )
        return Encoded(tf.transpose(both, [1, 0, 2]), final_state)
