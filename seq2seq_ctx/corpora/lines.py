"""From bytes to lines of text, for every reader of a user's files."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import IO

from seq2seq_ctx.errors import DataError

MAX_LINE = 1 << 24  # characters


def read_lines(
    file: IO[bytes], encoding: str, name: str, limit: int = MAX_LINE, newline: str | None = None
) -> Iterator[str]:
    """Yields every line, blank ones too, without its ending. `name` is for errors."""
    try:
        text = io.TextIOWrapper(file, encoding, newline=newline)
    except LookupError as error:
        raise DataError(f"There is no encoding called {encoding}.") from error
    for number in itertools.count(1):
        try:
            line = text.readline(limit + 1)
        except UnicodeError as error:
            # Bytes are decoded a block ahead of the line being read.
            number += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
            raise DataError(
                f"{name}, line {number}: this is not {encoding}. Name the file's --encoding."
            ) from error
        if not line:
            return
        if "\0" in line:
            raise DataError(
                f"{name}, line {number}: a zero byte, so this is not {encoding} text. "
                "Name the file's --encoding."
            )
        if len(line := line.rstrip("\r\n")) > limit:
            raise DataError(f"{name}, line {number}: longer than the limit, {limit:,} characters.")
        yield line.removeprefix("\ufeff")


def paragraphs(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields each run of lines that are not blank, stripped, with the number of its first."""
    numbered = enumerate((line.strip() for line in lines), start=1)
    for filled, group in itertools.groupby(numbered, lambda pair: bool(pair[1])):
        if filled:
            run = list(group)
            yield run[0][0], [line for _, line in run]
