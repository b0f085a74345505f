"""A connection to a Dask cluster that detects the loss of the scheduler or of all workers."""

import logging
import time
from concurrent.futures import Executor
from contextlib import suppress
from importlib import import_module
from typing import Self

from imgquant.errors import ImgquantError, format_error, require_extra

_RESPONSE_TIMEOUT_SECONDS = 10
_CLOSE_TIMEOUT_SECONDS = 2
# Long enough for a worker that crashed to be restarted, short enough to fail within a minute.
_NO_WORKERS_TIMEOUT_SECONDS = 30


class DaskCluster:
    def __init__(self, address: str) -> None:
        require_extra("dask", "distributed", "--scheduler")
        distributed = import_module("distributed")
        # Dask logs a lost connection as long tracebacks; `check_alive` reports it in one line.
        for name in ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            self._client = distributed.Client(address, timeout=_RESPONSE_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ImgquantError(f"cannot reach the Dask scheduler at {address}: {format_error(error)}") from error
        self._address = address
        self._no_workers_since: float | None = None
        self.executor: Executor = self._client.get_executor(pure=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._client.close(timeout=_CLOSE_TIMEOUT_SECONDS)

    def get_thread_count(self) -> int:
        try:
            return int(sum(self._client.nthreads(callback_timeout=_RESPONSE_TIMEOUT_SECONDS).values()))
        except Exception as error:  # The type depends on the client's shutdown state.
            raise ImgquantError(f"lost the Dask scheduler at {self._address}; restart it and run again") from error

    def check_alive(self) -> None:
        if self.get_thread_count():
            self._no_workers_since = None
        elif self._no_workers_since is None:
            self._no_workers_since = time.monotonic()
        elif time.monotonic() - self._no_workers_since > _NO_WORKERS_TIMEOUT_SECONDS:
            raise ImgquantError(f"the Dask cluster at {self._address} has no workers; start one and run again")
