"""Text in, text out, in the graph. The live model and the export both run these functions."""

from collections.abc import Callable

import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.decoding.constraints import Constraints, Conversation
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Hypotheses, best_first, length_penalty, search
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.seq2seq import DialogueSeq2Seq
from seq2seq_ctx.text.featurizer import Featurizer, Prompt
from seq2seq_ctx.text.history import History, split_turns
from seq2seq_ctx.text.normalize import tokenize
from seq2seq_ctx.text.sequences import Sequences, Turns
from seq2seq_ctx.text.window import context_window

Outputs = dict[str, tf.Tensor]

_OWN_TURNS, _OWN_TOKENS = 16, 400  # how far back a speaker remembers its own replies
_CUT_OFF_COST = 100.0


def tag(classifier: ActClassifier, text: tf.Tensor) -> Outputs:
    """The most probable act of each of [B] texts, and the [B, acts] probabilities of all."""
    probabilities = tf.nn.softmax(classifier.logits(classifier.featurize(tokenize(text))))
    return {
        "act": tf.gather(ACTS, tf.argmax(probabilities, axis=1)),
        "probability": tf.reduce_max(probabilities, axis=1),
        "probabilities": probabilities,
    }


class Responder:
    """Every input is string[B], and every output has B rows, as server-side batching needs."""

    def __init__(self, generator: DialogueSeq2Seq, classifier: ActClassifier) -> None:
        self.generator, self.classifier = generator, classifier
        self.featurizer = Featurizer(
            generator.config,
            generator.vocabulary,
            lambda tokens: classifier.vectors(classifier.featurize(tokens)),
        )

    def replier(self, decoding: Decoding) -> Callable[[tf.Tensor, tf.Tensor], Outputs]:
        """Returns a function of [B] dialogues and [B] seeds, which only sampling uses."""
        constraints = Constraints(decoding, self.generator.vocabulary)

        def reply(dialogue: tf.Tensor, seed: tf.Tensor) -> Outputs:
            found = self._search(dialogue, seed, decoding, constraints)
            real = found.scores > NEVER / 2
            texts = tf.where(real, self.generator.vocabulary.to_text(found.ids), "")
            log_probs = tf.where(real, found.log_probs, NEVER)
            last_real = tf.maximum(tf.reduce_sum(tf.cast(real, tf.int32), axis=1) - 1, 0)
            chosen = tf.minimum(decoding.chosen_beam - 1, last_real)
            text, score = (tf.gather(x, chosen, batch_dims=1) for x in (texts, log_probs))
            act = tag(self.classifier, text)["act"]
            return {
                "reply": text,
                "score": score,
                "act": act,
                "replies": texts,
                "scores": log_probs,
            }

        return reply

    def score(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """The log-probability of each whole reply, and its number of tokens, END included."""
        replies = self.featurizer.replies(tokenize(reply))
        encoding = self.generator.encode(self._prompts(split_turns(dialogue))[0])
        log_probs = self.generator.log_probs(encoding, replies)
        return {"score": tf.reduce_sum(log_probs, axis=1), "tokens": replies.lengths}

    def attention(self, dialogue: tf.Tensor, reply: tf.Tensor) -> Outputs:
        """[B, T, S] weights, with the [B, T] reply and [B, S] prompt tokens, padded with ""."""
        prompts, tokens, history = self._prompts(split_turns(dialogue))
        reply_tokens, limit = tokenize(reply), self.generator.config.target_max_len
        replies = self.featurizer.replies(reply_tokens, limit)
        weights = self.generator.attention(self.generator.encode(prompts), replies)
        return {
            "weights": weights * tf.cast(replies.mask(), tf.float32)[..., None],
            "prompt_tokens": _as_written(
                tokens, lambda turns: self.featurizer.sources(turns, history.first, history.last)
            ),
            "reply_tokens": _as_written(reply_tokens, lambda turns: turns.targets(limit)),
        }

    def _prompts(self, history: History) -> tuple[Prompt, tf.RaggedTensor, History]:
        history = history.recent(self.generator.config.window)
        tokens = tokenize(history.texts)
        return self.featurizer.prompts(tokens, history.first, history.last), tokens, history

    def _search(
        self, dialogue: tf.Tensor, seed: tf.Tensor, decoding: Decoding, constraints: Constraints
    ) -> Hypotheses:
        model, history = self.generator, split_turns(dialogue)
        prompts, tokens, recent = self._prompts(history)
        prompt = own_replies = self._last_ids(tokens, recent, 1, model.config.source_max_len)
        if decoding.block_own_ngrams:  # otherwise nothing reads them
            own = history.own(_OWN_TURNS)
            own_replies = self._last_ids(tokenize(own.texts), own, _OWN_TURNS, _OWN_TOKENS)
        inputs = tf.range(tf.size(dialogue) * decoding.width) // decoding.width
        conversation = Conversation(tf.gather(prompt, inputs), tf.gather(own_replies, inputs))
        memory, state = model.encode(prompts)
        found = search(
            lambda ids, state: model.step(ids, state, memory),
            state,
            lambda so_far: constraints.adjustments(so_far, conversation),
            decoding,
            uniforms_for(tf.strings.as_string(seed) + " " + dialogue, decoding),
        )
        return (
            self._penalise_generic(found, prompts, decoding) if decoding.generic_penalty else found
        )

    def _last_ids(
        self, tokens: tf.RaggedTensor, history: History, turns: int, most: int
    ) -> tf.Tensor:
        window = context_window(history.first, history.last, turns)
        return Turns(self.generator.vocabulary.encode(tokens)).joined(window, most).ids

    def _penalise_generic(
        self, found: Hypotheses, prompts: Prompt, decoding: Decoding
    ) -> Hypotheses:
        """Maximum mutual information (Li et al. 2016): marks down what fits any prompt."""
        count = tf.size(found.lengths)
        blank = self.generator.encode(prompts.take([0]).blanked(tf.constant([True])).take([0]))
        encoding = tf.nest.map_structure(lambda x: tf.gather(x, tf.zeros([count], tf.int32)), blank)
        lengths = tf.minimum(found.lengths + 1, tf.shape(found.ids)[2])
        replies = Sequences(tf.reshape(found.ids, [count, -1]), tf.reshape(lengths, [-1]))
        anywhere = tf.reduce_sum(self.generator.log_probs(encoding, replies), axis=1)
        anywhere = tf.reshape(anywhere, [-1, decoding.width])
        anywhere /= length_penalty(found.lengths, decoding.length_penalty)
        # Subtracting would also forgive a reply for being cut off in mid-sentence.
        cut_off = _CUT_OFF_COST * tf.cast(found.lengths == decoding.max_length, tf.float32)
        scores = found.scores - decoding.generic_penalty * anywhere - cut_off
        return best_first(found._replace(scores=scores))


def _as_written(tokens: tf.RaggedTensor, cut: Callable[[Turns], Sequences]) -> tf.Tensor:
    """Cuts the tokens' places as their ids were cut, so that unknown words keep their spelling."""
    places = cut(Turns(tokens.with_values(tf.range(1, tf.size(tokens.values) + 1))))
    return tf.where(
        places.mask(), tf.gather(tf.concat([["<end>"], tokens.values], 0), places.ids), ""
    )
