"""One step of an LSTM, and its gradient."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf


class Activations(NamedTuple):
    """What a step's gradient needs to remember. All but the first are [N, D]."""

    inputs: tf.Tensor  # [N, I + 1]
    input_gate: tf.Tensor
    candidate: tf.Tensor
    forget_gate: tf.Tensor
    output_gate: tf.Tensor
    previous_cell: tf.Tensor
    squashed_cell: tf.Tensor


def add_lstm_kernel(
    layer: keras.layers.Layer, inputs: int, units: int, name: str
) -> keras.Variable:
    """Gives `layer` a [4D, inputs + D + 1] kernel, whose last column is the bias.

    The rows hold the input gate, the candidate, the forget gate and the output gate.
    """

    def initial(shape: tuple[int, int], dtype: str) -> tf.Tensor:
        weights = keras.initializers.GlorotUniform()((shape[0], shape[1] - 1), dtype)
        return tf.concat([weights, np.repeat([0, 0, 1, 0], units).astype(dtype)[:, None]], axis=1)

    return layer.add_weight((4 * units, inputs + units + 1), initial, name=name)


def lstm_step(
    kernel: tf.Tensor, parts: list[tf.Tensor], cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, Activations]:
    """Returns the [N, D] output and cell. `parts` are the inputs, the previous output last."""
    inputs = tf.concat([*parts, tf.ones_like(cell[:, :1])], axis=1)
    gates = tf.split(_apply(kernel, inputs), 4, axis=1)
    input_gate, forget_gate, output_gate = (tf.sigmoid(gates[index]) for index in (0, 2, 3))
    candidate = tf.tanh(gates[1])
    new_cell = forget_gate * cell + input_gate * candidate
    squashed = tf.tanh(new_cell)
    activations = Activations(
        inputs, input_gate, candidate, forget_gate, output_gate, cell, squashed
    )
    return output_gate * squashed, new_cell, activations


def lstm_step_backward(
    transposed_kernel: tf.Tensor, saved: Activations, d_output: tf.Tensor, d_cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The gradient of `lstm_step` for its joined inputs, previous cell and [N, 4D] gates."""
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_cell += through_tanh(y=saved.squashed_cell, dy=d_output * saved.output_gate)
    d_gates = tf.concat(
        [
            through_sigmoid(y=saved.input_gate, dy=d_cell * saved.candidate),
            through_tanh(y=saved.candidate, dy=d_cell * saved.input_gate),
            through_sigmoid(y=saved.forget_gate, dy=d_cell * saved.previous_cell),
            through_sigmoid(y=saved.output_gate, dy=d_output * saved.squashed_cell),
        ],
        axis=1,
    )
    return _apply(transposed_kernel, d_gates), d_cell * saved.forget_gate, d_gates


def _apply(kernel: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """[N, I] rows through an [O, I] kernel.

    With few rows, a CPU spends most of a product on packing the kernel, and packs the left-hand
    matrix several times faster than a transposed right-hand one.
    """
    return tf.transpose(tf.matmul(kernel, rows, transpose_b=True))
