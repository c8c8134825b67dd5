"""A reply model with all that it needs to read text."""

from typing import NamedTuple

import keras

from seq2seq_ctx.assembly.contexts import Contexts
from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.pointer import band_sizes
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.models.css_plus import CSSPlus
from seq2seq_ctx.text.featurizer import Featurizer
from seq2seq_ctx.text.vocabulary import Vocabulary


class Generator(NamedTuple):
    model: CSS
    featurizer: Featurizer
    contexts: Contexts
    own: dict[str, keras.layers.Layer]  # the model's layers that a caller gave, by their role

    @classmethod
    def untrained(
        cls,
        contexts: Contexts,
        vocabulary: Vocabulary,
        source_vocabulary: Vocabulary | None = None,
        parts: Parts = NO_PARTS,
    ) -> "Generator":
        config, source = contexts.config, source_vocabulary or vocabulary
        given = {role: p for role in ("encoder", "decoder") if (p := getattr(parts, role))}
        own = {role: part.make() for role, part in given.items()}
        model: CSS
        if config.copy_window or config.steering:
            bands = band_sizes([word.frequency for word in vocabulary.words])
            model = CSSPlus(
                config, vocabulary.size, contexts.size, len(contexts.labels), bands, **own
            )
        else:
            model = CSS(config, vocabulary.size, contexts.size, source.size, **own)
        for role, part in given.items():
            part.restore(own[role])
        return cls(model, Featurizer(config, vocabulary, source), contexts, own)

    @property
    def config(self) -> ModelConfig:
        return self.featurizer.config

    @property
    def vocabulary(self) -> Vocabulary:
        """Of replies."""
        return self.featurizer.vocabulary
