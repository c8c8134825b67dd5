"""What the models read: the special ids, and batches of examples as named tuples of tensors.

The input pipeline makes these in TensorFlow, and a model reads them on any Keras backend.
Axes: B batch, S source length, T reply length, W words that may be copied, C context size.
"""

from typing import Any, NamedTuple

Tensor = Any  # of TensorFlow or of JAX

END, START, UNKNOWN = range(3)
FIRST_WORD = 3
MARKERS = ("UNK", "SEQUENCE_START", "SEQUENCE_END")  # as tf-seq2seq writes ids 2, 1 and 0
ANY_ACT = -1


class Sequences(NamedTuple):
    """A row of length 0 only fills a batch, and nothing is learned from it."""

    ids: Tensor  # [B, L], padded with END
    lengths: Tensor  # [B]


class WindowWords(NamedTuple):
    """The words that may be copied: recent turns, each closed by END. W is 0 with no copying."""

    words: Sequences  # [B, W]
    capitals: Sequences  # [B, W], 1 where a word was written with a capital


class Prompt(NamedTuple):
    source: Sequences  # [B, S]
    context: Tensor  # [B, C]; C is 0 for a baseline
    window: WindowWords
    act: Tensor  # [B], the label that the reply should have, or ANY_ACT


class ReplyExamples(NamedTuple):
    prompts: Prompt
    replies: Sequences  # [B, T], END included


class Transcripts(NamedTuple):
    """Runs of up to U turns, written out as text/transcripts.py shows, for a pretrained decoder."""

    words: Sequences  # [B, L]
    learned: Tensor  # [B], how many of those are the tokens of a reply
    taught: Tensor  # [B, U], 1 for each turn that is such a reply
    contexts: Tensor  # [B, U, C], each of the turns before that one
    acts: Tensor  # [B, U], the label that each turn should have, or ANY_ACT


class RankExamples(NamedTuple):
    """Sentence vectors, which are zeros for a missing turn."""

    turns: Tensor  # [B, H, width], the one answered last
    replies: Tensor  # [B, width]


class Utterances(NamedTuple):
    """B turns in reading order."""

    words: Sequences
    earlier: Tensor  # [B], how many of the rows before are of the same conversation
    speakers: Tensor  # [B]


class ActExamples(NamedTuple):
    utterances: Utterances
    acts: Tensor  # [B, labels], one-hot; zeros for a row that is only history
