"""A loop over time whose gradient XLA can compile, which it cannot for Keras's on TensorFlow."""

from typing import Any

import tensorflow as tf

from seq2seq_ctx.layers.arithmetic import Advance


def scan(advance: Advance, state: Any, inputs: list[tf.Tensor], width: int) -> tf.Tensor:
    """`arithmetic.scan`, which collects the outputs alone."""
    steps = tf.shape(inputs[0])[0]
    # Slicing the inputs themselves would give each step a gradient as large as all of them.
    by_time = [tf.TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x) for x in inputs]

    def iterate(time: tf.Tensor, state: Any, outputs: tf.TensorArray) -> Any:
        new_state, output = advance(state, [array.read(time) for array in by_time])
        tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), new_state, state)
        return time + 1, new_state, outputs.write(time, output)

    first = 0, state, tf.TensorArray(tf.float32, steps)
    *_, outputs = tf.while_loop(
        lambda time, *_: time < steps, iterate, first, maximum_iterations=steps
    )
    return tf.ensure_shape(outputs.stack(), [*inputs[0].shape[:2], width])
