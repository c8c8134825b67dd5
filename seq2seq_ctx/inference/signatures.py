"""A model folder's functions, under the names and argument specs that an export gives them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from seq2seq_ctx.config.decoding import PRESETS, reply_signature
from seq2seq_ctx.config.loader import for_inference
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference.folder import ModelFolder
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.inference.tagging import Outputs, tag, tag_turns
from seq2seq_ctx.layers.execution import Execution
from seq2seq_ctx.layers.tiles import Tiles


class Signatures:
    """Weights are read, and functions traced, when first needed."""

    def __init__(
        self,
        folder: ModelFolder,
        model_params: Mapping[str, Any],
        decoding: str = "default",
        tiled: bool = False,
    ) -> None:
        """`decoding` names the preset that stands in for "default".

        `tiled` kernels are faster where each op has one thread, and a little slower elsewhere.
        """
        self._folder, self._config = folder, folder.read_config()
        params, changes = for_inference(self._config, model_params)
        self._resolve = lambda preset: params.resolve_decoding(
            decoding if preset == "default" else preset, changes
        )
        self.decoding = self._resolve("default")
        self.beam_width = self.decoding.width
        self.encoders = folder.load_encoders(params)
        self.labels = self.encoders.labels
        self._replying = {
            reply_signature(preset, steered): (preset, steered)
            for steered in {False, self._config.params.steering}
            for preset in PRESETS
        }
        tagging = ["tag", "tag_turns"] if self.labels else []
        attending = ["attention"] if params.decoder_class == "AttentionDecoder" else []
        self.names = ("serving_default", *self._replying, *tagging, "score", *attending)
        self._functions: dict[str, Any] = {}
        self._execution = Execution(tiles=Tiles() if tiled else None)

    @functools.cached_property
    def responder(self) -> Responder:
        if self._config.model == "ActClassifier":
            raise ModelError(
                f"{self._folder.path} holds only an act classifier, so it cannot reply."
            )
        return Responder(self._folder.load_generator(self.encoders), self.encoders)

    def __getitem__(self, name: str) -> Any:
        if name not in self._functions:
            self._functions[name] = self._make(name)
        return self._functions[name]

    def _make(self, name: str) -> Any:
        if name == "tag":
            return self._function(lambda text: tag(self.encoders.tagger, text), "text")
        if name == "tag_turns":
            return self._function(
                lambda dialogue: tag_turns(self.encoders.tagger, dialogue), "dialogue"
            )
        if name in ("score", "attention"):
            return self._function(getattr(self.responder, name), "dialogue", "reply")
        if name == "serving_default":
            nbest = self["nbest"]

            def brief(dialogue: tf.Tensor) -> Outputs:
                outputs = nbest(dialogue)
                return {key: outputs[key] for key in ("reply", "score", "act")}

            return self._function(brief, "dialogue")
        return self._replier(*self._replying[name])

    def _replier(self, preset: str, steered: bool) -> Any:
        reply = self.responder.replier(self._resolve(preset))
        if preset == "sample" and steered:
            return self._function(reply, "dialogue", "seed", "act")
        if preset == "sample":
            return self._function(lambda dialogue, seed: reply(dialogue, seed), "dialogue", "seed")

        def unseeded(dialogue: tf.Tensor, act: tf.Tensor | None) -> Outputs:
            return reply(dialogue, tf.zeros_like(dialogue, tf.int64), act)

        if steered:
            return self._function(unseeded, "dialogue", "act")
        return self._function(lambda dialogue: unseeded(dialogue, None), "dialogue")

    def _function(self, body: Callable[..., Outputs], *inputs: str) -> Any:
        specs = [tf.TensorSpec([None], tf.int64 if x == "seed" else tf.string, x) for x in inputs]
        return tf.function(self._execution.active()(body), specs, autograph=False)
