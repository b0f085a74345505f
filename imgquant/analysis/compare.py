"""Error metrics between two still images or two animations."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from imgquant.encoder.frame_metrics import ErrorAccumulator, align_frames, score_frames
from imgquant.encoder.scoring import get_display_converter
from imgquant.errors import ImgquantError
from imgquant.formats.reading import InputImage, iter_frames, read_samples
from imgquant.image.animation import Frame
from imgquant.image.packed import MIN_OPAQUE
from imgquant.image.rect import union_rects
from imgquant.metrics.mse import compute_psnr
from imgquant.runtime.arrays import UInt32Array

_DURATION_TOLERANCE_SECONDS = Fraction(1, 50)  # Rounding to a format's time base can change the duration this much.


class Comparison(NamedTuple):
    mse: float  # per 8-bit sample; includes alpha only if a pixel is not opaque
    psnr: float | None  # in dB; None if the images are identical
    score: float  # SSIMULACRA2


def compare_images(original: InputImage, result: InputImage) -> Comparison:
    """Compare `result` with `original`. For animations, the metrics are means weighted by frame duration."""
    original_image, result_image = original.image, result.image
    if original_image.pixels.shape != result_image.pixels.shape:
        sizes = " and ".join(
            f"{image.pixels.shape[1]}x{image.pixels.shape[0]}" for image in (original_image, result_image)
        )
        raise ImgquantError(f"the images differ in size ({sizes}); resize one")
    if result.animation and not original.animation:
        raise ImgquantError("only the second image is animated; pass the original first")
    has_same_color_space = (
        original_image.metadata.icc_profile == result_image.metadata.icc_profile
        and original_image.metadata.color_chunks == result_image.metadata.color_chunks
    )
    converters = [get_display_converter(original_image.metadata), get_display_converter(result_image.metadata)]
    errors, min_pixel = ErrorAccumulator(original_image.pixels.shape[::-1]), MIN_OPAQUE

    def iter_measured_pairs() -> Iterator[tuple[Frame, Frame]]:
        nonlocal min_pixel
        for pair in align_frames(iter_frames(original), iter_frames(result)):
            dirty_rect = union_rects(pair[0].dirty_rect, pair[1].dirty_rect)
            canvases: list[UInt32Array] = [frame.pixels for frame in pair]
            min_pixel = min(int(canvas[dirty_rect].min(initial=min_pixel)) for canvas in canvases)
            if not has_same_color_space:
                canvases = [convert(canvas) for convert, canvas in zip(converters, canvases, strict=True)]
            errors.add_frame(canvases[0], canvases[1], dirty_rect, pair[0].duration)
            yield pair

    score, _ = score_frames(iter_measured_pairs(), original_image.metadata, result_image.metadata)
    duration = result.animation and result.animation.duration
    if duration and abs(duration - errors.duration) > _DURATION_TOLERANCE_SECONDS:
        raise ImgquantError(f"the animations differ in length ({float(errors.duration):g} s and {float(duration):g} s)")
    is_lossless = not errors.mean_sse and has_same_color_space and _have_equal_samples(original, result)
    sse = errors.mean_sse
    if not is_lossless:
        sse += abs(original_image.discarded.depth_reduction_sse - result_image.discarded.depth_reduction_sse)
    channel_count = 4 if min_pixel < MIN_OPAQUE else 3
    mse = sse / (original_image.pixels.size * channel_count)
    return Comparison(mse, compute_psnr(mse, lossless=is_lossless), score)


def _have_equal_samples(original: InputImage, result: InputImage) -> bool:
    """Compare the data that decoding to RGBA8 discards, such as 16-bit samples and RGB under alpha 0."""
    if original.image.discarded.unsupported_samples != result.image.discarded.unsupported_samples:
        return False
    return bool(original.animation or np.array_equal(read_samples(original)[0], read_samples(result)[0]))
