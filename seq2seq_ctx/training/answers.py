"""Makes an FAQ: stores each question's vector, and finds the confidence at which to decline."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx import kernels
from seq2seq_ctx.assembly.describing import by_length
from seq2seq_ctx.assembly.faq import Faq
from seq2seq_ctx.assembly.parts import NO_PARTS, Parts
from seq2seq_ctx.assembly.published import sentence_encoder
from seq2seq_ctx.config.schema import FAQ, Config
from seq2seq_ctx.corpora.faq import off_topic, read_faq
from seq2seq_ctx.corpora.prompts import read_prompts
from seq2seq_ctx.data.corpus import read_options
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.models.answers import DECLINE
from seq2seq_ctx.storage import answers, pretrained
from seq2seq_ctx.storage.folder import GENERATOR, SENTENCES, ModelFolder
from seq2seq_ctx.storage.paths import copy_tree, resolved
from seq2seq_ctx.text import spelling
from seq2seq_ctx.training import guards

_BLOCK = 128  # texts
_OFF_TOPIC_DECLINED = 0.95
_LEAST_THRESHOLD = 0.15
_ASKED_AGAIN, _ENOUGH_AGAIN = 2000, 30  # stored questions that are answered from the others

_log = logging.getLogger(__name__)


def train(config: Config, parts: Parts = NO_PARTS) -> dict[str, Any]:
    """Replaces any FAQ that the folder holds. Returns its summary.json."""
    started, folder = time.perf_counter(), _checked_folder(config, parts)
    known, declined = read_faq(str(config.dialogues), read_options(config)), []
    if config.decline:
        listed = read_prompts(Path(config.decline).expanduser(), config.encoding)
        declined = [text for prompts in listed for text in prompts if text not in known]
    source = pretrained.find_all(config)[SENTENCES]
    with pretrained.opened(source) as published:
        sentences = sentence_encoder(published)
    sentences.model.use_kernels(kernels.for_replying())

    numbers = {answer: number for number, answer in enumerate(dict.fromkeys(known.values()))}
    # An answer is stored as one more wording of its question, whose words it often shares.
    stored = {text: numbers[answer] for text, answer in known.items()}
    stored |= dict.fromkeys(declined, DECLINE)
    for answer, number in numbers.items():
        stored.setdefault(answer.replace("_", " "), number)
    faq = Faq.empty(sentences, len(stored), list(numbers))
    unrelated = _fill(faq, list(stored), list(stored.values()))
    faq = faq._replace(threshold=_threshold(faq, len(known), unrelated))
    if sentences.featurize.english and np.mean(spelling.latin_share(list(known))) < 0.5:
        _log.warning(
            "This encoder knows English alone, so these questions are matched only by "
            "their spelling. faq.yml names a multilingual one."
        )

    with guards.sole_trainer(folder):
        pretrained.keep(source, folder.pretrained(SENTENCES))
        _keep_small_talk(config, folder)
        answers.save(folder, faq, published.digest)
        folder.write_config(config)
        chosen = config.params.faq.threshold
        folder.update_summary({
            "questions": len(known),
            "answers": len(numbers),
            "threshold": faq.threshold if chosen is None else chosen,
            "train_seconds": time.perf_counter() - started,
        })  # fmt: skip
    return folder.read_summary()


def _checked_folder(config: Config, parts: Parts) -> ModelFolder:
    if not (config.dialogues and config.output_dir and config.params.sentence_encoder):
        raise ConfigError("An FAQ needs --dialogues, --output_dir and context.sentence_encoder.")
    unused = ("dev_dialogues", "test_dialogues", "init_from", "context_model", "labels")
    given = [name for name in unused if getattr(config, name)]
    if given or parts != NO_PARTS:
        name = given[0] if given else "parts"
        raise ConfigError(f"An FAQ is made from all of --dialogues, and takes no {name}.")
    folder = ModelFolder(config.output_dir)
    folder.refuse_tensorflow_1()
    if folder.manifest.exists() and (there := folder.read_config().model) != FAQ:
        raise ConfigError(
            f"{folder.path} holds another model: {there}. Choose another --output_dir."
        )
    if config.small_talk:
        source = ModelFolder(config.small_talk)
        if (
            source.read_config().model != "DialogueSeq2Seq"
            or not source.weights_file(GENERATOR).exists()
        ):
            raise ConfigError(f"--small_talk is {source.path}, which holds no trained reply model.")
        if resolved(folder.path).is_relative_to(resolved(source.path)):
            raise ConfigError(f"--output_dir is inside {source.path}, which is to be copied there.")
    return folder


def _fill(faq: Faq, texts: Sequence[str], numbers: Sequence[int]) -> np.ndarray:
    """Stores the texts with their answers' numbers. Returns the vectors of some off-topic ones."""
    buckets, _ = spelling.letter_runs(tf.constant(texts))
    counts = np.bincount(buckets, minlength=spelling.BUCKETS)
    faq.model.rarities.assign(1 + np.log((len(texts) + 1) / (counts + 1)))
    encode = tf.function(faq.vectors, [tf.TensorSpec([None], tf.string)], autograph=False)
    every = np.array([*texts, *off_topic()], object)
    vectors = by_length(encode, every, faq.model.questions.shape[1], _BLOCK)
    faq.model.questions.assign(vectors[: len(texts)])
    faq.model.answers.assign(np.array(numbers))
    return vectors[len(texts) :]


def _best(faq: Faq, vectors: np.ndarray, stored: bool = False) -> list[np.ndarray]:
    """The first choice for each of the vectors, and its confidence."""
    found = [
        faq.model(vectors[i : i + _BLOCK], stored=stored) for i in range(0, len(vectors), _BLOCK)
    ]
    return [np.concatenate(column)[:, 0] for column in zip(*found, strict=True)]


def _threshold(faq: Faq, questions: int, unrelated: np.ndarray) -> float:
    """High enough to decline most of what is off the topic, and to be right more often than not.

    The more questions an FAQ has, the more confident it is of anything, so both are measured on it.
    """
    chosen, confidences = _best(faq, unrelated)
    off = np.quantile(np.where(chosen == DECLINE, 0, confidences), _OFF_TOPIC_DECLINED)
    truths = faq.model.answers.numpy()[:questions]
    rows = np.flatnonzero(np.bincount(truths)[truths] > 1)  # whose answer has another question
    rows = rows[:: 1 + len(rows) // _ASKED_AGAIN]
    if len(rows) < _ENOUGH_AGAIN:
        return float(max(off, _LEAST_THRESHOLD))
    chosen, confidences = _best(faq, faq.model.questions.numpy()[rows], stored=True)
    order = np.argsort(confidences)
    # What declining each of the least confident would spare: a wrong answer, or else a right one.
    gains = np.cumsum([0, *np.where(chosen == truths[rows], -1, 1)[order]])
    return float(max(off, _LEAST_THRESHOLD, [0, *confidences[order]][np.argmax(gains)]))


def _keep_small_talk(config: Config, folder: ModelFolder) -> None:
    target = folder.small_talk().path
    source = ModelFolder(config.small_talk).path if config.small_talk else None
    if source is not None and resolved(source) == resolved(target):
        return
    if target.exists():
        tf.io.gfile.rmtree(str(target))
    if source is not None:
        copy_tree(source, target, skipped=("checkpoints", "logs"))
