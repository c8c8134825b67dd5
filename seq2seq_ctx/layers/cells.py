"""Recurrent cells, alone or in layers with residual connections."""

import dataclasses
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.network import CellConfig
from seq2seq_ctx.layers.basic import Dropout, project
from seq2seq_ctx.layers.lstm import Activations, apply_kernel, lstm_step, with_ones

Carried = tuple[tf.Tensor, ...]  # [N, D] each: an LSTM's cell and output, or another's output

# A cell's kernels, each with the starting bias of every gate in it.
_KERNELS: dict[str, dict[str, tuple[int, ...]]] = {
    "LSTMCell": {"": (0, 0, 1, 0)},
    "GRUCell": {"": (1, 1), "_candidate": (0,)},
    "BasicRNNCell": {"": (0,)},
}


@dataclasses.dataclass(frozen=True)
class Cells:
    """Each kernel is [gates * D, inputs + D + 1], and its last column is the bias."""

    config: CellConfig
    kernels: Sequence[Sequence[tf.Tensor]]  # for each layer
    fit: tf.Tensor | None = None  # brings the input to a width that can be added to an output
    output_size: int = 0

    @classmethod
    def add_to(
        cls, layer: keras.layers.Layer, name: str, inputs: int, config: CellConfig
    ) -> "Cells":
        units, combiner, fit = config.num_units, _combiner(config), None
        if combiner in ("add", "mean") and inputs != units:
            fit = layer.add_weight((inputs, units), "glorot_uniform", name=f"{name}_fit")
        widths, kernels = [inputs if fit is None else units], []
        for index in range(config.num_layers):
            kernels.append([
                _add_kernel(layer, f"{name}{index or ''}{part}", widths[-1], config, biases)
                for part, biases in _KERNELS[config.cell].items()
            ])  # fmt: skip
            gained = sum(widths) if config.residual_dense else widths[-1]
            widths.append(units + gained if combiner == "concat" else units)
        return cls(config, kernels, fit, widths[-1])

    @property
    def is_one_lstm(self) -> bool:
        return self.config.cell == "LSTMCell" and len(self.kernels) == 1

    @property
    def carried_sizes(self) -> list[int]:
        each = 2 if self.config.cell == "LSTMCell" else 1
        return [self.config.num_units] * each * len(self.kernels)

    def zeros(self, rows: tf.Tensor) -> Carried:
        return tuple(tf.zeros([rows, size]) for size in self.carried_sizes)

    def layer(self, index: int) -> "Cells":
        config = dataclasses.replace(self.config, num_layers=1)
        return Cells(config, [self.kernels[index]], None, config.num_units)

    def step(
        self, parts: list[tf.Tensor], carried: Carried, dropout: Dropout
    ) -> tuple[tf.Tensor, Carried, Activations | None]:
        """Reads the [N, ...] `parts` side by side. Returns the top layer's output first."""
        if len(self.kernels) == 1 and not dropout.training:
            return _cell_step(self.config.cell, self.kernels[0], parts, carried)
        each, after = len(carried) // len(self.kernels), list[tf.Tensor]()

        def run(index: int, inputs: tf.Tensor) -> tf.Tensor:
            own = carried[each * index : each * (index + 1)]
            output, own, _ = _cell_step(self.config.cell, self.kernels[index], [inputs], own)
            after.extend(own)
            return output

        return self.through(run, tf.concat(parts, axis=1), dropout), tuple(after), None

    def through(
        self, run: Callable[[int, tf.Tensor], tf.Tensor], inputs: tf.Tensor, dropout: Dropout
    ) -> tf.Tensor:
        """Calls `run` for each layer, with dropout and residuals between.

        Dropout on the top layer's output is left to the caller.
        """
        config, combiner = self.config, _combiner(self.config)
        seen = [inputs if self.fit is None else project(inputs, self.fit)]
        for index in range(len(self.kernels)):
            output = run(index, dropout(seen[-1], config.dropout_input_keep_prob))
            if index + 1 < len(self.kernels):
                output = dropout(output, config.dropout_output_keep_prob)
            gained = seen if config.residual_dense else seen[-1:]
            if combiner == "concat":
                output = tf.concat([output, *gained], axis=-1)
            elif combiner:
                output += tf.add_n(gained) / (len(gained) if combiner == "mean" else 1)
            seen.append(output)
        return seen[-1]


def _combiner(config: CellConfig) -> str | None:
    residual = config.residual_connections and config.num_layers > 1
    return config.residual_combiner if residual else None


def _add_kernel(
    layer: keras.layers.Layer, name: str, inputs: int, config: CellConfig, biases: Sequence[int]
) -> keras.Variable:
    def initial(shape: tuple[int, int], dtype: str) -> tf.Tensor:
        scale, kinds = config.init_scale, keras.initializers
        draw = kinds.RandomUniform(-scale, scale) if scale else kinds.GlorotUniform()
        bias = np.repeat(biases, config.num_units).astype(dtype)[:, None]
        return tf.concat([draw((shape[0], shape[1] - 1), dtype), bias], axis=1)

    shape = (len(biases) * config.num_units, inputs + config.num_units + 1)
    return layer.add_weight(shape, initial, name=name)


def _cell_step(
    cell: str, kernels: Sequence[tf.Tensor], parts: list[tf.Tensor], carried: Carried
) -> tuple[tf.Tensor, Carried, Activations | None]:
    previous = carried[-1]
    if cell == "LSTMCell":
        output, memory, activations = lstm_step(kernels[0], [*parts, previous], carried[0])
        return output, (memory, output), activations
    gates = apply_kernel(kernels[0], with_ones([*parts, previous]))
    if cell == "GRUCell":
        reset, update = tf.split(tf.sigmoid(gates), 2, axis=1)
        candidate = tf.tanh(apply_kernel(kernels[1], with_ones([*parts, reset * previous])))
        output = candidate + update * (previous - candidate)
    else:
        output = tf.tanh(gates)
    return output, (output,), None
