"""Trains the reply model, after any ranker, in a folder that already has its context encoders."""

import dataclasses
from collections.abc import Mapping, Sequence

import keras
import numpy as np

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.storage import models
from seq2seq_ctx.storage.folder import GENERATOR, RANKER, ModelFolder
from seq2seq_ctx.text.subwords import learn_pieces
from seq2seq_ctx.text.vocabulary import Vocabulary, Word, count_words
from seq2seq_ctx.training import finetuning, guards, ranking
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.plans import Material, Plan, reply_plan
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer

_WORDS_TO_SPLIT = 200_000  # the commonest words, from which pieces are learned
_LENGTH_SAMPLE = 2000  # conversations


def checked_data(folder: ModelFolder, config: Config) -> dict[str, Dialogues]:
    splits = corpus.load_dialogues(config, ("train", "dev"))
    name = config.dialogues or config.dialogue_corpus
    for part in (GENERATOR, RANKER):
        guards.require_same_data(folder, part, splits["train"].digest, name)
    return splits


def learn_words(params: ModelConfig, train: Dialogues) -> list[Word]:
    if not params.subwords:
        return count_words(train.texts(), params.vocab_size)
    words = count_words(train.texts(), _WORDS_TO_SPLIT, whole=False)
    return learn_pieces(words, params.vocab_size)


def train(
    folder: ModelFolder,
    config: Config,
    splits: dict[str, Dialogues],
    devices: Devices,
    parts: Parts,
) -> None:
    if guards.is_archived(folder, GENERATOR):
        return
    # The classifier is done, so the folder goes on recording the settings that it really had.
    params = dataclasses.replace(config.params, classifier=folder.read_config().params.classifier)
    config, starting = dataclasses.replace(config, params=params), not folder.has_begun(GENERATOR)
    keras.utils.set_random_seed(config.tf_random_seed)
    trained = None
    if starting and config.init_from:
        source = ModelFolder(config.init_from)
        contexts = models.load_contexts(source, params, parts)
        trained = models.load_generator(source, contexts, parts)
    else:
        contexts = models.load_contexts(folder, params, parts, saved=not starting)
    if starting:
        begin(folder, splits["train"], _first_words(params, splits["train"], trained))
        models.save_own_contexts(folder, contexts)

    contexts.use_kernels(devices.frozen_kernels)
    material = Material(contexts, splits, config)
    if params.ranker.enabled:
        ranking.train(folder, config, material, devices, parts)
    generator, plan = set_up(folder, config, material, devices, parts)
    if trained is not None:
        finetuning.transfer(trained, generator)
    if config.dialogues:
        config = _with_fitting_length(config, splits["train"], generator.vocabulary)
    budget = Budget(config.train_epochs, config.train_steps, config.train_minutes)
    run(plan, folder, config, devices, budget)


def begin(folder: ModelFolder, train: Dialogues, words: Mapping[str, Sequence[Word]]) -> None:
    """Records what a new reply model is made from. `words` has each of its vocabularies."""
    guards.record_data(folder, GENERATOR, train.digest)
    for part, listed in words.items():
        folder.write_words(part, listed)


def set_up(
    folder: ModelFolder,
    config: Config,
    material: Material,
    devices: Devices,
    parts: Parts,
    shuffle: bool = True,
) -> tuple[Generator, Plan]:
    """An untrained reply model with the folder's vocabularies, and the plan to train it."""
    keras.utils.set_random_seed(config.tf_random_seed)
    with devices.scope():
        generator = models.untrained_generator(folder, material.contexts, parts)
    generator.model.use_kernels(devices.kernels)
    return generator, reply_plan(generator, material, config, devices, parts, shuffle)


def run(plan: Plan, folder: ModelFolder, config: Config, devices: Devices, budget: Budget) -> None:
    progress = Trainer(plan, folder, config, devices).run(budget)
    folder.update_summary(progress.summary(progress.curve[-1] if plan.keep else progress.best()))


def _first_words(
    params: ModelConfig, train: Dialogues, trained: Generator | None
) -> dict[str, list[Word]]:
    if params.pretrained:  # which brings its own
        return {}
    words = learn_words(params, train)
    if trained is not None:
        words = finetuning.merged_words(trained.vocabulary.words, words, params.vocab_size)
    return {GENERATOR: words}


def _with_fitting_length(config: Config, train: Dialogues, vocabulary: Vocabulary) -> Config:
    """The default decoding's limit suits small talk. Widens it to hold a user's replies."""
    given = config.params.decoding
    if given.max_length != Decoding().max_length:
        return config
    lengths = vocabulary.tokens(train.sample(_LENGTH_SAMPLE)[:, 1:].values).row_lengths()
    long = min(int(np.percentile(lengths, 90)) + 2, config.params.target_max_len)
    decoding = dataclasses.replace(given, max_length=max(given.max_length, long))
    return dataclasses.replace(config, params=dataclasses.replace(config.params, decoding=decoding))
