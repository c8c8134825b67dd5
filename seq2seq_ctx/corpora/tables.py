"""The rows of a CSV or TSV table, under the names of its header."""

import contextlib
import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from seq2seq_ctx.corpora import columns
from seq2seq_ctx.corpora.lines import MAX_LINE
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.records import TableRow
from seq2seq_ctx.corpora.times import number
from seq2seq_ctx.errors import DataError

_HEADER_WITHIN = 30  # lines
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_SENTENCE = re.compile(r"[.!?…。！？؟।]\W?$|^(?:\S+ ){3}\S")


class _Header(NamedTuple):
    skipped: int  # lines before the first row
    delimiter: str
    names: tuple[str, ...]


def read_table(
    lines: Iterable[str], name: str, options: ReadOptions
) -> Iterator[tuple[str, TableRow]]:
    text = list(lines)
    csv.field_size_limit(MAX_LINE)
    skipped, delimiter, names = _header(text[:_HEADER_WITHIN], name, options)
    keys, body = list(map(columns.key, names)), text[skipped:]
    # A cell may hold a whole conversation as JSON.
    lists = ("turns", "messages", "conversations") if "[" in "".join(body[:1]) else ()
    try:
        example = [[] if each in lists else "" for each in keys]
        roles = columns.roles_of(names, example, options.columns, options.purpose == "label")
    except DataError as error:
        raise DataError(f"{name}, line {max(skipped, 1)}: {error}") from None
    needed = max(roles[role] for role in roles.keys() & {"text", "prompt", "reply", "turns"})
    # EmpatheticDialogues quotes nothing, spells out its commas and adds cells to some rows.
    bare = "selfeval" in keys and any("_comma_" in line for line in body) and body[0][:1] != '"'
    quoting = csv.QUOTE_NONE if bare or _is_unquoted(body, delimiter) else csv.QUOTE_MINIMAL
    reader = csv.reader(
        (line + "\n" for line in body),
        delimiter=delimiter,
        quoting=quoting,  # type: ignore[arg-type]
        strict=True,
        skipinitialspace=True,
    )
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells: list[Any] = [cell.strip().replace("_comma_", ",") for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise DataError(
                f"{place}: a cell that starts with a quote must end with one, and have those "
                f"inside it doubled ({error})."
            ) from error
        # Tables that were joined end to end repeat their header.
        if not any(cells) or (skipped and _is_repeat(cells, names)):
            continue
        if (any(cells[len(names) :]) and not bare) or len(cells) <= needed:
            raise DataError(
                f"{place}: {len(cells)} cells, but the table has {len(names)} columns. "
                f"A text that holds {delimiter!r} or a line break must be in quotes."
            )
        cells = (cells + [""] * len(names))[: len(names)]
        if "turns" in roles:
            with contextlib.suppress(ValueError, RecursionError):  # and then it is no list
                cells[roles["turns"]] = json.loads(cells[roles["turns"]], parse_float=str)
        yield place, TableRow(names, cells)


def _is_repeat(cells: Sequence[str], names: Sequence[str]) -> bool:
    return all(cell.casefold() == x.casefold() for cell, x in zip(cells, names, strict=False))


def _is_unquoted(lines: Sequence[str], delimiter: str) -> bool:
    """Tab-separated text often quotes nothing, and then a quote is a character like any other."""
    if delimiter != "\t" or len({line.count("\t") for line in lines if line.strip()}) > 1:
        return False
    cells = (cell.strip() for line in lines for cell in line.split("\t"))
    return any(cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in cells)


def _header(lines: Sequence[str], name: str, options: ReadOptions) -> _Header:
    """The line with the most known names. Without one, columns are called 1, 2 and so on."""
    rows = [_split(n, line, name) for n, line in enumerate(lines, start=1)]
    if 2 * sum(row.delimiter == "\t" for row in rows) > len(rows):  # so a title's comma is no cell
        rows = [row for row in rows if row.delimiter == "\t"]
    if not (rows := [row for row in rows if row.names]):
        raise DataError(f"{name}, line 1: no header was found, and no row.")
    given = {columns.key(each) for each in columns.named(options.columns).values() if each}

    def known(row: _Header) -> int:
        keys = set(map(columns.key, row.names))
        return 2 * len(keys & given) + len(keys & columns.KNOWN)

    best, first = max(rows, key=known), next((x for x in rows if len(x.names) > 1), rows[0])
    numbered = first._replace(skipped=0, names=tuple(map(str, range(1, len(first.names) + 1))))
    if given and all(map(str.isdecimal, given)) and not given <= set(first.names):
        return numbered._replace(skipped=best.skipped if known(best) > 3 else 0)
    two_texts = len(first.names) == 2 and number(first.names[0]) is None and not known(first)
    is_speech = any(map(_SENTENCE.search, first.names)) or ".txt" in name.lower()
    header_follows = known(best) > 1 or (known(best) and len(best.names) != 2)
    if two_texts and is_speech and not given and not header_follows:
        return first._replace(skipped=first.skipped - 1, names=("prompt", "reply"))
    if not known(best):
        raise DataError(
            f"{name}, line {first.skipped}: {columns.unclear(first.names)} If there is no header, "
            "number the columns: --columns prompt=1,reply=2"
        )
    return best


def _split(number: int, line: str, name: str) -> _Header:
    unquoted = _QUOTED.sub("", line)
    delimiter = max(",;\t", key=unquoted.count)
    if "\t" in line and ".csv" not in name.lower():
        delimiter = "\t"
    cells = [x.strip() for x in next(csv.reader([line], delimiter=delimiter), [])]
    while cells and not cells[-1]:
        cells.pop()
    return _Header(number, delimiter, tuple(cells))
