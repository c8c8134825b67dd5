"""The model folder: a config, two vocabularies and two sets of weights. See docs/formats.md."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference import files
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import DialogueSeq2Seq
from seq2seq_ctx.text.subwords import SubwordVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

FORMAT_VERSION = 1
CLASSIFIER, GENERATOR = "classifier", "generator"

_MACHINE_KEYS = {"output_dir", "data_dir", "manual_dir", "context_model", "extra_contexts"}
_MACHINE_KEYS |= {"dialogues", "labels", "encoding", "init_from"}


def named_weights(model: keras.layers.Layer) -> dict[str, keras.Variable]:
    return {weight.path: weight for weight in model.weights}


def reply_vocabulary(params: ModelConfig, words: Sequence[Word]) -> Vocabulary:
    return SubwordVocabulary(words) if params.subwords else Vocabulary(words)


class ModelFolder:
    """Methods that take a `part` take CLASSIFIER or GENERATOR."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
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
        defaults = as_dict(Config())
        values = {
            key: value
            for key, value in as_dict(config).items()
            if key not in _MACHINE_KEYS and not (".inference." in key and value == defaults[key])
        }
        files.write_json(self.manifest, {"format_version": FORMAT_VERSION, "config": values})

    def read_config(self) -> Config:
        if not self.manifest.is_file():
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
            rows = [line.split("\t") for line in path.read_text("utf-8-sig").splitlines() if line]
            return [Word(spelling, int(frequency)) for spelling, frequency in rows]

    def read_summary(self) -> dict[str, Any]:
        path = self.path / "summary.json"
        return files.read_json(path) if path.exists() else {}

    def update_summary(self, figures: Mapping[str, Any]) -> None:
        files.write_json(self.path / "summary.json", self.read_summary() | dict(figures))

    def save_weights(self, model: ActClassifier | DialogueSeq2Seq) -> None:
        notes: dict[str, Any] = {"vocabulary": _digest(model.vocabulary)}
        if isinstance(model, ActClassifier):
            notes["labels"] = model.labels
        files.save_variables(self.weights_file(model.name), named_weights(model), notes)

    def load_classifier(self) -> ActClassifier:
        config = self.read_config().params.classifier
        vocabulary = Vocabulary(self._trained_words(CLASSIFIER))
        labels = files.read_notes(self.weights_file(CLASSIFIER))["labels"]
        classifier = ActClassifier(config, vocabulary, labels)
        self._restore(classifier)
        return classifier

    def load_encoders(self) -> ContextEncoders:
        others = tuple(folder.load_classifier() for folder in self.extra_contexts())
        return ContextEncoders(self.read_config().params, self.load_classifier(), others)

    def load_generator(self, encoders: ContextEncoders) -> DialogueSeq2Seq:
        generator = DialogueSeq2Seq(
            encoders, reply_vocabulary(encoders.config, self._trained_words(GENERATOR))
        )
        self._restore(generator)
        return generator

    def _trained_words(self, part: str) -> list[Word]:
        if not self.weights_file(part).exists():
            raise ModelError(
                f"{self.weights_file(part)} is missing. If training was interrupted before its "
                "first evaluation, run the same command again."
            )
        return self.read_words(part)

    def _restore(self, model: ActClassifier | DialogueSeq2Seq) -> None:
        path = self.weights_file(model.name)
        notes = files.restore_variables(path, named_weights(model))
        if notes["vocabulary"] != _digest(model.vocabulary):
            raise ModelError(f"{self.vocabulary_file(model.name)} is not the vocabulary of {path}.")


def _digest(vocabulary: Vocabulary) -> str:
    """Ignores letter case, so that a user may correct how a word is capitalised."""
    spellings = "\n".join(word.spelling for word in vocabulary.words)
    return hashlib.sha256(spellings.lower().encode()).hexdigest()
