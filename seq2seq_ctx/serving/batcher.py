"""Runs the requests that arrive while every worker is busy as one batch."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from seq2seq_ctx.inference.batches import BATCH_SIZE, WORKERS
from seq2seq_ctx.serving.protocol import Columns, RestError

MAX_WAITING_ROWS = 2048


class _Waiting(NamedTuple):
    signature: str
    inputs: Columns
    answer: asyncio.Future[Columns]

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))


class Batcher:
    """A lone request never waits for company."""

    def __init__(self, run: Callable[[str, Columns], Columns]) -> None:
        self._run = run
        self._queue: list[_Waiting] = []
        self._workers: list[asyncio.Task[None]] = []

    async def predict(self, signature: str, inputs: Columns) -> Columns:
        if sum(waiting.rows for waiting in self._queue) >= MAX_WAITING_ROWS:
            raise RestError("The batch scheduling queue is full", 503)
        answer = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(signature, inputs, answer))
        self._workers = [worker for worker in self._workers if not worker.done()]
        if len(self._workers) < WORKERS:
            self._workers.append(asyncio.create_task(self._drain()))
        # Shielded, so that a client that hangs up cannot disturb the rest of its batch.
        return await asyncio.shield(answer)

    async def _drain(self) -> None:
        while self._queue:
            batch = self._next_batch()
            first = batch[0]
            inputs = {
                name: [v for each in batch for v in each.inputs[name]] for name in first.inputs
            }
            try:
                outputs = await asyncio.to_thread(self._run, first.signature, inputs)
            except Exception as error:
                for waiting in batch:
                    waiting.answer.set_exception(RestError(str(error), 500))
                continue
            start = 0
            for waiting in batch:
                rows = slice(start, start := start + waiting.rows)
                waiting.answer.set_result({name: column[rows] for name, column in outputs.items()})

    def _next_batch(self) -> list[_Waiting]:
        """The oldest request, and later ones for its signature while they fit."""
        batch = self._queue[:1]
        rest: list[_Waiting] = []
        for waiting in self._queue[1:]:
            fits = sum(each.rows for each in batch) + waiting.rows <= BATCH_SIZE
            (batch if fits and waiting.signature == batch[0].signature else rest).append(waiting)
        self._queue = rest
        return batch
