"""The parts that a Python caller gives in place of ours, in a form that can be stored or sent."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.layers.interfaces import ContextEncoder, Decoder, Encoder


class Part(NamedTuple):
    """A layer as its class, its config and any weights that it came with."""

    kind: type
    config: dict[str, Any]
    weights: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, layer: Any, role: str, interface: type) -> "Part":
        if not issubclass(type(layer), interface):
            raise ConfigError(
                f"{role} is {layer!r:.80}, but must be an instance of a subclass of "
                f"seq2seq_ctx.layers.{interface.__name__}."
            )
        config = json.loads(json.dumps(keras.saving.serialize_keras_object(layer)["config"]))
        config.pop("name", None)  # which Keras numbers anew in each process
        return cls(type(layer), config, layer.get_weights())

    @classmethod
    def from_record(cls, record: Mapping[str, Any], classes: Mapping[str, type]) -> "Part":
        """A class is looked up among those given or registered. Nothing is ever imported."""
        name = record["class"].rpartition(">")[2]  # without the package that it is registered in
        kind = classes.get(name) or keras.saving.get_registered_object(record["class"])
        if not isinstance(kind, type):
            raise ModelError(
                f"This model has a part of its own, {name}. Open it in Python, with "
                f"custom_objects={{{name!r}: {name}}}. Its export needs no such code."
            )
        return cls(kind, record["config"])

    def record(self) -> dict[str, Any]:
        return {"class": keras.saving.get_registered_name(self.kind), "config": self.config}

    def make(self) -> Any:
        return self.kind.from_config(dict(self.config))  # type: ignore[attr-defined]

    def restore(self, built: keras.layers.Layer) -> None:
        if self.weights:
            built.set_weights(self.weights)


class Parts(NamedTuple):
    encoder: Part | None = None
    decoder: Part | None = None
    context_encoders: tuple[Part, ...] = ()
    objective: Callable[..., Any] | None = None  # is no part of the trained model

    @classmethod
    def of(
        cls, encoder: Any, decoder: Any, context_encoders: Sequence[Any], objective: Any
    ) -> "Parts":
        return cls(
            None if encoder is None else Part.of(encoder, "encoder", Encoder),
            None if decoder is None else Part.of(decoder, "decoder", Decoder),
            tuple(Part.of(each, "A context encoder", ContextEncoder) for each in context_encoders),
            objective,
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any], classes: Mapping[str, type]) -> "Parts":
        encoder, decoder = (
            Part.from_record(record[role], classes) if role in record else None
            for role in ("encoder", "decoder")
        )
        contexts = (Part.from_record(each, classes) for each in record.get("context_encoders", ()))
        return cls(encoder, decoder, tuple(contexts))

    def classes(self) -> dict[str, type]:
        """As `custom_objects`."""
        parts = filter(None, (self.encoder, self.decoder, *self.context_encoders))
        return {part.record()["class"].rpartition(">")[2]: part.kind for part in parts}

    def record(self) -> dict[str, Any]:
        """For model.json; empty if all the parts are ours."""
        roles = {"encoder": self.encoder, "decoder": self.decoder}
        record: dict[str, Any] = {role: part.record() for role, part in roles.items() if part}
        if self.context_encoders:
            record["context_encoders"] = [part.record() for part in self.context_encoders]
        return record


NO_PARTS = Parts()
