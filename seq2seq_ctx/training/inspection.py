"""What training would make of a corpus, in a few lines, before hours are spent on it."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.schema import FAQ, Config, ModelConfig
from seq2seq_ctx.corpora.dialogue import SPLITS
from seq2seq_ctx.corpora.faq import read_faq
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import reply_places
from seq2seq_ctx.examples import UNKNOWN
from seq2seq_ctx.storage import pretrained
from seq2seq_ctx.storage.folder import DECODER
from seq2seq_ctx.storage.models import reply_vocabulary
from seq2seq_ctx.text.bytepairs import BytePairVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.training import tailoring

_EXAMPLES = 3


def describe(config: Config) -> Iterator[str]:
    if config.model == FAQ and config.dialogues:
        known = read_faq(config.dialogues, corpus.read_options(config))
        yield f"Questions: {len(known):,}, with {len(set(known.values())):,} answers, all learned"
        for question, answer in list(known.items())[:_EXAMPLES]:
            yield f"\n  question: {question}\n    answer: {answer}"
        return
    splits = corpus.load_dialogues(config, report=False)
    train, facts = splits["train"], splits["train"].facts
    if train.in_full:
        del splits["dev"]
    size, turns = (sum(getattr(s, name) for s in splits.values()) for name in ("size", "turns"))
    replies = sum(facts[name]["replies"] for name in splits) if facts else turns - size
    yield f"Conversations: {size:,}, with {turns:,} turns and {replies:,} replies to learn"
    sizes = (f"{name} {splits[name].size if name in splits else 0:,}" for name in SPLITS)
    yield f"Splits: {', '.join(sizes)}" + (" (too few to hold any out)" if train.in_full else "")
    vocabulary = _vocabulary(config, train)
    if config.dialogues:
        yield from _speakers(facts["speakers"], facts["speaker_count"])
        yield "Dropped:" + ("".join(f"\n  {line}" for line in facts["dropped"]) or " nothing")
        if facts["private"]:
            yield corpus.private_report(facts["private"], config.keep_private)
        config = tailoring.fitted(config, train, vocabulary)

    params, numbers = config.params, train.sample(tailoring.SAMPLE)
    tokens = _tokens(train, numbers, vocabulary)
    places, owners = (x.numpy() for x in reply_places(tokens, train.learned(numbers)))
    lengths = tokens.values.row_lengths().numpy()
    yield f"Turns in a conversation: {_spread(tokens.row_lengths().numpy())}"
    yield f"Tokens in a turn: {_spread(lengths)}"
    for key, limit, read in (
        ("source", params.source_max_len, lengths[places - 1]),
        ("target", params.target_max_len, lengths[places]),
    ):
        yield f"  cut by {key}.max_seq_len, {limit}: {np.mean(read >= limit):.1%}"
    sampled = {"train": tokens}
    if "dev" in splits:
        sampled["dev"] = _tokens(splits["dev"], splits["dev"].sample(tailoring.SAMPLE), vocabulary)
    covered = (
        f"{np.mean(vocabulary.encode(each.values).values != UNKNOWN):.1%} of {name} tokens"
        for name, each in sampled.items()
    )
    yield (
        f"Vocabulary: {len(vocabulary.words):,} {'pieces' if vocabulary.has_pieces else 'words'}, "
        f"which cover {' and '.join(covered)}"
    )

    yield "Examples, as the model sees them:"
    for owner in np.linspace(0, owners[-1], min(_EXAMPLES, owners[-1] + 1), dtype=int):
        start = int(tokens.row_starts()[owner])
        ends = places[owners == owner]
        end = max(ends[0], *ends[ends <= start + params.window])
        yield _example(tokens.values[max(start, end - params.window) : end + 1], vocabulary, params)


def _speakers(listed: Sequence[tuple[str, int, int]], count: int) -> Iterator[str]:
    yield "Speakers:"
    for name, turns, learned in listed:
        side = f"learned, from {learned:,} replies" if learned else "context only"
        yield f"  {name}: {turns:,} turns, {side}"
    if count > len(listed):
        yield f"  and {count - len(listed):,} more"


def _example(turns: tf.RaggedTensor, vocabulary: Vocabulary, params: ModelConfig) -> str:
    *earlier, source, reply = vocabulary.encode(turns).to_list()
    rows = [("context", turn[: params.source_max_len]) for turn in earlier]
    rows += [
        ("prompt", source[-params.source_max_len :]),
        ("reply", reply[: params.target_max_len]),
    ]
    spelled = (b"".join(vocabulary.surfaces[token] for token in turn) for _, turn in rows)
    return "".join(
        f"\n  {role:>7}: {text.decode(errors='replace').strip()}"
        for (role, _), text in zip(rows, spelled, strict=True)
    )


def _vocabulary(config: Config, train: Dialogues) -> Vocabulary:
    if not config.params.pretrained:
        return reply_vocabulary(config.params, tailoring.learn_words(config, train))
    with pretrained.opened(pretrained.find_all(config)[DECODER]) as published:
        return BytePairVocabulary(published.tokenizer)


def _tokens(split: Dialogues, numbers: tf.Tensor, vocabulary: Vocabulary) -> tf.RaggedTensor:
    """[conversations, turns, tokens]"""
    sample = split.take(numbers)
    return sample.with_values(vocabulary.tokens(sample.values))


def _spread(values: np.ndarray) -> str:
    median, high = np.percentile(values, [50, 95])
    return f"median {median:.0f}, 95th percentile {high:.0f}, most {values.max():,}"
