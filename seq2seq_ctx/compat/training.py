"""Trains one of tf-seq2seq's models, on pairs of tokenised lines."""

import math
from collections.abc import Callable
from typing import Any

from seq2seq_ctx import backends
from seq2seq_ctx.assembly.contexts import Contexts
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.compat.components import BleuMetricSpec, TrainSampleHook
from seq2seq_ctx.compat.hooks import running_hooks
from seq2seq_ctx.compat.metrics import text_metrics
from seq2seq_ctx.compat.pipelines import load_pairs
from seq2seq_ctx.compat.settings import TranslationConfig
from seq2seq_ctx.compat.snapshots import save_snapshot
from seq2seq_ctx.compat.token_files import read_vocabulary, split_tokens
from seq2seq_ctx.compat.translation import Translator
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.errors import ConfigError, DataError
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import GENERATOR, SOURCE, ModelFolder
from seq2seq_ctx.text.vocabulary import Word
from seq2seq_ctx.training import generating, guards, job
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.plans import Material
from seq2seq_ctx.training.progress import Budget


def train(config: TranslationConfig, parts: Parts = NO_PARTS) -> dict[str, Any]:
    """As `job.train` does a dialogue model."""
    if parts.context_encoders:
        raise ConfigError(f"context_encoders are only for DialogueSeq2Seq, not for {config.model}.")
    for each in (*config.metrics, *config.hooks) if backends.loaded() == backends.JAX else ():
        if isinstance(each, BleuMetricSpec | TrainSampleHook):
            raise ConfigError(
                f"{type(each).__name__} decodes text, which cannot be done while JAX trains. "
                "Leave it out, and run infer afterwards."
            )
    with job.session(config, parts) as (folder, devices), guards.sole_trainer(folder):
        _train(folder, config, devices, parts)
        return folder.read_summary()


def _train(folder: ModelFolder, config: TranslationConfig, devices: Devices, parts: Parts) -> None:
    params, words = config.params, _words(folder, config)
    if config.dev_pipeline.source_delimiter != params.source_delimiter or (
        config.dev_pipeline.target_delimiter != params.target_delimiter
    ):
        raise ConfigError("input_pipeline_train and input_pipeline_dev differ in a delimiter.")
    splits = {
        "train": load_pairs(config, config.train_pipeline, "input_pipeline_train"),
        "dev": load_pairs(config, config.dev_pipeline, "input_pipeline_dev"),
    }
    guards.require_same_data(folder, GENERATOR, splits["train"].digest, "input_pipeline_train")
    if guards.is_archived(folder, GENERATOR):
        return
    if not folder.has_begun(GENERATOR):
        generating.begin(folder, splits["train"], words)
        typed = {
            "model_class": config.typed["model"],
            "model_params": config.typed.get("model_params"),
        }
        files.write_json(folder.path / "train_options.json", typed)
    generator, plan = generating.set_up(
        folder,
        config,
        Material(Contexts(params), splits, config),
        devices,
        parts,
        config.train_pipeline.shuffle,
    )
    epochs = config.train_epochs or config.train_pipeline.num_epochs or math.inf
    with running_hooks(config.hooks, generator, folder, splits["train"]) as watchers:
        plan = plan._replace(
            evaluate=_with_metrics(plan.evaluate, generator, splits["dev"], config),
            watchers=watchers,
            keep=lambda step: save_snapshot(folder, generator, step, config.keep_checkpoint_max),
        )
        generating.run(
            plan, folder, config, devices, Budget(epochs, config.train_steps, config.train_minutes)
        )


def _words(folder: ModelFolder, config: TranslationConfig) -> dict[str, list[Word]]:
    words, paths = {}, {SOURCE: config.params.vocab_source, GENERATOR: config.params.vocab_target}
    if not all(paths.values()):
        raise ConfigError("model_params needs both vocab_source and vocab_target.")
    read = {path: read_vocabulary(path, config.encoding) for path in set(paths.values())}
    for part, path in paths.items():
        words[part] = [Word(*pair) for pair in read[path].items()]
        if folder.has_begun(GENERATOR) and list(read[path]) != [
            word.spelling for word in folder.read_words(part)
        ]:
            raise DataError(f"{folder.path} was trained with another vocabulary than {path}.")
    if config.params.share_embedding and len({tuple(tokens) for tokens in read.values()}) > 1:
        raise ConfigError("embedding.share needs vocab_source and vocab_target to be the same.")
    return words


def _with_metrics(
    likelihood: Callable[[], dict[str, Any]],
    generator: Generator,
    dev: Dialogues,
    config: TranslationConfig,
) -> Callable[[], dict[str, Any]]:
    """BLEU and ROUGE are of text decoded as the infer command decodes it."""
    specs = [spec for spec in config.metrics if isinstance(spec, BleuMetricSpec)]
    pairs = dev.first(dev.size).to_list() if specs else []
    delimiter = config.dev_pipeline.target_delimiter
    targets = [split_tokens(target.decode(), delimiter) for _, target in pairs]
    translate = Translator(generator, config.params.resolve_decoding("default", {}))

    def evaluate() -> dict[str, Any]:
        figures = likelihood()
        outputs = [found.tokens for found in translate(source.decode() for source, _ in pairs)]
        return figures | {"log_perplexity": figures["loss"]} | text_metrics(specs, outputs, targets)

    return evaluate
