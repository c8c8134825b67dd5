"""A pretrained language model as the decoder, told the conversation's context and an act.

    each recent turn -> act CNN and sentence encoder -> mean over the window -> dense --.
    the act that is asked for -> dense ---------------------------------------------- sum
    the conversation so far, as text -> each token's vector + its turn's sum -> transformer
    the act that is asked for -> the odds of its words -> added to the logits

Axes: B batch, K beams, L tokens of a transcript, U its turns, T reply length, D width.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from seq2seq_ctx.config.network import TransformerConfig
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import END, START, Sequences, Tensor, Transcripts
from seq2seq_ctx.layers.act_words import ActWords
from seq2seq_ctx.layers.base import Model, serializable
from seq2seq_ctx.layers.basic import Dense, merge_rows, take_rows, within
from seq2seq_ctx.layers.dropout import Dropout
from seq2seq_ctx.layers.join import ContextProjection
from seq2seq_ctx.layers.llama import Cache, Llama, Prefix
from seq2seq_ctx.layers.softmax import NextToken
from seq2seq_ctx.models.css import Encoding

# How much search weighs the odds of an act's openings: this for a prompt's first reply, and evenly
# less for each further one. So some replies are sure to have the act, and others come to it freely.
_INSISTENCE = 3.0


class Cues(NamedTuple):
    """What the model is told about each of some turns, or of some tokens."""

    vectors: Tensor  # [B, any, D], added to the tokens' own
    acts: Tensor  # [B, any, acts], one-hot; zeros for any act


@serializable
class ChatModel(Model):
    """It is searched and scored through the same four methods as `CSS`."""

    def __init__(
        self,
        config: ModelConfig,
        sizes: TransformerConfig,
        context_size: int,
        sentence_size: int,
        acts: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "generator"} | kwargs)
        self.config, self.width, self.acts = config, sizes.hidden_size, acts
        self.language = Llama(sizes, config.adapter_rank, name="language")
        self.from_context = self.steering = self.act_words = None
        if context_size:
            self.from_context = ContextProjection(
                context_size, self.width, sentence_size, name="context"
            )
        if config.steering:
            self.steering = Dense(acts, self.width, use_bias=False, name="steering")
            self.act_words = ActWords(acts, sizes.vocab_size, name="act_words")
        for cue in filter(None, (self.from_context, self.steering)):
            cue.kernel.assign(ops.zeros(cue.kernel.shape))  # so that it starts as it was published
        self.built = True

    @property
    def published_weights(self) -> list[keras.Variable]:
        return self.language.non_trainable_weights

    def call(
        self, transcripts: Transcripts, training: bool = False, dropout: Dropout | None = None
    ) -> Tensor:
        """The [B, L - 1] log-probability of each next token of a reply; 0 for all else.

        One pass learns all the taught turns, each as the reply to those before it.
        """
        (ids, lengths), cues = transcripts.words, self._cues(transcripts)
        inputs, acts = self._embed(ids, cues)
        states, _ = self.language(inputs[:, :-1], within(lengths, ids)[:, 1:])
        opens = ops.equal(ids, START)
        letters = ops.pad(opens[:, 1:], [[0, 0], [0, 1]])
        taught = ops.take_along_axis(transcripts.taught, _turns(ids), axis=1) > 0
        learned = within(lengths, ids) & taught & ~opens & ~letters
        return self._log_probs(ids[:, :-1], states, acts[:, :-1], ids[:, 1:], learned[:, 1:])

    def compute_loss(self, x: Transcripts, y: None, y_pred: Tensor, *_: Any, **__: Any) -> Tensor:
        """For Keras's `fit` and `evaluate`: nats for each token."""
        return -ops.sum(y_pred) / ops.cast(ops.sum(x.learned), "float32")

    def encode(self, prompts: Transcripts) -> Encoding:
        """Reads transcripts that await a reply. The extras are that reply's cues."""
        (ids, lengths), cues = prompts.words, self._cues(prompts)
        _, caches = self.language(self._embed(ids, cues)[0], within(lengths, ids))
        turns = ops.sum(ops.cast(ops.equal(ids, START), "int32"), axis=1, keepdims=True)
        state = self.language.empty_caches(ops.shape(ids)[0])
        return Encoding(state, Prefix(caches, lengths), _of_turns(cues, turns))

    def step(
        self, previous: Tensor, state: Sequence[Cache], encoding: Encoding
    ) -> tuple[NextToken, list[Cache]]:
        """For search: predicts what follows the [B * K] tokens."""
        each = ops.shape(previous)[0] // ops.shape(encoding.extras.acts)[0]
        vectors, acts = (ops.repeat(cue, each, axis=0) for cue in encoding.extras)
        inputs = take_rows(self.language.words, previous)[:, None] + vectors
        writing = ops.not_equal(previous, END)
        states, state = self.language(inputs, writing[:, None], own=state, prefix=encoding.memory)
        rows = self.kernels.select(writing)
        logits = self.language.logits(rows.take(states[:, 0]))
        next_token = NextToken(rows.put(ops.log_softmax(logits)))
        if self.act_words is None:
            return next_token, state
        beams = ops.cast(ops.arange(ops.shape(previous)[0], dtype="int32") % each, "float32")
        insistence = _INSISTENCE * (1 - beams / ops.cast(each, "float32"))
        acts = acts[:, 0] * ops.where(ops.equal(previous, START), insistence, 1.0)[:, None]
        return next_token._replace(tilt=self.act_words(previous, acts)), state

    def teacher_force(self, encoding: Encoding, replies: Tensor) -> tuple[Tensor, Tensor]:
        """The [B, T] tokens before those of the replies, and the states after each."""
        previous = ops.pad(replies[:, :-1], [[0, 0], [1, 0]], constant_values=START)
        inputs = take_rows(self.language.words, previous) + encoding.extras.vectors
        real = ops.not_equal(previous, END)
        return previous, self.language(inputs, real, prefix=encoding.memory)[0]

    def log_probs(
        self, previous: Tensor, states: Tensor, replies: Sequences, encoding: Encoding
    ) -> Tensor:
        """From what `teacher_force` gave, each token's [B, T] log-probability; 0 on padding."""
        acts = ops.repeat(encoding.extras.acts, ops.shape(previous)[1], axis=1)
        real = within(replies.lengths, replies.ids)
        return self._log_probs(previous, states, acts, replies.ids, real)

    def _cues(self, transcripts: Transcripts) -> Cues:
        acts = ops.one_hot(transcripts.acts, self.acts, dtype="float32")
        vectors = ops.zeros((*ops.shape(transcripts.acts), self.width))
        if self.from_context is not None:
            vectors += self.from_context(transcripts.contexts)
        if self.steering is not None:
            vectors += self.steering(acts)
        return Cues(vectors, acts)

    def _embed(self, ids: Tensor, cues: Cues) -> tuple[Tensor, Tensor]:
        """Each token's input and act. A turn's cues hold from its START up to the next."""
        vectors, acts = _of_turns(cues, _turns(ids))
        return take_rows(self.language.words, ids) + vectors, acts

    def _log_probs(
        self, previous: Tensor, states: Tensor, acts: Tensor, ids: Tensor, wanted: Tensor
    ) -> Tensor:
        rows = self.kernels.select(merge_rows(wanted))
        logits = self.language.logits(rows.take(merge_rows(states)))
        if self.act_words is not None:
            logits += self.act_words(rows.take(merge_rows(previous)), rows.take(merge_rows(acts)))
        nats = ops.sparse_categorical_crossentropy(rows.take(merge_rows(ids)), logits, True)
        return ops.reshape(rows.put(-nats), ops.shape(ids))


def _turns(ids: Tensor) -> Tensor:
    """Which turn each of a transcript's [B, L] tokens is in."""
    return ops.maximum(ops.cumsum(ops.equal(ids, START), 1, "int32") - 1, 0)


def _of_turns(cues: Cues, turns: Tensor) -> Cues:
    """From the cues of U turns, those of the [B, L] turns."""
    chosen = ops.one_hot(turns, ops.shape(cues.acts)[1])
    return Cues(chosen @ cues.vectors, chosen @ cues.acts)
