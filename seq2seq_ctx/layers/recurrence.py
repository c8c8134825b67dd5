"""The recurrent step of the encoder and the decoder, and the loop that runs it over a sequence."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.layers.attention import Memory, attend, attend_backward
from seq2seq_ctx.layers.lstm import Activations, lstm_step, lstm_step_backward


class State(NamedTuple):
    cell: tf.Tensor  # [N, D]
    output: tf.Tensor  # [N, D]
    readout: tf.Tensor  # [N, D], attention's weighted sum; [N, 0] with no attention


class Step(NamedTuple):
    state: State
    attention: tf.Tensor  # [N, S]; [N, 0] with no attention
    activations: Activations


def step(kernel: tf.Tensor, inputs: tf.Tensor, state: State, memory: Memory | None) -> Step:
    """Feeds [N, I] inputs and the last readout to the LSTM, then attends from its output.

    N may be a multiple of the memory's B: the K beams of one input are neighbouring rows.
    """
    output, cell, activations = lstm_step(kernel, [inputs, state.readout, state.output], state.cell)
    if memory is None:
        return Step(State(cell, output, state.readout), state.readout, activations)
    units, source_length = output.shape[1], tf.shape(memory.values)[1]
    readout, weights = attend(tf.reshape(output, [tf.shape(memory.values)[0], -1, units]), memory)
    state = State(cell, output, tf.reshape(readout, [-1, units]))
    return Step(state, tf.reshape(weights, [-1, source_length]), activations)


def unroll(
    kernel: tf.Tensor,
    inputs: tf.Tensor,
    state: State,
    memory: Memory | None = None,
    readout_mask: tf.Tensor | None = None,
    training: bool = False,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs `step` over [T, B, I] inputs. Returns every output and readout, each [T, B, D].

    `readout_mask`, [T, B, D], is dropout on the readout that is fed back. `training` changes no
    result, only how the gradient is found: TensorFlow's own would add up a whole kernel and a
    whole memory at every step, where `_backward` needs one large product for each.
    """
    steps = tf.shape(inputs)[0]

    def masked(readout: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return readout if readout_mask is None else readout * readout_mask[time]

    def forward(*operands: tf.Tensor) -> Any:
        kernel, inputs, first, memory = _unpack(operands)

        def advance(time: tf.Tensor, state: State) -> tuple[State, list[tf.Tensor]]:
            state = state._replace(readout=masked(state.readout, time))
            state, attention, activations = step(kernel, inputs[time], state, memory)
            remembered = [attention, *activations] if training else []
            return state, [state.output, state.readout, *remembered]

        _, tape = _loop(advance, first, steps, 3 + len(Activations._fields) if training else 2)
        outputs = _stack(tape[0], first.output)
        results = outputs, _stack(tape[1], first.readout)
        if not training:
            return results
        return results, lambda *d_results: _backward(
            operands, outputs, tape[2:], masked, *d_results
        )

    operands = (tf.convert_to_tensor(kernel), inputs, *state, *(memory or ()))
    return (tf.custom_gradient(forward) if training else forward)(*operands)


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
    transposed_kernel = tf.transpose(kernel)
    d_outputs, d_readouts = tf.convert_to_tensor(d_outputs), tf.convert_to_tensor(d_readouts)
    widths = [inputs.shape[2], first.readout.shape[1], first.output.shape[1], 1]

    def retreat(time: tf.Tensor, d_state: State) -> tuple[State, list[tf.Tensor]]:
        d_output, for_memory = d_state.output + d_outputs[time], []
        if memory:
            d_readout = d_state.readout + d_readouts[time]
            weights = attention.read(time)[:, None]
            d_query, d_scores = attend_backward(d_readout[:, None], weights, memory)
            d_output += d_query[:, 0]
            for_memory = [d_readout, d_scores[:, 0]]
        saved = Activations(*(array.read(time) for array in activations))
        d_joined, d_cell, d_gates = lstm_step_backward(
            transposed_kernel, saved, d_output, d_state.cell
        )
        d_input, d_readout, d_output, _ = tf.split(d_joined, widths, axis=1)
        return State(d_cell, d_output, masked(d_readout, time)), [d_gates, d_input, *for_memory]

    zeros = tf.nest.map_structure(tf.zeros_like, first)
    d_first, arrays = _loop(retreat, zeros, tf.shape(inputs)[0], 4 if memory else 2, reverse=True)
    d_gates, d_inputs, *for_memory = (array.stack() for array in arrays)
    d_kernel = tf.matmul(
        tf.reshape(d_gates, [-1, kernel.shape[0]]),
        tf.reshape(activations[0].stack(), [-1, kernel.shape[1]]),
        transpose_a=True,
    )
    gradients = [d_kernel, d_inputs, *d_first]
    if memory:
        d_readouts, outputs = (tf.transpose(x, [1, 0, 2]) for x in (for_memory[0], outputs))
        weights, d_scores = (tf.transpose(x, [1, 2, 0]) for x in (attention.stack(), for_memory[1]))
        d_offsets = tf.reduce_sum(d_scores, axis=2)[:, None]
        gradients += Memory(tf.matmul(weights, d_readouts), tf.matmul(d_scores, outputs), d_offsets)
    return gradients


def _unpack(operands: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor, State, Memory | None]:
    kernel, inputs, cell, output, readout, *memory = operands
    return kernel, inputs, State(cell, output, readout), Memory(*memory) if memory else None


def _stack(array: tf.TensorArray, like: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(array.stack(), [None, *like.shape])


def _loop(
    body: Callable[[tf.Tensor, State], tuple[State, list[tf.Tensor]]],
    state: State,
    steps: tf.Tensor,
    count: int,
    reverse: bool = False,
) -> tuple[State, list[tf.TensorArray]]:
    """Carries `state` through time, and collects the `count` other tensors that `body` returns."""

    def iterate(done: tf.Tensor, state: State, arrays: list[tf.TensorArray]) -> Any:
        time = steps - 1 - done if reverse else done
        new_state, values = body(time, state)
        for new, old in zip(new_state, state, strict=True):
            new.set_shape(old.shape)
        return done + 1, new_state, [a.write(time, v) for a, v in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps, clear_after_read=False) for _ in range(count)]
    _, state, arrays = tf.while_loop(lambda done, *_: done < steps, iterate, (0, state, arrays))
    return state, arrays
