"""Conversion to sRGB, for output formats that cannot store the input's color space."""

import io
import struct
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image
lazy from PIL import ImageCms

from imgquant.errors import ImgquantError
from imgquant.image.color.xyb import SRGB_TO_LINEAR
from imgquant.image.metadata import Metadata
from imgquant.image.packed import MAX_TRANSPARENT, view_channels
from imgquant.image.rgba import RgbaImage
from imgquant.runtime.arrays import Float64Array, UInt8Array, UInt32Array
from imgquant.runtime.parallel import parallel_map, split_range

type RgbConverter = Callable[[UInt8Array], UInt8Array]  # input and output have shape (height, width, 3)

_CHUNK_PIXEL_COUNT = 100_000  # Larger chunks increase peak memory.
_D65 = (0.3127, 0.3290)
# The x and y chromaticities of white, red, green and blue, by ColourPrimaries code of ITU-T H.273.
_PRIMARIES = {
    1: (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_SRGB_PRIMARIES = _PRIMARIES[1]
# Decoding exponents by TransferCharacteristics code of H.273. None selects the sRGB transfer function.
_TRANSFER_EXPONENTS = {1: None, 4: 2.2, 5: 2.8, 6: None, 8: 1.0, 13: None, 14: None, 15: None}
_BRADFORD_MATRIX = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_PNG_FIXED_POINT_SCALE = 1e5  # gAMA and cHRM store each value multiplied by this factor.
_DEFAULT_PNG_GAMMA = 45455  # 1 / 2.2 in fixed point


def convert_cmyk_to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Convert a CMYK `image` to sRGB. A `profile` that does not match its mode is ignored, as in viewers."""
    transform = _build_icc_transform(profile, "CMYK") if image.mode == "CMYK" else None
    return transform.apply(image) if transform else image


def convert_gray_to_srgb(pixels: UInt32Array, profile: bytes) -> UInt32Array:
    """Convert gray `pixels` from the ICC `profile` to sRGB. An invalid profile is ignored."""
    if not (transform := _build_icc_transform(profile, "L")):
        return pixels
    gray_to_rgb = np.asarray(transform.apply(Image.frombytes("L", (256, 1), bytes(range(256)))))[0]
    return _convert_pixels(pixels, lambda rgb: gray_to_rgb[rgb[..., 0]])


def convert_to_srgb(image: RgbaImage) -> RgbaImage:
    convert = _build_converter(image.metadata)
    if convert is None:
        return image
    metadata = image.metadata._replace(icc_profile=None, color_chunks=())
    return image._replace(pixels=_convert_pixels(image.pixels, convert), metadata=metadata)


def get_srgb_converter(metadata: Metadata) -> Callable[[UInt32Array], UInt32Array] | None:
    """Return a function that converts packed pixels to sRGB, or None if `metadata` already specifies sRGB."""
    convert = _build_converter(metadata)
    return convert and partial(_convert_pixels, convert=convert)


def _build_converter(metadata: Metadata) -> RgbConverter | None:
    """Return a converter, or None for sRGB, using PNG's precedence: cICP, ICC profile, sRGB, gAMA and cHRM."""
    if cicp := metadata.get_color_chunk(b"cICP"):
        primaries_code, transfer_code, _, is_full_range = cicp
        if primaries_code not in _PRIMARIES or transfer_code not in _TRANSFER_EXPONENTS or not is_full_range:
            raise ImgquantError(f"cannot convert color space cICP {tuple(cicp)} to sRGB; write a PNG instead")
        return _build_matrix_converter(_PRIMARIES[primaries_code], _TRANSFER_EXPONENTS[transfer_code])
    if metadata.icc_profile and (transform := _build_icc_transform(metadata.icc_profile, "RGB")):
        return lambda rgb: np.asarray(transform.apply(Image.fromarray(rgb)))
    gamma, chromaticities = metadata.get_color_chunk(b"gAMA"), metadata.get_color_chunk(b"cHRM")
    if metadata.get_color_chunk(b"sRGB") or not (gamma or chromaticities):
        return None
    exponent = _PNG_FIXED_POINT_SCALE / (int.from_bytes(gamma or b"") or _DEFAULT_PNG_GAMMA)
    primaries = tuple(value / _PNG_FIXED_POINT_SCALE for value in struct.unpack(">8I", chromaticities or bytes(32)))
    has_white_point = all(primaries[:2])
    # PNG encoders that omit the sRGB chunk signal sRGB with gamma 2.2.
    is_srgb_gamma = abs(exponent - 2.2) < 0.01
    return _build_matrix_converter(
        primaries if has_white_point else _SRGB_PRIMARIES, None if is_srgb_gamma else exponent
    )


def _build_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            # Without the cache, threads can share the transform.
            ImageCms.Flags.BLACKPOINTCOMPENSATION | ImageCms.Flags.NOCACHE,
        )
    except OSError, ImageCms.PyCMSError:
        return None


def _build_matrix_converter(primaries: tuple[float, ...], exponent: float | None) -> RgbConverter | None:
    if primaries == _SRGB_PRIMARIES and exponent is None:
        return None
    to_linear = SRGB_TO_LINEAR if exponent is None else np.array([(level / 255) ** exponent for level in range(256)])
    try:
        matrix = np.linalg.solve(_compute_cone_matrix(_SRGB_PRIMARIES), _compute_cone_matrix(primaries)).round(6)
    except np.linalg.LinAlgError:
        matrix = np.eye(3)  # Viewers ignore degenerate primaries.
    level_thresholds = (SRGB_TO_LINEAR[1:] + SRGB_TO_LINEAR[:-1]) / 2

    def convert_rgb(rgb: UInt8Array) -> UInt8Array:
        linear = sum(to_linear[rgb[..., channel, np.newaxis]] * matrix[:, channel] for channel in range(3))
        return np.asarray(np.searchsorted(level_thresholds, linear), np.uint8)

    return convert_rgb


def _compute_cone_matrix(primaries: tuple[float, ...]) -> Float64Array:
    """Return the (3, 3) matrix from linear RGB to Bradford cone responses, normalized to white = 1."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    matrix = _BRADFORD_MATRIX @ (xyz[:, 1:] * np.linalg.solve(xyz[:, 1:], xyz[:, 0]))
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))


def _convert_pixels(pixels: UInt32Array, convert: RgbConverter) -> UInt32Array:
    result = pixels.copy()

    def convert_chunk(chunk: slice) -> None:
        chunk_pixels = result.reshape(1, -1)[:, chunk]
        view_channels(chunk_pixels)[..., :3] = convert(view_channels(chunk_pixels)[..., :3])
        chunk_pixels *= chunk_pixels > MAX_TRANSPARENT  # Pixels with alpha 0 must stay 0.

    parallel_map(convert_chunk, split_range(pixels.size, _CHUNK_PIXEL_COUNT))
    return result
