"""Runs a function over any number of inputs, in batches of bounded memory that run side by side."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

BATCH_SIZE = 32
WORKERS = min(os.cpu_count() or 1, 4)  # each holds a batch's tensors

# A row's cost is in bytes of prompt. A turn that is tagged takes as much memory as 48 of those,
# and a byte of a reply that is scored, which may be a whole step of the decoder, as much as 32.
_BATCH_COST, _TURN_COST, _REPLY_BYTE_COST = 1 << 17, 48, 32
_MOST_BEAMS = 256  # in one batch
_TAGGED_AT_ONCE = 256

Columns = dict[str, list[Any]]


class Capacity(NamedTuple):
    """How much one batch may hold. A lone row always fits."""

    rows: int = BATCH_SIZE

    @classmethod
    def of(cls, signature: str, beam_width: int) -> "Capacity":
        if signature in ("tag", "context"):
            return cls(_TAGGED_AT_ONCE)
        return cls(max(1, min(BATCH_SIZE, _MOST_BEAMS // beam_width)))

    def holds(self, rows: int, largest_cost: int) -> bool:
        """Every row is padded to the largest."""
        return rows == 1 or (rows <= self.rows and rows * largest_cost <= _BATCH_COST)


def row_costs(signature: str, inputs: Mapping[str, Sequence[Any]]) -> list[int]:
    def cost(name: str, value: Any) -> int:
        if not isinstance(value, bytes):
            return 0
        turns = value.count(b"\n") if signature == "tag_turns" else 0
        return len(value) * (_REPLY_BYTE_COST if name == "reply" else 1) + _TURN_COST * turns

    return [sum(map(cost, inputs, row)) for row in zip(*inputs.values(), strict=True)]


def like_lengths_together(inputs: Mapping[str, Sequence[Any]]) -> list[int]:
    """The rows' numbers, by the length of any reply or else of the last turn."""
    texts = inputs.get("reply") or inputs.get("dialogue") or inputs.get("text", ())
    return sorted(range(len(texts)), key=lambda row: len(texts[row].rpartition(b"\n")[2]))


def in_batches(
    run: Callable[[Columns], Mapping[str, Iterable[Any]]],
    signature: str,
    inputs: Columns,
    capacity: Capacity,
) -> list[dict[str, Any]]:
    """`run` takes columns and returns columns. Returns each row's values, in order."""
    costs, largest = row_costs(signature, inputs), 0
    batches: list[list[int]] = []
    for row in like_lengths_together(inputs):
        largest = max(largest, costs[row])
        if not batches or not capacity.holds(len(batches[-1]) + 1, largest):
            batches.append([])
            largest = costs[row]
        batches[-1].append(row)

    def run_rows(rows: list[int]) -> Mapping[str, Iterable[Any]]:
        return run({name: [column[row] for row in rows] for name, column in inputs.items()})

    results: list[dict[str, Any]] = [{} for _ in costs]
    with ThreadPoolExecutor(WORKERS) as pool:
        done = pool.map(run_rows, batches) if len(batches) > 1 else map(run_rows, batches)
        for rows, columns in zip(batches, done, strict=True):
            for name, column in columns.items():
                for row, value in zip(rows, column, strict=True):
                    results[row][name] = value
    return results
