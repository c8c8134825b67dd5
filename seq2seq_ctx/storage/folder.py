"""The model folder: where each file lies, and its config, vocabularies and summary.

See docs/formats.md.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage import files, migrations
from seq2seq_ctx.storage.paths import AnyPath, locate
from seq2seq_ctx.text.vocabulary import Word

FORMAT_VERSION = 2
CLASSIFIER, GENERATOR, RANKER, SOURCE = "classifier", "generator", "ranker", "source"
ANSWERS = "answers"
SENTENCES, DECODER = "sentences", "decoder"  # the roles of pretrained models

# Starts of the keys that name files or devices, which a model does not take with it.
_MACHINE_KEYS = "output_dir data_dir manual_dir context_model extra_contexts dialogues labels "
_MACHINE_KEYS += "encoding init_from input_pipeline_ model_params.vocab_source strategy tpu "
_MACHINE_KEYS += "model_params.vocab_target dev_dialogues test_dialogues columns speak_as "
_MACHINE_KEYS += "decline small_talk"
TENSORFLOW_1 = "is a TensorFlow 1 checkpoint, which cannot be read. Train anew, in another folder."


class ModelFolder:
    """A `part` is CLASSIFIER, RANKER, GENERATOR or ANSWERS. tf-seq2seq's models add a SOURCE."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = locate(path)
        self.manifest = self.path / "model.json"

    def vocabulary_file(self, part: str) -> AnyPath:
        return self.path / f"{part}.vocab.tsv"

    def weights_file(self, part: str) -> AnyPath:
        return self.path / f"{part}.weights.npz"

    def checkpoint_file(self, part: str) -> AnyPath:
        return self.path / "checkpoints" / f"{part}.npz"

    def pretrained(self, role: str) -> AnyPath:
        return self.path / "pretrained" / role

    def has_begun(self, part: str) -> bool:
        return self.checkpoint_file(part).exists() or self.weights_file(part).exists()

    def extra_context(self, number: int) -> "ModelFolder":
        """Each further context encoder, counted from 1, has a model folder inside this one."""
        return ModelFolder(self.path / "contexts" / str(number))

    def extra_contexts(self) -> list["ModelFolder"]:
        count = len(list(self.path.glob("contexts/[0-9]*")))
        return [self.extra_context(number) for number in range(1, count + 1)]

    def small_talk(self) -> "ModelFolder":
        """The reply model of an FAQ that has one."""
        return ModelFolder(self.path / "small_talk")

    def write_config(self, config: Config, parts: Mapping[str, Any] | None = None) -> None:
        """Records every setting, so that no later change of a default can change this model.

        Decoding is no part of a model, so only what the user chose for it is kept. `parts` is
        the record of any layers that a caller gave.
        """
        usual = {} if config.params.verbatim else as_dict(Config())
        values = {
            key: value
            for key, value in as_dict(config).items()
            if not key.startswith(tuple(_MACHINE_KEYS.split()))
            and not (".inference." in key and value == usual.get(key))
        }
        manifest = {"format_version": FORMAT_VERSION, "config": values, "parts": parts or {}}
        files.write_json(self.manifest, manifest)

    def refuse_tensorflow_1(self) -> None:
        for index in self.path.glob("model.ckpt-*.index"):
            raise ModelError(f"{index} {TENSORFLOW_1}")

    def read_config(self) -> Config:
        with files.reading(self.manifest):
            return updated(Config(), migrations.settings(self._read_manifest()["config"]))

    def read_parts(self) -> dict[str, Any]:
        return self._read_manifest().get("parts", {})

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

    def _read_manifest(self) -> dict[str, Any]:
        if not self.manifest.exists():
            self.refuse_tensorflow_1()
            raise ModelError(f"{self.path} is not a model folder: it has no {self.manifest.name}.")
        manifest = files.read_json(self.manifest)
        with files.reading(self.manifest):
            files.check_format(self.path, manifest["format_version"], FORMAT_VERSION)
        return manifest
