"""Conversations, pairs or labelled texts in a CSV or TSV table."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.lines import MAX_LINE
from seq2seq_ctx.errors import DataError

# What a column may be called. A name after the bar counts only if none before it is there.
COLUMNS = {
    "text": "text utterance message content sentence | line turn",
    "conversation": "conversation_id conv_id dialogue_id dialog_id chat_id thread_id session_id "
    "conversationid | conversation dialogue dialog conv chat thread session | id",
    "position": "turn_id turn_index turn_number utterance_id utterance_idx position | turn",
    "speaker": "speaker | role author sender from",
    "label": "label | act emotion sentiment intent class category tag",
    "prompt": "prompt | question input query source | context",
    "reply": "reply response | answer output completion target",
}
_HEADER_WITHIN = 30  # lines


def read_table(lines: Iterable[str], name: str) -> Iterator[Found]:
    """Rows with one conversation id are one conversation, even if others come between them."""
    conversations: dict[str, list[tuple[str, dict[str, str]]]] = {}
    for place, row in _rows(iter(lines), name):
        if "text" not in row:
            yield Found(place, [row["prompt"], row["reply"]], answered=True)
        elif "conversation" not in row:
            yield _conversation([(place, row)])
        elif not row["conversation"]:
            raise DataError(f"{place}: the conversation id is blank.")
        else:
            conversations.setdefault(row["conversation"], []).append((place, row))
    yield from map(_conversation, conversations.values())


def _conversation(placed: list[tuple[str, dict[str, str]]]) -> Found:
    rows = [row for _, row in placed]
    if all(row.get("position", "").isdecimal() for row in rows):
        rows.sort(key=lambda row: int(row["position"]))
    texts, labels, speakers = (
        [row[role] for row in rows if role in row] for role in ("text", "label", "speaker")
    )
    return Found(placed[0][0], texts, labels, speakers)


def _rows(lines: Iterator[str], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    skipped, delimiter, header = _header(lines, name)
    columns = _roles(header, f"{name}, line {skipped}")
    csv.field_size_limit(MAX_LINE)
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise DataError(
                f"{place}: a cell that starts with a quote must end with one, and have those "
                f"inside it doubled ({error})."
            ) from error
        # Tables that were joined end to end repeat their header.
        if not any(cells) or list(map(_key, cells[: len(header)])) == header:
            continue
        if any(cells[len(header) :]) or len(cells) <= max(columns.values()):
            raise DataError(
                f"{place}: {len(cells)} cells, but the header has {len(header)}. "
                f"A text that holds {delimiter!r} or a line break must be in quotes."
            )
        yield place, {role: cells[column] for role, column in columns.items()}


def _header(lines: Iterator[str], name: str) -> tuple[int, str, list[str]]:
    """Passes over any title. Returns the header's line number, the delimiter and the names."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), start=1):
        delimiter = max("\t,;" if ".tsv" in name.lower() else ",;\t", key=line.count)
        header = [_key(cell) for cell in line.split(delimiter)]
        while header and not header[-1]:
            header.pop()
        if any(set(header) & set(COLUMNS[role].split()) for role in ("text", "prompt")):
            return number, delimiter, header
    raise DataError(
        f"{name}, line 1: no header was found. It must name a text column (with conversation_id "
        "for conversations, or label for labels), or prompt and reply columns."
    )


def _key(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _roles(header: list[str], place: str) -> dict[str, int]:
    """Which column serves as what."""
    columns: dict[str, int] = {}
    for role, names in COLUMNS.items():
        for group in names.split("|"):
            found = [n for n, key in enumerate(header) if key in group.split()]
            found = [column for column in found if column not in columns.values()]
            if len(found) > 1 and role in ("text", "conversation", "label", "prompt", "reply"):
                first, second = (header[column] for column in found[:2])
                raise DataError(f"{place}: both {first} and {second} could be the {role} column.")
            if found:
                columns[role] = found[0]
                break
    if "reply" in columns and "text" in columns and "prompt" in columns:
        raise DataError(f"{place}: there is a text column as well as prompt and reply. Keep one.")
    if "reply" in columns:
        return {"prompt": columns.get("text", columns.get("prompt", 0)), "reply": columns["reply"]}
    if "prompt" in columns:
        columns.setdefault("text", columns.pop("prompt"))
    return columns
