"""What all our layers and models have in common: a config that round-trips, and kernels."""

import dataclasses
import inspect
from typing import Any, Self

import keras

from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.layers.arithmetic import Kernels

serializable = keras.saving.register_keras_serializable("seq2seq_ctx")


class Layer(keras.layers.Layer):
    """Its config is the arguments that it was made with, settings and other layers included."""

    kernels = Kernels()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        layer = super().__new__(cls, *args, **kwargs)
        vars(layer)["_made_with"] = inspect.signature(layer.__init__).bind_partial(*args, **kwargs)
        return layer

    def __init__(self, **kwargs: Any) -> None:
        # Keras's mixed precision would lower more than the products, which `kernels` see to.
        super().__init__(**{"dtype": "float32"} | kwargs)

    def get_config(self) -> dict[str, Any]:
        config = {}
        for name, value in self._made_with.arguments.items():
            if dataclasses.is_dataclass(value):
                config[name] = as_dict(value)
            elif self._made_with.signature.parameters[name].kind != inspect.Parameter.VAR_KEYWORD:
                config[name] = keras.saving.serialize_keras_object(value)
        return config | super().get_config()

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        arguments = keras.saving.deserialize_keras_object(config, custom_objects)
        for name, parameter in inspect.signature(cls.__init__).parameters.items():
            if dataclasses.is_dataclass(parameter.annotation):
                arguments[name] = updated(parameter.annotation(), arguments[name])  # type: ignore[operator]
        return cls(**arguments)

    def use_kernels(self, kernels: Kernels) -> None:
        """Hands them to this layer and to all within it. Weights and results do not change."""
        for layer in self._flatten_layers():
            if isinstance(layer, Layer):
                layer.kernels, layer.supports_jit = kernels, kernels.fixed_shapes


class Model(Layer, keras.Model):
    """A `keras.Model`, with `summary`, `save` and `fit`."""

    @property
    def published_weights(self) -> list[keras.Variable]:
        """Those of a pretrained network. They never change, so they are not saved again."""
        return []

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A `dropout` that is training also tells that to any of Keras's own layers within."""
        if (dropout := kwargs.get("dropout")) is not None:
            kwargs.setdefault("training", dropout.training)
        return super().__call__(*args, **kwargs)
