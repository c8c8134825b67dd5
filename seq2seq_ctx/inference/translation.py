"""Decodes tokenised lines with one of tf-seq2seq's models, and keeps what its tasks look at."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import search, trace
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference.batches import BATCH_SIZE, Capacity, Columns, in_batches
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.layers.execution import Execution
from seq2seq_ctx.layers.tiles import Tiles
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.sequences import Sequences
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
        self,
        model: Seq2Seq,
        decoding: Decoding,
        attention: bool = False,
        beams: bool = False,
        tiles: Tiles | None = None,
    ) -> None:
        """Give `tiles` only for a model that has finished training."""
        assert isinstance(model.vocabulary, VerbatimVocabulary)
        if attention and model.memory is None:
            raise ConfigError("unk_replace and DumpAttention need a model with attention.")
        if beams and decoding.top_k:
            raise ConfigError("DumpBeams needs beam search. Set inference.sampling.top_k to 0.")
        self._vocabulary = model.vocabulary
        prepare = Responder(model, ContextEncoders(model.config)).preparer(decoding)

        @Execution(tiles=tiles).active()
        def run(lines: tf.Tensor) -> dict[str, Any]:
            reading, arguments = prepare(lines, None)
            found = search(*arguments, uniforms_for("0 " + lines, decoding))
            ids, lengths = (x[:, decoding.chosen_beam - 1] for x in (found.ids, found.lengths))
            outputs = {"source": reading.tokens, "ids": ids, "length": lengths}
            if attention:
                encoding = model.encode(reading.prompts)
                outputs["weights"] = model.attention(encoding, Sequences(ids, lengths + 1))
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
