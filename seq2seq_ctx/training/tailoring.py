"""Fits a reply model's vocabulary, limits, decoding and budget to the data that it will learn."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import reply_places
from seq2seq_ctx.storage.folder import GENERATOR, ModelFolder
from seq2seq_ctx.text.exact import learn_tokens
from seq2seq_ctx.text.subwords import learn_pieces
from seq2seq_ctx.text.vocabulary import RECURRING, Vocabulary, Word, count_words
from seq2seq_ctx.training import finetuning
from seq2seq_ctx.training.progress import Budget

SAMPLE = 20_000  # conversations, from which lengths are judged

_WORDS_TO_SPLIT = 200_000  # the commonest words, from which pieces are learned
_MOST_SOURCE, _MOST_COPIED, _MOST_TARGET, _MOST_PRETRAINED = 250, 400, 1000, 512
_MOST_COPIED_TURNS, _MOST_HISTORY, _MOST_BLOCKED = 24, 32, 16

# Where a bot's side gives the right reply, the likeliest whole one is wanted, however often said.
_BEAMS = 4
_FAITHFUL = {
    "inference.sampling.top_k": 0,
    "inference.beam_search.length_penalty_weight": 1.5,
    "inference.generic_penalty": 0,
    "inference.said_before_penalty": 0,
}
# A corpus of fewer turns than this is seen many times over. Unless that is made harder, a model
# memorises its names and numbers, and does not learn to copy them.
_MODEST = 100_000
_AGAINST_OVERFITTING = {
    "encoder.params.rnn_cell.dropout_input_keep_prob": 0.7,
    "decoder.params.rnn_cell.dropout_input_keep_prob": 0.75,
    "decoder.params.rnn_cell.dropout_output_keep_prob": 0.65,
    "optimizer.weight_decay": 0.3,
}


def learn_words(config: Config, train: Dialogues) -> list[Word]:
    """With those of any model that is being fine-tuned."""
    params = config.params
    if params.exact_text:
        words = learn_tokens(train.texts(), params.vocab_size)
    else:
        most = _WORDS_TO_SPLIT if params.subwords else params.vocab_size
        words = count_words(train.texts(), most, whole=not params.subwords)
        words = recurring(words) if config.dialogues and not config.keep_private else words
        words = learn_pieces(words, params.vocab_size) if params.subwords else words
    if not config.init_from:
        return words
    source = ModelFolder(config.init_from)
    was_exact = source.read_config().params.exact_text
    return finetuning.merged_words(source.read_words(GENERATOR), was_exact, words, params)


def recurring(words: Sequence[Word]) -> list[Word]:
    """Leaves a user's one-off words out of a vocabulary, which must still have a word."""
    return [word for word in words if word.frequency >= RECURRING] or [Word(".", 1)]


def fitted(config: Config, train: Dialogues, vocabulary: Vocabulary) -> Config:
    """The defaults suit a large corpus of small talk. Changes those that the user left alone."""
    params, numbers = config.params, train.sample(SAMPLE)
    conversations = train.take(numbers)
    turns = vocabulary.encode(vocabulary.tokens(conversations.values))
    replies, owners = (x.numpy() for x in reply_places(conversations, train.learned(numbers)))
    starts, lengths = conversations.row_starts().numpy()[owners], turns.row_lengths().numpy() + 1
    wanted: dict[str, Any] = _needed(params, lengths, replies, starts)
    wanted["inference.max_length"] = wanted["target.max_seq_len"]
    wanted = {key: max(value, as_dict(params)[key]) for key, value in wanted.items()}

    wanted["inference.block_ngrams"] = _never_repeated(tf.gather(turns, replies).to_list())
    wanted["inference.min_length"] = 1  # "Yes." may be the right reply
    if train.in_full or (train.facts["sided"] and not config.speak_as):
        wanted |= _FAITHFUL
        if "inference.sampling.top_k" not in config.chosen:  # so the width was a number of samples
            wanted["inference.beam_search.beam_width"] = max(_BEAMS, params.decoding.chosen_beam)
    if not (train.in_full or params.pretrained) and train.turns < _MODEST:
        wanted |= _AGAINST_OVERFITTING
    changes = {key: value for key, value in wanted.items() if key not in config.chosen}
    return dataclasses.replace(config, params=updated(params, changes))


def budget_for(config: Config, train: Dialogues) -> Budget:
    """A user's corpus needs more than two epochs, and a small one is learned by heart."""
    budget = Budget(config.train_epochs, config.train_steps, config.train_minutes)
    if config.params.pretrained:
        return budget._replace(most_epochs=30, least_steps=100) if train.in_full else budget
    if train.in_full:
        return budget._replace(enough=(2000, 100), least_steps=500)
    return budget._replace(enough=(3000, 10)) if config.dialogues else budget


def _needed(
    params: ModelConfig, lengths: np.ndarray, replies: np.ndarray, starts: np.ndarray
) -> dict[str, int]:
    """Takes each turn's tokens, and the place of each reply and of its conversation's start."""

    def enough(counts: np.ndarray, most: int, percentile: int = 99) -> int:
        return min(math.ceil(np.percentile(counts, percentile)), most)

    most = _MOST_PRETRAINED if params.pretrained else _MOST_TARGET
    needed = {
        "source.max_seq_len": enough(lengths[replies - 1], _MOST_SOURCE),
        "target.max_seq_len": enough(lengths[replies] + 8, most, 100),  # a look-alike may be longer
    }
    if params.pretrained:
        needed["decoder.history"] = enough(replies - starts, _MOST_HISTORY)
    if params.copy_window:
        before = np.cumsum([0, *lengths])
        windows = before[replies] - before[np.maximum(replies - _MOST_COPIED_TURNS, starts)]
        needed["copy.max_seq_len"] = enough(windows, _MOST_COPIED)
        needed["copy.older_turns"] = (
            enough(replies - starts, _MOST_COPIED_TURNS) - params.copy_window
        )
    return needed


def _never_repeated(replies: Sequence[Sequence[int]]) -> int:
    """The fewest tokens of which no reply has one run twice, or 0 if that is too many."""
    for size in range(Decoding().block_ngrams, _MOST_BLOCKED + 1):
        runs = (list(zip(*(x[n:] for n in range(size)), strict=False)) for x in replies)
        if not (
            replies := [x for x, run in zip(replies, runs, strict=True) if len(set(run)) < len(run)]
        ):
            return size
    return 0
