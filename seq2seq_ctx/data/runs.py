"""From conversations to the transcripts that a pretrained decoder trains on."""

import itertools

import numpy as np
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
_RUN_TOKENS = 768  # more would take over 8 GB to train on
_WIDTHS = Transcripts(Sequences(128, 0), 0, 0, 0, 0)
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
        conversations = dialogues.drawn(items, seed)
        described, learned = describe(items, conversations), dialogues.learned(items)
        runs, _ = transcribed_runs(conversations, featurizer, described, learned, seed)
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
    learned: tf.Tensor,
    seed: tf.Tensor | None = None,
) -> tuple[Transcripts, tf.Tensor]:
    """Cuts [conversations, turns] texts into runs. Also returns the conversation that each is of.

    `described` has a row for each turn, and `learned` says whether it is on the learned side.
    With a `seed`, a share of the turns are told their acts.
    """
    config, vocabulary = featurizer.config, featurizer.vocabulary
    turns = featurizer.replies(vocabulary.tokens(conversations.values), config.target_max_len)
    arguments = [conversations.row_splits, turns.lengths, learned, config.history]
    cuts = tf.numpy_function(_cuts, arguments, tf.int64, stateful=False)
    owners, first, fresh, last = tf.unstack(tf.reshape(cuts, [-1, 4]), axis=1)
    spans = first[:, None] + tf.range(config.history + 1, dtype=tf.int64)  # [B, U]
    places = tf.minimum(spans, last[:, None])
    taught = tf.gather(learned, places) & (spans >= fresh[:, None]) & (spans == places)
    vectors = context_part(described, config)
    runs = transcribe(config, vocabulary, turns, vectors, first, last, taught)
    if config.steering and seed is not None:
        acts = tf.cast(tf.gather(described[:, -1], places), tf.int32)
        shown = tf.random.stateless_uniform(tf.shape(acts), seed) < config.steering_share
        runs = runs._replace(acts=tf.where(shown, acts, ANY_ACT))
    return runs, owners


def _cuts(bounds: np.ndarray, lengths: np.ndarray, learned: np.ndarray, most: int) -> np.ndarray:
    """Each run's conversation, its first turn, its first that no earlier run held, and its last.

    A run opens with the last turn of the one before. Where only one side is learned, it opens with
    half of that run, since that side's replies so often repeat what it was told.
    """
    before, cuts = np.concatenate([[0], np.cumsum(lengths + 2)]), []
    for owner, (start, stop) in enumerate(itertools.pairwise(bounds)):
        first, fresh, sided = start, start + 1, not learned[start + 1 : stop].all()
        while fresh < stop:
            while first < fresh - 1 and before[fresh + 1] - before[first] > _RUN_TOKENS:
                first += 1
            fits = np.searchsorted(before, before[first] + _RUN_TOKENS, "right") - 2
            last = max(fresh, min(fits, first + most, stop - 1))
            if (taught := np.flatnonzero(learned[fresh : last + 1])).size:
                cuts.append((owner, first, fresh, fresh + taught[-1]))
            first, fresh = (first + last + 1) // 2 if sided else last, last + 1
    return np.array(cuts, np.int64)
