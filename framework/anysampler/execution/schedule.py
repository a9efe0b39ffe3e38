"""Hands out a study's fits in short slices, here or to workers, and gathers what comes back.

A long fit returns a checkpoint after each slice and goes back in the queue, so the driver can save it and a
lost worker loses seconds. Short fits travel in batches.
"""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeAlias

from anysampler.execution.pools import WORTH_STARTING, Pool
from anysampler.execution.work import Task, failure, work
from anysampler.fitting.fit import Fit
from anysampler.fitting.loop import Checkpoint

Progress: TypeAlias = list[tuple[int, Fit | Checkpoint]]

_SLICE_HERE, _SLICE_AWAY = 0.5, 2.0
_BATCH_SECONDS = 0.2


class Schedule:
    def __init__(self, tasks: Sequence[Task], seed: int, pool: Pool) -> None:
        self._queue = deque(tasks)
        self._seed = seed
        self._pool = pool
        self._finished = 0
        self._seconds = 0.0

    def __iter__(self) -> Iterator[Progress]:
        while self._queue and not self._worth_sending():
            tasks, began = self._take(1), time.monotonic()
            spread = self._pool.spread if self._spreads(tasks[0]) else map
            results = work(tasks, self._seed, _SLICE_HERE, spread)
            self._seconds += time.monotonic() - began
            yield self._settle(tasks, results)
        if self._queue:
            yield from self._send()

    def _spreads(self, task: Task) -> bool:
        return not task[0].variant.model.batched and self._pool.parallel

    def _worth_sending(self) -> bool:
        if self._spreads(self._queue[0]) and len(self._queue) < self._pool.size:
            return False
        if self._pool.eager:
            return True
        left = self._seconds / max(self._finished, 0.25) * len(self._queue)
        return len(self._queue) > 1 and self._seconds > 0.2 and left > WORTH_STARTING and self._pool.parallel

    def _take(self, workers: int) -> list[Task]:
        affordable = int(_BATCH_SECONDS * self._finished / (self._seconds + 1e-3))
        count = max(1, min(affordable, 2 * self._finished, len(self._queue) // (2 * workers)))
        return [self._queue.popleft() for _ in range(count)]

    def _settle(self, tasks: list[Task], results: list[Fit | Checkpoint]) -> Progress:
        begun = [(job, result) for (job, _), result in zip(tasks, results, strict=False)]
        unfinished = [(job, result) for job, result in begun if isinstance(result, Checkpoint)]
        self._queue.extendleft(reversed([*unfinished, *tasks[len(results) :]]))
        self._finished += len(begun) - len(unfinished)
        return [(job.index, result) for job, result in begun]

    def _send(self) -> Iterator[Progress]:
        running: dict[Future[list[Fit | Checkpoint]], list[Task]] = {}
        suspects: list[Task] = []
        while self._queue or running:
            workers = self._pool.size
            while self._queue and len(running) < 2 * workers and not suspects:
                tasks = self._take(workers)
                running[self._pool.submit(work, tasks, self._seed, _SLICE_AWAY)] = tasks
            began = time.monotonic()
            done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            self._seconds += (time.monotonic() - began) * min(workers, len(running))
            for future in done:
                tasks, results = running.pop(future), self._results(future)
                if results is None:
                    suspects += tasks
                else:
                    yield self._settle(tasks, results)
            # A crash takes other tasks down with it. Alone, each shows whether it was the cause.
            while suspects and not running:
                task = suspects.pop()
                results = self._results(self._pool.submit(work, [task], self._seed, _SLICE_AWAY))
                crashed = failure(
                    task[0], "it killed its worker twice, by a crash or by running out of memory."
                )
                yield self._settle([task], results or [crashed])

    def _results(self, future: Future[list[Fit | Checkpoint]]) -> list[Fit | Checkpoint] | None:
        try:
            return future.result()
        except Exception as error:
            self._pool.recover(error)
            return None
