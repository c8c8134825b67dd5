"""What training would make of a corpus, in a few lines, before hours are spent on it."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.examples import UNKNOWN
from seq2seq_ctx.storage import pretrained
from seq2seq_ctx.storage.folder import DECODER
from seq2seq_ctx.storage.models import reply_vocabulary
from seq2seq_ctx.text.bytepairs import BytePairVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.training.generating import learn_words

_SAMPLE = 20_000  # conversations, for lengths and coverage
_EXAMPLES = 3


def describe(config: Config) -> Iterator[str]:
    params, splits = config.params, corpus.load_dialogues(config, report=False)
    size, turns = (sum(getattr(s, name) for s in splits.values()) for name in ("size", "turns"))
    yield f"Conversations: {size:,}, with {turns:,} turns and {turns - size:,} replies to learn"
    yield "Splits: " + ", ".join(f"{name} {split.size:,}" for name, split in splits.items())
    if config.dialogues:
        dropped = splits["train"].dropped
        yield "Dropped:" + ("".join(f"\n  {line}" for line in dropped) or " nothing")

    vocabulary = _vocabulary(config, splits["train"])
    train, dev = (_tokens(splits[name], vocabulary, _SAMPLE) for name in ("train", "dev"))
    lengths = train.values.row_lengths().numpy()
    yield f"Turns in a conversation: {_spread(train.row_lengths().numpy())}"
    yield f"Tokens in a turn: {_spread(lengths)}"
    for key, limit in (("source", params.source_max_len), ("target", params.target_max_len)):
        yield f"  cut by {key}.max_seq_len, {limit}: {np.mean(lengths >= limit):.1%}"
    covered = [np.mean(vocabulary.encode(each.values).values != UNKNOWN) for each in (train, dev)]
    yield (
        f"Vocabulary: {len(vocabulary.words):,} {'pieces' if vocabulary.has_pieces else 'words'}, "
        f"which cover {covered[0]:.1%} of train tokens and {covered[1]:.1%} of dev tokens"
    )

    yield "Examples, as the model sees them:"
    for conversation in _tokens(splits["train"], vocabulary, _EXAMPLES)[:_EXAMPLES]:
        known = vocabulary.encode(conversation).values != UNKNOWN
        seen = conversation.with_values(
            tf.where(known, vocabulary.key(conversation.values), "<unk>")
        )
        *earlier, source, reply = seen[: params.window + 1].to_list()
        rows = [("context", turn[: params.source_max_len]) for turn in earlier]
        rows += [
            ("prompt", source[-params.source_max_len :]),
            ("reply", reply[: params.target_max_len]),
        ]
        yield "".join(f"\n  {role:>7}: {b' '.join(turn).decode()}" for role, turn in rows)


def _vocabulary(config: Config, train: Dialogues) -> Vocabulary:
    if not config.params.pretrained:
        return reply_vocabulary(config.params, learn_words(config.params, train))
    with pretrained.opened(pretrained.find_all(config)[DECODER]) as published:
        return BytePairVocabulary(published.tokenizer)


def _tokens(split: Dialogues, vocabulary: Vocabulary, count: int) -> tf.RaggedTensor:
    """[conversations, turns, tokens] of a sample."""
    sample = split.sample(count)
    return sample.with_values(vocabulary.tokens(sample.values))


def _spread(values: np.ndarray) -> str:
    median, high = np.percentile(values, [50, 95])
    return f"median {median:.0f}, 95th percentile {high:.0f}, most {values.max():,}"
