"""Text in, text out, in the graph. The live model, the export and tf-seq2seq's tasks run these."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.decoding.constraints import Constraints
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Adjust, Hypotheses, Step, search
from seq2seq_ctx.examples import ANY_ACT, Prompt, Sequences
from seq2seq_ctx.inference.blocks import in_blocks
from seq2seq_ctx.inference.reading import Reading, read, said_so_far
from seq2seq_ctx.inference.reranking import prefer_act, prefer_specific
from seq2seq_ctx.inference.tagging import Outputs, tag
from seq2seq_ctx.text.featurizer import as_written
from seq2seq_ctx.text.history import split_turns
from seq2seq_ctx.text.rows import real_places
from seq2seq_ctx.text.sequences import PackedTurns

_TOKENS_AT_ONCE = 256  # that are scored; each takes a row as wide as the vocabulary


class Searched(NamedTuple):
    reading: Reading
    arguments: tuple[Step, Any, Adjust, Decoding]  # that search was given
    found: Hypotheses  # best first
    chosen: tf.Tensor  # [B], the place of each row's answer among them


class Responder:
    """Every input is string[B], and every output has B rows, as server-side batching needs."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._model, self._featurizer, self._contexts, _ = generator

    def searcher(self, decoding: Decoding) -> Callable[..., Searched]:
        """Returns a function of [B] dialogues, any seeds for sampling and any acts' names."""
        model, config, size = self._model, self._generator.config, self._generator.vocabulary.size
        outside = range(size, size + config.copy_max_len if config.copy_window else size)
        constraints = Constraints(decoding, self._generator.vocabulary, outside)

        def find(dialogue: tf.Tensor, seed: Any = None, act: tf.Tensor | None = None) -> Searched:
            history = split_turns(dialogue)
            reading = read(self._generator, history, act)
            said = said_so_far(self._generator, history, reading, decoding, constraints)
            encoding = model.encode(reading.prompts)
            arguments = (
                lambda ids, state: model.step(ids, state, encoding),
                encoding.state,
                lambda so_far: constraints.adjustments(so_far, said),
                decoding,
            )
            keys = ("0" if seed is None else tf.strings.as_string(seed)) + " " + dialogue
            found, rank = search(*arguments, uniforms_for(keys, decoding)), decoding.chosen_beam
            if decoding.generic_penalty:
                found = prefer_specific(found, self._generator, reading.prompts, decoding)
            if act is not None:
                wanted, texts = reading.prompts.act, self._texts(found, reading)
                found, with_act = prefer_act(found, texts, self._contexts.tagger, wanted)
                rank = tf.where(with_act > 0, tf.minimum(rank, with_act), rank)
                # An error would also fail the other requests that a server has batched with this.
                no_such_act = (act != "") & (wanted == ANY_ACT)
                found = found._replace(scores=tf.where(no_such_act[:, None], NEVER, found.scores))
            real = tf.math.count_nonzero(found.scores > NEVER / 2, axis=1, dtype=tf.int32)
            return Searched(reading, arguments, found, tf.clip_by_value(real, 1, rank) - 1)

        return find

    def replier(self, decoding: Decoding) -> Callable[..., Outputs]:
        """As `searcher`, but the function gives text."""
        find = self.searcher(decoding)

        def reply(dialogue: tf.Tensor, seed: Any = None, act: tf.Tensor | None = None) -> Outputs:
            reading, _, found, chosen = find(dialogue, seed, act)
            real = found.scores > NEVER / 2
            texts = tf.where(real, self._texts(found, reading), "")
            log_probs = tf.where(real, found.log_probs, NEVER)
            text, score = (tf.gather(x, chosen, batch_dims=1) for x in (texts, log_probs))
            if self._contexts.labels:
                label = tag(self._contexts.tagger, text)["act"]
            else:
                label = tf.fill(tf.shape(dialogue), "")
            return {
                "reply": text,
                "score": score,
                "act": label,
                "replies": texts,
                "scores": log_probs,
            }

        return reply

    def score(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """The log-probability of each whole reply, and its number of tokens, END included."""
        reading = read(self._generator, split_turns(dialogue))
        tokens = self._generator.vocabulary.tokens(reply)
        replies = self._featurizer.replies(tokens)
        if reading.unknown is not None:
            replies = reading.unknown.named(replies, as_written(tokens, PackedTurns.targets))
        encoding = self._model.encode(reading.prompts)
        previous, outputs = self._model.teacher_force(encoding, replies.ids)

        def log_probs(times: slice) -> tf.Tensor:
            part = Sequences(replies.ids[:, times], replies.lengths - times.start)
            found = self._model.log_probs(previous[:, times], outputs[:, times], part, encoding)
            return tf.transpose(found)

        rows, length = tf.unstack(tf.shape(replies.ids))
        by_time = in_blocks(log_probs, length, tf.maximum(_TOKENS_AT_ONCE // rows, 1), None)
        return {"score": tf.reduce_sum(by_time, axis=0), "tokens": replies.lengths}

    def attention(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """[B, T, S] weights, with the [B, T] reply and [B, S] prompt tokens, padded with ""."""
        prompts, recent, tokens, _ = read(self._generator, split_turns(dialogue))
        reply_tokens = self._generator.vocabulary.tokens(reply)
        limit = self._generator.config.target_max_len
        replies = self._featurizer.replies(reply_tokens, limit)
        weights = self.attention_weights(prompts, replies.ids)
        return {
            "weights": weights * tf.cast(real_places(replies), tf.float32)[..., None],
            "prompt_tokens": as_written(
                tokens, lambda turns: self._featurizer.sources(turns, recent.first, recent.last)
            ),
            "reply_tokens": as_written(reply_tokens, lambda turns: turns.targets(limit)),
        }

    def attention_weights(self, prompts: Prompt, replies: tf.Tensor) -> tf.Tensor:
        """The [B, T, S] weights on the source with which each of the [B, T] ids is predicted."""
        encoding = self._model.encode(prompts)
        _, outputs = self._model.teacher_force(encoding, replies)
        return self._model.decoder.attention_weights(outputs, encoding.memory)

    def _texts(self, found: Hypotheses, reading: Reading) -> tf.Tensor:
        copyable = None if reading.unknown is None else reading.unknown.written
        return self._generator.vocabulary.to_text(found.ids, copyable)
