"""Plain text with one item on each line."""

import re

from seq2seq_ctx.errors import DataError


def decode_lines(content: bytes, encoding: str, name: str) -> list[str]:
    """Blank lines are kept, so that output can line up with input. `name` is for errors."""
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise DataError(f"There is no encoding called {encoding}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{name}, line {line}: this is not {encoding} ({error.reason}). Name its --encoding."
        ) from error
    if "\0" in text:
        raise DataError(
            f"{name} holds zero bytes, so it is not {encoding} text. Name its --encoding."
        )
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    return lines if lines[-1] else lines[:-1]
