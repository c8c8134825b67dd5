"""Loops over time, which keep less than Keras's on TensorFlow, and whose gradient XLA compiles."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seq2seq_ctx.layers.arithmetic import Advance


def scan(advance: Advance, state: Any, inputs: list[tf.Tensor], width: int) -> tf.Tensor:
    """`arithmetic.scan`, which collects the outputs alone."""
    steps = tf.shape(inputs[0])[0]
    # Slicing the inputs themselves would give each step a gradient as large as all of them.
    by_time = [tf.TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x) for x in inputs]

    def body(time: tf.Tensor, state: Any) -> tuple[Any, list[tf.Tensor]]:
        state, output = advance(state, [array.read(time) for array in by_time])
        return state, [output]

    _, (outputs,) = loop(body, state, steps, 1)
    return tf.ensure_shape(outputs.stack(), [*inputs[0].shape[:2], width])


def loop(
    body: Callable[[tf.Tensor, Any], tuple[Any, list[tf.Tensor]]],
    state: Any,
    steps: tf.Tensor,
    count: int,
    backwards: bool = False,
) -> tuple[Any, list[tf.TensorArray]]:
    """Carries `state` through time, and collects the `count` other tensors that `body` returns."""

    def iterate(done: tf.Tensor, state: Any, arrays: list[tf.TensorArray]) -> Any:
        time = steps - 1 - done if backwards else done
        new_state, values = body(time, state)
        tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), new_state, state)
        return done + 1, new_state, [a.write(time, v) for a, v in zip(arrays, values, strict=True)]

    arrays = [tf.TensorArray(tf.float32, steps, clear_after_read=False) for _ in range(count)]
    _, state, arrays = tf.while_loop(
        lambda done, *_: done < steps, iterate, (0, state, arrays), maximum_iterations=steps
    )
    return state, arrays
