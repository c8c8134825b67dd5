"""From conversations to the examples that the reply model trains on."""

from typing import NamedTuple, Protocol

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher, Chunk, order_by_length, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.text.featurizer import ANY_ACT, Featurizer, Prompt
from seq2seq_ctx.text.normalize import tokenize
from seq2seq_ctx.text.sequences import Sequences

_CHUNK_CONVERSATIONS, _CHUNK_TURNS = 6000, 25_000
_EVALUATION_TOKENS = 2000


class Encoders(Protocol):
    def vectors(self, tokens: tf.RaggedTensor) -> tf.Tensor: ...

    def acts(self, tokens: tf.RaggedTensor, vectors: tf.Tensor) -> tf.Tensor: ...


class ReplyExamples(NamedTuple):
    prompts: Prompt
    replies: Sequences

    def take(self, rows: tf.Tensor) -> "ReplyExamples":
        return ReplyExamples(self.prompts.take(rows), self.replies.take(rows))


def reply_batcher(
    dialogues: Dialogues, featurizer: Featurizer, encoders: Encoders, config: Config
) -> Batcher:
    """Batches every turn but a conversation's first, as the reply to the turns before it."""
    params = config.params

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        steered = params.steering and seed is not None
        prompts, replies = reply_examples(dialogues.take(items), featurizer, encoders, steered)
        costs, budget = replies.lengths, _EVALUATION_TOKENS
        if seed is not None:
            draws = tf.random.stateless_uniform(tf.shape(costs), seed)
            shown = draws >= 1 - params.steering_share
            prompts = prompts._replace(act=tf.where(shown, prompts.act, ANY_ACT))
            prompts = prompts.blanked(draws < params.blank_prompt_share)
            budget = config.batch_size or config.batch_tokens
            costs = tf.ones_like(costs) if config.batch_size else costs
        order = order_by_length(prompts.source.lengths, replies.lengths)
        batches = split_evenly(order, tf.gather(costs, order), budget)
        return Chunk(ReplyExamples(prompts, replies), batches)

    chunk_size = min(_CHUNK_CONVERSATIONS, 1 + _CHUNK_TURNS * dialogues.size // dialogues.turns)
    return Batcher(dialogues.size, chunk_size, make_chunk, ReplyExamples.take)


def reply_examples(
    conversations: tf.RaggedTensor,
    featurizer: Featurizer,
    encoders: Encoders,
    steered: bool = False,
) -> ReplyExamples:
    """The pairs of [conversations, turns] texts, in reading order.

    The classifiers read each turn once, however many windows hold it. Only a `steered` prompt is
    told its reply's act, and only then do they read a conversation's last turn.
    """
    tokens = conversations.with_values(tokenize(conversations.values))
    read, split = tokens if steered else tokens[:, :-1], featurizer.vocabulary.split
    asked = conversations.row_lengths() - 1
    answered = tf.ragged.range(read.row_starts(), read.row_starts() + asked).values
    vectors = encoders.vectors(read.values)
    prompts = featurizer.prompts(
        split(read.values), vectors, tf.repeat(read.row_starts(), asked), answered
    )
    if steered:
        prompts = prompts._replace(act=tf.gather(encoders.acts(read.values, vectors), answered + 1))
    replies = featurizer.replies(split(tokens[:, 1:].values), featurizer.config.target_max_len)
    return ReplyExamples(prompts, replies)
