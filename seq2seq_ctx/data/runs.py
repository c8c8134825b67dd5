"""From conversations to the transcripts that a pretrained decoder trains on."""

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher, Chunk, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.layout import Padding
from seq2seq_ctx.data.pipeline import DescribeNumbered, chunk_size, context_part, reply_batcher
from seq2seq_ctx.examples import ANY_ACT, Sequences, Transcripts
from seq2seq_ctx.text.featurizer import Featurizer
from seq2seq_ctx.text.rows import chosen_rows
from seq2seq_ctx.text.transcripts import transcribe

EVALUATION_TOKENS = 1000
_WIDTHS = Transcripts(Sequences(128, 0), 0, 0, 0)
_FINE = Padding(rows=1, growth=2)  # a transformer's memory grows with the square of the width


def generator_batcher(
    dialogues: Dialogues,
    featurizer: Featurizer,
    describe: DescribeNumbered,
    config: Config,
    shuffle: bool = True,
) -> Batcher:
    """Of transcripts if the decoder is pretrained, and otherwise of prompts and their replies."""
    if not config.params.pretrained:
        return reply_batcher(dialogues, featurizer, describe, config, shuffle)

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        conversations = dialogues.take(items)
        described = describe(items, conversations)
        runs, _ = transcribed_runs(conversations, featurizer, described, seed)
        costs, budget = runs.words.lengths, EVALUATION_TOKENS
        if seed is not None:
            costs = tf.ones_like(costs) if config.batch_size else costs
            budget = (config.batch_size or config.batch_tokens) * config.accumulation_steps
        return Chunk(runs, by_size(runs, costs, budget), runs.learned)

    return Batcher(
        dialogues.size, chunk_size(dialogues), make_chunk, chosen_rows, _WIDTHS, padding=_FINE
    )


def by_size(runs: Transcripts, costs: tf.Tensor, budget: int) -> tf.RaggedTensor:
    """[batches, rows] numbers of runs of like lengths, whose costs come to about `budget`."""
    order = tf.argsort(runs.words.lengths, stable=True)
    return split_evenly(order, tf.gather(costs, order), budget)


def transcribed_runs(
    conversations: tf.RaggedTensor,
    featurizer: Featurizer,
    described: tf.Tensor,
    seed: tf.Tensor | None = None,
) -> tuple[Transcripts, tf.Tensor]:
    """Cuts [conversations, turns] texts into runs. Also returns the conversation that each is of.

    A run opens with the last turn of the one before, so every reply is learned once. `described`
    has a row for each turn. With a `seed`, a share of the turns are told their acts.
    """
    config, vocabulary = featurizer.config, featurizer.vocabulary
    ends = conversations.row_limits() - 1
    starts = tf.ragged.range(conversations.row_starts(), ends, config.history)
    owners, first = starts.value_rowids(), starts.values
    last = tf.minimum(first + config.history, tf.gather(ends, owners))
    turns = featurizer.replies(vocabulary.tokens(conversations.values), config.target_max_len)
    runs = transcribe(config, vocabulary, turns, context_part(described, config), first, last)
    if config.steering and seed is not None:
        places = tf.minimum(
            first[:, None] + tf.range(config.history + 1, dtype=tf.int64), last[:, None]
        )
        acts = tf.cast(tf.gather(described[:, -1], places), tf.int32)
        shown = tf.random.stateless_uniform(tf.shape(acts), seed) < config.steering_share
        runs = runs._replace(acts=tf.where(shown, acts, ANY_ACT))
    return runs, owners
