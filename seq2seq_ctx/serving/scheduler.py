"""Shares the workers among requests: a large one is cut into batches, and small ones share one."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from seq2seq_ctx.inference.batches import (
    WORKERS,
    Capacity,
    Columns,
    Load,
    row_costs,
)
from seq2seq_ctx.serving.protocol import RestError, Row

MAX_WAITING_ROWS = 2048


class _Job:
    """One request, whose rows may go through several batches."""

    def __init__(self, signature: str, inputs: Columns, capacity: Capacity) -> None:
        self.signature, self.inputs, self.capacity = signature, inputs, capacity
        self.costs = row_costs(signature, inputs)
        self.waiting = deque(capacity.like_lengths_together(inputs))
        self.results: dict[int, Row] = {}
        self.answer: asyncio.Future[list[Row]] = asyncio.get_running_loop().create_future()

    def record(self, number: int, row: Row) -> None:
        self.results[number] = row
        if len(self.results) == len(self.costs) and not self.answer.done():
            self.answer.set_result([self.results[number] for number in sorted(self.results)])


class Scheduler:
    """Requests take turns, a batch at a time. A lone one never waits for company."""

    def __init__(self, run: Callable[[str, Columns], Mapping[str, np.ndarray]], load: Load) -> None:
        self._run, self._load = run, load
        self._jobs: list[_Job] = []
        self._workers: list[asyncio.Task[None]] = []

    async def predict(self, signature: str, inputs: Columns) -> list[Row]:
        """If this is cancelled, as when its client hangs up, the rows not yet begun are dropped."""
        if sum(len(job.waiting) for job in self._unfinished()) >= MAX_WAITING_ROWS:
            raise RestError("The batch scheduling queue is full", 503)
        job = _Job(signature, inputs, self._load.capacity(signature))
        self._jobs.append(job)
        self._workers = [worker for worker in self._workers if not worker.done()]
        # One more worker for each request, so a large one leaves the others idle for newcomers.
        if len(self._workers) < WORKERS:
            self._workers.append(asyncio.create_task(self._work()))
        return await job.answer

    def _unfinished(self) -> list[_Job]:
        self._jobs = [job for job in self._jobs if job.waiting and not job.answer.done()]
        return self._jobs

    async def _work(self) -> None:
        while self._unfinished():
            batch = self._next_batch()
            first = batch[0][0]
            inputs = {name: [job.inputs[name][row] for job, row in batch] for name in first.inputs}
            try:
                outputs = await asyncio.to_thread(self._run, first.signature, inputs)
            except Exception as error:
                for job, _ in batch:
                    if not job.answer.done():
                        job.answer.set_exception(RestError(str(error), 500))
                continue
            for place, (job, row) in enumerate(batch):
                job.record(row, {name: column[place, ...] for name, column in outputs.items()})

    def _next_batch(self) -> list[tuple[_Job, int]]:
        """Rows of the request whose turn it is, and of later ones for its signature, that fit."""
        signature, largest = self._jobs[0].signature, 0
        batch: list[tuple[_Job, int]] = []
        for job in self._jobs:
            while job.signature == signature and job.waiting:
                cost = max(largest, job.costs[job.waiting[0]])
                if not job.capacity.holds(len(batch) + 1, cost):
                    break
                batch.append((job, job.waiting.popleft()))
                largest = cost
        served = {job for job, _ in batch}
        self._jobs.sort(key=served.__contains__)
        return batch
