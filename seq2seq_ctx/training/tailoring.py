"""Fits a reply model's vocabulary, limits and decoding to the data that it will learn."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import reply_places
from seq2seq_ctx.storage.folder import GENERATOR, ModelFolder
from seq2seq_ctx.text.exact import learn_tokens
from seq2seq_ctx.text.subwords import learn_pieces
from seq2seq_ctx.text.vocabulary import RECURRING, Vocabulary, Word, count_words
from seq2seq_ctx.training import finetuning

SAMPLE = 20_000  # conversations, from which lengths are judged

_WORDS_TO_SPLIT = 200_000  # the commonest words, from which pieces are learned
_PRETRAINED_LIMIT = 128  # of a turn's tokens, in the chat configs
_MOST_SOURCE, _MOST_COPIED, _MOST_TARGET, _MOST_PRETRAINED = 250, 400, 1000, 512
_MOST_COPIED_TURNS, _MOST_BLOCKED = 24, 16
# Where a bot's side gives the right reply, the likeliest is wanted, however often it was said.
_FAITHFUL = {"top_k": 0, "length_penalty": 1.5, "generic_penalty": 0.0, "said_before_penalty": 0.0}
_BEAMS = 4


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
    """The defaults suit small talk. Those that the user left are made to suit their dialogues."""
    params, usual, numbers = config.params, ModelConfig(), train.sample(SAMPLE)
    conversations = train.take(numbers)
    turns = vocabulary.encode(vocabulary.tokens(conversations.values))
    lengths = turns.row_lengths().numpy() + 1
    replies, owners = (x.numpy() for x in reply_places(conversations, train.learned(numbers)))
    before, starts = np.cumsum([0, *lengths]), conversations.row_starts().numpy()[owners]
    windows = before[replies] - before[np.maximum(replies - _MOST_COPIED_TURNS, starts)]
    needed = {
        "copy_older": min(np.percentile(replies - starts, 99), _MOST_COPIED_TURNS)
        - params.copy_window,
        "source_max_len": min(np.percentile(lengths[replies - 1], 99), _MOST_SOURCE),
        "copy_max_len": min(np.percentile(windows, 99), _MOST_COPIED),
        "target_max_len": min(
            lengths[replies].max() + 8,  # a look-alike may take a few more
            _MOST_PRETRAINED if params.pretrained else _MOST_TARGET,
        ),
    }
    left = _PRETRAINED_LIMIT if params.pretrained else None
    limits = {
        name: max(value, int(np.ceil(needed[name])))
        for name in needed
        if (value := getattr(params, name)) in (getattr(usual, name), left)
        and (params.copy_window or not name.startswith("copy"))
    }
    params = dataclasses.replace(params, **limits)  # type: ignore[arg-type]

    wanted: dict = {
        "max_length": max(
            usual.decoding.max_length, min(int(needed["target_max_len"]), params.target_max_len)
        ),
        "block_ngrams": _never_repeated(tf.gather(turns, replies).to_list()),
    }
    if train.in_full or (train.facts["sided"] and not config.speak_as):
        wanted |= _FAITHFUL
    given = params.decoding
    wanted = {
        x: value for x, value in wanted.items() if getattr(given, x) == getattr(Decoding(), x)
    }
    if "top_k" in wanted:  # so the width was a number of samples
        wanted["beam_width"] = max(_BEAMS, given.chosen_beam)
    params = dataclasses.replace(params, decoding=dataclasses.replace(given, **wanted))
    return dataclasses.replace(config, params=params)


def _never_repeated(replies: Sequence[Sequence[int]]) -> int:
    """The fewest tokens of which no reply has one run twice, or 0 if that is too many."""
    for size in range(Decoding().block_ngrams, _MOST_BLOCKED + 1):
        runs = (list(zip(*(x[n:] for n in range(size)), strict=False)) for x in replies)
        if not (
            replies := [x for x, run in zip(replies, runs, strict=True) if len(set(run)) < len(run)]
        ):
            return size
    return 0
