"""Text in, text out, in the graph. The live model, the export and tf-seq2seq's tasks run these."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Ranking
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.decoding.constraints import Constraints
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Adjust, Hypotheses, Step, best_first, length_penalty, search
from seq2seq_ctx.examples import ANY_ACT, Prompt, Sequences
from seq2seq_ctx.inference.batches import MAX_REPLY_BYTES
from seq2seq_ctx.inference.blocks import in_blocks
from seq2seq_ctx.inference.reading import Reading, read, said_so_far
from seq2seq_ctx.inference.repeats import said_before
from seq2seq_ctx.inference.reranking import has_act, log_probs_unprompted, rank
from seq2seq_ctx.inference.tagging import Outputs, tag
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.text.featurizer import as_written
from seq2seq_ctx.text.history import History, split_turns
from seq2seq_ctx.text.rows import real_places
from seq2seq_ctx.text.sequences import PackedTurns

_TOKENS_AT_ONCE = 256  # that are scored; each takes a row as wide as the vocabulary
_CUT_OFF_COST, _WRONG_ACT_COST = 200.0, 1000.0  # nats, more than any other merit can make up for


class Searched(NamedTuple):
    reading: Reading
    arguments: tuple[Step, Any, Adjust, Decoding]  # that search was given
    found: Hypotheses  # best first
    chosen: tf.Tensor  # [B], the place of each row's answer among them


class Responder:
    """Every input is string[B], and every output has B rows, as server-side batching needs."""

    def __init__(self, generator: Generator, ranking: Ranking | None = None) -> None:
        self._generator, self._ranking = generator, ranking
        self._model, self._featurizer, self._contexts = generator[:3]
        self._encode, self._step = self._model.encode, self._model.step
        if generator.config.pretrained:  # so deep that it is traced once, for all the signatures
            self._encode, self._step = (
                tf.function(method, autograph=False) for method in (self._encode, self._step)
            )

    def searcher(self, decoding: Decoding) -> Callable[..., Searched]:
        """Returns a function of [B] dialogues, any seeds for sampling and any acts' names."""
        generator, config = self._generator, self._generator.config
        copies = config.copy_max_len if config.copy_window else 0
        constraints = Constraints(decoding, generator.vocabulary, copies)

        def find(dialogue: tf.Tensor, seed: Any = None, act: tf.Tensor | None = None) -> Searched:
            history = split_turns(dialogue)
            reading = read(generator, history, act)
            said = said_so_far(reading, constraints.block_list, decoding.width)
            encoding = self._encode(reading.prompts)
            arguments = (
                lambda ids, state: self._step(ids, state, encoding),
                encoding.state,
                lambda so_far: constraints.adjustments(so_far, said),
                decoding,
            )
            keys = ("0" if seed is None else tf.strings.as_string(seed)) + " " + dialogue
            found, place = search(*arguments, uniforms_for(keys, decoding)), decoding.chosen_beam
            found = self._reranked(found, history, reading, decoding)
            if act is not None:
                right = has_act(self._texts(found, reading), self._contexts.tagger, reading.act)
                with_act = tf.math.count_nonzero(
                    right & (found.scores > NEVER / 2), 1, dtype=tf.int32
                )
                place = tf.where(with_act > 0, tf.minimum(place, with_act), place)
                scores = found.scores - tf.where(right, 0.0, _WRONG_ACT_COST)
                found = best_first(found._replace(scores=scores))
                # An error would also fail the other requests that a server has batched with this.
                no_such_act = (act != "") & (reading.act == ANY_ACT)
                found = found._replace(scores=tf.where(no_such_act[:, None], NEVER, found.scores))
            real = tf.math.count_nonzero(found.scores > NEVER / 2, axis=1, dtype=tf.int32)
            return Searched(reading, arguments, found, tf.clip_by_value(real, 1, place) - 1)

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
        vocabulary, unknown = self._generator.vocabulary, reading.unknown
        ids = (
            vocabulary.encode(vocabulary.tokens(reply))
            if unknown is None
            else unknown.encode(reply)
        )
        # A transformer's memory grows with the square of the length.
        limit = MAX_REPLY_BYTES + 2 if self._generator.config.pretrained else None
        replies = PackedTurns(ids).targets(limit)
        encoding = self._encode(reading.prompts)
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
        prompts, _, recent, tokens, _ = read(self._generator, split_turns(dialogue))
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
        assert isinstance(self._model, CSS)
        encoding = self._model.encode(prompts)
        _, outputs = self._model.teacher_force(encoding, replies)
        return self._model.decoder.attention_weights(outputs, encoding.memory)

    def _reranked(
        self, found: Hypotheses, history: History, reading: Reading, decoding: Decoding
    ) -> Hypotheses:
        if decoding.width == 1 or not decoding.reranks:
            return found
        texts, divisor = (
            self._texts(found, reading),
            length_penalty(found.lengths, decoding.length_penalty),
        )
        scores = tf.where(
            found.scores > NEVER / 2, found.log_probs / divisor, NEVER
        )  # less any tilt
        if decoding.generic_penalty:
            anywhere = log_probs_unprompted(found, self._generator, reading.prompts)
            scores -= decoding.generic_penalty * anywhere / divisor
        if decoding.ranker_weight and self._ranking is not None:
            scores += decoding.ranker_weight * rank(self._ranking, history, texts)
        if decoding.said_before_penalty:
            scores -= tf.where(said_before(history, texts), decoding.said_before_penalty, 0.0)
        scores -= tf.where(found.lengths == decoding.max_length, _CUT_OFF_COST, 0.0)
        return best_first(found._replace(scores=tf.ensure_shape(scores, found.scores.shape)))

    def _texts(self, found: Hypotheses, reading: Reading) -> tf.Tensor:
        copyable = None if reading.unknown is None else reading.unknown.written
        return self._generator.vocabulary.to_text(found.ids, copyable)
