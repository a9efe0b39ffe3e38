"""Hands out tasks in short slices, here or to workers, and gathers what comes back.

A long fit returns a checkpoint after each slice and goes back in the queue, so the driver can save it and a
lost worker loses seconds. Short tasks travel in batches.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from anysampler.core.calls import Spread
from anysampler.execution.pools import WORTH_STARTING, Pool
from anysampler.execution.progress import progress_bar
from anysampler.execution.work import Task, work
from anysampler.fitting.loop import Checkpoint

T = TypeVar("T")
Progress: TypeAlias = list[tuple[int, Any]]
_Timed: TypeAlias = tuple[list[Any], float]

_SLICE_HERE, _SLICE_AWAY = 0.5, 2.0
_BATCH_SECONDS = 0.2
# An adaptive cluster wants a worker for each 5 s of work in its queue.
_SLICE_ON_CLUSTER, _QUEUED_SECONDS = 5.0, 15.0


def run_all(
    calls: Sequence[Callable[[], T]], failed: Callable[[str], T], pool: Pool, title: str = ""
) -> list[T]:
    """For work that is not sliced. With a `title`, it shows its progress."""
    results: dict[int, T] = {}
    with progress_bar(title, len(calls), bool(title)) as show:
        for news in Schedule([Task(at, partial(_whole, it), failed) for at, it in enumerate(calls)], pool):
            results.update(news)
            show(len(results))
    return [results[at] for at in range(len(calls))]


def _whole(call: Callable[[], T], *unused: Any) -> T:
    return call()


class Schedule:
    def __init__(self, tasks: Sequence[Task], pool: Pool) -> None:
        self._queue, self._pool = deque(tasks), pool
        self._finished, self._seconds = 0, 0.0
        self._latest = math.inf
        """The seconds that the last batch took."""

    def __iter__(self) -> Iterator[Progress]:
        while self._queue and not self._worth_sending():
            tasks = self._take(1)
            spread = self._pool.spread if self._spreads(tasks[0]) else map
            results, seconds = _timed(tasks, _SLICE_HERE, spread)
            self._seconds += seconds
            yield self._settle(tasks, results)
        if self._queue:
            yield from self._send()

    def _spreads(self, task: Task) -> bool:
        return task.spreads and self._pool.parallel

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

    def _settle(self, tasks: list[Task], results: list[Any]) -> Progress:
        begun = list(zip(tasks, results, strict=False))
        unfinished = [replace(task, checkpoint=it) for task, it in begun if isinstance(it, Checkpoint)]
        self._queue.extendleft(reversed([*unfinished, *tasks[len(results) :]]))
        self._finished += len(begun) - len(unfinished)
        return [(task.index, result) for task, result in begun]

    def _send(self) -> Iterator[Progress]:
        running: dict[Future[_Timed], list[Task]] = {}
        suspects: list[Task] = []
        while self._queue or running:
            workers = self._pool.size
            # Only a few at a time, so that the queue drains if results come faster than they are saved.
            for _ in range(min(self._depth() * workers - len(running), 2 * workers)):
                if self._queue and not suspects:
                    tasks = self._take(workers)
                    running[self._submit(tasks)] = tasks
            done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            while done:
                tasks, results = running.pop(future := done.pop()), self._results(future)
                if results is None:
                    suspects += tasks
                else:
                    yield self._settle(tasks, results)
            # A crash takes other tasks down with it. Alone, each shows whether it was the cause.
            while suspects and not running:
                task = suspects.pop()
                cause = "it killed its worker twice, by a crash or by running out of memory."
                yield self._settle([task], self._results(self._submit([task])) or [task.failed(cause)])

    def _depth(self) -> int:
        """How many batches to have out for each worker. A cluster grows only by the work that it can see."""
        if not self._pool.cluster:
            return 2
        return max(2, math.ceil(_QUEUED_SECONDS / max(self._latest, _BATCH_SECONDS)))

    def _submit(self, tasks: list[Task]) -> Future[_Timed]:
        return self._pool.submit(_timed, tasks, _SLICE_ON_CLUSTER if self._pool.cluster else _SLICE_AWAY)

    def _results(self, future: Future[_Timed]) -> list[Any] | None:
        try:
            results, self._latest = self._pool.result(future)
        except Exception as error:
            self._pool.recover(error)
            return None
        self._seconds += self._latest
        return results


def _timed(tasks: list[Task], seconds: float, spread: Spread = map) -> _Timed:
    began = time.monotonic()
    return work(tasks, seconds, spread), time.monotonic() - began
