"""tf-seq2seq's inference tasks: DecodeText, DumpAttention and DumpBeams."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from seq2seq_ctx import kernels
from seq2seq_ctx.compat.components import DecodeText, DumpAttention, DumpBeams
from seq2seq_ctx.compat.names import for_trained
from seq2seq_ctx.compat.snapshots import snapshot_file
from seq2seq_ctx.compat.token_files import lines_of, postprocess
from seq2seq_ctx.compat.translation import BEAM_FIELDS, Translation, Translator
from seq2seq_ctx.errors import ConfigError, DataError
from seq2seq_ctx.examples import MARKERS
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.paths import AnyPath, locate
from seq2seq_ctx.text.verbatim import VerbatimVocabulary


def open_translator(
    folder: ModelFolder,
    tasks: Sequence[Any],
    preset: str,
    model_params: Mapping[str, Any],
    delimiter: str | None = None,
    checkpoint_path: str | None = None,
) -> Translator:
    """`delimiter` is the input's, if it is not that of the training data."""
    if not folder.read_config().params.verbatim:
        raise ConfigError(
            f"{folder.path} is a dialogue model, and takes none of tasks, input_pipeline, "
            "checkpoint_path, batch_size and config_path. Give it a file of prompts."
        )
    weights = snapshot_file(checkpoint_path) if checkpoint_path else None
    trained = Trained(folder, for_trained(model_params), weights=weights)
    trained.use_kernels(kernels.for_replying(tiled=True))
    generator = trained.generator
    if delimiter is not None:
        source = VerbatimVocabulary(generator.featurizer.source_vocabulary.words, delimiter)
        generator = generator._replace(
            featurizer=generator.featurizer._replace(source_vocabulary=source)
        )
    return Translator(
        generator,
        trained.decoding(preset),
        attention=any(isinstance(t, DumpAttention) or getattr(t, "unk_replace", 0) for t in tasks),
        beams=any(isinstance(task, DumpBeams) for task in tasks),
    )


def run_tasks(tasks: Sequence[Any], translations: Iterable[Translation]) -> Iterator[str]:
    """Yields the lines to print, and then writes the dumps."""
    texts = [(task, _mapping(task.unk_mapping)) for task in tasks if isinstance(task, DecodeText)]
    dumps, kept = [task for task in tasks if not isinstance(task, DecodeText)], []
    for translation in translations:
        if dumps:
            kept.append(translation)
        for task, mapping in texts:
            tokens = _without_unknowns(translation, mapping) if task.unk_replace else None
            yield postprocess(task.delimiter.join(tokens or translation.tokens), task.postproc_fn)
    for task in dumps:
        (_dump_beams if isinstance(task, DumpBeams) else _dump_attention)(task, kept)


def _mapping(path: str | None) -> dict[str, str]:
    mapping = {}
    for number, line in enumerate(lines_of([path] if path else [], "utf-8"), start=1):
        source, *targets = line.split("\t")
        if targets:
            mapping[source.strip()] = targets[0].strip()
        elif source.strip():
            raise DataError(f"{path}, line {number}: expected a word, a tab and its translation.")
    return mapping


def _without_unknowns(translation: Translation, mapping: Mapping[str, str]) -> list[str]:
    source, tokens, attention, _ = translation
    assert attention is not None
    words = (source[row[: len(source)].argmax()] if source else MARKERS[0] for row in attention)
    return [
        mapping.get(word, word) if token == MARKERS[0] else token
        for token, word in zip(tokens, words, strict=False)
    ]


def _dump_beams(task: DumpBeams, translations: list[Translation]) -> None:
    """Each field is [inputs, steps, K], so it needs no pickle. A short input ends in -1 or NaN."""
    beams = [translation.beams or {} for translation in translations]
    longest, fields = max((len(each["scores"]) for each in beams), default=0), {}
    for name in BEAM_FIELDS:
        filler = -1 if name.endswith("ids") else np.nan
        fields[name] = np.array([
            np.pad(each[name], [(0, longest - len(each[name])), (0, 0)], constant_values=filler)
            for each in beams
        ])  # fmt: skip
    with files.replacing(locate(task.file.removesuffix(".npz") + ".npz")) as file:
        np.savez(file, allow_pickle=False, **fields)


def _dump_attention(task: DumpAttention, translations: list[Translation]) -> None:
    folder = locate(task.output_dir)
    with files.replacing(folder / "attention_scores.npz") as file:
        np.savez(file, *(np.asarray(translation.attention) for translation in translations))
    for number, translation in enumerate(translations if task.dump_plots else ()):
        _plot(translation, folder / f"{number:05d}.png")


def _plot(translation: Translation, path: AnyPath) -> None:
    from matplotlib.figure import Figure

    weights, figure = np.asarray(translation.attention), Figure((8, 8), layout="constrained")
    axes = figure.subplots()
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
    across = [*translation.source, MARKERS[2]][: weights.shape[1]]
    axes.set_xticks(range(len(across)), across, rotation=90, parse_math=False)
    axes.set_yticks(range(len(weights)), [*translation.tokens, MARKERS[2]], parse_math=False)
    with files.replacing(path) as file:
        figure.savefig(file, format="png")
