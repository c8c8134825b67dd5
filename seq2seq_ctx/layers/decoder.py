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
    def __init__(self, inputs: int, cell: CellConfig, pointed: int, name: str) -> None:
        super().__init__(name=name)
        self.cell = cell
        self.kernel = add_lstm_kernel(self, inputs + cell.num_units, cell.num_units, "kernel")
        self.mix = Dense(2 * cell.num_units + pointed, cell.num_units, f"{name}_mix")
        self.built = True

    def step(self, embedded: tf.Tensor, state: State, memory: Memory) -> State:
        """Reads [N, I] previous tokens."""
        return recurrence.step(self.kernel, embedded, state, memory).state

    def unroll(
        self, embedded: tf.Tensor, state: State, memory: Memory, dropout: Dropout
    ) -> list[tf.Tensor]:
        """Teacher forcing over [B, T, I] previous tokens. Returns the outputs and readouts."""
        keep, embedded = self.cell.dropout_input_keep_prob, tf.transpose(embedded, [1, 0, 2])
        shape = tf.concat([tf.shape(embedded)[:2], [self.cell.num_units]], axis=0)
        results = recurrence.unroll(
            self.kernel,
            dropout(embedded, keep),
            state,
            memory,
            dropout.mask(shape, keep),
            dropout.training,
        )
        return [tf.transpose(result, [1, 0, 2]) for result in results]

    def features(self, parts: list[tf.Tensor], dropout: Dropout) -> tf.Tensor:
        """Mixes N rows of outputs and readouts into what the output layer reads."""
        mixed = tf.tanh(self.mix(tf.concat(parts, axis=-1)))
        return dropout(mixed, self.cell.dropout_output_keep_prob)
