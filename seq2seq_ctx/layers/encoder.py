"""The recurrent encoders: one direction or two, joined at the top or after every layer."""

import dataclasses
from typing import Any

from keras import ops

from seq2seq_ctx.config.network import CellConfig
from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import serializable
from seq2seq_ctx.layers.basic import merge_rows, take_rows
from seq2seq_ctx.layers.cells import Carried, Cells
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.interfaces import Encoded, Encoder


@serializable
class RecurrentEncoder(Encoder):
    def __init__(
        self, kind: str, inputs: int, config: CellConfig, whole_state: bool = False, **kwargs: Any
    ) -> None:
        """Without `whole_state`, `final` has only each layer's output, and no LSTM's cell."""
        super().__init__(**kwargs)
        self.config, self.whole_state = config, whole_state
        directions = ["forward"] if kind == "UnidirectionalRNNEncoder" else ["forward", "backward"]
        levels = config.num_layers if kind == "StackBidirectionalRNNEncoder" else 1
        each = dataclasses.replace(config, num_layers=config.num_layers // levels)
        self.levels: list[list[Cells]] = []
        for level in range(levels):
            names = [f"{direction}{level or ''}" for direction in directions]
            self.levels.append([Cells(inputs, each, name, name=self.name) for name in names])
            inputs = sum(cells.output_size for cells in self.levels[-1])
        self.built = True

    def call(self, embedded: Tensor, lengths: Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        states = ops.swapaxes(embedded, 0, 1)  # [S, B, I]
        forward_finals, backward_finals = list[Tensor](), list[Tensor]()
        for forward, *others in self.levels:
            outputs, final = self._read(forward, states, lengths, dropout)
            forward_finals += final
            for backward in others:
                turned = reverse(states, lengths)
                read, final = self._read(backward, turned, lengths, dropout)
                outputs = ops.concatenate([outputs, reverse(read, lengths)], axis=-1)
                backward_finals += final
            states = dropout(outputs, self.config.dropout_output_keep_prob)
        states = ops.swapaxes(states, 0, 1)
        return Encoded(states, states, (*forward_finals, *backward_finals))

    def _read(
        self, cells: Cells, inputs: Tensor, lengths: Tensor, dropout: Dropout
    ) -> tuple[Tensor, list[Tensor]]:
        """One direction, a whole layer at a time."""
        rows, units, finals = ops.shape(lengths)[0], self.config.num_units, list[Tensor]()
        kept = cells.carried_by_each if self.whole_state else 1

        def run(index: int, inputs: Tensor) -> Tensor:
            def advance(carried: Carried, now: list[Tensor]) -> tuple[Carried, Tensor]:
                output, carried = cells.step(index, now, carried)
                return carried, ops.concatenate(carried, axis=1) if kept > 1 else output

            zeros = (ops.zeros((rows, units)),) * cells.carried_by_each
            if kept == 1 and (fast := cells.fast_path(index, dropout)):
                states = fast(inputs, zeros)
            else:
                states = self.kernels.scan(advance, zeros, [inputs], kept * units)
            finals.extend(ops.split(_at(states, lengths - 1), kept, axis=1))
            return states[..., -units:] if kept > 1 else states

        return cells.through(run, inputs, dropout), finals


@serializable
class ReversedEncoder(Encoder):
    """Gives `encoder` each row backwards. Its keys and values are put back in reading order."""

    def __init__(self, encoder: Encoder, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder = encoder
        self.built = True

    def call(self, embedded: Tensor, lengths: Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        def turned(values: Tensor) -> Tensor:
            return ops.swapaxes(reverse(ops.swapaxes(values, 0, 1), lengths), 0, 1)

        keys, values, final = self.encoder(turned(embedded), lengths, dropout=dropout)
        return Encoded(turned(keys), turned(values), final)


def reverse(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverses the real part of each column of [S, B, D] values. Padding stays at the end."""
    times = ops.expand_dims(ops.arange(ops.shape(values)[0], dtype="int32"), 1)
    return _at(values, ops.where(times < lengths, lengths - 1 - times, times))


def _at(values: Tensor, times: Tensor) -> Tensor:
    """[..., B, D] values, from [S, B, D] ones at each row's [..., B] times."""
    rows = ops.shape(values)[1]
    return take_rows(merge_rows(values), times * rows + ops.arange(rows, dtype="int32"))
