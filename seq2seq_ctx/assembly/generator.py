"""A reply model with all that it needs to read text."""

import dataclasses
from typing import Any, NamedTuple

import keras

from seq2seq_ctx.assembly.contexts import Contexts
from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.assembly.published import Published, fill_language_model
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.join import ContextProjection
from seq2seq_ctx.layers.pointer import band_sizes
from seq2seq_ctx.models.chat import ChatModel
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.models.css_plus import CSSPlus
from seq2seq_ctx.text.bytepairs import BytePairVocabulary
from seq2seq_ctx.text.featurizer import Featurizer
from seq2seq_ctx.text.vocabulary import Vocabulary


class Generator(NamedTuple):
    model: CSS | ChatModel
    featurizer: Featurizer
    contexts: Contexts
    own: dict[str, keras.layers.Layer]  # the model's layers that a caller gave, by their role
    origin: str = ""  # the digest of any published model that it is built on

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
        more: dict[str, Any] = own | {"sentence_size": contexts.sentence_width}
        model: CSS
        if config.copy_window or config.steering:
            bands = band_sizes([word.frequency for word in vocabulary.words])
            model = CSSPlus(
                config, vocabulary.size, contexts.size, len(contexts.labels), bands, **more
            )
        else:
            model = CSS(config, vocabulary.size, contexts.size, source.size, **more)
        for role, part in given.items():
            part.restore(own[role])
        return cls(model, Featurizer(config, vocabulary, source), contexts, own)

    @classmethod
    def from_published(cls, contexts: Contexts, published: Published) -> "Generator":
        config, vocabulary = contexts.config, BytePairVocabulary(published.tokenizer)
        sizes = dataclasses.replace(published.sizes(), vocab_size=vocabulary.size)
        widths = contexts.size, contexts.sentence_width, len(contexts.labels)
        model = ChatModel(config, sizes, *widths)
        fill_language_model(model.language, published, vocabulary)
        featurizer = Featurizer(config, vocabulary, vocabulary)
        return cls(model, featurizer, contexts, {}, published.digest)

    @property
    def config(self) -> ModelConfig:
        return self.featurizer.config

    @property
    def context_projection(self) -> ContextProjection | None:
        holder = self.model.join if isinstance(self.model, CSS) else self.model
        return None if holder is None else holder.from_context

    @property
    def vocabulary(self) -> Vocabulary:
        """Of replies."""
        return self.featurizer.vocabulary
