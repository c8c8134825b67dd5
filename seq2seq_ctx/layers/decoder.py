"""The attention decoder. Search and teacher forcing run the same `recurrence.step`."""

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import CellConfig
from seq2seq_ctx.layers import recurrence
from seq2seq_ctx.layers.attention import Memory
from seq2seq_ctx.layers.basic import Dense, Dropout
from seq2seq_ctx.layers.lstm import add_lstm_kernel
from seq2seq_ctx.layers.recurrence import State


class AttentionDecoder(keras.layers.Layer):
    def __init__(self, inputs: int, cell: CellConfig, name: str) -> None:
        super().__init__(name=name)
        self.cell = cell
        self.kernel = add_lstm_kernel(self, inputs + cell.num_units, cell.num_units, "kernel")
        self.mix = Dense(2 * cell.num_units, cell.num_units, f"{name}_mix")
        self.built = True

    def step(self, embedded: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        """Reads [N, I] previous tokens. Returns [N, D] features for the output layer."""
        state = recurrence.step(self.kernel, embedded, state, memory).state
        return self._features(tf.concat([state.output, state.readout], axis=-1)), state

    def unroll(
        self, embedded: tf.Tensor, state: State, memory: Memory, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Teacher forcing over [T, B, I] previous tokens. Returns the outputs and readouts."""
        keep = self.cell.dropout_input_keep_prob
        shape = tf.concat([tf.shape(embedded)[:2], [self.cell.num_units]], axis=0)
        return recurrence.unroll(
            self.kernel,
            dropout(embedded, keep),
            state,
            memory,
            dropout.mask(shape, keep),
            dropout.training,
        )

    def features(
        self, outputs: tf.Tensor, readouts: tf.Tensor, places: tf.Tensor, dropout: Dropout
    ) -> tf.Tensor:
        """The [N, D] features at [N, 2] places (time, row) of what `unroll` returned."""
        joined = tf.concat([tf.gather_nd(outputs, places), tf.gather_nd(readouts, places)], axis=-1)
        return dropout(self._features(joined), self.cell.dropout_output_keep_prob)

    def _features(self, joined: tf.Tensor) -> tf.Tensor:
        return tf.tanh(self.mix(joined))
