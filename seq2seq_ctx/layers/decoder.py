"""The decoder. Search and teacher forcing run the same `recurrence.step`."""

import keras
import tensorflow as tf

from seq2seq_ctx.config.network import CellConfig
from seq2seq_ctx.layers import recurrence
from seq2seq_ctx.layers.attention import Memory, Scorer, dot_scores
from seq2seq_ctx.layers.backprop import unroll_lstm
from seq2seq_ctx.layers.basic import Dense, Dropout
from seq2seq_ctx.layers.cells import Cells
from seq2seq_ctx.layers.recurrence import State


class Decoder(keras.layers.Layer):
    def __init__(
        self, inputs: int, readout: int, pointed: int, config: CellConfig, name: str
    ) -> None:
        """Takes the widths of a token, of the readout and of what copying adds, if any."""
        super().__init__(name=name)
        self.cells = Cells.add_to(self, "kernel", inputs + readout, config)
        units = self.cells.output_size
        mixed = units + readout + pointed
        self.mix = Dense(mixed, units, f"{name}_mix") if mixed > units else None
        self.built = True

    def unroll(
        self,
        embedded: tf.Tensor,
        state: State,
        memory: Memory | None,
        scorer: Scorer,
        dropout: Dropout,
    ) -> list[tf.Tensor]:
        """Teacher forcing over [B, T, I] previous tokens. Returns the outputs and readouts."""
        cells, embedded = self.cells, tf.transpose(embedded, [1, 0, 2])
        if dropout.training and cells.is_one_lstm and scorer is dot_scores:
            keep = cells.config.dropout_input_keep_prob
            shape = tf.concat([tf.shape(embedded)[:2], [state.readout.shape[1]]], axis=0)
            dropped, mask = dropout(embedded, keep), dropout.mask(shape, keep)
            results = unroll_lstm(cells, dropped, state, memory, mask)
        else:
            results = recurrence.unroll(cells, embedded, state, memory, scorer, dropout)
        return [tf.transpose(result, [1, 0, 2]) for result in results]

    def features(self, parts: list[tf.Tensor], dropout: Dropout) -> tf.Tensor:
        """Mixes N rows of outputs and readouts into what the output layer reads."""
        mixed = tf.tanh(self.mix(tf.concat(parts, axis=-1))) if self.mix else parts[0]
        return dropout(mixed, self.cells.config.dropout_output_keep_prob)
