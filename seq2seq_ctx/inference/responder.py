"""Text in, text out, in the graph. The live model and the export both run these functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.corpora.dialogue import act_names
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.decoding.constraints import Constraints, Conversation
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Adjust, Hypotheses, Step, search
from seq2seq_ctx.inference.reranking import prefer_act, prefer_specific
from seq2seq_ctx.inference.tagging import Outputs, tag
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.copying import Outsiders
from seq2seq_ctx.text.featurizer import ANY_ACT, Prompt, as_written
from seq2seq_ctx.text.history import History, split_turns
from seq2seq_ctx.text.sequences import Turns
from seq2seq_ctx.text.window import context_window

_OWN_TURNS, _OWN_TOKENS = 16, 400  # how far back a speaker remembers its own replies

SearchArguments = tuple[Step, Any, Adjust, Decoding]


class Reading(NamedTuple):
    """B dialogues as the model takes them."""

    prompts: Prompt
    recent: History
    tokens: tf.RaggedTensor  # of the recent turns
    outsiders: Outsiders | None  # if the model copies


class Responder:
    """Every input is string[B], and every output has B rows, as server-side batching needs."""

    def __init__(self, generator: Seq2Seq, encoders: ContextEncoders) -> None:
        self.generator, self.encoders = generator, encoders
        self.featurizer = generator.featurizer

    def replier(self, decoding: Decoding) -> Callable[..., Outputs]:
        """Returns a function of [B] dialogues, seeds for sampling and, to steer, act names."""
        model, prepare = self.generator, self.preparer(decoding)

        def reply(dialogue: tf.Tensor, seed: tf.Tensor, act: tf.Tensor | None = None) -> Outputs:
            (prompts, _, _, outsiders), arguments = prepare(dialogue, act)
            written = outsiders and outsiders.written
            uniforms = uniforms_for(tf.strings.as_string(seed) + " " + dialogue, decoding)
            found = search(*arguments, uniforms)
            if decoding.generic_penalty:
                found = prefer_specific(found, model, prompts, decoding)
            rank = decoding.chosen_beam
            if act is not None:
                texts = model.vocabulary.to_text(found.ids, written)
                found, with_act = prefer_act(found, texts, self.encoders.tagger, prompts.act)
                rank = tf.where(with_act > 0, tf.minimum(rank, with_act), rank)
                # An error would also fail the other requests that a server has batched with this.
                no_such_act = (act != "") & (prompts.act == ANY_ACT)
                found = found._replace(scores=tf.where(no_such_act[:, None], NEVER, found.scores))
            outputs = _chosen(found, model.vocabulary.to_text(found.ids, written), rank)
            if not self.encoders.labels:
                return outputs | {"act": tf.fill(tf.shape(dialogue), "")}
            return outputs | {"act": tag(self.encoders.tagger, outputs["reply"])["act"]}

        return reply

    def preparer(self, decoding: Decoding) -> Callable[..., tuple[Reading, SearchArguments]]:
        """Returns a function from [B] dialogues, and any acts, to all that comes before search."""
        model = self.generator
        constraints = Constraints(decoding, model.vocabulary, model.outside_ids)

        def prepare(dialogue: tf.Tensor, act: tf.Tensor | None) -> tuple[Reading, SearchArguments]:
            history = split_turns(dialogue)
            reading = self._read(history, act)
            conversation = self._conversation(history, reading, decoding, constraints)
            encoding = model.encode(reading.prompts)
            return reading, (
                lambda ids, state: model.step(ids, state, encoding),
                model.start(encoding),
                lambda so_far: constraints.adjustments(so_far, conversation),
                decoding,
            )

        return prepare

    def score(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """The log-probability of each whole reply, and its number of tokens, END included."""
        reading, tokens = self._read(split_turns(dialogue)), self._tokens(reply)
        replies = self.featurizer.replies(tokens)
        if reading.outsiders:
            replies = reading.outsiders.named(replies, as_written(tokens, Turns.targets))
        log_probs = self.generator.log_probs(self.generator.encode(reading.prompts), replies)
        return {"score": tf.reduce_sum(log_probs, axis=1), "tokens": replies.lengths}

    def attention(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """[B, T, S] weights, with the [B, T] reply and [B, S] prompt tokens, padded with ""."""
        prompts, recent, tokens, _ = self._read(split_turns(dialogue))
        reply_tokens, limit = self._tokens(reply), self.generator.config.target_max_len
        replies = self.featurizer.replies(reply_tokens, limit)
        weights = self.generator.attention(self.generator.encode(prompts), replies)
        return {
            "weights": weights * tf.cast(replies.mask(), tf.float32)[..., None],
            "prompt_tokens": as_written(
                tokens, lambda turns: self.featurizer.sources(turns, recent.first, recent.last)
            ),
            "reply_tokens": as_written(reply_tokens, lambda turns: turns.targets(limit)),
        }

    def _tokens(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.generator.vocabulary.tokens(texts)

    def _read(self, history: History, act: tf.Tensor | None = None) -> Reading:
        config = self.generator.config
        recent = texts, first, last = history.recent(max(config.window, config.copy_window))
        words = self.generator.source_vocabulary.tokenize(texts)
        tokens = self.generator.source_vocabulary.split(words)
        prompts = self.featurizer.prompts(tokens, self.encoders.vectors(words), first, last)
        if act is not None:
            places = act_names(self.encoders.labels)
            numbers = tf.where(act[:, None] == list(places), list(places.values()), ANY_ACT)
            prompts = prompts._replace(act=tf.reduce_max(numbers, axis=1))
        if not config.copy_window:
            return Reading(prompts, recent, tokens, None)
        written = as_written(tokens, lambda turns: self.featurizer.windows(turns, first, last))
        outsiders = Outsiders(written, self.generator.vocabulary.size)
        window = prompts.window._replace(words=outsiders.named(prompts.window.words, written))
        return Reading(prompts._replace(window=window), recent, tokens, outsiders)

    def _conversation(
        self, history: History, reading: Reading, decoding: Decoding, constraints: Constraints
    ) -> Conversation:
        prompts, recent, tokens, outsiders = reading
        if outsiders:
            words, ages = prompts.window.words.ids, prompts.window.ages()
            blocked = constraints.blocks(outsiders.written)
        else:
            words = self._last_ids(tokens, recent, 1, self.generator.config.source_max_len)
            ages, blocked = tf.ones_like(words), tf.zeros_like(words, tf.bool)
        own_replies = words
        if decoding.block_own_ngrams:  # otherwise nothing reads them
            own = history.own(_OWN_TURNS)
            own_replies = self._last_ids(self._tokens(own.texts), own, _OWN_TURNS, _OWN_TOKENS)
        rows = tf.range(tf.size(prompts.act) * decoding.width) // decoding.width
        bonuses = constraints.bonuses(words, ages, blocked)
        fields = (words, bonuses, own_replies, prompts.act != ANY_ACT)
        return Conversation(*(tf.gather(field, rows) for field in fields))

    def _last_ids(
        self, tokens: tf.RaggedTensor, history: History, turns: int, most: int
    ) -> tf.Tensor:
        window = context_window(history.first, history.last, turns)
        return Turns(self.generator.vocabulary.encode(tokens)).joined(window, most).ids


def _chosen(found: Hypotheses, texts: tf.Tensor, rank: tf.Tensor | int) -> Outputs:
    """Answers with the reply of that rank, counted from 1, or with the last that there is."""
    real = found.scores > NEVER / 2
    texts, log_probs = tf.where(real, texts, ""), tf.where(real, found.log_probs, NEVER)
    last_real = tf.maximum(tf.reduce_sum(tf.cast(real, tf.int32), axis=1) - 1, 0)
    chosen = tf.minimum(rank - 1, last_real)
    text, score = (tf.gather(x, chosen, batch_dims=1) for x in (texts, log_probs))
    return {"reply": text, "score": score, "replies": texts, "scores": log_probs}
