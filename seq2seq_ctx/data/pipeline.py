"""From conversations to the examples that the reply model trains on."""

import math
from typing import NamedTuple, Protocol

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher, Chunk, order_by_length, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.text.featurizer import ANY_ACT, Featurizer, Prompt, WindowWords
from seq2seq_ctx.text.sequences import Sequences

_CHUNK_CONVERSATIONS, _CHUNK_TURNS = 6000, 25_000
_EVALUATION_TOKENS = 2000
_WIDEST = 128  # tokens to which a fixed shape is padded in any case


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
        if seed is None:
            batches = _by_length(prompts, replies, replies.lengths, _EVALUATION_TOKENS)
        else:
            draws = tf.random.stateless_uniform(tf.shape(replies.lengths), seed)
            shown = draws >= 1 - params.steering_share
            prompts = prompts._replace(act=tf.where(shown, prompts.act, ANY_ACT))
            prompts = prompts.blanked(draws < params.blank_prompt_share)
            batches = _training_batches(prompts, replies, config)
        return Chunk(ReplyExamples(prompts, replies), batches, replies.lengths)

    source, reply, window = (
        min(limit, _WIDEST)
        for limit in (params.source_max_len, params.target_max_len, params.copy_max_len)
    )
    window *= bool(params.copy_window)
    widths = ReplyExamples(
        Prompt(Sequences(source, 0), 0, WindowWords(Sequences(window, 0), window), 0),
        Sequences(math.ceil(reply / 4), 0),
    )
    chunk_size = min(_CHUNK_CONVERSATIONS, 1 + _CHUNK_TURNS * dialogues.size // dialogues.turns)
    shuffle = config.train_pipeline.shuffle
    return Batcher(dialogues.size, chunk_size, make_chunk, ReplyExamples.take, widths, shuffle)


def _training_batches(prompts: Prompt, replies: Sequences, config: Config) -> tf.RaggedTensor:
    costs = tf.ones_like(replies.lengths) if config.batch_size else replies.lengths
    budget = (config.batch_size or config.batch_tokens) * config.accumulation_steps
    if config.train_pipeline.shuffle and not config.buckets:
        return _by_length(prompts, replies, costs, budget)
    bounds = tf.constant(sorted(config.buckets) or [0])
    buckets = tf.searchsorted(bounds, prompts.source.lengths, side="right")
    order = tf.argsort(buckets, stable=True)
    return split_evenly(order, tf.gather(costs, order), budget, tf.gather(buckets, order))


def _by_length(
    prompts: Prompt, replies: Sequences, costs: tf.Tensor, budget: int
) -> tf.RaggedTensor:
    order = order_by_length(prompts.source.lengths, replies.lengths)
    return split_evenly(order, tf.gather(costs, order), budget)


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
    source, target = featurizer.source_vocabulary, featurizer.vocabulary
    places = conversations.with_values(tf.range(tf.size(conversations.values)))
    read, asked = places if steered else places[:, :-1], places.row_lengths() - 1
    answered = tf.ragged.range(read.row_starts(), read.row_starts() + asked).values
    every_turn = source.tokenize(conversations.values)
    words = tf.gather(every_turn, read.values)
    vectors, tokens = encoders.vectors(words), source.split(words)
    prompts = featurizer.prompts(tokens, vectors, tf.repeat(read.row_starts(), asked), answered)
    if steered:
        prompts = prompts._replace(act=tf.gather(encoders.acts(words, vectors), answered + 1))
    if target is source:
        replies = target.split(tf.gather(every_turn, places[:, 1:].values))
    else:
        replies = target.tokens(conversations[:, 1:].values)
    return ReplyExamples(prompts, featurizer.replies(replies, featurizer.target_limit))
