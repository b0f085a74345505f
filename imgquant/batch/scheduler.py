"""Submission of files to an Executor with bounded memory.

Workers return values; only the calling thread writes outputs, so an interrupt cannot truncate a write.
Remote workers receive each file's bytes, so they need no shared file system.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from importlib import import_module
from typing import NamedTuple

from imgquant.errors import ImgquantError, format_error
from imgquant.formats.decoding import read_pixel_count

from .discovery import read_input
from .executors import WorkerPool

# Limits working memory to about 600 MB. A larger image runs alone, on every core.
_MAX_PIXELS_IN_FLIGHT = 60_000_000
_LIVENESS_INTERVAL_SECONDS = 2


class _Job[Result](NamedTuple):
    file_index: int
    pixel_cost: int
    function: Callable[[bytes], Result]
    data: bytes


def run_on_files[Result](
    make_function: Callable[[int], Callable[[bytes], Result]], paths: Sequence[str], workers: WorkerPool
) -> Iterator[tuple[int, Result | ImgquantError]]:
    """Apply `make_function(index)` to the bytes of `paths[index]`; yield (index, outcome) in completion order."""
    running: dict[Future[Result | ImgquantError], _Job[Result]] = {}

    def submit_job(job: _Job[Result]) -> None:
        future: Future[Result | ImgquantError]
        try:
            future = workers.executor.submit(_run_job, job.function, job.data)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        running[future] = job

    def wait_for_job() -> tuple[_Job[Result], Result | Exception]:
        # Importing numpy takes as long as decoding 1 MP, so the import is deferred to overlap the first decodes.
        import_module("numpy")
        while not (done := wait(running, _LIVENESS_INTERVAL_SECONDS, FIRST_COMPLETED).done):
            workers.check_alive()
        future = done.pop()
        job = running.pop(future)
        try:
            return job, future.result()
        except Exception as error:  # A lost worker or a bug must not fail the other files.
            workers.check_alive()
            return job, error

    def collect_results() -> Iterator[tuple[int, Result | ImgquantError]]:
        finished = [wait_for_job()]
        if isinstance(finished[0][1], BrokenExecutor):
            finished += [wait_for_job() for _ in range(len(running))]
        for job, outcome in finished:
            # One dead worker fails every task in the pool. Retrying each file alone isolates the cause.
            if isinstance(outcome, BrokenExecutor):
                submit_job(job)
                _, outcome = wait_for_job()
            yield job.file_index, _convert_error(outcome) if isinstance(outcome, Exception) else outcome

    def wait_for_capacity(pixel_cost: int) -> Iterator[tuple[int, Result | ImgquantError]]:
        while running and (
            len(running) >= 2 * workers.worker_count
            or pixel_cost + sum(job.pixel_cost for job in running.values()) > _MAX_PIXELS_IN_FLIGHT
        ):
            yield from collect_results()

    try:
        for file_index, path in enumerate(paths):
            try:
                data = read_input(path)
            except (OSError, ValueError, MemoryError) as error:
                yield file_index, ImgquantError(f"cannot read the file: {format_error(error)}")
                continue
            pixel_cost = read_pixel_count(data) + len(data) // 4
            yield from wait_for_capacity(pixel_cost)
            submit_job(_Job(file_index, pixel_cost, make_function(file_index), data))
        while running:
            yield from collect_results()
    finally:
        for future in running:
            future.cancel()


def _convert_error(error: Exception) -> ImgquantError:
    if isinstance(error, ImgquantError):
        return error
    if isinstance(error, BrokenExecutor):
        return ImgquantError("the worker process was killed, possibly for lack of memory")
    return ImgquantError(f"unexpected {type(error).__name__}: {format_error(error)}")


def _run_job[Result](job: Callable[[bytes], Result], data: bytes) -> Result | ImgquantError:
    """Return `job(data)`, or its error without the traceback, which would keep the image's arrays alive."""
    try:
        return job(data)
    except (ImgquantError, MemoryError) as error:
        return ImgquantError(format_error(error))
