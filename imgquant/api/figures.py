"""Rendering of matplotlib figures, which are recognized without importing matplotlib."""

import io
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Figure(Protocol):
    """A matplotlib Figure, or an object that wraps one, such as a seaborn grid."""

    def savefig(self, *args: Any, **kwargs: Any) -> None: ...


def render_figure(figure: Figure) -> bytes:
    """Return the uncompressed PNG of `figure`. `savefig` applies the rcParams for resolution, bounds and background."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 0})
    return buffer.getvalue()
