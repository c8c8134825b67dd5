"""Scores a model on held-out conversations, keeping each one's figures for paired comparisons."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.data.batching import order_by_length, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import reply_examples, reply_places
from seq2seq_ctx.data.runs import EVALUATION_TOKENS, by_size, transcribed_runs
from seq2seq_ctx.examples import UNKNOWN, ReplyExamples
from seq2seq_ctx.text.rows import blanked, chosen_rows

_BATCH_TOKENS = 2000
_RANKED_REPLIES, _RIVALS = 1000, 9


class HeldOut(NamedTuple):
    """Each field holds a sum for each conversation."""

    nats: np.ndarray
    tokens: np.ndarray
    unknown: np.ndarray
    ranked: np.ndarray  # replies that were set against rivals
    won: np.ndarray  # of those, the ones that beat all their rivals

    def figures(self, drawn: np.ndarray | slice = slice(None)) -> dict[str, float]:
        nats, tokens, unknown, ranked, won = (float(field[drawn].sum()) for field in self)
        found = {"perplexity": float(np.exp(nats / tokens)), "unknown_share": unknown / tokens}
        return found | ({"true_reply_first": won / max(ranked, 1)} if self.ranked.any() else {})


class TranscriptScorer:
    """For a pretrained decoder, which is too slow to score ten replies to each prompt."""

    def __init__(self, generator: Generator, test: Dialogues) -> None:
        conversations, learned = test.first(test.size), test.learned(tf.range(test.size))
        described = Describer(generator.contexts).eagerly(conversations)
        self._runs, owners = transcribed_runs(
            conversations, generator.featurizer, described, learned
        )
        self._owners, self._log_probs = owners.numpy(), _summed(generator)

    def score(self, swap_context: bool = False) -> HeldOut:
        runs, rows = self._runs, np.arange(len(self._owners))
        if swap_context:
            others = _strangers(self._owners, rows, np.random.default_rng(0))
            runs = runs._replace(contexts=tf.gather(runs.contexts, others))
        nats = np.zeros(len(rows))
        for batch in by_size(runs, runs.words.lengths, EVALUATION_TOKENS).to_list():
            nats[batch] = -self._log_probs(chosen_rows(runs, batch))
        sums = (nats, runs.learned.numpy(), *np.zeros((3, len(rows))))
        return HeldOut(*(np.bincount(self._owners, each) for each in sums))


class HeldOutScorer:
    def __init__(self, generator: Generator, test: Dialogues) -> None:
        conversations, learned = test.first(test.size), test.learned(tf.range(test.size))
        describe, featurizer = Describer(generator.contexts).eagerly, generator.featurizer
        self._examples = reply_examples(conversations, featurizer, describe, False, learned)
        places, owners = reply_places(conversations, learned)
        # A rival is set beside another prompt than its own, from which it cannot copy.
        tokens = generator.vocabulary.tokens(tf.gather(conversations.values, places))
        self._rivals = featurizer.replies(tokens, featurizer.target_limit)
        self._owners = owners.numpy()
        self._log_probs = _summed(generator)

    def score(self, swap_context: bool = False) -> HeldOut:
        """With `swap_context`, each example is given the context of another conversation.

        A true reply meets nine from other conversations. Each is scored by how much the prompt
        raises its log-probability, since by log-probability itself the shortest would win.
        """
        random, (prompts, replies) = np.random.default_rng(0), self._examples
        rows = np.arange(len(self._owners))
        ranked = random.permutation(rows)[:_RANKED_REPLIES]
        candidates = np.stack(
            [ranked, *(_strangers(self._owners, ranked, random) for _ in range(_RIVALS))], 1
        )
        if swap_context:
            prompts = prompts._replace(
                context=tf.gather(prompts.context, _strangers(self._owners, rows, random))
            )
        examples = ReplyExamples(prompts, replies)
        blank = ReplyExamples(blanked(prompts, tf.ones_like(rows, tf.bool)), self._rivals)
        flat = candidates.ravel()
        used, places = np.unique(flat, return_inverse=True)
        gains = (
            self._run(ReplyExamples(prompts, self._rivals), ranked.repeat(_RIVALS + 1), flat)
            - self._run(blank, used, used)[places]
        )
        gains = gains.reshape(candidates.shape)
        return HeldOut(
            self._by_conversation(rows, -self._run(examples, rows, rows)),
            self._by_conversation(rows, replies.lengths.numpy()),
            self._by_conversation(rows, (replies.ids.numpy() == UNKNOWN).sum(axis=1)),
            self._by_conversation(ranked, np.ones(len(ranked))),
            self._by_conversation(ranked, gains[:, 0] > gains[:, 1:].max(axis=1)),
        )

    def _by_conversation(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners[rows], values, minlength=self._owners[-1] + 1)

    def _run(self, examples: ReplyExamples, asked: np.ndarray, answered: np.ndarray) -> np.ndarray:
        """The log-probability of each `answered` row's reply to the `asked` row's prompt."""
        prompts, replies = examples
        lengths = tf.gather(replies.lengths, answered)
        order = order_by_length(tf.gather(prompts.source.lengths, asked), lengths)
        results = np.zeros(len(asked))
        for pairs in split_evenly(order, tf.gather(lengths, order), _BATCH_TOKENS).to_list():
            batch = ReplyExamples(
                chosen_rows(prompts, asked[pairs]), chosen_rows(replies, answered[pairs])
            )
            results[pairs] = self._log_probs(batch)
        return results


def _summed(generator: Generator) -> Callable[[Any], tf.Tensor]:
    """From a batch to each row's log-probability."""
    return tf.function(
        lambda batch: tf.reduce_sum(generator.model(batch), axis=1),
        autograph=False,
        reduce_retracing=True,
    )


def _strangers(owners: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row, a random one of another conversation."""
    others = rows.copy()
    while (same := owners[others] == owners[rows]).any():
        others[same] = random.integers(len(owners), size=same.sum())
    return others
