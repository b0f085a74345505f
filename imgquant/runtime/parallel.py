"""Thread-based parallel map and range splitting."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from functools import cache, partial

# Limits of `parallel_imap`. Higher limits are faster on large canvases, but each pixel takes about 50 bytes.
_MAX_CONCURRENT_ITEMS = 8
_MAX_CONCURRENT_PIXELS = 8_000_000
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def limit_threads(thread_count: int | None) -> AbstractContextManager[object]:
    """Return a context that limits a job to `thread_count` threads; None means one per core."""
    return _thread_limit.set(thread_count)


def get_thread_count() -> int:
    return _thread_limit.get() or os.process_cpu_count() or 1


@cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool for `process_id`: a forked child inherits its parent's pool but not the threads."""
    return ThreadPoolExecutor(max(1, (os.process_cpu_count() or 1) - 1), "imgquant")


def parallel_map[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `[function(item) for item in items]`, computed by the caller and any idle pool threads.

    The caller never waits for a task that has not started, so nested calls cannot deadlock.
    If several calls raise, the exception of the earliest item propagates, regardless of thread timing.
    """
    if len(items) == 1:
        return [function(items[0])]
    # A canceled task stays queued while the pool is busy, so it may reference data only through these containers.
    pending = deque((index, partial(function, item)) for index, item in enumerate(items))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def drain_queue() -> None:
        while True:
            try:
                index, call = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = call()
            except Exception as error:
                errors[index] = error
                pending.clear()  # Items start in order, so every earlier item has already started.

    thread_count = min(len(items), get_thread_count())
    futures = [_get_thread_pool(os.getpid()).submit(copy_context().run, drain_queue) for _ in range(thread_count - 1)]
    try:
        drain_queue()
    finally:
        pending.clear()
        for future in futures:
            if not future.cancel():
                future.result()
    if errors:
        try:
            raise errors[min(errors)]
        finally:
            errors.clear()  # The tracebacks reference `errors`, and the cycle would keep their arrays alive.
    return [results.pop(index) for index in range(len(items))]


def parallel_imap[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], item_pixels: int = 1
) -> Iterator[Result]:
    """Yield `map(function, items)` with prefetching. Items start in order, so one may wait for an earlier one."""
    thread_count = min(get_thread_count(), _MAX_CONCURRENT_ITEMS, max(1, _MAX_CONCURRENT_PIXELS // item_pixels))
    if thread_count == 1:
        # `map` would treat a StopIteration raised by `function` as the end of `items`.
        for item in items:
            yield function(item)
        return
    pool = ThreadPoolExecutor(thread_count, "imgquant")
    futures: deque[Future[Result]] = deque()
    try:
        for item in items:
            futures.append(pool.submit(copy_context().run, function, item))
            while futures and (len(futures) > thread_count + 1 or futures[0].done()):
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def split_range(length: int, max_length: int) -> list[slice]:
    """Split `range(length)` into slices of at most `max_length`, independent of the core count."""
    max_length = max(1, max_length)
    return [slice(start, min(start + max_length, length)) for start in range(0, length, max_length)]


def split_range_evenly(length: int, target_count: float) -> list[slice]:
    """Split `range(length)` into about `target_count` equal slices: one, or an even number to balance two cores."""
    slice_count = 2 * max(1, round(target_count / 2)) if target_count > 1 else 1
    return split_range(length, -(-length // slice_count))
