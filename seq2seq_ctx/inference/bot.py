"""The Python interface to a trained model or an export."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import check_preset, reply_signature
from seq2seq_ctx.corpora.dialogue import Found, act_names, speakers_of
from seq2seq_ctx.corpora.records import read_messages
from seq2seq_ctx.decoding.adjustments import NEVER
from seq2seq_ctx.errors import ConfigError, UserError
from seq2seq_ctx.inference.batches import MAX_REPLY_BYTES, Columns, Load, in_batches
from seq2seq_ctx.inference.exported import call
from seq2seq_ctx.inference.trained import Trained

Message = Mapping[str, Any]  # such as {"role": "user", "content": "Hi."}
Turns = str | Message | Sequence[str | Message]


class Alternative(NamedTuple):
    text: str
    score: float


@dataclasses.dataclass(frozen=True)
class Reply:
    text: str
    score: float  # log-probability; for an FAQ, its confidence in the best answer, from 0 to 1
    act: str
    nbest: tuple[Alternative, ...] = dataclasses.field(repr=False)  # all found, best first
    answered: bool = True  # False where an FAQ declined, and the text is no approved answer


@dataclasses.dataclass(frozen=True)
class Tag:
    act: str
    probability: float
    probabilities: dict[str, float] = dataclasses.field(repr=False)


class Attention(NamedTuple):
    prompt_tokens: list[str]
    reply_tokens: list[str]
    weights: list[list[float]]  # a row for each reply token


class Functions(Protocol):
    names: tuple[str, ...]
    labels: tuple[str, ...]
    load: Load
    declines: bool

    def __getitem__(self, signature: str) -> Any: ...

    def trained(self) -> Trained: ...


class Bot:
    """Keeps no state: each call takes the conversation so far, oldest turn first."""

    def __init__(self, functions: Functions, decoding: str = "default") -> None:
        self._functions, self._decoding = functions, check_preset(decoding)

    @property
    def acts(self) -> tuple[str, ...]:
        """The labels that `tag` gives. tf-seq2seq's models have none."""
        return self._functions.labels

    @property
    def declines(self) -> bool:
        """Whether this is an FAQ, whose replies may be marked as not answered."""
        return self._functions.declines

    @property
    def model(self) -> keras.Model:
        """The reply model. On TensorFlow, a change to its weights changes this bot's replies."""
        return self._functions.trained().generator.model

    @property
    def classifier(self) -> keras.Model:
        """The act classifier."""
        self._require("tag")
        return self._functions.trained().contexts.tagger.model

    def reply(
        self, turns: Turns, decoding: str | None = None, seed: int = 0, act: str | None = None
    ) -> Reply:
        """`decoding` is "default", "greedy", "paper_beam" or "sample", which alone uses `seed`.

        `act` asks a model with steering for a "question", an "opinion" or any other of its labels.
        """
        return self.reply_batch([turns], decoding, seed, act)[0]

    def reply_batch(
        self,
        dialogues: Iterable[Turns],
        decoding: str | None = None,
        seed: int = 0,
        act: str | None = None,
    ) -> list[Reply]:
        name = check_preset(decoding or self._decoding)
        name = "default" if self.declines else name  # there is one way to choose an answer
        inputs: dict[str, list[Any]] = {"dialogue": [_joined(turns) for turns in _many(dialogues)]}
        if name == "sample":
            inputs["seed"] = [_checked_seed(seed)] * len(inputs["dialogue"])
        if act:
            inputs["act"] = [self._checked_act(act)] * len(inputs["dialogue"])
        return list(map(_reply, self._run(reply_signature(name, bool(act)), **inputs)))

    def score(self, turns: Turns, reply: str | Message) -> float:
        """The log-probability of `reply`, in nats."""
        return self.score_batch([turns], [reply])[0]

    def score_batch(
        self, dialogues: Iterable[Turns], replies: Iterable[str | Message]
    ) -> list[float]:
        """`score` for each pair of a dialogue and its reply."""
        pairs = list(zip(_many(dialogues), _many(replies), strict=True))
        dialogue, reply = [_joined(turns) for turns, _ in pairs], [_utf8(text) for _, text in pairs]
        longest = max(map(len, reply), default=0)
        if self._functions.load.pretrained and longest > MAX_REPLY_BYTES:
            raise UserError(f"A reply has {longest:,} bytes; the limit is {MAX_REPLY_BYTES:,}.")
        return [row["score"] for row in self._run("score", reply=reply, dialogue=dialogue)]

    def rank(self, turns: Turns, candidates: Iterable[str | Message]) -> list[float]:
        """The ranker's score of each candidate as the next turn. The highest fits best."""
        reply = [_utf8(each) for each in _many(candidates)]
        rows = self._run("rank", reply=reply, dialogue=[_joined(turns)] * len(reply))
        return [row["score"] for row in rows]

    def tag(self, texts: str | Message | Iterable[str | Message]) -> list[Tag]:
        """The dialogue act of each text."""
        return [self._tag(**row) for row in self._run("tag", text=_texts(texts))]

    def context_vectors(self, texts: str | Message | Iterable[str | Message]) -> np.ndarray:
        """[texts, 512]: the classifier's hidden layer, and then any further context encoder's.

        A reply's context is the mean of these over the window's turns.
        """
        return np.array(
            [row["context"] for row in self._run("context", text=_texts(texts))], "float32"
        )

    def tag_conversation(self, turns: Turns, speakers: Sequence[str] | None = None) -> list[Tag]:
        """The act of each turn, given those before it. By default two speakers take turns."""
        return self.tag_conversations([turns], None if speakers is None else [speakers])[0]

    def tag_conversations(
        self,
        conversations: Iterable[Turns],
        speakers: Sequence[Sequence[str]] | None = None,
    ) -> list[list[Tag]]:
        found = [_read(each) for each in _many(conversations)]
        if speakers is None:
            speakers = [speakers_of(each.turns, each.speakers) for each in found]
        # A blank line is no turn, so each is given a name that is not blank.
        dialogue = [
            b"\n".join(
                b"%d\t%s" % (list(names).index(name), _joined(turn))
                for name, turn in zip(names, each.turns, strict=True)
            )
            for each, names in zip(found, speakers, strict=True)
        ]
        rows = self._run("tag_turns", dialogue=dialogue)
        return [
            [self._tag(**{key: row[key][place] for key in row}) for place in range(len(each.turns))]
            for each, row in zip(found, rows, strict=True)
        ]

    def attention(self, turns: Turns, reply: str | Message) -> Attention:
        """Where the model looks in the prompt as it writes each token of `reply`."""
        (row,) = self._run("attention", dialogue=[_joined(turns)], reply=[_utf8(reply)])
        return Attention(
            [token.decode() for token in row["prompt_tokens"]],
            [token.decode() for token in row["reply_tokens"]],
            row["weights"],
        )

    def batches(self, conversations: Iterable[Turns]) -> tf.data.Dataset:
        """For `model.fit` and `model.evaluate`: every turn as the reply to those before it."""
        from seq2seq_ctx.inference.fitting import reply_batches

        turns = [_read(each).turns for each in _many(conversations)]
        return reply_batches(self._functions.trained(), turns)

    def act_batches(self, texts: Iterable[str], acts: Iterable[str]) -> tf.data.Dataset:
        """For `classifier.fit`: utterances, and their acts as one-hot rows."""
        from seq2seq_ctx.inference.fitting import act_batches

        self._require("tag")
        return act_batches(self._functions.trained(), list(_many(texts)), list(_many(acts)))

    def _require(self, signature: str) -> None:
        if signature == "context" and self.acts and signature not in self._functions.names:
            raise ConfigError("This export is older than context_vectors. Export the model again.")
        if signature == "rank" and signature not in self._functions.names:
            raise ConfigError(
                "This model has no ranker. Train one with ranker.enabled, as "
                "example_configs/chat.yml does."
            )
        if signature not in self._functions.names:
            raise ConfigError(f"This kind of model has no {signature}.")

    def _tag(self, act: bytes, probability: float, probabilities: list[float]) -> Tag:
        by_label = dict(zip(self._functions.labels, probabilities, strict=True))
        return Tag(act.decode(), probability, by_label)

    def _checked_act(self, act: str) -> bytes:
        if "steer" not in self._functions.names:
            raise ConfigError(
                "This model cannot be asked for an act. Train one with steering.enabled, as "
                "example_configs/chat.yml does."
            )
        if act not in (names := act_names(self._functions.labels)):
            raise ConfigError(f"There is no act called {act!r}. Choose from {', '.join(names)}.")
        return act.encode()

    def _run(self, signature: str, **inputs: list[Any]) -> list[dict[str, Any]]:
        self._require(signature)
        function = self._functions[signature]

        def run(columns: Columns) -> Columns:
            return {name: array.tolist() for name, array in call(function, columns).items()}

        return in_batches(run, signature, inputs, self._functions.load.capacity(signature))


