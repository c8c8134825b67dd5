"""The records in JSON, JSON Lines, YAML and Parquet files, each with its place."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import yaml

from seq2seq_ctx.corpora import columns
from seq2seq_ctx.corpora.sources import check_expansion
from seq2seq_ctx.errors import DataError

MAX_JSON, MAX_YAML = 1 << 30, 1 << 24  # characters in a file that is read whole

_SPACE, _SEPARATOR = re.compile(r"\s*"), re.compile(r"\s*,?\s*")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
_WRAPPERS = 3  # levels of mappings in which records are looked for

Placed = Iterator[tuple[str, Any]]


def read_json_lines(lines: Iterable[str], name: str) -> Placed:
    return (pair for n, line in enumerate(lines, start=1) for pair in _values(line, name, n))


def read_json(lines: Iterable[str], name: str, flag: str) -> Placed:
    """The file holds a list of records, or one, or one after another. `flag` is --columns."""
    text = _whole(lines, name, MAX_JSON)
    if listed := re.match(r"\s*\[(?=\s*[{\[\]])", text):
        return _values(text, name, 1, listed.end())
    return (pair for each in _values(text, name, 1) for pair in _unwrapped(*each, flag))


def read_yaml(lines: Iterable[str], name: str, flag: str) -> Placed:
    """Every value is text, so that "No" and "12" stay as they are."""
    text = _whole(lines, name, MAX_YAML)
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            raise columns.UnclearColumns(f"{name}: YAML aliases are not read. Write them out.")
        documents = list(yaml.load_all(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise DataError(f"{name}: invalid YAML: {' '.join(str(error).split())}") from error
    except RecursionError:
        raise DataError(f"{name}: the YAML is nested too deeply.") from None
    return (pair for each in documents for pair in _unwrapped(name, each, flag))


def read_parquet(file: IO[bytes], name: str, flag: str) -> Placed:
    """Only the columns that may be needed are read."""
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_expansion(name, file.seek(0, 2), sum(group.total_byte_size for group in groups))
        wanted = columns.KNOWN | set(map(columns.key, columns.named(flag).values()))
        names = table.schema_arrow.names
        known = [x for x in names if re.sub(r"(?<=context)\d+$", "", columns.key(x)) in wanted]
        rows = (
            row
            for batch in table.iter_batches(1024, columns=known if len(known) > 1 else names)
            for row in batch.cast(
                pyarrow.schema(
                    field.with_type(pyarrow.string())
                    if pyarrow.types.is_temporal(field.type)
                    else field
                    for field in batch.schema
                )
            ).to_pylist()
        )
        yield from ((f"{name}, row {n}", row) for n, row in enumerate(rows, start=1))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{name} cannot be read as Parquet: {error}") from error


def _whole(lines: Iterable[str], name: str, limit: int) -> str:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > limit:
            raise DataError(f"{name} is over {limit:,} characters. Save it as JSON Lines.")
    return "\n".join(kept)


def _unwrapped(place: str, value: Any, flag: str, levels: int = _WRAPPERS) -> Placed:
    """Looks inside {"data": [...]}, or a mapping from ids to conversations."""
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        yield from ((f"{place}, item {n}", item) for n, item in enumerate(value, start=1))
        return
    inner = {}
    if isinstance(value, dict) and levels and not _is_record(value, flag):
        inner = {name: x for name, x in value.items() if _holds_records(x, flag, levels - 1)}
    for name, held in inner.items():
        yield from _unwrapped(f"{place}, {name:.40}", held, flag, levels - 1)
    if not inner:
        yield place, value


def _holds_records(value: Any, flag: str, levels: int) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, list) or _is_record(item, flag) for item in value[:1])
    if not isinstance(value, dict):
        return False
    inside = levels > 0 and any(_holds_records(x, flag, levels - 1) for x in value.values())
    return inside or _is_record(value, flag, ("turns", "reply"))


def _is_record(value: Any, flag: str, kinds: tuple[str, ...] = ("turns", "reply", "text")) -> bool:
    if not isinstance(value, dict):
        return False
    try:
        return bool(columns.roles_of(list(value), list(value.values()), flag, False).keys() & kinds)
    except DataError as error:  # which is raised again, with its place, when it is read
        return not isinstance(error, columns.UnclearColumns)


def _values(text: str, name: str, first_line: int, start: int = 0) -> Placed:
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
        yield f"{name}, line {line}", value
