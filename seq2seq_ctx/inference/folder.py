"""The model folder: a config, two vocabularies and two sets of weights. See docs/formats.md."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.paths import locate
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.subwords import SubwordVocabulary
from seq2seq_ctx.text.verbatim import VerbatimVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

FORMAT_VERSION = 1
CLASSIFIER, GENERATOR, SOURCE = "classifier", "generator", "source"

# Starts of the keys that name files or devices, which a model does not take with it.
_MACHINE_KEYS = "output_dir data_dir manual_dir context_model extra_contexts dialogues labels "
_MACHINE_KEYS += "encoding init_from input_pipeline_ model_params.vocab_source strategy tpu "
_MACHINE_KEYS += "model_params.vocab_target"
_SNAPSHOT = "model.ckpt-"
_TENSORFLOW_1 = "is a TensorFlow 1 checkpoint, which cannot be read. Train anew, in another folder."


def named_weights(model: keras.layers.Layer) -> dict[str, keras.Variable]:
    """By path. Keras lets weights share one, and then the later are numbered from #2."""
    named, uses = {}, Counter[str]()
    for weight in model.weights:
        uses[weight.path] += 1
        named[weight.path + (f"#{uses[weight.path]}" if uses[weight.path] > 1 else "")] = weight
    return named


def reply_vocabulary(params: ModelConfig, words: Sequence[Word]) -> Vocabulary:
    return SubwordVocabulary(words) if params.subwords else Vocabulary(words)


def vocabularies(
    params: ModelConfig, words: Callable[[str], Sequence[Word]]
) -> tuple[Vocabulary, Vocabulary | None]:
    """That of replies, and that of sources if it is another. `words` takes GENERATOR or SOURCE."""
    if params.source_delimiter is None or params.target_delimiter is None:
        return reply_vocabulary(params, words(GENERATOR)), None
    return (
        VerbatimVocabulary(words(GENERATOR), params.target_delimiter),
        VerbatimVocabulary(words(SOURCE), params.source_delimiter),
    )


def snapshot_file(name: str) -> Path:
    """The weights that tf-seq2seq's users call FOLDER/model.ckpt-<step>."""
    if locate(f"{name}.index").exists():
        raise ModelError(f"{name} {_TENSORFLOW_1}")
    return locate(name.removesuffix(".npz") + ".npz")


