"""Recurrent cells, alone or in layers with residual connections."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from seq2seq_ctx.config.network import CellConfig
from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout

Carried = tuple[Tensor, ...]  # [N, D] each: an LSTM's cell and output, or another's output

# A cell's kernels, each with the starting bias of every gate in it.
_KERNELS: dict[str, dict[str, tuple[int, ...]]] = {
    "LSTMCell": {"": (0, 0, 1, 0)},
    "GRUCell": {"": (1, 1), "_candidate": (0,)},
    "BasicRNNCell": {"": (0,)},
}


class Gates(NamedTuple):
    """All that one step of an LSTM computes, each [N, D]."""

    input_gate: Tensor
    candidate: Tensor
    forget_gate: Tensor
    output_gate: Tensor
    cell: Tensor
    squashed_cell: Tensor
    output: Tensor


def lstm_gates(sums: Tensor, cell: Tensor) -> Gates:
    """From the [N, 4 * D] sums of the first four, and the cell before."""
    parts = ops.split(sums, 4, axis=1)
    input_gate, forget_gate, output_gate = (ops.sigmoid(parts[index]) for index in (0, 2, 3))
    candidate = ops.tanh(parts[1])
    cell = forget_gate * cell + input_gate * candidate
    squashed = ops.tanh(cell)
    return Gates(
        input_gate, candidate, forget_gate, output_gate, cell, squashed, output_gate * squashed
    )


def with_ones(parts: list[Tensor]) -> Tensor:
    """Joins [N, ...] parts, and adds the column that meets a kernel's bias."""
    return ops.concatenate([*parts, ops.ones((ops.shape(parts[0])[0], 1))], axis=1)


@serializable
class Cells(Layer):
    """Each kernel is [gates * D, inputs + D + 1], and its last column is the bias."""

    def __init__(self, inputs: int, config: CellConfig, kernel_name: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, units = config, config.num_units
        residual = config.residual_connections and config.num_layers > 1
        self._combiner = config.residual_combiner if residual else None
        self.fit = None  # brings the input to a width that can be added to an output
        if self._combiner in ("add", "mean") and inputs != units:
            self.fit = self.add_weight((inputs, units), "glorot_uniform", name=f"{kernel_name}_fit")
        widths, self.gates = [inputs if self.fit is None else units], []
        for index in range(config.num_layers):
            self.gates.append([
                self._add_kernel(f"{kernel_name}{index or ''}{part}", widths[-1], biases)
                for part, biases in _KERNELS[config.cell].items()
            ])  # fmt: skip
            gained = sum(widths) if config.residual_dense else widths[-1]
            widths.append(units + gained if self._combiner == "concat" else units)
        self.output_size = widths[-1]
        self.carried_by_each = 2 if config.cell == "LSTMCell" else 1
        self.built = True

    def call(
        self, parts: list[Tensor], carried: Carried, dropout: Dropout = NO_DROPOUT
    ) -> tuple[Tensor, Carried]:
        """One step of every layer, on the [N, ...] `parts` side by side."""
        if self.config.num_layers == 1 and not dropout.training:
            return self.step(0, parts, carried)  # which saves joining the parts twice
        each, after = self.carried_by_each, list[Tensor]()

        def run(index: int, inputs: Tensor) -> Tensor:
            output, own = self.step(index, [inputs], carried[each * index : each * (index + 1)])
            after.extend(own)
            return output

        return self.through(run, ops.concatenate(parts, axis=1), dropout), tuple(after)

    def step(self, index: int, parts: list[Tensor], carried: Carried) -> tuple[Tensor, Carried]:
        """One step of one layer. Returns its [N, D] output, and what it carries on."""
        kernels, previous = self.gates[index], carried[-1]
        sums = self._sums(kernels[0], parts, previous)
        if self.config.cell == "LSTMCell":
            gates = lstm_gates(sums, carried[0])
            return gates.output, (gates.cell, gates.output)
        if self.config.cell == "GRUCell":
            reset, update = ops.split(ops.sigmoid(sums), 2, axis=1)
            candidate = ops.tanh(self._sums(kernels[1], parts, reset * previous))
            output = candidate + update * (previous - candidate)
        else:
            output = ops.tanh(sums)
        return output, (output,)

    def fast_path(self, index: int, dropout: Dropout) -> Callable[..., Tensor] | None:
        """The kernels' own way to train that layer over a whole sequence, if they have one."""
        if self.kernels.lstm is None or self.config.cell != "LSTMCell" or not dropout.training:
            return None
        return functools.partial(self.kernels.lstm, self.kernels, self.gates[index][0])

    def through(
        self, run: Callable[[int, Tensor], Tensor], inputs: Tensor, dropout: Dropout
    ) -> Tensor:
        """Calls `run` for each layer, with dropout and residuals between.

        Dropout on the top layer's output is left to the caller.
        """
        config = self.config
        seen = [inputs if self.fit is None else self.kernels.product(inputs, self.fit)]
        for index in range(config.num_layers):
            output = run(index, dropout(seen[-1], config.dropout_input_keep_prob))
            if index + 1 < config.num_layers:
                output = dropout(output, config.dropout_output_keep_prob)
            gained = seen if config.residual_dense else seen[-1:]
            if self._combiner == "concat":
                output = ops.concatenate([output, *gained], axis=-1)
            elif self._combiner:
                output += sum(gained) / (len(gained) if self._combiner == "mean" else 1)
            seen.append(output)
        return seen[-1]

    def _sums(self, kernel: keras.Variable, parts: list[Tensor], previous: Tensor) -> Tensor:
        return self.kernels.product(with_ones([*parts, previous]), kernel, transposed=True)

    def _add_kernel(self, name: str, inputs: int, biases: Sequence[int]) -> keras.Variable:
        units, scale, kinds = self.config.num_units, self.config.init_scale, keras.initializers
        draw = kinds.RandomUniform(-scale, scale) if scale else kinds.GlorotUniform()

        def initial(shape: tuple[int, int], dtype: str) -> Tensor:
            bias = np.repeat(biases, units).astype(dtype)[:, None]
            return ops.concatenate([draw((shape[0], shape[1] - 1), dtype), bias], axis=1)

        return self.add_weight((len(biases) * units, inputs + units + 1), initial, name=name)
