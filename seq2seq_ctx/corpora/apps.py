"""What is peculiar to each chat app's JSON export. Each gives its messages the common fields."""

import contextlib
import html
import re
from typing import Any

Record = dict[str, Any]

NOTICES = "notices and attachments"

_SLACK_SPEECH = (None, "thread_broadcast", "me_message", "bot_message", "file_share")
_MESSENGER_NOTICE = re.compile(
    r"Reacted .{1,12} to your message\s*|Liked a message|.{1,60} (?:sent an attachment|"
    r"reacted .{1,12} to your message|missed (?:your|a) (?:video )?call)\.?\s*"
)


def common_form(record: Record) -> Record | None:
    """None if it is no app's message. One with no text is a notice."""
    if "sender_name" in record and "timestamp_ms" in record:
        return _messenger(record)
    if "ts" in record and record.get("type") == "message":
        return _slack(record)
    if isinstance(record.get("author"), dict) and {"timestamp", "type"} <= record.keys():
        return _discord(record)
    if record.get("type") in ("message", "service") and {"date", "id", "text"} <= record.keys():
        return _telegram(record)
    return None


def _messenger(record: Record) -> Record:
    """Facebook and Instagram write each byte of UTF-8 as a character."""
    name, text = (str(record.get(field) or "") for field in ("sender_name", "content"))
    with contextlib.suppress(UnicodeError):
        name, text = (each.encode("latin-1").decode() for each in (name, text))
    spoken = record.get("type", "Generic") in ("Generic", "Share") and "call_duration" not in record
    text = text if spoken and not _MESSENGER_NOTICE.fullmatch(text) else ""
    return {"speaker": name, "text": text, "time": record["timestamp_ms"]}


def _slack(record: Record) -> Record:
    text = str(record.get("text") or "") if record.get("subtype") in _SLACK_SPEECH else ""
    text = re.sub(r"<(?:mailto:|tel:)[^<>|]*\|([^<>]*)>", r"\1", text)
    text = re.sub(r"<(#)[^<>|]*\|([^<>]*)>|<([^<>|]*)(?:\|[^<>]*)?>", r"\1\2\3", text)
    form = {"speaker": record.get("user", record.get("username")), "text": html.unescape(text)}
    return form | {"time": record["ts"], "thread": record.get("thread_ts")}


def _discord(record: Record) -> Record:
    text = record.get("content") if record["type"] in ("Default", "Reply", "0", "19") else ""
    form = {"speaker": record["author"], "text": text, "time": record["timestamp"]}
    reference = record.get("reference")
    parent = reference.get("messageId") if text and isinstance(reference, dict) else None
    return form | {"id": record.get("id"), "quoted": parent}


def _telegram(record: Record) -> Record:
    text = record["text"] if record["type"] == "message" else ""
    if isinstance(text, list):  # of plain and styled pieces
        text = "".join(str(x.get("text", "") if isinstance(x, dict) else x) for x in text)
    form = {"speaker": record.get("from") or record.get("from_id"), "text": text}
    form |= {"time": record.get("date_unixtime", record["date"]), "id": record["id"]}
    return form | {"quoted": record.get("reply_to_message_id")}


def chatgpt_conversation(record: Record) -> Record | None:
    """Its export holds every edit and retry. This is the branch that the user ended on."""
    nodes, at, turns = record.get("mapping"), record.get("current_node"), []
    if not isinstance(nodes, dict) or not isinstance(at, str):
        return None
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        for _ in nodes:
            message, at = nodes[at]["message"], nodes[at]["parent"]
            if message and message.get("recipient", "all") == "all":
                turns.append(
                    {"role": message["author"], "text": message["content"].get("parts", [])}
                )
            if at is None:
                return {"turns": turns[::-1]}
    return None
