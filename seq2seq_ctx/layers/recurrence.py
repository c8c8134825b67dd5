"""The recurrent step of the encoder and the decoder, and the loop that runs it over a sequence."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from seq2seq_ctx.layers.attention import Memory, Scorer, attend, dot_scores
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.cells import Carried, Cells
from seq2seq_ctx.layers.lstm import Activations


class Stepping(Protocol):
    def step(
        self, parts: list[tf.Tensor], carried: Carried, dropout: Dropout
    ) -> tuple[tf.Tensor, Carried, Activations | None]: ...


class State(NamedTuple):
    carried: Carried
    readout: tf.Tensor  # [N, E], attention's weighted sum; [N, 0] with no attention


class Step(NamedTuple):
    output: tf.Tensor  # [N, D]
    state: State
    attention: tf.Tensor  # [N, S]; [N, 0] with no attention
    activations: Activations | None  # of a lone LSTM


def step(
    cells: Stepping,
    inputs: tf.Tensor,
    state: State,
    memory: Memory | None,
    scorer: Scorer = dot_scores,
    dropout: Dropout = NO_DROPOUT,
) -> Step:
    """Feeds [N, I] inputs and the last readout to the cells, then attends from their output.

    N may be a multiple of the memory's B: the K beams of one input are neighbouring rows.
    """
    parts = [inputs] if memory is None else [inputs, state.readout]
    output, carried, activations = cells.step(parts, state.carried, dropout)
    if memory is None:
        return Step(output, State(carried, state.readout), state.readout, activations)
    batch, source_length, _ = tf.unstack(tf.shape(memory.values))
    readout, weights = attend(tf.reshape(output, [batch, -1, output.shape[1]]), memory, scorer)
    state = State(carried, tf.reshape(readout, [-1, memory.values.shape[2]]))
    return Step(output, state, tf.reshape(weights, [-1, source_length]), activations)


def unroll(
    cells: Cells,
    inputs: tf.Tensor,
    state: State,
    memory: Memory | None = None,
    scorer: Scorer = dot_scores,
    dropout: Dropout = NO_DROPOUT,
    keep_carried: bool = False,
) -> list[tf.Tensor]:
    """Runs `step` over [T, B, I] inputs.

    Returns [T, B, ...] outputs and readouts and, with `keep_carried`, all that the cells carried.
    """
    steps = tf.shape(inputs)[0]
    # Slicing `inputs` itself would give each step a gradient as large as all of it.
    by_time = tf.TensorArray(tf.float32, steps, element_shape=inputs.shape[1:]).unstack(inputs)

    def advance(time: tf.Tensor, state: State) -> tuple[State, list[tf.Tensor]]:
        output, state, *_ = step(cells, by_time.read(time), state, memory, scorer, dropout.at(time))
        return state, [output, state.readout, *(state.carried if keep_carried else ())]

    sizes = [cells.output_size, state.readout.shape[1], *(cells.carried_sizes * keep_carried)]
    _, arrays = loop(advance, state, steps, len(sizes))
    return [stacked(array, size) for array, size in zip(arrays, sizes, strict=True)]


def stacked(array: tf.TensorArray, size: int) -> tf.Tensor:
    return tf.ensure_shape(array.stack(), [None, None, size])


def loop(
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
        tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), new_state, state)
        return done + 1, new_state, [a.write(time, v) for a, v in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps, clear_after_read=False) for _ in range(count)]
    _, state, arrays = tf.while_loop(
        lambda done, *_: done < steps, iterate, (0, state, arrays), maximum_iterations=steps
    )
    return state, arrays
