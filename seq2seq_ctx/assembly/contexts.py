"""The frozen encoders that a reply model reads its conversation through."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import Sequences, Tensor
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.layers.bert import SentenceEncoder
from seq2seq_ctx.layers.interfaces import ContextEncoder
from seq2seq_ctx.models.conversation import ConversationClassifier
from seq2seq_ctx.models.css import ActClassifier
from seq2seq_ctx.models.ranker import Ranker
from seq2seq_ctx.text.sequences import PackedTurns
from seq2seq_ctx.text.unigrams import Unigrams
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.text.wordpieces import WordPieces


class Tagger(NamedTuple):
    """A classifier with its vocabulary."""

    model: ActClassifier
    vocabulary: Vocabulary

    @classmethod
    def untrained(
        cls, config: ClassifierConfig, vocabulary: Vocabulary, labels: Sequence[str]
    ) -> "Tagger":
        kind = ConversationClassifier if config.history else ActClassifier
        return cls(kind(config, vocabulary.size, labels), vocabulary)

    def featurize(self, texts: tf.Tensor) -> Sequences:
        ids = self.vocabulary.encode(self.vocabulary.tokenize(texts))
        return PackedTurns(ids).utterances(self.model.config.max_seq_len)


class Sentences(NamedTuple):
    """A pretrained sentence encoder with its tokeniser."""

    model: SentenceEncoder
    featurize: WordPieces | Unigrams

    def vectors(self, texts: tf.Tensor) -> tf.Tensor:
        return self.model(self.featurize(texts))


class Ranking(NamedTuple):
    """A ranker with the encoder whose vectors it reads."""

    model: Ranker
    sentences: Sentences


class Contexts:
    """`featurize` is in TensorFlow ops. `vectors` and `acts` run on Keras's backend."""

    def __init__(
        self,
        config: ModelConfig,
        taggers: Sequence[Tagger] = (),  # tf-seq2seq's models have none
        own: Sequence[ContextEncoder] = (),
        sentences: Sentences | None = None,
    ) -> None:
        """A turn's vector has the encoders' own in this order."""
        self.config, self.taggers, self.own = config, tuple(taggers), tuple(own)
        self.sentences, last = sentences, [sentences] if sentences else []
        self.layers = [*(tagger.model for tagger in taggers), *own, *(x.model for x in last)]
        self._featurizers: list[Tagger | ContextEncoder | Sentences] = [*taggers, *own, *last]
        self.sentence_width = sentences.model.width if sentences else 0
        self.width = self.sentence_width + sum(x.model.config.hidden_units for x in taggers)
        for encoder in own:  # one call builds it, and tells its width
            features = encoder.featurize(tf.constant([""]))
            features = keras.tree.map_structure(lambda x: ops.array(x.numpy()), features)
            self.width += encoder(features).shape[1]

    @property
    def tagger(self) -> Tagger:
        """The first classifier, whose labels are the acts that are shown and steered by."""
        return self.taggers[0]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.tagger.model.labels) if self.taggers else ()

    @property
    def size(self) -> int:
        """The width of the context that the reply model reads; 0 for a baseline."""
        return self.width if self.config.use_context else 0

    def use_kernels(self, kernels: Kernels) -> None:
        for layer in self.layers:
            layer.use_kernels(kernels)

    def featurize(self, texts: tf.Tensor) -> list[Any]:
        return [encoder.featurize(texts) for encoder in self._featurizers]

    def vectors(self, features: list[Any]) -> Tensor:
        """Every encoder's vector for N turns, side by side: [N, width]."""
        encoders: list[Any] = [tagger.model.vectors for tagger in self.taggers]
        encoders += self.layers[len(self.taggers) :]
        vectors = (encode(each) for encode, each in zip(encoders, features, strict=True))
        return ops.concatenate([ops.cast(each, "float32") for each in vectors], axis=1)

    def acts(self, vectors: Tensor) -> Tensor:
        """The [N] likeliest labels of the turns that have those `vectors`."""
        classifier = self.tagger.model
        return ops.argmax(classifier.logits(vectors[:, : classifier.config.hidden_units]), axis=1)
