"""Conversion of Pillow images to RGBA, including the 16-bit samples and color keys that `Image.convert` mishandles."""

from collections.abc import Callable
from itertools import product

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.image.packed import MAX_TRANSPARENT, MIN_OPAQUE, view_channels
from imgquant.runtime.arrays import AnyArray, UInt8Array, UInt16Array, UInt32Array
from imgquant.runtime.parallel import split_range

# Converting a strip at a time keeps the copies out of peak memory; smaller strips are slower.
_STRIP_PIXEL_COUNT = 500_000
_BITS_PER_SAMPLE, _PHOTOMETRIC = 258, 262  # TIFF tags
_WHITE_IS_ZERO = 0  # a value of _PHOTOMETRIC
_MAX_16_BIT_SAMPLE = 65_535
_DEPTH_SCALE = _MAX_16_BIT_SAMPLE // 255  # the ratio of a 16-bit sample to its 8-bit equivalent

type Box = tuple[int, int, int, int]  # (left, top, right, bottom), as in Pillow
type StripReader = Callable[[Box], AnyArray]  # returns uint8 or uint16 RGBA (rows, columns, 4)


def fill_rgba(pixels: UInt32Array, image: Image.Image, low_bytes: Image.Image | None = None) -> None:
    """Fill `pixels` with 8-bit RGBA from `image`, setting pixels with alpha 0 to 0."""
    fill_samples(pixels, image, low_bytes)
    if pixels.min() >> 24 == 0:
        pixels *= pixels > MAX_TRANSPARENT


def fill_samples(pixels: AnyArray, image: Image.Image, low_bytes: Image.Image | None = None) -> float:
    """Fill `pixels` with packed RGBA, and return the squared error of depth reduction in 8-bit units.

    `pixels` is uint32 for 8-bit samples and uint64 for 16-bit samples. If `low_bytes` is set, `image` holds
    the high bytes of 16-bit samples.
    """
    if image.mode in ("F", "I"):
        raise ImgquantError("float, signed and 32-bit samples are not supported; export 8 or 16 bits")
    is_16_bit = low_bytes or image.mode.startswith("I;16")
    read_strip = _make_16_bit_reader(image, low_bytes) if is_16_bit else _make_8_bit_reader(image)
    image.load()
    depth_reduction_sse = 0.0
    for rows, columns in product(
        split_range(image.height, _STRIP_PIXEL_COUNT // image.width), split_range(image.width, _STRIP_PIXEL_COUNT)
    ):
        samples = read_strip((columns.start, rows.start, columns.stop, rows.stop))
        if 4 * samples.itemsize > pixels.itemsize:
            scaled = (samples.astype(np.int32) + _DEPTH_SCALE // 2) // _DEPTH_SCALE
            depth_reduction_sse += int(np.square(scaled * _DEPTH_SCALE - samples).sum(dtype=np.int64)) / _DEPTH_SCALE**2
            samples = scaled.astype(np.uint8)
        pixels[rows, columns] = samples.view(pixels.dtype)[..., 0]
    return depth_reduction_sse


def _make_8_bit_reader(image: Image.Image) -> StripReader:
    def read_strip(box: Box) -> UInt8Array:
        # `Image.crop` copies the pixels and imports decimal, even if `box` is the full image.
        strip = image if box == (0, 0, *image.size) else image.crop(box)
        if strip.mode == "RGB" and "transparency" not in strip.info:
            # Pillow stores RGB in four bytes per pixel, so setting the fourth byte is faster than `Image.convert`.
            packed = np.frombuffer(strip.tobytes("raw", "RGBX"), "<u4") | MIN_OPAQUE
            return view_channels(packed.reshape(strip.height, strip.width))
        return np.asarray(strip if strip.mode == "RGBA" else strip.convert("RGBA"))

    return read_strip


def _make_16_bit_reader(image: Image.Image, low_bytes: Image.Image | None) -> StripReader:
    tiff_tags = getattr(image, "tag_v2", {})
    max_value = (1 << tiff_tags.get(_BITS_PER_SAMPLE, (16,))[0]) - 1

    def read_strip(box: Box) -> UInt16Array:
        samples = np.atleast_3d(np.asarray(image.crop(box)).astype(np.uint16))
        if low_bytes:
            samples = samples << 8 | np.atleast_3d(np.asarray(low_bytes.crop(box)))
        if tiff_tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
            samples = max_value - samples
        if max_value < _MAX_16_BIT_SAMPLE:
            samples = ((samples.astype(np.uint32) * _MAX_16_BIT_SAMPLE + max_value // 2) // max_value).astype(np.uint16)
        channel_count = samples.shape[2]
        rgba = np.full((*samples.shape[:2], 4), _MAX_16_BIT_SAMPLE, np.uint16)
        rgba[..., :3] = samples[..., : 3 if channel_count > 2 else 1]
        if channel_count in (2, 4):
            rgba[..., 3] = samples[..., -1]
        if (color_key := image.info.get("transparency")) is not None:
            rgba[(samples == color_key).all(axis=2), 3] = 0
        return rgba

    return read_strip
