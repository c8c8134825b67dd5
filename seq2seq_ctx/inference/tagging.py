"""Text in, labels out, in the graph."""

import tensorflow as tf

from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.text.history import split_turns
from seq2seq_ctx.text.normalize import tokenize

Outputs = dict[str, tf.Tensor]


def tag(classifier: ActClassifier, text: tf.Tensor) -> Outputs:
    """The most probable act of each of [B] texts, and the [B, acts] probabilities of all."""
    vectors = classifier.vectors(classifier.featurize(tokenize(text)))
    return _outputs(classifier, classifier.logits(vectors))


def tag_turns(classifier: ActClassifier, dialogue: tf.Tensor) -> Outputs:
    """As `tag`, for every turn of [B] dialogues, on a second axis padded with "" and 0.

    A turn may start with its speaker and a tab. Otherwise two speakers take turns.
    """
    texts, first, last = split_turns(dialogue)
    earlier = tf.ragged.range(last - first + 1)
    named = tf.strings.regex_full_match(texts, r"[^\t]*\t.*")
    names = tf.strings.regex_replace(texts, r"\t.*", "")
    speakers = tf.where(named, names, tf.strings.as_string(earlier.values % 2))
    tokens = tokenize(tf.strings.regex_replace(texts, r"^[^\t]*\t", ""))
    logits = classifier.logits_in_conversation(
        classifier.turn_vectors(tokens), earlier.values, tf.unique(speakers).idx
    )
    outputs = _outputs(classifier, logits)
    return {name: earlier.with_values(values).to_tensor() for name, values in outputs.items()}


def _outputs(classifier: ActClassifier, logits: tf.Tensor) -> Outputs:
    probabilities = tf.nn.softmax(logits)
    return {
        "act": tf.gather(classifier.labels, tf.argmax(probabilities, axis=1)),
        "probability": tf.reduce_max(probabilities, axis=1),
        "probabilities": probabilities,
    }
