"""Where work runs: local processes or a Dask cluster, behind one interface."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import cloudpickle

from anysampler.core.errors import InputError, argument, blaming
from anysampler.execution.cluster import Workers, connect
from anysampler.execution.work import steadily

T = TypeVar("T")

WORTH_STARTING = 2.0
"""Seconds of work below which starting local processes costs more than it saves."""
_WORTH_SENDING = 0.02


class Pool(ExitStack):
    """`workers` local processes, by default one for each core; or a Dask client or scheduler address."""

    def __init__(self, workers: int | None = None, cluster: Any = None) -> None:
        super().__init__()
        if workers is not None and not 1 <= workers <= 1024:
            raise InputError(f"workers = {workers}: it must be from 1 to 1024.")
        self._client = self.enter_context(connect(cluster)) if isinstance(cluster, str) else cluster
        self.cluster = None if self._client is None else Workers(self._client)
        self._workers = workers
        self._executor: Executor | None = None
        self._spread_seconds = 0.0
        self.eager = self._client is not None or (workers or 1) > 1
        """Whether the user asked for workers, so that even a small study uses them."""

    @property
    def size(self) -> int:
        if self.cluster:
            return max(1, self.cluster.threads())
        if self._workers is None:
            from loky import cpu_count

            self._workers = cpu_count()
        return self._workers

    @property
    def parallel(self) -> bool:
        return self._client is not None or self.size > 1

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Classes from a user's file or notebook travel by value."""
        try:
            payload = cloudpickle.dumps((function, arguments))
        except (TypeError, ValueError, pickle.PicklingError) as error:
            raise InputError(f"the model cannot be sent to workers ({error}). Use one worker.") from None
        if self._executor is None:
            self._executor = self._start()
        return self._executor.submit(_call, payload)

    def _start(self) -> Executor:
        if self._client is not None:
            executor = self._client.get_executor(pure=False)
            self.callback(executor.shutdown, wait=False)
            return executor
        from loky import ProcessPoolExecutor

        single_threaded = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        theirs, _ = map(self.enter_context, Pipe(duplex=False))
        executor = ProcessPoolExecutor(
            self.size, initializer=_follow_parent, initargs=(theirs,), env=single_threaded
        )
        self.callback(executor.shutdown, kill_workers=True)
        return executor

    def result(self, future: Future[T]) -> T:
        while self.cluster and not wait([future], timeout=1).done:
            self.cluster.threads()
        return future.result()

    def recover(self, error: BaseException) -> None:
        """Carry on after a task took its worker down. Anything else is the user's to fix."""
        if isinstance(error, InputError):
            raise error
        if type(error).__name__ not in ("TerminatedWorkerError", "KilledWorker"):
            raise InputError(
                f"the workers failed: {type(error).__name__}: {error}. They need the same packages as this "
                f"process. Run the same {argument('command', 'call')} again to finish the rest."
            )
        if self._client is None:
            self._executor = None

    def spread(self, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        """`map`, over the workers if the first item shows that the rest are worth sending."""
        began = time.monotonic()
        first, rest = function(items[0]), items[1:]
        expected = (time.monotonic() - began) * len(rest)
        self._spread_seconds += expected
        if expected < _WORTH_SENDING or (self._spread_seconds < WORTH_STARTING and not self.eager):
            return [first, *map(function, rest)]
        step = -(-len(rest) // self.size)
        futures = [self.submit(_map, function, rest[at : at + step]) for at in range(0, len(rest), step)]
        with blaming("a worker"):
            return [first, *(result for future in futures for result in self.result(future))]


def _follow_parent(lifeline: Connection) -> None:
    """A local worker leaves Ctrl-C to its parent, and ends when the parent's end of a pipe closes."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _call(payload: bytes) -> Any:
    function, arguments = pickle.loads(payload)
    return function(*arguments)


def _map(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    with steadily():
        return [function(item) for item in items]
