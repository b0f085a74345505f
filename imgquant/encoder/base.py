"""The interface that the still and the animation encoder share."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

from imgquant.errors import ImgquantError
from imgquant.formats.reading import InputImage
from imgquant.image.indexed import IndexedImage
from imgquant.palette.histogram import Histogram

from .config import EncoderConfig
from .palette import select_palette_size

GIF_SEMITRANSPARENCY_MESSAGE = "GIF cannot store semi-transparent pixels; pass --matte, or write a PNG instead"
GIF_THRESHOLD_NOTE = "semi-transparent edges were thresholded for GIF; pass --matte HEX to blend them with a color"


class EncodeSkippedError(ImgquantError):
    """No output may be written, so the input is kept or skipped. It is not a failure; the message gives the reason."""


class OperatingPoint(NamedTuple):
    max_colors: int
    lambda_scale: float


class EncodeResult(NamedTuple):
    data: bytes
    size: tuple[int, int]  # width and height
    color_count: int  # of an animation, the maximum over its frames
    has_alpha: bool
    sse: float = 0  # over all pixels and channels; of an animation, the duration-weighted mean over its frames
    is_exact: bool = True  # it displays the preprocessed input without error
    is_lossless: bool = False  # every sample of the input can be read back
    score: float | None = None  # SSIMULACRA2, set by `Encoder.add_score`
    min_frame_score: float | None = None
    notes: tuple[str, ...] = ()
    frame_count: int = 1
    duration: float | None = None  # in seconds
    image: IndexedImage | None = None  # of a still with a palette
    frame_errors: tuple[float, ...] = ()  # of an animation, the SSE at each frame of its FrameSource
    content_size: tuple[int, int] | None = None  # inside the padding, if a scale search chose it


class Encoder(ABC):
    """Encodes one input at one output size. It caches its analysis, so rate control can try many operating points."""

    # Rate control measures the size of a result first, and returns to score it if it fits.
    cached_result_count: ClassVar[int]

    def __init__(self, source: InputImage, config: EncoderConfig, size: tuple[int, int]) -> None:
        self.source, self.config, self.size = source, config, size
        self._recent_results: dict[OperatingPoint, EncodeResult] = {}

    @property
    def max_colors(self) -> int:
        return self._palette_size[0]

    @property
    def palette_size_notes(self) -> tuple[str, ...]:
        return self._palette_size[1]

    @cached_property
    def _palette_size(self) -> tuple[int, tuple[str, ...]]:
        return select_palette_size(self.config, self._build_elbow_histogram)

    @property
    @abstractmethod
    def min_colors(self) -> int:
        """The smallest palette that holds the transparent, opaque and fixed colors."""

    @property
    def is_slow(self) -> bool:
        """Whether one encode takes so long that rate control should skip the operating points that seldom win."""
        return False

    def preserves_lines(self, max_colors: int) -> bool:
        """Return whether a palette of this size keeps every thin line of a chart, which the score hardly notices."""
        return True

    def encode_lossy(self, point: OperatingPoint) -> EncodeResult:
        if point not in self._recent_results:
            if len(self._recent_results) == self.cached_result_count:
                del self._recent_results[next(iter(self._recent_results))]
            self._recent_results[point] = self._encode_lossy(point)
        return self._recent_results[point]

    @abstractmethod
    def encode_default(self) -> EncodeResult:
        """Encode without a quality or size target."""

    @abstractmethod
    def encode_exact_palette(self) -> EncodeResult | None:
        """Encode without error, or return None if the input has more than `max_colors` colors."""

    @abstractmethod
    def encode_lossless(self) -> EncodeResult:
        """Encode any number of colors without error. Raise ImgquantError if the format cannot store them."""

    @abstractmethod
    def add_score(self, result: EncodeResult) -> EncodeResult:
        """Return `result`, which this encoder made, with its SSIMULACRA2 score."""

    @abstractmethod
    def _encode_lossy(self, point: OperatingPoint) -> EncodeResult: ...

    @abstractmethod
    def _build_elbow_histogram(self) -> Histogram: ...
