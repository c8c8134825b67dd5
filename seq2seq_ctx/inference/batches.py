"""Runs a function over any number of inputs, in batches of bounded memory that run side by side."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

BATCH_SIZE = 32
MAX_REPLY_BYTES = 4000  # that a server or a pretrained decoder scores
WORKERS = min(os.cpu_count() or 1, 4)  # each holds a batch's tensors

# A row's cost is in bytes of prompt. A turn that is tagged takes as much memory as 48 of those,
# and a byte of a reply that is scored, which may be a whole step of the decoder, as much as 32.
_BATCH_COST, _TURN_COST, _REPLY_BYTE_COST = 1 << 17, 48, 32
_MOST_BEAMS = 256  # in one batch
_TAGGED_AT_ONCE = 256
_PRETRAINED_COST, _PRETRAINED_BEAMS = 1 << 13, 128  # a token of it holds 46 kB or more in caches

Columns = dict[str, list[Any]]


class Capacity(NamedTuple):
    """How much one batch may hold. A lone row always fits."""

    rows: int = BATCH_SIZE
    cost: int = _BATCH_COST
    reads_all: bool = False  # the model reads whole dialogues, and not only their last turns

    def holds(self, rows: int, largest_cost: int) -> bool:
        """Every row is padded to the largest."""
        return rows == 1 or (rows <= self.rows and rows * largest_cost <= self.cost)

    def like_lengths_together(self, inputs: Mapping[str, Sequence[Any]]) -> list[int]:
        """The rows' numbers, by the length of any reply or else of the text that is encoded."""
        texts = inputs.get("reply") or inputs.get("dialogue") or inputs.get("text", ())
        lengths = [len(text if self.reads_all else text.rpartition(b"\n")[2]) for text in texts]
        return sorted(range(len(texts)), key=lengths.__getitem__)


class Load(NamedTuple):
    """What a model's memory depends on, besides its input."""

    beam_width: int
    pretrained: bool = False

    def capacity(self, signature: str) -> Capacity:
        if signature in ("tag", "context", "rank"):
            return Capacity(_TAGGED_AT_ONCE)
        beams, cost = _MOST_BEAMS, _BATCH_COST
        if self.pretrained and signature != "tag_turns":
            beams, cost = _PRETRAINED_BEAMS, _PRETRAINED_COST
        return Capacity(max(1, min(BATCH_SIZE, beams // self.beam_width)), cost, self.pretrained)


def row_costs(signature: str, inputs: Mapping[str, Sequence[Any]]) -> list[int]:
    def cost(name: str, value: Any) -> int:
        if not isinstance(value, bytes):
            return 0
        turns = value.count(b"\n") if signature == "tag_turns" else 0
        decoded = name == "reply" and signature != "rank"
        return len(value) * (_REPLY_BYTE_COST if decoded else 1) + _TURN_COST * turns

    return [sum(map(cost, inputs, row)) for row in zip(*inputs.values(), strict=True)]


def in_batches(
    run: Callable[[Columns], Mapping[str, Iterable[Any]]],
    signature: str,
    inputs: Columns,
    capacity: Capacity,
) -> list[dict[str, Any]]:
    """`run` takes columns and returns columns. Returns each row's values, in order."""
    costs, largest = row_costs(signature, inputs), 0
    batches: list[list[int]] = []
    for row in capacity.like_lengths_together(inputs):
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
