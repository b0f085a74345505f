"""Thread, process and Dask executors for batches."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple
lazy import multiprocessing
lazy from concurrent.futures import ProcessPoolExecutor

lazy from .dask_cluster import DaskCluster

# Processes cost 20 ms to start, but avoid GIL contention on small images:
# a thousand icons take a third of the time.
_MIN_FILES_FOR_PROCESSES = 16


class WorkerPool(NamedTuple):
    executor: Executor
    worker_count: int  # files processed concurrently
    check_alive: Callable[[], None] = lambda: None  # raises if no worker can complete a task


@contextmanager
def open_executor(file_count: int, jobs: int | None = None, scheduler: str | None = None) -> Iterator[WorkerPool]:
    """Yield a pool suited to `file_count` files. Exiting the context does not wait for running tasks."""
    if scheduler is not None:
        with DaskCluster(scheduler) as cluster:
            yield WorkerPool(cluster.executor, jobs or max(1, cluster.get_thread_count()), cluster.check_alive)
        return
    worker_count = jobs or os.process_cpu_count() or 1
    process_pool = (
        _create_process_pool(worker_count) if worker_count > 1 and file_count >= _MIN_FILES_FOR_PROCESSES else None
    )
    pool = _RestartingPool(process_pool, worker_count) if process_pool else ThreadPoolExecutor(worker_count)
    try:
        yield WorkerPool(pool, worker_count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _RestartingPool(Executor):
    """Replaces the process pool when a worker dies, because a broken pool rejects all further tasks."""

    def __init__(self, pool: Executor, worker_count: int) -> None:
        self._pool, self._worker_count = pool, worker_count

    def submit[**P, Result](self, fn: Callable[P, Result], /, *args: P.args, **kwargs: P.kwargs) -> Future[Result]:
        try:
            return self._pool.submit(fn, *args, **kwargs)
        except BrokenExecutor:
            self._pool.shutdown()  # so that none of its threads holds a lock during the fork
            self._pool = _create_process_pool(self._worker_count) or ThreadPoolExecutor(self._worker_count)
            return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait, cancel_futures=cancel_futures)


def _create_process_pool(worker_count: int) -> Executor | None:
    """Return a forked pool, or None if forking is unsafe or the sandbox has no semaphores."""
    if sys.platform != "linux":
        return None

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(0)

    def initialize_worker() -> None:
        # Only the parent handles SIGINT; workers exit when the parent terminates for any reason.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=exit_with_parent, daemon=True).start()

    import_module("imgquant.runtime.kernels")  # imported before the fork, so that workers inherit it
    try:
        pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork"), initialize_worker)
        pool.submit(int).result()  # forks now, before a progress bar starts its thread
    except OSError, NotImplementedError, BrokenExecutor:
        return None
    return pool
