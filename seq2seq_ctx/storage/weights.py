"""The names under which weights are saved, and notes that tell which model they belong to."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import keras

from seq2seq_ctx.assembly.contexts import Contexts, Tagger
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.settings import entries
from seq2seq_ctx.text.vocabulary import Vocabulary

Learner = Tagger | Generator


def named_weights(
    model: keras.layers.Layer, own: Mapping[str, keras.layers.Layer] | None = None
) -> dict[str, keras.Variable]:
    """By path. Keras lets weights share one, and then the later are numbered from #2.

    Those of a caller's `own` layers are named by their role and place, since Keras numbers
    whatever has no name differently in each process.
    """
    given = {
        id(weight): f"{role}/{place}"
        for role, layer in (own or {}).items()
        for place, weight in enumerate(layer.weights)
    }
    named, uses = {}, Counter[str]()
    for weight in model.weights:
        name = given.get(id(weight), weight.path)
        uses[name] += 1
        named[name if uses[name] == 1 else f"{name}#{uses[name]}"] = weight
    return named


def weights_of(learner: Learner) -> dict[str, keras.Variable]:
    return named_weights(learner.model, learner.own if isinstance(learner, Generator) else None)


def identity(learner: Learner) -> dict[str, Any]:
    """What weights depend on besides their shapes, to be saved with them and checked."""
    notes: dict[str, Any] = {"vocabulary": _digest(learner.vocabulary)}
    settings = {
        entry.key: entry.value
        for entry in entries(learner.model.config)
        if entry.metadata.get("shapes") and not entry.key.startswith("classifier.")
    }
    notes["settings"] = json.loads(json.dumps(settings))
    if isinstance(learner, Tagger):
        return notes | {"labels": list(learner.model.labels)}
    if learner.config.verbatim:
        notes["source"] = _digest(learner.featurizer.source_vocabulary)
    if learner.config.use_context or learner.config.steering:
        notes["contexts"] = _weights_digest(learner.contexts)
    return notes


def _digest(vocabulary: Vocabulary) -> str:
    """It ignores letter case, so that a user may correct how a word is capitalised."""
    text = "\n".join(word.spelling for word in vocabulary.words)
    return hashlib.sha256(text.lower().encode()).hexdigest()


def _weights_digest(contexts: Contexts) -> str:
    """It ignores the weights' order, which is no part of the format."""
    weights = (weight for layer in contexts.layers for weight in layer.weights)
    digests = sorted(hashlib.sha256(weight.numpy().tobytes()).digest() for weight in weights)
    return hashlib.sha256(b"".join(digests)).hexdigest()
