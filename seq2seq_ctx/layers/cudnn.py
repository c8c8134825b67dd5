"""Runs one of our LSTM kernels through Keras's LSTM, which on a GPU is cuDNN's."""

from collections.abc import Callable

import keras
import tensorflow as tf

from seq2seq_ctx.layers.cells import Carried
from seq2seq_ctx.layers.execution import current

StockLSTM = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, Carried]]


def stock_lstm(kernel_shape: tuple[int, int]) -> StockLSTM:
    """Returns a function from a kernel, [S, B, I] inputs and [B] lengths to outputs and last state.

    Keras's layer has weights of its own, which are never read and are no part of the model.
    """
    units = kernel_shape[0] // 4
    policy = "float32" if current().dtype == "float32" else f"mixed_{current().dtype}"
    layer = keras.layers.LSTM(
        units, return_sequences=True, return_state=True, recurrent_initializer="zeros", dtype=policy
    )
    layer.build((None, None, kernel_shape[1] - units - 1))

    def run(kernel: tf.Tensor, inputs: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, Carried]:
        input_gate, candidate, forget_gate, output_gate = tf.split(tf.transpose(kernel), 4, axis=1)
        gates = tf.concat([input_gate, forget_gate, candidate, output_gate], axis=1)
        results, _ = layer.stateless_call(
            [gates[: -units - 1], gates[-units - 1 : -1], gates[-1]],
            layer.non_trainable_variables,
            tf.transpose(inputs, [1, 0, 2]),
            mask=tf.sequence_mask(lengths, tf.shape(inputs)[0]),
        )
        outputs, output, cell = (tf.cast(result, tf.float32) for result in results)
        return tf.transpose(outputs, [1, 0, 2]), (cell, output)

    return run
