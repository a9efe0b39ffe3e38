"""What a worker does: some tasks, for a limited time. It touches no disk."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from anysampler.core.calls import Spread
from anysampler.core.errors import refusing_exit
from anysampler.fitting.loop import Checkpoint


@dataclass(frozen=True)
class Task:
    index: int
    run: Callable[[Checkpoint | None, float, Spread], Any]
    """Gives a result; or, after some seconds, a checkpoint to be called again with."""
    failed: Callable[[str], Any]
    """The result to give, with this message, if it keeps killing its worker."""
    checkpoint: Checkpoint | None = None
    spreads: bool = False
    """Whether it can keep several workers busy by itself."""


@refusing_exit()
def work(tasks: Sequence[Task], seconds: float, spread: Spread = map) -> list[Any]:
    """A result for each of the first few tasks: as many as were begun within `seconds`."""
    deadline, results = time.monotonic() + seconds, []
    with steadily():
        for task in tasks:
            results.append(task.run(task.checkpoint, seconds, spread))
            if time.monotonic() >= deadline:
                break
    return results


@contextmanager
def steadily() -> Iterator[None]:
    """One thread: fits already fill the cores, and a sum's rounding must not depend on how many there are."""
    with _start_up().limit(limits=1), np.errstate(all="ignore"):
        yield


@cache
def _start_up() -> Any:
    """Once in each process. Gives its thread pools."""
    from threadpoolctl import ThreadpoolController

    # After freeing one large block glibc keeps freed memory, so a model's temporaries stop page faulting.
    np.empty(30_000_000, np.uint8)
    return ThreadpoolController()
