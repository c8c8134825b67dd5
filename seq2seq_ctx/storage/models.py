"""Saves models in a model folder and loads them, refusing files that do not belong together."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras

from seq2seq_ctx.assembly.contexts import Contexts, Ranking, Tagger
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.assembly.published import sentence_encoder
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.models.ranker import Ranker
from seq2seq_ctx.storage import files, migrations, pretrained
from seq2seq_ctx.storage.folder import (
    CLASSIFIER,
    DECODER,
    GENERATOR,
    SENTENCES,
    SOURCE,
    ModelFolder,
)
from seq2seq_ctx.storage.paths import AnyPath
from seq2seq_ctx.storage.weights import Learner, identity, named_weights, weights_of
from seq2seq_ctx.text.bytepairs import BytePairVocabulary
from seq2seq_ctx.text.exact import ExactVocabulary
from seq2seq_ctx.text.subwords import SubwordVocabulary
from seq2seq_ctx.text.verbatim import VerbatimVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary, Word


def reply_vocabulary(params: ModelConfig, words: Sequence[Word]) -> Vocabulary:
    if params.exact_text:
        return ExactVocabulary(words)
    return SubwordVocabulary(words) if params.subwords else Vocabulary(words)


def vocabulary(folder: ModelFolder, params: ModelConfig) -> Vocabulary:
    """That of a dialogue model's replies."""
    if not params.pretrained:
        return reply_vocabulary(params, folder.read_words(GENERATOR))
    with pretrained.opened(folder.pretrained(DECODER)) as published:
        return BytePairVocabulary(published.tokenizer)


def save(folder: ModelFolder, learner: Learner, path: AnyPath | None = None) -> None:
    path = path or folder.weights_file(learner.model.name)
    files.save_variables(path, weights_of(learner), identity(learner))


def save_own_contexts(folder: ModelFolder, contexts: Contexts) -> None:
    for path, weights in _own_contexts(folder, contexts):
        files.save_variables(path, weights, {})


def load_tagger(folder: ModelFolder) -> Tagger:
    config, path = folder.read_config().params.classifier, _trained(folder, CLASSIFIER)
    with files.reading(path):
        labels = files.read_notes(path)["labels"]
    tagger = Tagger.untrained(config, Vocabulary(folder.read_words(CLASSIFIER)), labels)
    restore(folder, tagger, path)
    return tagger


def load_contexts(
    folder: ModelFolder, params: ModelConfig, parts: Parts = NO_PARTS, saved: bool = True
) -> Contexts:
    """A caller's own encoders have the weights that they came with, until those are `saved`."""
    folders = [] if params.verbatim else [folder, *folder.extra_contexts()]
    own = [part.make() for part in parts.context_encoders]
    sentences = None
    if params.sentence_encoder:
        with pretrained.opened(folder.pretrained(SENTENCES)) as published:
            sentences = sentence_encoder(published)
    contexts = Contexts(params, [load_tagger(each) for each in folders], own, sentences)
    for part, encoder in zip(parts.context_encoders, own, strict=True):
        part.restore(encoder)
    for path, weights in _own_contexts(folder, contexts) if saved else ():
        files.assign(weights, files.read_arrays(path), path)
    return contexts


def untrained_generator(folder: ModelFolder, contexts: Contexts, parts: Parts) -> Generator:
    """With the folder's vocabularies, or its pretrained decoder."""
    if contexts.config.pretrained:
        with pretrained.opened(folder.pretrained(DECODER)) as published:
            return Generator.from_published(contexts, published)
    params, words = contexts.config, folder.read_words(GENERATOR)
    if params.source_delimiter is None or params.target_delimiter is None:
        return Generator.untrained(contexts, reply_vocabulary(params, words), None, parts)
    source = VerbatimVocabulary(folder.read_words(SOURCE), params.source_delimiter)
    target = VerbatimVocabulary(words, params.target_delimiter)
    return Generator.untrained(contexts, target, source, parts)


def load_generator(
    folder: ModelFolder, contexts: Contexts, parts: Parts = NO_PARTS, path: AnyPath | None = None
) -> Generator:
    """`path` names other weights than the folder's kept ones."""
    kept = _trained(folder, GENERATOR)
    generator = untrained_generator(folder, contexts, parts)
    restore(folder, generator, path or kept)
    return generator


def untrained_ranking(contexts: Contexts) -> Ranking:
    assert contexts.sentences is not None
    return Ranking(Ranker(contexts.config.ranker, contexts.sentence_width), contexts.sentences)


def load_ranking(folder: ModelFolder, contexts: Contexts) -> Ranking:
    restore(folder, ranking := untrained_ranking(contexts))
    return ranking


def restore(folder: ModelFolder, learner: Learner, path: AnyPath | None = None) -> None:
    """Gives it the folder's kept weights, or those at `path`."""
    path = path or _trained(folder, learner.model.name)
    files.assign(weights_of(learner), files.read_arrays(path), path)
    require_same(folder, learner, files.read_notes(path), path)


def require_same(
    folder: ModelFolder, learner: Learner, notes: Mapping[str, Any], path: AnyPath
) -> None:
    """Checks the `identity` saved in the file at `path`. Format 1 saved only part of it."""
    expected = identity(learner)
    if notes.get("pretrained") != expected.get("pretrained"):
        raise ModelError(
            f"{path} was trained with another pretrained model than {folder.pretrained('')} holds."
        )
    for note, part in (("vocabulary", learner.model.name), ("source", SOURCE)):
        if note in notes and notes[note] != expected.get(note):
            raise ModelError(f"{folder.vocabulary_file(part)} is not the vocabulary of {path}.")
    for key, value in notes.get("settings", {}).items():
        if value != (here := expected["settings"].get(key, value)):
            raise ModelError(f"{path} is another model's: {key} is {value} there and {here} here.")
    if "contexts" in expected and not _has_its_contexts(
        folder, notes.get("contexts"), expected["contexts"]
    ):
        raise ModelError(
            f"{path} was trained with another classifier than {folder.path} holds now. Restore "
            f"its {CLASSIFIER}.weights.npz, and the files of any further context encoder."
        )


def _has_its_contexts(folder: ModelFolder, saved: str | None, found: str) -> bool:
    if saved is not None:
        return saved == found
    return not any(
        migrations.differs_from_its_checkpoint(
            each.weights_file(CLASSIFIER), each.checkpoint_file(CLASSIFIER)
        )
        for each in (folder, *folder.extra_contexts())
    )


def _trained(folder: ModelFolder, part: str) -> AnyPath:
    if not (path := folder.weights_file(part)).exists():
        raise ModelError(
            f"{path} is missing. If training was interrupted before its first evaluation, "
            "run the same command again."
        )
    return path


def _own_contexts(
    folder: ModelFolder, contexts: Contexts
) -> list[tuple[AnyPath, dict[str, keras.Variable]]]:
    return [
        (folder.weights_file(f"context_encoder_{number}"), named_weights(layer, {"context": layer}))
        for number, layer in enumerate(contexts.own, start=1)
    ]
