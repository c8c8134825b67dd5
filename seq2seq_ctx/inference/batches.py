"""Runs a function over any number of inputs: like lengths together, and batches side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

BATCH_SIZE = 32
WORKERS = min(os.cpu_count() or 1, 4)  # each holds a batch's tensors


def in_batches(
    run: Callable[[list[int]], dict[str, Any]], lengths: Sequence[int], size: int
) -> list[dict[str, Any]]:
    """`run` takes row numbers and returns columns. Returns each row's values, in order."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    results: list[dict[str, Any]] = [{} for _ in order]
    with ThreadPoolExecutor(WORKERS) as pool:
        done = pool.map(run, batches) if len(batches) > 1 else map(run, batches)
        for rows, columns in zip(batches, done, strict=True):
            for name, column in columns.items():
                for row, value in zip(rows, column, strict=True):
                    results[row][name] = value
    return results
