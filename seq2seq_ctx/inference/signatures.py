"""A model folder's functions, under the names and argument specs that an export gives them."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from seq2seq_ctx import kernels
from seq2seq_ctx.config.decoding import PRESETS, reply_signature
from seq2seq_ctx.inference.batches import Load
from seq2seq_ctx.inference.reranking import rank
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.inference.tagging import Outputs, tag, tag_turns
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.text.history import split_turns


class Signatures:
    """Functions are traced when first needed. `models` is only to be read; see `trained`."""

    declines = False

    def __init__(self, trained: Trained, decoding: str = "default", tiled: bool = False) -> None:
        """`decoding` names the preset that stands in for "default"."""
        self.models, params = trained, trained.params
        self._has_copies = tiled or bool(params.pretrained)
        self.decoding, self.labels = trained.decoding(decoding), trained.contexts.labels
        trained.use_kernels(kernels.for_fixed_weights(tiled))
        self.load = Load(self.decoding.width, bool(params.pretrained))
        self._replying = {
            reply_signature(preset, steered): (preset, steered)
            for steered in {False, params.steering}
            for preset in PRESETS
        }
        self.tagging = ("tag", "tag_turns", "context") if self.labels else ()
        attends = params.attends and not trained.parts.decoder
        scoring = ["score", "attention"] if attends else ["score"]
        if trained.ranking is not None:
            scoring.append("rank")
        self.names = ("serving_default", *self._replying, *self.tagging, *scoring)
        self.exported = self.names if trained.replies else self.tagging
        self._functions: dict[str, Any] = {}

    def trained(self) -> Trained:
        """For a caller who may change the weights, which the kernels' copies would not follow."""
        if self._has_copies:
            self.models.use_kernels(kernels.for_replying(tiled=False))
            self._has_copies, self._functions = False, {}
            vars(self).pop("_responder", None)
        return self.models

    def tables(self) -> list[Any]:
        """Every lookup table that the functions may read."""
        contexts = self.models.contexts
        vocabularies = [tagger.vocabulary for tagger in contexts.taggers]
        if self.models.replies:
            featurizer = self.models.generator.featurizer
            vocabularies += [featurizer.vocabulary, featurizer.source_vocabulary]
        tables = [table for each in dict.fromkeys(vocabularies) for table in each.tables]
        if contexts.sentences is not None:
            tables += contexts.sentences.featurize.tables
        for encoder in contexts.own:
            inside = tf.train.TrackableView(encoder).descendants()
            tables += [
                x for x in inside if isinstance(x, tf.saved_model.experimental.TrackableResource)
            ]
        return tables

    def __getitem__(self, name: str) -> Any:
        if name not in self._functions:
            self._functions[name] = self._make(name)
        return self._functions[name]

    @functools.cached_property
    def _responder(self) -> Responder:
        return Responder(self.models.generator, self.models.ranking)

    def _make(self, name: str) -> Any:
        contexts = self.models.contexts
        if name == "tag":
            return signature(lambda text: tag(contexts.tagger, text), "text")
        if name == "tag_turns":
            return signature(lambda dialogue: tag_turns(contexts.tagger, dialogue), "dialogue")
        if name == "context":
            return signature(
                lambda text: {name: contexts.vectors(contexts.featurize(text))}, "text"
            )
        if name in ("score", "attention"):
            return signature(getattr(self._responder, name), "dialogue", "reply")
        if name == "rank" and (ranking := self.models.ranking) is not None:

            def ranked(dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
                return {"score": rank(ranking, split_turns(dialogue), reply[:, None])[:, 0]}

            return signature(ranked, "dialogue", "reply")
        if name == "serving_default":
            nbest = self["nbest"]

            def brief(dialogue: tf.Tensor) -> Outputs:
                outputs = nbest(dialogue)
                return {key: outputs[key] for key in ("reply", "score", "act")}

            return signature(brief, "dialogue")
        return self._replier(*self._replying[name])

    def _replier(self, preset: str, steered: bool) -> Any:
        decoding = self.decoding if preset == "default" else self.models.decoding(preset)
        reply = self._responder.replier(decoding)
        if preset == "sample" and steered:
            return signature(reply, "dialogue", "seed", "act")
        if preset == "sample":
            return signature(lambda dialogue, seed: reply(dialogue, seed), "dialogue", "seed")
        if steered:
            return signature(lambda dialogue, act: reply(dialogue, None, act), "dialogue", "act")
        return signature(lambda dialogue: reply(dialogue), "dialogue")


def signature(body: Callable[..., Outputs], *inputs: str) -> Any:
    specs = [tf.TensorSpec([None], tf.int64 if x == "seed" else tf.string, x) for x in inputs]
    return tf.function(body, specs, autograph=False)
