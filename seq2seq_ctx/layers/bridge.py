"""From the encoder's final state to the decoder's first."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense
from seq2seq_ctx.layers.cells import Carried

_ACTIVATIONS = {"identity": lambda x: x, "tanh": ops.tanh, "relu": ops.relu, "sigmoid": ops.sigmoid}


@serializable
class Bridge(Layer):
    def __init__(
        self,
        kind: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        activation: str = "identity",
        **kwargs: Any,
    ) -> None:
        """Takes the widths of the two states' tensors. Those of the decoder's are all alike."""
        super().__init__(**kwargs)
        self.kind, self.activation = kind, activation
        self._count, self._units = len(outputs), outputs[0]
        if kind == "PassThroughBridge" and list(inputs) != list(outputs):
            raise ConfigError(
                f"bridge.class is PassThroughBridge, but the encoder's state has widths "
                f"{list(inputs)} and the decoder's {list(outputs)}. Use InitialStateBridge."
            )
        if kind == "InitialStateBridge":
            self.dense = Dense(sum(inputs), sum(outputs), name="bridge")
        self.built = True

    def call(self, final: Carried) -> Carried:
        if self.kind == "PassThroughBridge":
            return tuple(final)
        if self.kind == "ZeroBridge":
            return (ops.zeros((ops.shape(final[0])[0], self._units)),) * self._count
        joined = _ACTIVATIONS[self.activation](self.dense(ops.concatenate(final, axis=1)))
        return tuple(ops.split(joined, self._count, axis=1))
