"""The JSON of TensorFlow Serving's predict route, and this server's limits on it."""

import base64
import json
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seq2seq_ctx.inference.batches import MAX_REPLY_BYTES, Columns

MAX_BODY_BYTES = 1 << 20
MAX_CHARACTERS = 1 << 20  # once normalised, which can make 18 of one
MAX_ROWS = 256
MAX_TURNS = 1000

Row = Mapping[str, np.ndarray]  # one row of each output
InputTypes = Mapping[str, type]  # bytes or int, by the input's name


class RestError(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Request(NamedTuple):
    signature: str
    inputs: Columns
    by_row: bool  # it used "instances", and is answered with "predictions"


def parse_request(body: bytes, signatures: Mapping[str, InputTypes]) -> Request:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RestError(f"JSON Parse error: {error}") from error
    if not isinstance(fields, dict):
        raise RestError("JSON Value is not an object")
    name = fields.get("signature_name", "")
    if not isinstance(name, str):
        raise RestError("'signature_name' key must be a string value")
    name = name or "serving_default"
    if name not in signatures:
        raise RestError(f'Serving signature name: "{name}" not found in signature def')
    if "instances" in fields and "inputs" in fields:
        raise RestError("Not formatted correctly: expecting only one of 'inputs' and 'instances'")
    if "instances" not in fields and "inputs" not in fields:
        raise RestError("Missing 'inputs' or 'instances' key")
    types, by_row = signatures[name], "instances" in fields
    columns = _from_rows(fields["instances"], types) if by_row else _named(fields["inputs"], types)
    inputs = _checked(columns, types)
    if (size := _normalised_size(inputs)) > MAX_CHARACTERS:
        raise RestError(f"The text normalises to {size} characters; the limit is {MAX_CHARACTERS}")
    return Request(name, inputs, by_row)


def format_response(rows: Sequence[Row], by_row: bool) -> Iterator[str]:
    """The JSON, a row at a time, with each output padded to its widest row.

    As in Serving, a signature's only output loses its name.
    """
    shapes = {name: np.max([row[name].shape for row in rows], axis=0) for name in rows[0]}

    def listed(names: list[str]) -> Iterator[str]:
        for number, row in enumerate(rows):
            values = {name: _padded(row[name], shapes[name]).tolist() for name in names}
            value = values if len(names) > 1 else values[names[0]]
            yield (", " if number else "[") + json.dumps(value, default=bytes.decode)
        yield "]"

    yield '{"predictions": ' if by_row else '{"outputs": '
    if by_row or len(shapes) == 1:
        yield from listed(list(shapes))
    else:
        for number, name in enumerate(shapes):
            yield (", " if number else "{") + f"{json.dumps(name)}: "
            yield from listed([name])
        yield "}"
    yield "}"


def _padded(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    if values.shape == tuple(shape):
        return values
    padded = np.full(shape, b"" if values.dtype == object else 0, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"]


def _named(value: Any, types: InputTypes) -> dict[str, Any]:
    """A signature's only input may be given without its name."""
    if isinstance(value, dict) and not _is_base64(value):
        return value
    if len(types) > 1:
        raise RestError(f"Expected an object with the keys {', '.join(types)}")
    return dict.fromkeys(types, value)


def _from_rows(instances: Any, types: InputTypes) -> Columns:
    if not isinstance(instances, list):
        raise RestError("Expecting 'instances' to be a list/array")
    if not instances:
        raise RestError("No values in 'instances' array")
    rows = [_named(instance, types) for instance in instances]
    for number, row in enumerate(rows):
        if row.keys() != types.keys():
            raise RestError(
                f"Failed to process element: {number}. Expected the keys {', '.join(types)}"
            )
    return {name: [row[name] for row in rows] for name in types}


def _checked(columns: Mapping[str, Any], types: InputTypes) -> Columns:
    for name in types:
        if name not in columns:
            raise RestError(f"Missing named input: {name} in 'inputs' object")
        if not isinstance(columns[name], list) or not columns[name]:
            raise RestError(f"Input {name} must be a list with one value for each row")
        if len(columns[name]) > MAX_ROWS:
            raise RestError(f"The request has {len(columns[name])} rows; the limit is {MAX_ROWS}")
    if len({len(columns[name]) for name in types}) > 1:
        raise RestError(f"The inputs {', '.join(types)} must have the same number of rows")
    return {
        name: [
            _integer(name, value) if kind is int else _text(name, value) for value in columns[name]
        ]
        for name, kind in types.items()
    }


def _normalised_size(inputs: Columns) -> int:
    """A character at a time, since Python takes quadratic time over a long run of accents."""
    text = b" ".join(x for column in inputs.values() for x in column if isinstance(x, bytes))
    counts = Counter(text.decode(errors="replace"))
    return sum(count * len(unicodedata.normalize("NFKD", each)) for each, count in counts.items())


def _integer(name: str, value: Any) -> int:
    if type(value) is not int or not -(2**63) <= value < 2**63:
        raise RestError(f"A value of {name} is not of expected type: int64")
    return value


def _text(name: str, value: Any) -> bytes:
    if isinstance(value, str):
        text = value.encode(errors="surrogatepass")
    elif _is_base64(value):
        try:
            text = base64.b64decode(value["b64"], validate=True)
        except (ValueError, TypeError) as error:
            raise RestError(f"Unable to base64 decode a value of {name}") from error
    else:
        raise RestError(f"A value of {name} is not of expected type: string")
    if name == "dialogue" and (turns := text.count(b"\n") + 1) > MAX_TURNS:
        raise RestError(f"A dialogue has {turns} turns; the limit is {MAX_TURNS}")
    if name == "reply" and len(text) > MAX_REPLY_BYTES:
        raise RestError(f"A reply has {len(text)} bytes; the limit is {MAX_REPLY_BYTES}")
    return text
