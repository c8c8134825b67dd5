"""An FAQ's functions, under the names and argument specs that an export gives them."""

import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from seq2seq_ctx import kernels
from seq2seq_ctx.config.schema import FAQ
from seq2seq_ctx.config.settings import updated
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.inference.batches import Load
from seq2seq_ctx.inference.signatures import Signatures, signature
from seq2seq_ctx.inference.tagging import Outputs
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.models.answers import DECLINE
from seq2seq_ctx.storage import answers
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.text.history import split_turns

_RUNNERS_UP = 4


def open_signatures(
    folder: ModelFolder,
    model_params: Mapping[str, Any],
    custom_objects: Mapping[str, type],
    decoding: str = "default",
    tiled: bool = False,
) -> "Signatures | FaqSignatures":
    """Of whichever kind of model the folder holds."""
    if folder.read_config().model == FAQ:
        return FaqSignatures(folder, model_params, custom_objects, decoding, tiled)
    return Signatures(Trained(folder, model_params, custom_objects), decoding, tiled)


class FaqSignatures:
    names: tuple[str, ...] = ("serving_default", "nbest")
    exported = names
    labels: tuple[str, ...] = ()
    declines = True

    def __init__(
        self,
        folder: ModelFolder,
        model_params: Mapping[str, Any],
        custom_objects: Mapping[str, type],
        decoding: str,
        tiled: bool,
    ) -> None:
        """Any `model_params` but faq.* are for the model that makes small talk, as is the rest."""
        params, self.faq = folder.read_config().params, answers.load(folder)
        own = {key: value for key, value in model_params.items() if key.startswith("faq.")}
        others = {key: value for key, value in model_params.items() if key not in own}
        self.settings = updated(params.faq, own, prefix="faq.")
        chosen = self.settings.threshold
        self.threshold = self.faq.threshold if chosen is None else chosen
        self.faq.sentences.model.use_kernels(kernels.for_replying(tiled))
        self.decoding, self.load, self._small_talk = params.decoding, Load(1), None
        if folder.small_talk().manifest.exists():
            trained = Trained(folder.small_talk(), others, custom_objects)
            self._small_talk = Signatures(trained, decoding, tiled)
            self.decoding, self.load = self._small_talk.decoding, self._small_talk.load
        elif others:
            raise ConfigError(f"{min(others)} cannot be set on an FAQ; only faq.* keys can.")

    def trained(self) -> Trained:
        raise ModelError("An FAQ has no Keras model to train. Edit its file and make it again.")

    def tables(self) -> list[Any]:
        more = [] if self._small_talk is None else self._small_talk.tables()
        return [*self.faq.sentences.featurize.tables, *more]

    def __getitem__(self, name: str) -> Any:
        return self._nbest if name == "nbest" else self._brief

    @functools.cached_property
    def _brief(self) -> Any:
        nbest, kept = self._nbest, ("reply", "score", "act", "answered")
        return signature(
            lambda dialogue: {x: y for x, y in nbest(dialogue).items() if x in kept}, "dialogue"
        )

    @functools.cached_property
    def _nbest(self) -> Any:
        talk = None if self._small_talk is None else self._small_talk["nbest"]
        texts = tf.constant(self.faq.answers)

        def answer(dialogue: tf.Tensor) -> Outputs:
            turns, _, last = split_turns(dialogue)
            questions = tf.gather(turns, last)
            numbers, confidences = self.faq.model(self.faq.vectors(questions))
            asked = tf.strings.regex_full_match(questions, r".*[^\s\pZ].*")
            confidence = tf.where(asked & (numbers[:, 0] != DECLINE), confidences[:, 0], 0.0)
            answered = (confidence > 0) & (confidence >= self.threshold)
            scores = tf.where((numbers == DECLINE) | (confidences < 0), NEVER, confidences)
            scores, order = tf.math.top_k(scores, min(1 + _RUNNERS_UP, scores.shape[1]))
            replies = tf.gather(texts, tf.maximum(tf.gather(numbers, order, batch_dims=1), 0))
            replies = tf.where(scores > NEVER / 2, replies, "")
            reply = tf.where(answered, replies[:, 0], self.settings.fallback)
            if talk is not None:
                reply = _with_small_talk(reply, tf.where(~answered), dialogue, talk)
            return {
                "reply": reply,
                "score": confidence,
                "act": tf.fill(tf.shape(reply), ""),
                "answered": answered,
                "replies": replies,
                "scores": scores,
            }

        return signature(answer, "dialogue")


def _with_small_talk(
    reply: tf.Tensor, rows: tf.Tensor, dialogue: tf.Tensor, talk: Any
) -> tf.Tensor:
    """The reply model runs only on the [R, 1] rows that were declined."""

    def talked() -> tf.Tensor:
        return tf.tensor_scatter_nd_update(reply, rows, talk(tf.gather_nd(dialogue, rows))["reply"])

    return tf.cond(tf.size(rows) > 0, talked, lambda: reply)