class ModelFolder:
    """A `part` is CLASSIFIER or GENERATOR; tf-seq2seq's models also have a SOURCE vocabulary."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = locate(path)
        self.manifest = self.path / "model.json"

    def vocabulary_file(self, part: str) -> Path:
        return self.path / f"{part}.vocab.tsv"

    def weights_file(self, part: str) -> Path:
        return self.path / f"{part}.weights.npz"

    def checkpoint_file(self, part: str) -> Path:
        return self.path / "checkpoints" / f"{part}.npz"

    def has_begun(self, part: str) -> bool:
        return self.checkpoint_file(part).exists() or self.weights_file(part).exists()

    def extra_context(self, number: int) -> "ModelFolder":
        """Each further context encoder, counted from 1, has a model folder inside this one."""
        return ModelFolder(self.path / "contexts" / str(number))

    def extra_contexts(self) -> list["ModelFolder"]:
        count = len(list(self.path.glob("contexts/[0-9]*")))
        return [self.extra_context(number) for number in range(1, count + 1)]

    def write_config(self, config: Config) -> None:
        """Records every setting, so that no later change of a default can change this model.

        Decoding is no part of a model, so only what the user chose for it is kept.
        """
        usual = {} if config.params.verbatim else as_dict(Config())
        values = {
            key: value
            for key, value in as_dict(config).items()
            if not key.startswith(tuple(_MACHINE_KEYS.split()))
            and not (".inference." in key and value == usual.get(key))
        }
        files.write_json(self.manifest, {"format_version": FORMAT_VERSION, "config": values})

    def refuse_tensorflow_1(self) -> None:
        for index in self.path.glob(f"{_SNAPSHOT}*.index"):
            raise ModelError(f"{index} {_TENSORFLOW_1}")

    def read_config(self) -> Config:
        if not self.manifest.exists():
            self.refuse_tensorflow_1()
            raise ModelError(f"{self.path} is not a model folder: it has no {self.manifest.name}.")
        manifest = files.read_json(self.manifest)
        with files.reading(self.manifest):
            files.check_format(self.path, manifest["format_version"], FORMAT_VERSION)
            return updated(Config(), manifest["config"])

    def write_words(self, part: str, words: Sequence[Word]) -> None:
        lines = (f"{word.spelling}\t{word.frequency}\n" for word in words)
        files.write_text(self.vocabulary_file(part), "".join(lines))

    def read_words(self, part: str) -> list[Word]:
        with files.reading(path := self.vocabulary_file(part)):
            lines = path.read_bytes().decode("utf-8-sig").split("\n")
            rows = [line.rsplit("\t", 1) for line in lines if line.strip()]
            return [Word(spelling, int(frequency)) for spelling, frequency in rows]

    def read_summary(self) -> dict[str, Any]:
        path = self.path / "summary.json"
        return files.read_json(path) if path.exists() else {}

    def update_summary(self, figures: Mapping[str, Any]) -> None:
        files.write_json(self.path / "summary.json", self.read_summary() | dict(figures))

    def save_weights(self, model: ActClassifier | Seq2Seq, path: Path | None = None) -> None:
        notes: dict[str, Any] = _digests(model)
        if isinstance(model, ActClassifier):
            notes["labels"] = model.labels
        files.save_variables(path or self.weights_file(model.name), named_weights(model), notes)

    def save_snapshot(self, model: Seq2Seq, step: int, most: int) -> None:
        """Makes these weights the model's, and keeps the `most` newest by step too; 0 is all."""
        self.save_weights(model)
        self.save_weights(model, self.path / f"{_SNAPSHOT}{step}.npz")
        kept = sorted(self.path.glob(f"{_SNAPSHOT}*.npz"), key=lambda p: (len(p.name), p.name))
        for path in kept[:-most]:
            path.unlink()

    def load_classifier(self) -> ActClassifier:
        config = self.read_config().params.classifier
        vocabulary = Vocabulary(self._trained_words(CLASSIFIER))
        with files.reading(path := self.weights_file(CLASSIFIER)):
            labels = files.read_notes(path)["labels"]
        classifier = ActClassifier(config, vocabulary, labels)
        self._restore(classifier)
        return classifier

    def load_encoders(self, params: ModelConfig | None = None) -> ContextEncoders:
        params = params or self.read_config().params
        folders = [] if params.verbatim else [self, *self.extra_contexts()]
        return ContextEncoders(params, tuple(folder.load_classifier() for folder in folders))

    def load_generator(self, encoders: ContextEncoders, snapshot: str | None = None) -> Seq2Seq:
        generator = Seq2Seq(encoders, *vocabularies(encoders.config, self._trained_words))
        self._restore(generator, snapshot_file(snapshot) if snapshot else None)
        return generator

    def _trained_words(self, part: str) -> list[Word]:
        if not (path := self.weights_file(GENERATOR if part == SOURCE else part)).exists():
            raise ModelError(
                f"{path} is missing. If training was interrupted before its first evaluation, "
                "run the same command again."
            )
        return self.read_words(part)

    def _restore(self, model: ActClassifier | Seq2Seq, path: Path | None = None) -> None:
        path = path or self.weights_file(model.name)
        notes = files.restore_variables(path, named_weights(model))
        for note, digest in _digests(model).items():
            if notes.get(note) != digest:
                file = self.vocabulary_file(SOURCE if note == SOURCE else model.name)
                raise ModelError(f"{file} is not the vocabulary of {path}.")


def _digests(model: ActClassifier | Seq2Seq) -> dict[str, str]:
    """They ignore letter case, so that a user may correct how a word is capitalised."""
    sides = {"vocabulary": model.vocabulary}
    if isinstance(model, Seq2Seq) and model.config.verbatim:
        sides[SOURCE] = model.source_vocabulary
    texts = {note: "\n".join(word.spelling for word in side.words) for note, side in sides.items()}
    return {note: hashlib.sha256(text.lower().encode()).hexdigest() for note, text in texts.items()}
