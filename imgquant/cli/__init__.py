"""The command line: the only package that prints or exits."""

# Lazy, so that they load inside `run`, where SIGINT is handled.
import sys
lazy import gc
lazy import os
lazy import signal
lazy import warnings
lazy from contextlib import suppress
lazy from io import StringIO
lazy from typing import NoReturn

lazy from .main import main

_SIGINT_STATUS = 130
_SIGPIPE_STATUS = 141  # what a shell reports for a program ended by SIGPIPE
# Packages whose imports are made lazy, which saves a sixth of a small job's time. Others, such as
# pandas, rely on import side effects.
_LAZY_IMPORTERS = {"imgquant", "numpy", "PIL", "click", *sys.stdlib_module_names}


def run() -> NoReturn:
    signal_statuses: list[int] = []
    try:
        _install_signal_handlers(signal_statuses)
        _configure_interpreter()
        status = main()
    except KeyboardInterrupt:
        status = _SIGINT_STATUS
    except BrokenPipeError:
        status = _SIGPIPE_STATUS
    except SystemExit as exit_request:
        status = int(exit_request.code or 0)
    except Exception:
        # An import that is interrupted can fail with any error.
        if not signal_statuses:
            raise
        status = signal_statuses[0]
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # os._exit skips interpreter teardown and does not join interrupted workers, which have no open output files.
    os._exit(signal_statuses[0] if signal_statuses else status)


def _install_signal_handlers(signal_statuses: list[int]) -> None:
    """On a signal, append the exit status to `signal_statuses` and unwind, which removes temporary files."""

    def handle_signal(signal_number: int, frame: object) -> None:
        signal_statuses.append(128 + signal_number)
        sys.stderr = StringIO()  # Discards errors raised while unwinding, such as an interrupted import.
        sys.exit(signal_statuses[0])

    # Python prints and then ignores exceptions raised in a finalizer, and every import runs one.
    sys.unraisablehook = lambda unraisable: (
        os._exit(signal_statuses[0]) if signal_statuses else sys.__unraisablehook__(unraisable)
    )
    signal.signal(signal.SIGTERM, handle_signal)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # A shell starts background jobs with it ignored.
        signal.signal(signal.SIGINT, handle_signal)


def _configure_interpreter() -> None:
    # Importing numpy would start OpenBLAS threads, which spin and are never used.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").partition(".")[0] in _LAZY_IMPORTERS)
    sys.set_lazy_imports("all")
    # Imports allocate many objects and no garbage, so fewer collections save 10% of the start-up time.
    gc.set_threshold(100_000)
    # Freeing a block this large raises glibc's dynamic mmap threshold, so malloc reuses freed memory instead of
    # faulting in new pages for every image. That saves 10% of a batch's time.
    bytes(30_000_000)
    # Decoders warn about malformed metadata; significant problems become an error or a report.
    warnings.simplefilter("ignore")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed the descriptor
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
