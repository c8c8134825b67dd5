"""One step of an LSTM, and its gradient."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.layers.basic import project
from seq2seq_ctx.layers.execution import current, matmul


class Activations(NamedTuple):
    """What a step's gradient needs to remember. All but the first are [N, D]."""

    inputs: tf.Tensor  # [N, I + 1]
    input_gate: tf.Tensor
    candidate: tf.Tensor
    forget_gate: tf.Tensor
    output_gate: tf.Tensor
    previous_cell: tf.Tensor
    squashed_cell: tf.Tensor


def lstm_step(
    kernel: tf.Tensor, parts: list[tf.Tensor], cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, Activations]:
    """Returns the [N, D] output and cell. `parts` are the inputs, the previous output last."""
    inputs = with_ones(parts)
    return lstm_gates(inputs, apply_kernel(kernel, inputs), cell)


def lstm_gates(
    inputs: tf.Tensor, sums: tf.Tensor, cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, Activations]:
    """The [N, 4D] sums are for the input gate, the candidate, and the forget and output gates."""
    gates = tf.split(sums, 4, axis=1)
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
    """The gradient of `lstm_step` for its joined inputs, previous cell and gates.

    The kernel may have spare columns after its 4D, and the gates' gradient then has them too.
    """
    spare = transposed_kernel.shape[1] - 4 * d_cell.shape[1]
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_cell += through_tanh(y=saved.squashed_cell, dy=d_output * saved.output_gate)
    d_gates = tf.concat(
        [
            through_sigmoid(y=saved.input_gate, dy=d_cell * saved.candidate),
            through_tanh(y=saved.candidate, dy=d_cell * saved.input_gate),
            through_sigmoid(y=saved.forget_gate, dy=d_cell * saved.previous_cell),
            through_sigmoid(y=saved.output_gate, dy=d_output * saved.squashed_cell),
            tf.zeros([tf.shape(d_cell)[0], spare]),
        ],
        axis=1,
    )
    return apply_kernel(transposed_kernel, d_gates), d_cell * saved.forget_gate, d_gates


def with_ones(parts: list[tf.Tensor]) -> tf.Tensor:
    """Joins [N, ...] parts, and adds the column that meets a kernel's bias."""
    return tf.concat([*parts, tf.ones_like(parts[-1][:, :1])], axis=1)


def apply_kernel(kernel: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """[N, I] rows through an [O, I] kernel.

    With few rows, a CPU spends most of a product on packing the kernel, and packs the left-hand
    matrix several times faster than a transposed right-hand one.
    """
    if current().tiles:
        return project(rows, kernel, transpose=True)
    return tf.transpose(matmul(kernel, rows, transpose_b=True))
