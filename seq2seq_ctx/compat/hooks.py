"""tf-seq2seq's training hooks."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.compat import components
from seq2seq_ctx.compat.snapshots import snapshot_file
from seq2seq_ctx.compat.token_files import split_tokens
from seq2seq_ctx.compat.translation import Translator
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.weights import weights_of
from seq2seq_ctx.training.plans import Watcher

_SAMPLES = 8

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def running_hooks(
    hooks: Sequence[Any], generator: Generator, folder: ModelFolder, train: Dialogues
) -> Iterator[list[Watcher]]:
    """Runs those that act once, on the untrained model, and gives the rest."""
    watchers, profiling = [], contextlib.ExitStack()
    for hook in hooks:
        if isinstance(hook, components.PrintModelAnalysisHook):
            _analyse(generator, folder)
        elif isinstance(hook, components.VariableRestoreHook):
            _restore(hook, generator)
        elif isinstance(hook, components.MetadataCaptureHook):
            watchers.append(_profiler(hook, folder, profiling))
        elif isinstance(hook, components.TrainSampleHook):
            watchers.append(_sampler(hook, generator, folder, train))
        else:
            _log.warning("%s has no effect: replicas are always in step.", type(hook).__name__)
    with profiling:
        yield watchers


def _analyse(generator: Generator, folder: ModelFolder) -> None:
    shapes = {name: tuple(weight.shape) for name, weight in weights_of(generator).items()}
    lines = [f"{name}\t{shape}\t{np.prod(shape, dtype=int)}\n" for name, shape in shapes.items()]
    total = f"total\t\t{generator.model.count_params()}\n"
    files.write_text(folder.path / "model_analysis.txt", "".join(lines) + total)


def _restore(hook: components.VariableRestoreHook, generator: Generator) -> None:
    weights = {name: w for name, w in weights_of(generator).items() if name.startswith(hook.prefix)}
    if not weights:
        raise ConfigError(f"No weight's name starts with {hook.prefix}. See model_analysis.txt.")
    path = snapshot_file(hook.checkpoint_path)
    files.assign(weights, files.read_arrays(path), path, whole=False)


def _profiler(
    hook: components.MetadataCaptureHook, folder: ModelFolder, profiling: contextlib.ExitStack
) -> Watcher:
    def watch(step: int) -> None:
        profiling.close()
        if step == hook.step:
            profiling.enter_context(tf.profiler.experimental.Profile(str(folder.path / "logs")))

    return watch


def _sampler(
    hook: components.TrainSampleHook, generator: Generator, folder: ModelFolder, train: Dialogues
) -> Watcher:
    translate = Translator(generator, generator.config.resolve_decoding("default", {}))
    last = time.monotonic()

    def watch(step: int) -> None:
        nonlocal last
        overdue = hook.every_n_secs and time.monotonic() - last >= hook.every_n_secs
        if step == 0 or not (
            overdue if hook.every_n_secs else step % (hook.every_n_steps or 1) == 0
        ):
            return
        numbers = np.random.default_rng(step).integers(train.size, size=_SAMPLES)
        pairs = [[turn.decode() for turn in pair] for pair in train.take(numbers).to_list()]
        blocks = []
        for (_, target), found in zip(pairs, translate(s for s, _ in pairs), strict=True):
            tokens = split_tokens(target, generator.config.target_delimiter or "")
            sides = [hook.target_delimiter.join(side) for side in (found.tokens, tokens)]
            blocks.append("\n".join([hook.source_delimiter.join(found.source), *sides]))
        text = "\n\n".join([f"Source, prediction and target at step {step}", *blocks]) + "\n"
        files.write_text(folder.path / "samples" / f"samples_{step:06d}.txt", text)
        _log.info("\n%s", text)
        last = time.monotonic()

    return watch
