"""Errors whose message is meant for the user."""

from importlib.util import find_spec


class ImgquantError(ValueError):
    """Bad input, a bad option or an unreachable target. The message is one line: cause, then fix."""


class TargetUnreachableError(ImgquantError):
    """No result meets the target quality or size."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise ImgquantError(f"{purpose} needs {module}; in imgquant's source directory run: pip install '.[{extra}]'")


def format_error(error: Exception) -> str:
    """Return a one-line message for an `error` caused by the input or the environment."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return " ".join(str(error).split())
