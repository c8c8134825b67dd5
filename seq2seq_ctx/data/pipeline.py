"""From conversations to the examples that each model trains on."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data.batching import Batcher, Chunk, order_by_length, split_evenly
from seq2seq_ctx.text.featurizer import Featurizer, Prompt
from seq2seq_ctx.text.normalize import tokenize
from seq2seq_ctx.text.sequences import Sequences

_CHUNK_CONVERSATIONS = 6000
_CHUNK_UTTERANCES = 20_000
_EVALUATION_TOKENS = 2000


class ActExamples(NamedTuple):
    utterances: Sequences
    acts: tf.Tensor  # [B] places in ACTS


class ReplyExamples(NamedTuple):
    prompts: Prompt
    replies: Sequences


def act_ids(names: tf.Tensor) -> tf.Tensor:
    return tf.argmax(names[:, None] == tf.constant(ACTS), axis=1, output_type=tf.int32)


def act_batcher(
    texts: tf.Tensor,
    acts: tf.Tensor,
    featurize: Callable[[tf.RaggedTensor], Sequences],
    batch_size: int,
) -> Batcher:
    """Batches [N] utterances with their [N] act names, unsorted, for the CNN skips padding."""
    ids = act_ids(acts)

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        examples = ActExamples(featurize(tokenize(tf.gather(texts, items))), tf.gather(ids, items))
        return Chunk(
            examples, split_evenly(tf.range(tf.size(items)), tf.ones_like(items), batch_size)
        )

    def take(examples: ActExamples, rows: tf.Tensor) -> ActExamples:
        return ActExamples(examples.utterances.take(rows), tf.gather(examples.acts, rows))

    return Batcher(len(texts), _CHUNK_UTTERANCES, make_chunk, take)


def reply_batcher(
    conversations: tf.RaggedTensor, featurizer: Featurizer, config: Config
) -> Batcher:
    """Batches every turn but a conversation's first, as the reply to the turns before it."""
    conversations = tf.ragged.boolean_mask(conversations, conversations.row_lengths() > 1)

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        examples = reply_examples(tf.gather(conversations, items), featurizer)
        prompts, replies = examples
        costs, budget = replies.lengths, _EVALUATION_TOKENS
        if seed is not None:
            draws = tf.random.stateless_uniform(tf.shape(costs), seed)
            prompts = prompts.blanked(draws < config.params.blank_prompt_share)
            budget = config.batch_size or config.batch_tokens
            costs = tf.ones_like(costs) if config.batch_size else costs
        order = order_by_length(prompts.source.lengths, replies.lengths)
        batches = split_evenly(order, tf.gather(costs, order), budget)
        return Chunk(ReplyExamples(prompts, replies), batches)

    def take(examples: ReplyExamples, rows: tf.Tensor) -> ReplyExamples:
        return ReplyExamples(examples.prompts.take(rows), examples.replies.take(rows))

    return Batcher(int(conversations.nrows()), _CHUNK_CONVERSATIONS, make_chunk, take)


def reply_examples(conversations: tf.RaggedTensor, featurizer: Featurizer) -> ReplyExamples:
    """The pairs of [conversations, turns] texts, in reading order."""
    asked = conversations[:, :-1]
    first_turns = tf.gather(asked.row_starts(), asked.value_rowids())
    answered = tf.range(tf.size(asked.values, first_turns.dtype))
    tokens = conversations.with_values(tokenize(conversations.values))
    return ReplyExamples(
        featurizer.prompts(tokens[:, :-1].values, first_turns, answered),
        featurizer.replies(tokens[:, 1:].values, featurizer.config.target_max_len),
    )
