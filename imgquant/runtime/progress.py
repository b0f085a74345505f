"""Progress reporting for passes over the frames of an animation."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar

type ProgressCallback = Callable[[int, int], None]  # (frames read in this pass, total frame count)

_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


def set_progress_callback(callback: ProgressCallback | None) -> AbstractContextManager[object]:
    return _progress_callback.set(callback)


def report_progress[Item](items: Iterable[Item], total_count: int) -> Iterator[Item]:
    """Yield `items`, calling the current progress callback before each one."""
    callback = _progress_callback.get()
    for completed_count, item in enumerate(items, 1):
        if callback:
            callback(completed_count, total_count)
        yield item
