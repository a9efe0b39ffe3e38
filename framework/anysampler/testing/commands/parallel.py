"""Many independent fits, here or on workers. Each has its own seed, so results are the same either way."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from anysampler.core.errors import InputError, refusing_exit
from anysampler.execution.pools import WORTH_STARTING, Pool
from anysampler.execution.progress import progress_bar

T = TypeVar("T")

_CHUNK_SECONDS = 0.3


def run_all(title: str, tasks: Sequence[Callable[[], T]], pool: Pool, progress: bool) -> list[T]:
    results: dict[int, T] = {}
    with progress_bar(title, len(tasks), progress) as show:
        began, each = time.monotonic(), _CHUNK_SECONDS
        with threadpool_limits(1), np.errstate(all="ignore"):
            while len(results) < len(tasks) and not _worth_sending(pool, began, len(results), len(tasks)):
                results[len(results)] = tasks[len(results)]()
                each = (time.monotonic() - began) / len(results)
                show(len(results))
        size = int(np.clip(_CHUNK_SECONDS / (each + 1e-6), 1, 20))
        starts = list(range(len(results), len(tasks), size))[::-1]
        running: dict[Future[list[T]], int] = {}
        while starts or running:
            while starts and len(running) < 2 * pool.size:
                start = starts.pop()
                running[pool.submit(_run, tasks[start : start + size])] = start
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                results.update(enumerate(_result(future), running.pop(future)))
            show(len(results))
    return [results[at] for at in range(len(tasks))]


def _worth_sending(pool: Pool, began: float, done: int, total: int) -> bool:
    """A worker here must also import scipy and hypothesis, so it takes twice the usual work to pay."""
    spent = time.monotonic() - began
    left = spent / max(done, 1) * (total - done)
    return pool.eager or (pool.parallel and spent > 0.5 and left > 2 * WORTH_STARTING)


@refusing_exit()
def _run(tasks: Sequence[Callable[[], T]]) -> list[T]:
    # One thread, because a sum's rounding must not depend on where it is made.
    with threadpool_limits(1), np.errstate(all="ignore"):
        return [task() for task in tasks]


def _result(future: Future[Any]) -> Any:
    try:
        return future.result()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"a worker failed: {type(error).__name__}: {error}. Try --workers 1.") from None
