"""The models of a folder, each read when it is first needed."""

import functools
from collections.abc import Mapping
from typing import Any

from seq2seq_ctx.assembly.contexts import Contexts, Ranking
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.loader import for_inference
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.storage import files, models
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.paths import AnyPath


class Trained:
    def __init__(
        self,
        folder: ModelFolder,
        model_params: Mapping[str, Any] | None = None,
        custom_objects: Mapping[str, type] | None = None,
        weights: AnyPath | None = None,
    ) -> None:
        """`weights` names a file to read in place of the reply model's kept one."""
        self.folder, self.config, self._weights = folder, folder.read_config(), weights
        self.params, self._decoding_params = for_inference(self.config, model_params or {})
        with files.reading(folder.manifest):
            self.parts = Parts.from_record(folder.read_parts(), custom_objects or {})
        self.contexts: Contexts = models.load_contexts(folder, self.params, self.parts)
        self.ranking: Ranking | None = None
        if self.replies and self.params.ranker.enabled:
            self.ranking = models.load_ranking(folder, self.contexts)
        self._kernels = Kernels()

    @property
    def replies(self) -> bool:
        return self.config.model != "ActClassifier"

    @functools.cached_property
    def generator(self) -> Generator:
        if not self.replies:
            raise ModelError(
                f"{self.folder.path} holds only an act classifier, so it cannot reply."
            )
        generator = models.load_generator(self.folder, self.contexts, self.parts, self._weights)
        generator.model.use_kernels(self._kernels)
        return generator

    def decoding(self, preset: str) -> Decoding:
        return self.params.resolve_decoding(preset, self._decoding_params)

    def use_kernels(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self.contexts.use_kernels(kernels)
        if self.ranking is not None:
            self.ranking.model.use_kernels(kernels)
        if "generator" in vars(self):
            self.generator.model.use_kernels(kernels)
