"""`recurrence.unroll` for training one LSTM, with its gradient written out.

TensorFlow's own would add up a whole kernel and a whole memory at every step, where this needs
one large product for each.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seq2seq_ctx.layers.attention import Memory, attend_backward
from seq2seq_ctx.layers.cells import Cells
from seq2seq_ctx.layers.execution import current, lowered, matmul
from seq2seq_ctx.layers.lstm import Activations, lstm_step_backward
from seq2seq_ctx.layers.recurrence import State, loop, stacked, step
from seq2seq_ctx.layers.tiles import CACHE_LINE


def unroll_lstm(
    cells: Cells,
    inputs: tf.Tensor,
    state: State,
    memory: Memory | None = None,
    readout_mask: tf.Tensor | None = None,
) -> list[tf.Tensor]:
    """For dot attention or none. `readout_mask`, [T, B, E], is dropout on the readout fed back."""

    def masked(readout: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return readout if readout_mask is None else readout * readout_mask[time]

    @tf.custom_gradient
    def forward(*operands: tf.Tensor) -> Any:
        kernel, inputs, first, memory = _unpack(operands)
        lstm = dataclasses.replace(cells, kernels=[[lowered(kernel)]])

        def advance(time: tf.Tensor, state: State) -> tuple[State, list[tf.Tensor]]:
            state = state._replace(readout=masked(state.readout, time))
            output, state, attention, activations = step(lstm, inputs[time], state, memory)
            return state, [output, state.readout, attention, *(activations or ())]

        _, tape = loop(advance, first, tf.shape(inputs)[0], 3 + len(Activations._fields))
        results = [stacked(tape[0], cells.output_size), stacked(tape[1], first.readout.shape[1])]
        return results, lambda *d: _backward(operands, results[0], tape[2:], masked, *d)

    kernel = tf.convert_to_tensor(cells.kernels[0][0])
    return forward(kernel, inputs, *state.carried, state.readout, *(memory or ()))


def _backward(
    operands: tuple[tf.Tensor, ...],
    outputs: tf.Tensor,
    tape: list[tf.TensorArray],
    masked: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    d_outputs: tf.Tensor,
    d_readouts: tf.Tensor,
) -> list[tf.Tensor]:
    """Backpropagation through time. Returns the gradient for each of `operands`."""
    kernel, inputs, first, memory = _unpack(operands)
    attention, *activations = tape
    # Rows that lie a power of two apart evict each other from a CPU's cache.
    spare = 0 if current().on_accelerator else CACHE_LINE
    transposed_kernel = tf.pad(tf.transpose(lowered(kernel)), [[0, 0], [0, spare]])
    d_outputs, d_readouts = tf.convert_to_tensor(d_outputs), tf.convert_to_tensor(d_readouts)
    widths = [inputs.shape[2], first.readout.shape[1], outputs.shape[2], 1]

    def retreat(time: tf.Tensor, d_state: State) -> tuple[State, list[tf.Tensor]]:
        d_cell, d_output = d_state.carried
        d_output, for_memory = d_output + d_outputs[time], []
        if memory:
            d_readout = d_state.readout + d_readouts[time]
            weights = attention.read(time)[:, None]
            d_query, d_scores = attend_backward(d_readout[:, None], weights, memory)
            d_output += d_query[:, 0]
            for_memory = [d_readout, d_scores[:, 0]]
        saved = Activations(*(array.read(time) for array in activations))
        d_joined, d_cell, d_gates = lstm_step_backward(transposed_kernel, saved, d_output, d_cell)
        d_input, d_readout, d_output, _ = tf.split(d_joined, widths, axis=1)
        return State((d_cell, d_output), masked(d_readout, time)), [d_gates, d_input, *for_memory]

    zeros = tf.nest.map_structure(tf.zeros_like, first)
    d_first, arrays = loop(retreat, zeros, tf.shape(inputs)[0], 4 if memory else 2, reverse=True)
    d_gates, d_inputs, *for_memory = (array.stack() for array in arrays)
    d_kernel = matmul(
        tf.reshape(d_gates, [-1, kernel.shape[0] + spare]),
        tf.reshape(activations[0].stack(), [-1, kernel.shape[1]]),
        transpose_a=True,
    )
    gradients = [d_kernel[: kernel.shape[0]], d_inputs, *d_first.carried, d_first.readout]
    if memory:
        d_readouts, outputs = (tf.transpose(x, [1, 0, 2]) for x in (for_memory[0], outputs))
        weights, d_scores = (tf.transpose(x, [1, 2, 0]) for x in (attention.stack(), for_memory[1]))
        d_offsets = tf.reduce_sum(d_scores, axis=2)[:, None]
        gradients += Memory(tf.matmul(weights, d_readouts), tf.matmul(d_scores, outputs), d_offsets)
    return gradients


def _unpack(operands: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor, State, Memory | None]:
    kernel, inputs, cell, output, readout, *memory = operands
    return kernel, inputs, State((cell, output), readout), Memory(*memory) if memory else None
