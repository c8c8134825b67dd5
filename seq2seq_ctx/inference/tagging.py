"""Text in, labels out, in the graph."""

import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Tagger
from seq2seq_ctx.examples import Sequences, Utterances
from seq2seq_ctx.inference.blocks import in_blocks
from seq2seq_ctx.layers.dropout import NO_DROPOUT
from seq2seq_ctx.text.history import split_turns

Outputs = dict[str, tf.Tensor]

_TURNS_AT_ONCE = 256


def tag(tagger: Tagger, text: tf.Tensor) -> Outputs:
    """The most probable act of each of [B] texts, and the [B, acts] probabilities of all."""
    classifier = tagger.model
    return _outputs(tagger, classifier.logits(classifier.vectors(tagger.featurize(text))))


def tag_turns(tagger: Tagger, dialogue: tf.Tensor) -> Outputs:
    """As `tag`, for every turn of [B] dialogues, on a second axis padded with "" and 0.

    A turn may start with its speaker and a tab. Otherwise two speakers take turns.
    """
    texts, first, last = split_turns(dialogue)
    earlier = tf.ragged.range(last - first + 1)
    named = tf.strings.regex_full_match(texts, r"[^\t]*\t.*")
    names = tf.strings.regex_replace(texts, r"\t.*", "")
    speakers = tf.where(named, names, tf.strings.as_string(earlier.values % 2))
    words = tagger.featurize(tf.strings.regex_replace(texts, r"^[^\t]*\t", ""))
    vectors = in_blocks(
        lambda block: tagger.model.vectors(Sequences(words.ids[block], words.lengths[block])),
        tf.size(texts),
        _TURNS_AT_ONCE,
        tagger.model.config.hidden_units,
    )
    utterances = Utterances(words, earlier.values, tf.unique(speakers).idx)
    outputs = _outputs(tagger, tagger.model.heads(vectors, utterances, NO_DROPOUT)[-1])
    return {name: earlier.with_values(values).to_tensor() for name, values in outputs.items()}


def _outputs(tagger: Tagger, logits: tf.Tensor) -> Outputs:
    probabilities = tf.nn.softmax(logits)
    return {
        "act": tf.gather(list(tagger.model.labels), tf.argmax(probabilities, axis=1)),
        "probability": tf.reduce_max(probabilities, axis=1),
        "probabilities": probabilities,
    }
