"""From the encoder's final state to the decoder's first."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.layers.basic import Dense
from seq2seq_ctx.layers.cells import Carried

_ACTIVATIONS = {"identity": tf.identity, "tanh": tf.tanh, "relu": tf.nn.relu, "sigmoid": tf.sigmoid}


def reads_whole_state(config: ModelConfig) -> bool:
    if config.bridge == "InitialStateBridge":
        return config.bridge_input == "final_state"
    return config.bridge == "PassThroughBridge"


class Bridge(keras.layers.Layer):
    def __init__(self, config: ModelConfig, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__(name="bridging")
        self.config, self._sizes = config, tuple(outputs)
        if config.bridge == "PassThroughBridge" and list(inputs) != list(outputs):
            raise ConfigError(
                f"bridge.class is PassThroughBridge, but the encoder's state has widths "
                f"{list(inputs)} and the decoder's {list(outputs)}. Use InitialStateBridge."
            )
        if config.bridge == "InitialStateBridge":
            self.dense = Dense(sum(inputs), sum(outputs), "bridge")
        self.built = True

    def cross(self, final: Carried) -> Carried:
        if self.config.bridge == "PassThroughBridge":
            return final
        if self.config.bridge == "ZeroBridge":
            return tuple(tf.zeros([tf.shape(final[0])[0], size]) for size in self._sizes)
        joined = _ACTIVATIONS[self.config.bridge_activation](self.dense(tf.concat(final, axis=1)))
        return tuple(tf.split(joined, list(self._sizes), axis=1))
