"""Importing this module registers the matplotlib animation writer "imgquant"."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib import rc_context
from matplotlib.animation import AbstractMovieWriter, writers
from matplotlib.figure import Figure

from .api import animate
from .api.call_options import CallOptions, check_option_names
from .api.frames import FrameSpool
from .api.outputs import resolve_output_format
from .api.results import Compressed


@writers.register("imgquant")
class ImgquantWriter(AbstractMovieWriter):
    """Writes a GIF, APNG or WebP with `imgquant.animate`, to which `options` are passed.

    `metadata`, `codec`, `bitrate` and `extra_args` are ignored; `Animation.save` passes them to any writer.
    """

    def __init__(
        self,
        fps: float = 5,
        metadata: dict[str, str] | None = None,
        codec: str | None = None,
        bitrate: int | None = None,
        extra_args: list[str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(fps, metadata, codec, bitrate)  # type: ignore[arg-type]  # The stubs require an integer fps.
        check_option_names(options)
        self._validated_options, self._options = CallOptions(**options), options
        self._frames: FrameSpool | None = None
        self.result: Compressed | None = None  # of the last save

    @classmethod
    def isAvailable(cls) -> bool:
        return True

    def _supports_transparency(self) -> bool:
        return True

    def setup(self, fig: Figure, outfile: str | Path, dpi: float | None = None) -> None:
        super().setup(fig, outfile, dpi)
        options = self._validated_options
        self._format = resolve_output_format(outfile, options.format)
        self._frames = FrameSpool(max_pixels=options.max_pixels, lossless=options.lossless)

    def grab_frame(self, **savefig_kwargs: Any) -> None:
        assert self._frames is not None, "call setup() before grab_frame()"
        buffer = io.BytesIO()
        with rc_context({"savefig.bbox": None}):  # A tight bounding box would differ from `frame_size`.
            self.fig.savefig(buffer, format="rgba", dpi=self.dpi, **savefig_kwargs)
        width, height = self.frame_size
        self._frames.append(np.frombuffer(buffer.getbuffer(), np.uint8).reshape(height, width, 4))

    def finish(self) -> None:
        assert self._frames is not None, "call setup() before finish()"
        options: dict[str, Any] = self._options | {"format": self._format}
        with self._frames:
            self.result = animate(self._frames, self.fps, **options)
        self.result.save(self.outfile)

    @contextmanager
    def saving(self, fig: Figure, outfile: str | Path, dpi: float | None, *args: Any, **kwargs: Any) -> Iterator[Self]:
        """Unlike the base class, skip `finish` after an error, so that a partial animation never replaces a file."""
        self.setup(fig, outfile, dpi, *args, **kwargs)
        assert self._frames is not None
        with self._frames:
            yield self
            self.finish()
