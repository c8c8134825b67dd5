"""Trains the reply model, after any ranker, in a folder that already has its context encoders."""

import copy
import dataclasses
import logging
from collections.abc import Mapping, Sequence

import keras

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.storage import models
from seq2seq_ctx.storage.folder import GENERATOR, RANKER, ModelFolder
from seq2seq_ctx.text.vocabulary import Word
from seq2seq_ctx.training import finetuning, guards, ranking, tailoring
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.plans import Material, Plan, reply_plan
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer

_log = logging.getLogger(__name__)


def checked_data(folder: ModelFolder, config: Config) -> dict[str, Dialogues]:
    if config.dialogue_corpus == "own" and not config.dialogues:
        raise ConfigError("This model learns from files of your own. Name them with --dialogues.")
    splits = corpus.load_dialogues(config, ("train", "dev"))
    name = config.dialogues or config.dialogue_corpus
    if splits["train"].in_full:
        _log.info("%s is learned in full, so its dev figures are not of unseen text.", name)
    for part in (GENERATOR, RANKER):
        guards.require_same_data(folder, part, splits["train"].digest, name)
    return splits


def train(
    folder: ModelFolder,
    config: Config,
    splits: dict[str, Dialogues],
    devices: Devices,
    parts: Parts,
) -> None:
    if guards.is_archived(folder, GENERATOR):
        return
    starting = not folder.has_begun(GENERATOR)
    config = _as_begun(folder, config, starting)
    if starting:
        own = not config.params.pretrained  # which brings its own words
        words = {GENERATOR: tailoring.learn_words(config, splits["train"])} if own else {}
        begin(folder, splits["train"], words)
    if config.dialogues:
        config = tailoring.fitted(config, splits["train"], models.vocabulary(folder, config.params))
    keras.utils.set_random_seed(config.tf_random_seed)
    params = config.params
    trained = None
    if starting and config.init_from:
        source = ModelFolder(config.init_from)
        contexts = models.load_contexts(source, params, parts)
        as_trained = copy.copy(contexts)
        exact = source.read_config().params.exact_text
        as_trained.config = dataclasses.replace(params, exact_text=exact)
        trained = models.load_generator(source, as_trained, parts)
    else:
        contexts = models.load_contexts(folder, params, parts, saved=not starting)
    if starting:
        models.save_own_contexts(folder, contexts)

    contexts.use_kernels(devices.frozen_kernels)
    material = Material(contexts, splits, config)
    if params.ranker.enabled:
        ranking.train(folder, config, material, devices, parts)
    generator, plan = set_up(folder, config, material, devices, parts)
    if trained is not None:
        finetuning.transfer(trained, generator)
    budget = tailoring.budget_for(config, splits["train"])
    folder.update_summary({"dev_is_held_out": not splits["train"].in_full})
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


def _as_begun(folder: ModelFolder, config: Config, starting: bool) -> Config:
    """The folder goes on recording its classifier's real settings, and its kind of vocabulary."""
    saved, exact = folder.read_config().params, config.params.exact_text
    if not starting:
        exact = saved.exact_text
    elif config.init_from:
        exact |= ModelFolder(config.init_from).read_config().params.exact_text
    params = dataclasses.replace(config.params, classifier=saved.classifier, exact_text=exact)
    return dataclasses.replace(config, params=params)
