"""Lets search and a lone LSTM work at the same time, on tiled kernels.

Most of the LSTM's product does not depend on the token that it is fed. That part is computed a step
ahead, on one core, while search chooses the token on another. The sums are the same.
"""

import tensorflow as tf

from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.layers.cells import Carried, Cells
from seq2seq_ctx.layers.execution import current
from seq2seq_ctx.layers.lstm import Activations, lstm_gates, with_ones
from seq2seq_ctx.layers.recurrence import State


class Lookahead:
    """Stands in for `cells` in `recurrence.step`. Other cells, or untiled ones, run as they are."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._kernel = cells, cells.kernels[0][0]
        self._tiles = current().tiles if cells.is_one_lstm else None

    def prime(self, state: State) -> State:
        """Swaps the [N, D] output for all that it, the readout and the bias add to the gates."""
        if self._tiles is None:
            return state
        cell, output = state.carried
        known = with_ones([state.readout, output])
        ahead = self._tiles.product(known, self._kernel, True, first=-known.shape[1])
        return State((cell, ahead), state.readout)

    def step(
        self, parts: list[tf.Tensor], carried: Carried, dropout: Dropout
    ) -> tuple[tf.Tensor, Carried, Activations | None]:
        """Takes what `prime` gave, and returns what `Cells.step` would."""
        if self._tiles is None:
            return self._cells.step(parts, carried, dropout)
        (cell, ahead), token = carried, parts[0]
        sums = ahead + self._tiles.product(token, self._kernel, True)
        output, cell, _ = lstm_gates(token, sums, cell)
        return output, (cell, output), None
