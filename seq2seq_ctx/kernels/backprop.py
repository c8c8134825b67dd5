"""Trains one LSTM, with dot attention or none, by a gradient that is written out.

TensorFlow's own would add up a whole kernel and a whole memory at every step, where this needs
one large product for each. Axes: T time, B batch, D units, E readout size, S source length.
"""

from typing import Any

import tensorflow as tf

from seq2seq_ctx.kernels.loops import loop
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.layers.attention import Projected, read
from seq2seq_ctx.layers.cells import Carried, Gates, lstm_gates, with_ones

_SPARE = 16  # columns, since rows that lie a power of two apart evict each other from a CPU's cache


def unroll_lstm(
    kernels: Kernels,
    kernel: Any,
    inputs: tf.Tensor,
    carried: Carried,
    memory: Projected | None = None,
    mask: Any = None,
) -> tf.Tensor:
    """From [T, B, I] inputs to [T, B, D] outputs, or with a `memory` to [T, B, D + E].

    Each readout is then fed back, times the [T, B, E] dropout `mask`.
    """

    @tf.custom_gradient
    def forward(kernel: Any, inputs: Any, cell: Any, output: Any, *parts: Any) -> Any:
        memory, lowered = Projected(*parts) if parts else None, tf.cast(kernel, kernels.dtype)

        def advance(time: tf.Tensor, state: Any) -> Any:
            cell, output, *fed = state
            joined = with_ones([inputs[time], *(x * mask[time] for x in fed), output])
            gates = lstm_gates(kernels.product(joined, lowered, transposed=True), cell)
            kept = [joined, cell, *gates]
            if memory is None:
                return (gates.cell, gates.output), kept
            readout, weights = read(tf.matmul(gates.output[:, None], memory.keys), memory)
            return (gates.cell, gates.output, readout[:, 0]), [*kept, weights, readout[:, 0]]

        first = (cell, output) if mask is None else (cell, output, tf.zeros_like(mask[0]))
        count = 2 + len(Gates._fields) + (0 if memory is None else 2)
        _, tape = loop(advance, first, tf.shape(inputs)[0], count)
        outputs = tape[1 + len(Gates._fields)].stack()
        results = outputs if memory is None else tf.concat([outputs, tape.pop().stack()], axis=2)
        results.set_shape([*inputs.shape[:2], sum(each.shape[1] for each in first[1:])])

        def backward(d_results: tf.Tensor) -> list[tf.Tensor]:
            d_results = tf.convert_to_tensor(d_results)
            return _backward(kernels, lowered, first, memory, mask, outputs, tape, d_results)

        return results, backward

    return forward(tf.convert_to_tensor(kernel), inputs, *carried, *(memory or ()))


def _backward(
    kernels: Kernels,
    kernel: tf.Tensor,
    first: tuple[tf.Tensor, ...],
    memory: Projected | None,
    mask: Any,
    outputs: tf.Tensor,
    tape: list[tf.TensorArray],
    d_results: tf.Tensor,
) -> list[tf.Tensor]:
    """Returns the gradient of the kernel, the inputs, the first cell and output, and the memory."""
    joined, cells, *saved = tape
    units, fed = first[0].shape[1], sum(each.shape[1] for each in first[2:])
    turned = tf.pad(tf.transpose(kernel), [[0, 0], [0, _SPARE]])

    def retreat(time: tf.Tensor, d_state: Any) -> Any:
        (d_cell, d_output, *d_fed), d_result = d_state, d_results[time]
        d_output, for_memory = d_output + d_result[:, :units], []
        if memory is not None:
            d_readout, weights = (d_fed[0] + d_result[:, units:])[:, None], saved[-1].read(time)
            d_weights = tf.matmul(d_readout, memory.values, transpose_b=True)
            d_scores = weights * (d_weights - tf.reduce_sum(d_weights * weights, 2, keepdims=True))
            d_output += tf.matmul(d_scores, memory.keys, transpose_b=True)[:, 0]
            for_memory = [d_readout, d_scores]
        gates = Gates(*(array.read(time) for array in saved[: len(Gates._fields)]))
        d_sums, d_cell = _through_gates(gates, cells.read(time), d_output, d_cell)
        d_joined = kernels.product(d_sums, turned, transposed=True)
        d_input, d_readout, d_output, _ = tf.split(d_joined, [-1, fed, units, 1], axis=1)
        d_fed = [d_readout * mask[time] for _ in d_fed]
        return (d_cell, d_output, *d_fed), [d_sums, d_input, *for_memory]

    zeros, count = tuple(map(tf.zeros_like, first)), 2 if memory is None else 4
    d_first, arrays = loop(retreat, zeros, tf.shape(d_results)[0], count, backwards=True)
    d_sums, d_inputs, *for_memory = (array.stack() for array in arrays)
    d_sums = tf.cast(tf.reshape(d_sums, [-1, turned.shape[1]]), kernel.dtype)
    rows = tf.cast(tf.reshape(joined.stack(), [-1, kernel.shape[1]]), kernel.dtype)
    d_kernel = tf.cast(tf.matmul(d_sums, rows, transpose_a=True)[:-_SPARE], tf.float32)
    if memory is None:
        return [d_kernel, d_inputs, *d_first]
    d_readouts, d_scores, weights, outputs = (  # each [B, T, ...]
        tf.transpose(x, [1, 0, 2])
        for x in (*(x[:, :, 0] for x in (*for_memory, saved[-1].stack())), outputs)
    )
    d_memory = Projected(
        tf.matmul(outputs, d_scores, transpose_a=True),
        tf.matmul(weights, d_readouts, transpose_a=True),
        tf.reduce_sum(d_scores, axis=1, keepdims=True),
    )
    return [d_kernel, d_inputs, *d_first[:2], *d_memory]


def _through_gates(
    gates: Gates, previous_cell: tf.Tensor, d_output: tf.Tensor, d_cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradient of `lstm_gates`, for its sums (and the spare columns) and the cell before."""
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    d_cell += through_tanh(y=gates.squashed_cell, dy=d_output * gates.output_gate)
    d_sums = [
        through_sigmoid(y=gates.input_gate, dy=d_cell * gates.candidate),
        through_tanh(y=gates.candidate, dy=d_cell * gates.input_gate),
        through_sigmoid(y=gates.forget_gate, dy=d_cell * previous_cell),
        through_sigmoid(y=gates.output_gate, dy=d_output * gates.squashed_cell),
        tf.zeros([tf.shape(d_cell)[0], _SPARE]),
    ]
    return tf.concat(d_sums, axis=1), d_cell * gates.forget_gate
