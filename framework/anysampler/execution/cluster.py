"""A Dask cluster: reaching it, and never waiting for workers that will not come."""

import time
from typing import Any

from anysampler.core.errors import InputError, argument

_BEFORE_ASKING, _BEFORE_STOPPING = 3.0, 60.0
"""Seconds with no worker."""


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: install anysampler with its `dask` extra.") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}.") from None


class Workers:
    def __init__(self, client: Any) -> None:
        self._client, self._names = client, set[Any]()
        self._last_seen: float | None = None

    def threads(self) -> int:
        """Of all the workers. It may wait any time for the first, and for those in a batch system's queue."""
        from distributed import LocalCluster

        threads, cluster = sum(self._client.nthreads().values()), self._client.cluster
        self._names |= getattr(cluster, "observed", set())
        coming = getattr(cluster, "requested", set[Any]()) - self._names
        if threads or (coming and self._last_seen):
            self._last_seen = time.monotonic()
        waited = time.monotonic() - self._last_seen if self._last_seen else 0.0
        # After repeated crashes Dask closes a nanny, and yet counts its worker as one that it has.
        renews = isinstance(cluster, LocalCluster) or getattr(cluster, "_adaptive", None)
        if waited > _BEFORE_ASKING and renews and (size := len(cluster.plan)):
            cluster.scale(0)
            cluster.scale(size)
            self._last_seen = time.monotonic()
        elif waited > _BEFORE_STOPPING:
            raise InputError(
                f"the cluster has had no worker for {waited:.0f} s. If a fit crashed them, start them with a "
                "nanny, which is Dask's default, and that fit alone will fail. Run the same "
                f"{argument('command', 'call')} again to finish the rest."
            )
        return threads