def _many(items: Iterable[Any]) -> Iterable[Any]:
    if isinstance(items, str | Mapping):
        raise TypeError(f"Expected a list, but got {items!r:.60}.")
    return items


def _read(turns: Turns) -> Found:
    """A lone string or message is one turn. Messages are read as in a file for training."""
    if isinstance(turns, Mapping):
        return read_messages(dict(turns))
    listed: list[Any] = [turns] if isinstance(turns, str) else list(turns)
    for turn in listed:
        if not isinstance(turn, str | Mapping):
            raise TypeError(f"A turn must be a string or a message, but one is {turn!r:.60}.")
    if all(isinstance(turn, str) for turn in listed):
        return Found("", listed)
    return read_messages([turn if isinstance(turn, str) else dict(turn) for turn in listed])


def _utf8(turn: str | Message) -> bytes:
    return " ".join(_read([turn]).turns).encode(errors="replace")


def _texts(texts: str | Message | Iterable[str | Message]) -> list[bytes]:
    return [_utf8(each) for each in ([texts] if isinstance(texts, str | Mapping) else texts)]


def _joined(turns: Turns) -> bytes:
    """A line break inside a turn must not start another turn."""
    lines = (turn.replace("\n", " ") for turn in _read(turns).unanswered)
    return "\n".join(lines).encode(errors="replace")


def _checked_seed(seed: int) -> int:
    if not -(2**63) <= operator.index(seed) < 2**63:
        raise ConfigError(f"The seed is {seed}, but must fit in 64 bits.")
    return seed


def _reply(row: dict[str, Any]) -> Reply:
    pairs = zip(row["replies"], row["scores"], strict=True)
    nbest = tuple(Alternative(text.decode(), score) for text, score in pairs if score > NEVER / 2)
    text, act = row["reply"].decode(), row["act"].decode()
    return Reply(text, row["score"], act, nbest, row.get("answered", True))
