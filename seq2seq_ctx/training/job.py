"""The whole job: prepare the data, train the classifiers, freeze them, train the reply model."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.config.schema import LABELLED_CORPORA, Config
from seq2seq_ctx.data import corpus
from seq2seq_ctx.errors import ConfigError, UserError
from seq2seq_ctx.storage import pretrained
from seq2seq_ctx.storage.folder import ANSWERS, CLASSIFIER, GENERATOR, RANKER, ModelFolder
from seq2seq_ctx.storage.paths import resolved
from seq2seq_ctx.training import classifying, generating, guards
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices


def train(config: Config, parts: Parts = NO_PARTS) -> dict[str, Any]:
    """Trains, or resumes, the dialogue model that `config` describes. Returns its summary.json."""
    if config.model == "ActClassifier" and parts != NO_PARTS:
        raise ConfigError("Parts of your own are for a reply model, but model is ActClassifier.")
    if parts.context_encoders and not config.params.use_context:
        raise ConfigError("context_encoders need context.enabled.")
    if config.params.pretrained and (parts.encoder or parts.decoder):
        raise ConfigError(
            "decoder.pretrained leaves no place for an encoder or decoder of your own."
        )
    with session(config, parts) as (folder, devices):
        config = _fine_tuning(config, folder, parts) if config.init_from else config
        _train_on_dialogues(folder, config, devices, parts)
        return folder.read_summary()


@contextlib.contextmanager
def session(config: Config, parts: Parts) -> Iterator[tuple[ModelFolder, Devices]]:
    """The devices, and the folder that this worker writes to, which holds no other model."""
    if config.output_dir is None:
        raise ConfigError("output_dir is not set. Name the model folder with --output_dir.")
    devices = _devices(config)
    try:
        with guards.workers_own(ModelFolder(config.output_dir), devices) as folder:
            folder.refuse_tensorflow_1()
            if any(map(folder.has_begun, (CLASSIFIER, GENERATOR, ANSWERS))):
                guards.require_same_model(folder, config, "Choose another --output_dir.")
            elif folder.manifest.exists():
                folder.read_config()  # refuses to overwrite another program's model.json
            if folder.has_begun(GENERATOR):
                guards.require_same_parts(folder, parts, "Choose another output_dir.")
            yield folder, devices
    except tf.errors.ResourceExhaustedError as error:
        cause = error.message.strip().splitlines()[-1]
        raise UserError(f"Out of memory or disk space: {cause}") from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise UserError("A worker or a device was lost. Start all again to resume.") from error


def _devices(config: Config) -> Devices:
    if keras.backend.backend() == "jax":
        from seq2seq_ctx.training.jax_devices import JaxDevices

        return JaxDevices(config)
    if config.wants_tpu:
        raise ConfigError("A TPU needs Keras's JAX backend, which seq2seq_ctx.train would choose.")
    return TensorFlowDevices(config)


def _train_on_dialogues(
    folder: ModelFolder, config: Config, devices: Devices, parts: Parts
) -> None:
    replying = config.model == "DialogueSeq2Seq"
    # A reply model depends on the exact classifiers that it began with.
    frozen = folder.has_begun(GENERATOR)
    extras = [_extra_context(config, name) for name in config.extra_contexts]
    surplus = len(folder.extra_contexts()) - len(extras)
    if surplus > 0 or (frozen and surplus):
        raise ConfigError(
            f"{folder.path} holds another model: it has {len(folder.extra_contexts())} "
            f"extra_contexts, not {len(extras)}. Choose another --output_dir."
        )
    published = {}
    if replying and not (frozen or folder.has_begun(RANKER)):
        published = pretrained.find_all(config)
    unmade = [each for each in (config, *extras) if not frozen and not each.context_model]
    corpora = [each.act_corpus for each in unmade]
    corpus.prepare(config, [*corpora, config.dialogue_corpus] if replying else corpora)
    dialogues = generating.checked_data(folder, config) if replying else None

    with guards.sole_trainer(folder):
        for role, source in published.items():
            pretrained.keep(source, folder.pretrained(role))
        classifying.provide(folder, config, devices, frozen)
        for number, extra in enumerate(extras, start=1):
            classifying.provide(folder.extra_context(number), extra, devices, frozen)
        if dialogues:
            generating.train(folder, config, dialogues, devices, parts)


def _fine_tuning(config: Config, folder: ModelFolder, parts: Parts) -> Config:
    """The trained model's classifiers come with it."""
    source = ModelFolder(str(config.init_from))
    if resolved(source.path) == resolved(folder.path):
        raise ConfigError("--init_from is also the output_dir. Give the new model its own.")
    if (
        config.context_model
        or config.extra_contexts
        or config.labels
        or config.model == "ActClassifier"
    ):
        raise ConfigError(
            "--init_from fine-tunes a reply model and keeps its classifiers. Leave out "
            "--context_model, --extra_contexts and --labels."
        )
    guards.require_same_model(
        source, config, "Give the config that it was trained with.", "model_params."
    )
    guards.require_same_parts(source, parts, "Give those that it was trained with.")
    extras = tuple(str(each.path) for each in source.extra_contexts())
    return dataclasses.replace(config, context_model=str(source.path), extra_contexts=extras)


def _extra_context(config: Config, name: str) -> Config:
    """The config of one more classifier: of a model folder, a known corpus or a user's table."""
    if name not in LABELLED_CORPORA and ModelFolder(name).manifest.exists():
        return dataclasses.replace(
            ModelFolder(name).read_config(), model="ActClassifier", context_model=name
        )
    if name not in LABELLED_CORPORA and not Path(name).expanduser().exists():
        raise ConfigError(
            f"extra_contexts has {name}, which is no file or folder, and none of "
            f"{', '.join(LABELLED_CORPORA)}."
        )
    classifier = dataclasses.replace(config.params.classifier, history=0)
    return dataclasses.replace(
        config,
        model="ActClassifier",
        act_corpus=name if name in LABELLED_CORPORA else "own",
        labels=None if name in LABELLED_CORPORA else name,
        context_model=None,
        train_steps=None,
        train_minutes=None,
        params=dataclasses.replace(config.params, classifier=classifier),
    )
