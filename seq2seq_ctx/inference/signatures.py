"""A model folder's functions, under the names and argument specs that an export gives them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from seq2seq_ctx.config.decoding import PRESETS, resolve
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference.folder import ModelFolder
from seq2seq_ctx.inference.responder import Outputs, Responder, tag

# "nbest" runs the default decoding; the other presets have signatures under their own names.
NAMES = ("serving_default", "nbest", *(name for name in PRESETS if name != "default"))
NAMES += ("tag", "score", "attention")


class Signatures:
    """Weights are read, and functions traced, when first needed."""

    def __init__(
        self, folder: ModelFolder, model_params: Mapping[str, Any], decoding: str = "default"
    ) -> None:
        """`decoding` names the preset that stands in for "default"."""
        self._folder, self._config = folder, folder.read_config()
        presets = {name: name for name in PRESETS if name != "default"} | {"nbest": decoding}
        self._resolvers = {
            signature: functools.partial(resolve, self._config.params.decoding, name, model_params)
            for signature, name in presets.items()
        }
        self.decoding = self._resolvers["nbest"]()
        self.classifier = folder.load_classifier()
        self._functions: dict[str, Any] = {}

    @functools.cached_property
    def responder(self) -> Responder:
        if self._config.model == "ActClassifier":
            raise ModelError(
                f"{self._folder.path} holds only an act classifier, so it cannot reply."
            )
        return Responder(self._folder.load_generator(), self.classifier)

    def __getitem__(self, name: str) -> Any:
        if name not in self._functions:
            self._functions[name] = self._make(name)
        return self._functions[name]

    def _make(self, name: str) -> Any:
        if name == "tag":
            return _function(lambda text: tag(self.classifier, text), "text")
        if name in ("score", "attention"):
            return _function(getattr(self.responder, name), "dialogue", "reply")
        if name == "serving_default":
            nbest = self["nbest"]

            def brief(dialogue: tf.Tensor) -> Outputs:
                outputs = nbest(dialogue)
                return {key: outputs[key] for key in ("reply", "score", "act")}

            return _function(brief, "dialogue")
        reply = self.responder.replier(self._resolvers[name]())
        if name == "sample":
            return _function(reply, "dialogue", "seed")
        return _function(
            lambda dialogue: reply(dialogue, tf.zeros_like(dialogue, tf.int64)), "dialogue"
        )


def _function(body: Callable[..., Outputs], *inputs: str) -> Any:
    specs = [
        tf.TensorSpec([None], tf.int64 if name == "seed" else tf.string, name) for name in inputs
    ]
    return tf.function(body, input_signature=specs, autograph=False)
