"""Result types of the public API, with methods to encode and save them."""

from typing import Self

import numpy as np
from PIL import Image

from imgquant.encoder.preprocess import check_dimensions, convert_to_output_space
from imgquant.errors import ImgquantError
from imgquant.formats.registry import FORMAT_CAPABILITIES, detect_format, detect_writable_format, get_format_from_suffix
from imgquant.formats.writing import encode_indexed
from imgquant.image import indexed
from imgquant.image.metadata import Metadata
from imgquant.image.packed import view_channels, view_packed
from imgquant.image.rgba import RgbaImage
from imgquant.options import Options
from imgquant.parameters import MAX_COLORS, Effort, Format, check_choice
from imgquant.pipeline import compress

from .jupyter import build_mime_bundle
from .outputs import FileOutput, get_output_name, resolve_output_format, write_output

# Suffixes that differ from the name that `detect_format` returns.
_INPUT_FORMAT_BY_SUFFIX = {
    **dict.fromkeys(("jpg", "jpe", "jfif"), "jpeg"),
    **dict.fromkeys(("mp4", "m4v", "mov", "webm", "mkv", "avi"), "video"),
    "tif": "tiff",
    "heif": "heic",
}


class Compressed(compress.Compressed):
    """An encoded file and its report. Unpacks as `data, report`."""

    __slots__ = ()

    @property
    def format(self) -> Format | None:
        """The format of `data`; None for a skipped input in a format that imgquant does not write."""
        return detect_writable_format(self.data)

    def __repr__(self) -> str:
        report = self.report
        details = [f"{(detect_format(self.data) or 'unknown').upper()} {report.width}x{report.height}"]
        if report.duration is not None:
            details.append(f"{report.frames:,} frames")
        if report.colors:
            details.append(f"{report.colors:,} colors")
        return f"<Compressed {', '.join(details)}, {len(self.data):,} bytes, status={report.status!r}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return build_mime_bundle(self.data)

    def save(self, path: FileOutput) -> None:
        """Write `data` to a binary file, or atomically replace any file at `path`."""
        name = get_output_name(path)
        suffix_format = get_format_from_suffix(name)
        if suffix_format in FORMAT_CAPABILITIES and suffix_format != self.format:
            description = (
                f"is {self.format.upper()}" if self.format else "was skipped, and is still in the input's format"
            )
            raise ImgquantError(f'cannot save {name}: the result {description}; compress with format="{suffix_format}"')
        if suffix_format and suffix_format != self.format and self.format:
            raise ImgquantError(
                f"cannot save {name}: the result is {self.format.upper()}; use the suffix .{self.format}"
            )
        if suffix_format and not self.format:
            input_format = detect_format(self.data) or "unrecognized"
            if _INPUT_FORMAT_BY_SUFFIX.get(suffix_format, suffix_format) != input_format:
                raise ImgquantError(f"cannot save {name}: the input was skipped and is still {input_format.upper()}")
        write_output(path, self.data)


class IndexedImage(indexed.IndexedImage):
    """A palette and an index for each pixel. It unpacks as `palette, indices`."""

    # Not tuple fields, so that the instance still unpacks to two values.
    _metadata = Metadata()
    _options = Options()

    @classmethod
    def from_encoder_output(cls, image: indexed.IndexedImage, metadata: Metadata, options: Options) -> Self:
        self = cls(*image)
        self._metadata, self._options = metadata, options
        return self

    def __repr__(self) -> str:
        size = "x".join(map(str, np.shape(self.indices)[::-1]))
        return f"<IndexedImage {size}, {len(self.palette)} colors>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return build_mime_bundle(self.encode("png", effort="fast"))

    @property
    def icc_profile(self) -> bytes | None:
        """The ICC profile of the source image."""
        return self._metadata.icc_profile

    def to_pillow(self) -> Image.Image:
        """Return a Pillow image in mode P, with the ICC profile."""
        image = super().to_pillow()
        if self.icc_profile:
            image.info["icc_profile"] = self.icc_profile
        return image

    def encode(self, format: Format | None = None, *, effort: Effort | None = None) -> bytes:
        """Return the encoded file. `format` and `effort` default to the values passed to `quantize`."""
        format, effort = format or self._options.format or "png", effort or self._options.effort
        check_choice("format", format, Format)
        check_choice("effort", effort, Effort)
        palette, indices = self._validate_arrays()
        check_dimensions(indices.shape, format)
        # If the format cannot signal the color space, only the palette entries need converting.
        converted_palette = convert_to_output_space(
            RgbaImage(view_packed(palette)[np.newaxis].copy(), self._metadata), format
        )
        return encode_indexed(
            indexed.IndexedImage(view_channels(converted_palette.pixels[0]), indices),
            format,
            converted_palette.metadata,
            effort,
        )

    def save(self, path: FileOutput, format: Format | None = None, *, effort: Effort | None = None) -> None:
        """Encode to a binary file, or atomically replace any file at `path`. `format` defaults to the suffix's."""
        write_output(path, self.encode(resolve_output_format(path, format), effort=effort))

    def _validate_arrays(self) -> indexed.IndexedImage:
        """Return contiguous, validated arrays: callers may pass any arrays, and the encoders do not check them."""
        palette, indices = map(np.ascontiguousarray, self)
        if palette.dtype != np.uint8 or palette.shape[1:] != (4,) or not 1 <= len(palette) <= MAX_COLORS:
            raise ImgquantError(f"the palette must be uint8 of shape (1 to {MAX_COLORS}, 4)")
        if indices.dtype != np.uint8 or indices.ndim != 2 or not indices.size or indices.max() >= len(palette):
            raise ImgquantError(f"the indices must be uint8 of shape (height, width), with values below {len(palette)}")
        return indexed.IndexedImage(palette, indices)
