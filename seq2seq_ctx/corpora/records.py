"""From records to messages: the rows of a table, and the values of JSON, YAML or Parquet."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from seq2seq_ctx.corpora import apps, columns, sides
from seq2seq_ctx.corpora.apps import Record
from seq2seq_ctx.corpora.assembler import assemble
from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.messages import LOG, Message, ReadOptions
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.corpora.times import number
from seq2seq_ctx.errors import DataError

MAX_PAIRS = 100_000  # that one record's lists of questions and answers may make

_ALTERNATIVES = ("patterns", "questions", "responses", "answers")  # and not turns, if listed
_TOOL_CALLS = {"tool_calls", "function_call"}
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


class TableRow(NamedTuple):
    """Unlike a dict, it may have a name twice."""

    names: tuple[str, ...]
    values: Sequence[Any]


def read_messages(value: Any) -> Found:
    """One conversation from Python: a message, a list of them, or a record as a file holds it."""
    place, options = "The conversation", ReadOptions(purpose="tag")
    messages = list(Records(options).read([(place, value)]))
    if len({message.conversation for message in messages}) > 1:
        raise DataError(f"{place} holds several conversations.")
    # The caller's order holds. A system prompt may come anywhere, so a bot must be "SYSTEM".
    messages = [each for each in messages if each.speaker != "system"]
    messages = [each._replace(position=None, time="", reply_to=None, id="") for each in messages]
    return next(assemble(messages, options, Dropped()), Found(place, []))


class Records:
    """Reads the records of one file."""

    def __init__(self, options: ReadOptions, table: bool = False) -> None:
        self._options, self._runs = options, itertools.count()
        self._rows_are_a_chat = options.purpose == "train" or not table
        self._unseen = {role: name for role, name in columns.named(options.columns).items() if name}

    def read(self, values: Iterable[tuple[str, Any]]) -> Iterator[Message]:
        place = ""
        for place, value in values:
            try:
                yield from self._value(place, value, None, "")
            except DataError as error:
                raise type(error)(f"{place}: {error}") from None
            except RecursionError:
                raise DataError(f"{place}: it is nested too deeply.") from None
        for role, name in self._unseen.items() if place else ():
            raise DataError(f"{place}: --columns has {role}={name}, but nothing is called so.")

    def _value(self, place: str, value: Any, run: int | None, family: str) -> Iterator[Message]:
        """`run` is the conversation whose list this value is in, if it is in one."""
        if isinstance(value, list):
            run = next(self._runs)
            for item in value:
                yield from self._value(place, item, run, family)
        elif isinstance(value, dict | TableRow):
            yield from self._record(place, value, run, family)
        elif run is None:
            raise columns.UnclearColumns(f"expected a conversation, but found {value!r:.60}.")
        else:
            yield Message(place, run, _text(value), family=family)

    def _record(
        self, place: str, record: Record | TableRow, run: int | None, family: str
    ) -> Iterator[Message]:
        if isinstance(record, dict) and (form := apps.common_form(record)):
            yield _of_app(place, form, run)
            return
        if isinstance(record, dict):
            record = apps.chatgpt_conversation(record) or record
            if any(map(record.get, _TOOL_CALLS)) and not record.get("content"):
                yield Message(place, LOG if run is None else run, "", notice="tool calls")
                return
            record = TableRow(tuple(map(str, record)), list(record.values()))
        names, values = record
        labelled = self._options.purpose == "label"
        roles = columns.roles_of(names, values, self._options.columns, labelled)
        fields = {role: values[at] for role, at in roles.items()}
        for role, name in list(self._unseen.items()):
            if role in roles and columns.key(names[roles[role]]) == columns.key(name):
                del self._unseen[role]

        named = _plain(fields.get("conversation"))
        if "turns" in fields:
            if not isinstance(fields["turns"], list):
                raise DataError(f"expected a list of turns, but found {fields['turns']!r:.60}.")
            yield from self._value(place, fields["turns"], None, named)
            return
        keyed = dict(zip(map(columns.key, names), values, strict=True))
        if run is None and "conversation" in fields and not named:
            raise DataError("the conversation id is blank.")
        conversation = self._conversation(fields, keyed) if run is None else run
        message = _message(place, conversation, fields)
        message = message._replace(family=family if run is not None else named)
        if "reply" not in fields:
            yield _spoken(message, fields)
            return
        listed = {role: columns.key(names[roles[role]]) for role in ("prompt", "reply")}
        for nth, (prompt, reply) in enumerate(_pairs(fields, listed)):
            earlier = [fields.get("history") if isinstance(fields.get("history"), list) else []]
            if listed["prompt"] == "context":  # context/0 comes just before it
                older = (keyed.get(f"context{n}") for n in reversed(range(len(keyed))))
                earlier += filter(None, older)
            if nth or (isinstance(conversation, str) and any([*earlier, isinstance(prompt, list)])):
                message = message._replace(conversation=next(self._runs))  # it is whole in itself
            yield from self._exchange(message, [*earlier, prompt], reply)

    def _conversation(self, fields: Record, keyed: Record) -> int | str:
        if "conversation" in fields:
            return _plain(fields["conversation"])
        if "reply" in fields:
            numbered = "position" in fields and _plain(fields.get("id"))
            return numbered or next(self._runs)
        if "reply_to" in fields:
            return LOG
        chat = self._rows_are_a_chat and fields.keys() & {"speaker", "inbound", "learn"}
        if chat and keyed.keys() & columns.SCENE:
            return "\n".join(_plain(keyed.get(part)) for part in columns.SCENE)
        return LOG if chat else _plain(fields.get("id")) or next(self._runs)

    def _exchange(self, like: Message, before: list[Any], reply: Any) -> Iterator[Message]:
        """The turns `before` a reply take turns backwards from it, and are only its context."""
        like = like._replace(id="", reply_to=None)
        asked, answered = (
            [
                like._replace(
                    text=x.text, speaker=x.speaker, notice=x.notice, weightless=x.weightless
                )
                for x in self._value(like.place, value, None, "")
            ]
            for value in (before, [reply])
        )
        for back, turn in zip(range(len(asked), 0, -1), asked, strict=True):
            speaker = turn.speaker or (sides.ASKER if back % 2 else sides.BOT)
            yield turn._replace(speaker=speaker, learn=False)
        for turn in answered:
            speaker = turn.speaker or sides.BOT
            yield turn._replace(
                speaker=speaker, answer=True, weightless=like.weightless or turn.weightless
            )


def _pairs(fields: Record, names: dict[str, str]) -> Iterator[tuple[Any, Any]]:
    """Each wording of a prompt with each of its replies."""
    prompts, replies = (
        fields[role]
        if names[role] in _ALTERNATIVES and isinstance(fields[role], list)
        else [fields[role]]
        for role in ("prompt", "reply")
    )
    if len(prompts) * len(replies) > MAX_PAIRS:
        raise DataError(f"its questions and answers make over {MAX_PAIRS:,} pairs, the limit.")
    if more := _text(fields.get("input")):
        prompts = [f"{_text(prompt)} {more}" for prompt in prompts]
    return itertools.product(prompts, replies)


def _message(place: str, conversation: int | str, fields: Record) -> Message:
    """All but who says what."""
    date, time = _plain(fields.get("date")), _plain(fields.get("time"))
    return Message(
        place,
        conversation,
        "",
        position=number(_plain(fields.get("position"))),
        time=f"{date} {time}" if date and re.match(r"\d\d?:", time) else time or date,
        id=_plain(fields.get("id")),
        reply_to=_plain(fields["reply_to"]) if "reply_to" in fields else None,
        weightless=number(_plain(fields.get("weight"))) == 0,
        label=_plain(fields.get("label")),
    )


def _spoken(message: Message, fields: Record) -> Message:
    inbound, learn = (_FLAGS.get(_plain(fields.get(x)).lower()) for x in ("inbound", "learn"))
    learn = learn if inbound is None else not inbound
    speaker, text = _name(fields.get("speaker")), _text(fields["text"])
    if learn is None and "side" in fields:
        learn = sides.is_bot(_plain(fields["side"]))
    if "speaker" not in fields and inbound is not None:
        speaker = sides.ASKER if inbound else sides.BOT
    notice = apps.NOTICES if not text and isinstance(fields["text"], list) else ""
    return message._replace(text=text, speaker=speaker, learn=learn, notice=notice)


def _of_app(place: str, form: Record, run: int | None) -> Message:
    """A chat, in which a message may quote an earlier one, or a thread leave the rest."""
    text = _text(form["text"])
    return Message(
        place,
        _plain(form.get("thread")) or (LOG if run is None else run),
        text,
        _name(form["speaker"]),
        time=_plain(form["time"]),
        id=_plain(form.get("id")),
        reply_to=_plain(form.get("quoted")) or None,
        notice="" if text else apps.NOTICES,
    )


def _plain(value: Any) -> str:
    """A spreadsheet writes 2 as 2.0 in a column that has blanks."""
    text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _name(value: Any) -> str:
    if isinstance(value, dict):
        value = next(filter(None, map(value.get, ("role", "name", "username", "id"))), "")
    return _plain(value)


def _text(value: Any) -> str:
    """A message may be in parts, of which some are pictures or tool calls."""
    if isinstance(value, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in value)
        return " ".join(filter(None, map(_text, parts)))
    if not isinstance(value, str | int | float | None):
        raise DataError(f"a turn must be text, but one is {value!r:.60}.")
    text = "" if value is None else str(value).strip()
    if re.search("[\ud800-\udfff\0]", text):
        raise DataError("a turn holds a zero byte or half of a surrogate pair.")
    return text
