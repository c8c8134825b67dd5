"""Decodes tokenised lines with one of tf-seq2seq's models, and keeps what its tasks look at."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.search import trace
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference.batches import BATCH_SIZE, Capacity, Columns, in_batches
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.text.verbatim import VerbatimVocabulary

BEAM_FIELDS = ("predicted_ids", "beam_parent_ids", "scores", "log_probs")

_SORTED_TOGETHER = 4096  # lines


class Translation(NamedTuple):
    source: list[str]  # as it was written, uncut, with no END
    tokens: list[str]
    attention: np.ndarray | None  # [T, S], END counted in both
    beams: dict[str, np.ndarray] | None  # each of BEAM_FIELDS, [steps, K]


class Translator:
    def __init__(
        self, generator: Generator, decoding: Decoding, attention: bool = False, beams: bool = False
    ) -> None:
        assert isinstance(generator.vocabulary, VerbatimVocabulary)
        if attention and generator.config.decoder_class != "AttentionDecoder":
            raise ConfigError("unk_replace and DumpAttention need a model with attention.")
        if beams and decoding.top_k:
            raise ConfigError("DumpBeams needs beam search. Set inference.sampling.top_k to 0.")
        self._vocabulary, responder = generator.vocabulary, Responder(generator)
        find = responder.searcher(decoding)

        def run(lines: tf.Tensor) -> dict[str, Any]:
            reading, arguments, found, chosen = find(lines)
            ids, lengths = (tf.gather(x, chosen, batch_dims=1) for x in (found.ids, found.lengths))
            outputs = {"source": reading.tokens, "ids": ids, "length": lengths}
            if attention:
                outputs["weights"] = responder.attention_weights(reading.prompts, ids)
                outputs["read"] = reading.prompts.source.lengths
            if beams:
                outputs |= zip((*BEAM_FIELDS, "live"), trace(*arguments), strict=True)
            return outputs

        self._run = tf.function(run, [tf.TensorSpec([None], tf.string)], autograph=False)

    def __call__(self, lines: Iterable[str], batch_size: int = BATCH_SIZE) -> Iterator[Translation]:
        """In order, although lines of like length are decoded together."""
        remaining = (line.replace("\n", " ").encode() for line in lines)
        while block := list(itertools.islice(remaining, _SORTED_TOGETHER)):
            rows = in_batches(self._decode, "nbest", {"dialogue": block}, Capacity(batch_size))
            yield from map(self._unpack, rows)

    def _decode(self, inputs: Columns) -> dict[str, Any]:
        outputs = self._run(tf.constant(inputs["dialogue"]))
        return {name: column.numpy() for name, column in outputs.items()}

    def _unpack(self, row: dict[str, Any]) -> Translation:
        tokens = [self._vocabulary.names[each] for each in row["ids"][: row["length"]]]
        attention = row["weights"][: len(tokens) + 1, : row["read"]] if "read" in row else None
        beams = None
        if "live" in row:
            beams = {name: row[name].T[: row["live"].any(axis=0).sum() + 1] for name in BEAM_FIELDS}
            beams["predicted_ids"] = self._vocabulary.file_ids(beams["predicted_ids"])
        return Translation([token.decode() for token in row["source"]], tokens, attention, beams)
