"""Conversations in JSON and JSON Lines: turns, messages, ShareGPT's and ConvoKit's."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

MAX_DOCUMENT = 1 << 30  # characters in a .json file, which is read whole

_LISTS = ("turns", "messages", "conversations")
_TEXT_KEYS = ("content", "value", "text")
_NOT_SPOKEN = ("system", "developer", "tool", "function", "function_call", "observation")
_SPACE, _SEPARATOR = re.compile(r"\s*"), re.compile(r"\s*,?\s*")
_DECODER = json.JSONDecoder()


class _Utterance(NamedTuple):
    place: str
    text: str
    conversation: str
    parent: str | None


def read_json_lines(lines: Iterable[str], name: str, dropped: Dropped) -> Iterator[Found]:
    values = (pair for n, line in enumerate(lines, start=1) for pair in _values(line, name, n))
    return _conversations(values, dropped)


def read_json(lines: Iterable[str], name: str, dropped: Dropped) -> Iterator[Found]:
    """The file holds a list of conversations, or one, or one after another."""
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > MAX_DOCUMENT:
            raise DataError(f"{name} is over {MAX_DOCUMENT:,} characters. Save it as JSON Lines.")
    text = "\n".join(kept)
    # A list of messages is one conversation, not many.
    listed = re.match(r'\s*\[(?=\s*[{\[\]])(?!\s*\{\s*"(?:role|content|from|value)")', text)
    return _conversations(_values(text, name, 1, listed.end() if listed else 0), dropped)


def read_messages(value: Any) -> Found:
    """One conversation from Python: a message, a list of them, or a record as a file holds it."""
    place, dropped = "The conversation", Dropped()
    if isinstance(value, dict) and set(_keyed(value)) & set(_TEXT_KEYS):
        value = [value]
    (found,) = _conversations([(place, value)], dropped)
    return found


def _values(text: str, name: str, first_line: int, start: int = 0) -> Iterator[tuple[str, Any]]:
    """Yields the place and value of each item; from `start` on they are inside a list."""
    line, counted, inside = first_line, 0, start > 0
    while True:
        start = (_SEPARATOR if inside else _SPACE).match(text, start).end()  # type: ignore[union-attr]
        if inside and text.startswith("]", start):
            start, inside = start + 1, False
            continue
        if start == len(text) and not inside:
            return
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, start = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise DataError(f"{name}, line {line}: invalid JSON: {error.msg}.") from error
        except RecursionError:
            raise DataError(f"{name}, line {line}: the JSON is nested too deeply.") from None
        except ValueError as error:
            raise DataError(f"{name}, line {line}: invalid JSON: {error}") from error
        yield f"{name}, line {line}", value


def _conversations(values: Iterable[tuple[str, Any]], dropped: Dropped) -> Iterator[Found]:
    utterances: dict[str, _Utterance] = {}
    for place, value in values:
        record = _keyed(value) if isinstance(value, dict) else {"turns": value}
        lists = [key for key in _LISTS if record.get(key) is not None]
        if len(lists) > 1:
            raise DataError(f"{place}: both {lists[0]} and {lists[1]} could be the conversation.")
        if lists:
            yield _conversation(record[lists[0]], place, dropped)
        elif "prompt" in record and (names := {"reply", "response", "completion"} & set(record)):
            turns = [_text(record[name], place, dropped) for name in ("prompt", min(names))]
            yield Found(place, turns, answered=True)
        elif (
            "text" in record
            and (thread := record.get("conversation_id", record.get("root"))) is not None
        ):
            if (key := str(record.get("id", (place, len(utterances))))) in utterances:
                raise DataError(f"{place}: the utterance id {key} is used twice.")
            parent = record.get("reply_to")
            text = _text(record["text"], place, dropped)
            utterances[key] = _Utterance(
                place, text, str(thread), None if parent is None else str(parent)
            )
        else:
            raise DataError(
                f"{place}: expected turns, messages, conversations or a ConvoKit utterance, "
                f"but the keys are {', '.join(record):.100}."
            )
    yield from _threads(utterances)


def _keyed(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower().replace("-", "_"): value for key, value in record.items()}


def _conversation(items: Any, place: str, dropped: Dropped) -> Found:
    if not isinstance(items, list):
        raise DataError(f"{place}: expected a list of turns, but found {items!r:.60}.")
    turns, speakers = [], []
    for item in items:
        message = _keyed(item) if isinstance(item, dict) else {"content": item}
        role = str(message.get("role", message.get("from", message.get("speaker", "")))).lower()
        keys = [key for key in _TEXT_KEYS if key in message]
        if role in _NOT_SPOKEN or (message.get("tool_calls") and not message.get("content")):
            dropped.add("system and tool messages", place)
        elif not keys:
            raise DataError(f"{place}: a message has no content, value or text.")
        else:
            turns.append(_text(message[keys[0]], place, dropped))
            speakers.append(role)
    return Found(place, turns, speakers=speakers if all(speakers) else [])


def _text(value: Any, place: str, dropped: Dropped) -> str:
    if isinstance(value, list) and all(isinstance(part, dict) for part in value):
        for part in value:
            if "text" not in part:
                dropped.add("parts of messages that are not text", place)
        value = " ".join(str(part["text"]) for part in value if "text" in part)
    if not isinstance(value, str | None):
        raise DataError(f"{place}: a turn must be text, but one is {value!r:.60}.")
    if value and re.search("[\ud800-\udfff\0]", value):
        raise DataError(f"{place}: a turn holds a zero byte or half of a surrogate pair.")
    return value or ""


def _threads(utterances: dict[str, _Utterance]) -> Iterator[Found]:
    """Follows who replied to what. A second reply to one utterance starts a conversation there."""
    threaded = {each.conversation for each in utterances.values() if each.parent}
    replies: dict[str | None, list[str]] = {}
    latest: dict[str, str] = {}
    for key, each in utterances.items():
        parent = each.parent if each.conversation in threaded else latest.get(each.conversation)
        replies.setdefault(parent if parent in utterances else None, []).append(key)
        latest[each.conversation] = key
    pending = [[key] for key in reversed(replies.pop(None, []))]
    while pending:
        chain = pending.pop()
        while following := replies.pop(chain[-1], None):
            pending += [[chain[-1], other] for other in following[1:]]
            chain.append(following[0])
        yield Found(utterances[chain[0]].place, [utterances[key].text for key in chain])
    for keys in replies.values():
        raise DataError(f"{utterances[keys[0]].place}: utterances reply to each other in a circle.")
