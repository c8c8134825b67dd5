"""The names under which weights are saved, and notes that tell which model they belong to."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from seq2seq_ctx.assembly.contexts import Ranking, Tagger
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.settings import entries
from seq2seq_ctx.text.vocabulary import Vocabulary

Learner = Tagger | Ranking | Generator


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
    """Those that are saved, which a pretrained network's are not."""
    named = named_weights(learner.model, learner.own if isinstance(learner, Generator) else None)
    published = set(map(id, learner.model.published_weights))
    return {name: weight for name, weight in named.items() if id(weight) not in published}


def identity(learner: Learner) -> dict[str, Any]:
    """What weights depend on besides their shapes, to be saved with them and checked."""
    settings = {
        entry.key: entry.value
        for entry in entries(learner.model.config)
        if entry.metadata.get("shapes") and not entry.key.startswith(("classifier.", "ranker."))
    }
    notes: dict[str, Any] = {"settings": json.loads(json.dumps(settings))}
    if isinstance(learner, Ranking):
        return notes | {"pretrained": _weights_digest([learner.sentences.model])}
    notes["vocabulary"] = _digest(learner.vocabulary)
    if isinstance(learner, Tagger):
        return notes | {"labels": list(learner.model.labels)}
    if learner.config.verbatim:
        notes["source"] = _digest(learner.featurizer.source_vocabulary)
    if learner.config.use_context or learner.config.steering:
        notes["contexts"] = _weights_digest(learner.contexts.layers)
    return notes | ({"pretrained": learner.origin} if learner.origin else {})


def _digest(vocabulary: Vocabulary) -> str:
    """It ignores letter case, so that a user may correct how a word is capitalised."""
    text = "\n".join(word.spelling for word in vocabulary.words)
    return hashlib.sha256(text.lower().encode()).hexdigest()


def _weights_digest(layers: Sequence[keras.layers.Layer]) -> str:
    """It ignores the weights' order, which is no part of the format."""
    weights = (weight for layer in layers for weight in layer.weights)
    digests = sorted(hashlib.sha256(weight.numpy().tobytes()).digest() for weight in weights)
    return hashlib.sha256(b"".join(digests)).hexdigest()
