"""The recurrent encoders: one direction or two, joined at the top or after every layer."""

import dataclasses
from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.config.network import CellConfig
from seq2seq_ctx.layers.backprop import unroll_lstm
from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.layers.cells import Carried, Cells
from seq2seq_ctx.layers.recurrence import State, unroll


class Encoded(NamedTuple):
    """Keys and values past a row's length mean nothing."""

    keys: tf.Tensor  # [B, S, key_size]
    values: tf.Tensor  # [B, S, value_size]
    final: Carried  # [B, size] for each of final_sizes: the state once a whole row is read


class RecurrentEncoder(keras.layers.Layer):
    def __init__(
        self, kind: str, inputs: int, config: CellConfig, whole_state: bool, name: str
    ) -> None:
        """Without `whole_state`, `final` has only each layer's output, and no LSTM's cell."""
        super().__init__(name=name)
        self.config, self._whole_state = config, whole_state
        directions = ["forward"] if kind == "UnidirectionalRNNEncoder" else ["forward", "backward"]
        levels = config.num_layers if kind == "StackBidirectionalRNNEncoder" else 1
        each = dataclasses.replace(config, num_layers=config.num_layers // levels)
        self._levels: list[list[Cells]] = []
        for level in range(levels):
            names = [f"{direction}{level or ''}" for direction in directions]
            self._levels.append([Cells.add_to(self, name, inputs, each) for name in names])
            inputs = sum(cells.output_size for cells in self._levels[-1])
        every = [cells for level in self._levels for cells in level]
        self.key_size = self.value_size = inputs
        self.final_sizes = [config.num_units] * sum(
            len(cells.carried_sizes if whole_state else cells.kernels) for cells in every
        )
        self.built = True

    def encode(self, embedded: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Encoded:
        """Reads [B, S, I] vectors, of which each row's first `lengths` (1 or more) are real."""

        def turned(values: tf.Tensor, backward: int) -> tf.Tensor:
            return tf.reverse_sequence(values, lengths, 0, 1) if backward else values

        states = tf.transpose(embedded, [1, 0, 2])  # [S, B, I]
        finals: list[list[tf.Tensor]] = [[], []]
        for level in self._levels:
            outputs = []
            for backward, cells in enumerate(level):
                read, final = self._read(cells, turned(states, backward), lengths, dropout)
                outputs.append(turned(read, backward))
                finals[backward] += final
            states = dropout(tf.concat(outputs, axis=-1), self.config.dropout_output_keep_prob)
        states = tf.transpose(states, [1, 0, 2])
        return Encoded(states, states, (*finals[0], *finals[1]))

    def _read(
        self, cells: Cells, inputs: tf.Tensor, lengths: tf.Tensor, dropout: Dropout
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """One direction, a whole layer at a time."""
        last, finals = tf.stack([lengths - 1, tf.range(tf.size(lengths))], 1), list[tf.Tensor]()

        def run(index: int, inputs: tf.Tensor) -> tf.Tensor:
            layer = cells.layer(index)
            first = State(layer.zeros(tf.size(lengths)), tf.zeros([tf.size(lengths), 0]))
            if dropout.training and layer.is_one_lstm and not self._whole_state:
                outputs, _, *carried = unroll_lstm(layer, inputs, first)
            else:
                outputs, _, *carried = unroll(layer, inputs, first, keep_carried=self._whole_state)
            finals.extend(tf.gather_nd(each, last) for each in carried or [outputs])
            return outputs

        return cells.through(run, inputs, dropout), finals
