"""TIFF decoding: selects the main image, and decodes the sample layouts that Pillow does not support."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Directory
from PIL.TiffImagePlugin import TiffImageFile

from imgquant.errors import ImgquantError
from imgquant.formats.metadata.read_only_formats import convert_dpi_to_resolution
from imgquant.formats.png.decoder import ImageStrip
from imgquant.image.metadata import Metadata
from imgquant.runtime.arrays import AnyArray

_NEW_SUBFILE_TYPE, _WIDTH, _HEIGHT, _BITS_PER_SAMPLE, _COMPRESSION, _PHOTOMETRIC = 254, 256, 257, 258, 259, 262
_STRIP_OFFSETS, _ORIENTATION, _SAMPLES_PER_PIXEL, _ROWS_PER_STRIP = 273, 274, 277, 278
_STRIP_BYTE_COUNTS, _X_RESOLUTION, _Y_RESOLUTION, _PLANAR, _RESOLUTION_UNIT = 279, 282, 283, 284, 296
_PREDICTOR, _EXTRA_SAMPLES, _SAMPLE_FORMAT, _XMP, _ICC_PROFILE = 317, 338, 339, 700, 34675
_TILE_WIDTH, _TILE_HEIGHT, _TILE_OFFSETS, _TILE_BYTE_COUNTS = 322, 323, 324, 325
_DESCRIPTIVE_TAGS = (270, 271, 272, 305, 306, 315, 33432)  # caption, make, model, software, date, credits
_EXIF_DIRECTORIES = (34665, 34853)  # the Exif and GPS IFDs
_THUMBNAIL_OR_MASK = 0b101  # bits of NewSubfileType
_WHITE_IS_ZERO, _GRAY, _RGB, _CMYK = 0, 1, 2, 5
_COLOR_CHANNEL_COUNTS = {_WHITE_IS_ZERO: 1, _GRAY: 1, _RGB: 3, _CMYK: 4}
_PREMULTIPLIED = 1  # the ExtraSamples value for associated alpha
_JPEG_COMPRESSIONS = (6, 7)
_UNSPECIFIED_SAMPLE, _STRAIGHT_ALPHA = 0, 2  # the other values of ExtraSamples
_SEPARATE_PLANES = 2  # a value of PlanarConfiguration
_HORIZONTAL_DIFFERENCING = 2  # a value of Predictor
_INCH, _CENTIMETER = 2, 3  # values of ResolutionUnit
_CLASSIC_VERSION, _BIGTIFF_VERSION = 42, 43
_FIELD_TYPE_LONG = 4
_MAX_PAGE_COUNT = 1000


class TiffReader:
    """Reads a TIFF's only main image, ignoring thumbnails and masks."""

    def __init__(self, data: bytes) -> None:
        self.data, self.byte_order = data, "<" if data.startswith(b"II") else ">"
        self.header = data[: 16 if _BIGTIFF_VERSION in data[2:4] else 8]
        pages = self._read_directories()
        main_pages = [page for page in pages if not page.get(_NEW_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK] or pages[:1]
        if len(main_pages) > 1:
            raise ImgquantError("multi-page TIFF is not supported; export one page")
        self.directory, self.is_first_directory = main_pages[0], main_pages[0] is pages[0]
        self.size: tuple[int, int] = int(self.directory[_WIDTH]), int(self.directory[_HEIGHT])
        self.channel_count: int = self.directory.get(_SAMPLES_PER_PIXEL, 1)

    def _read_directories(self) -> list[Directory]:
        file, pages = io.BytesIO(self.data), dict[int, Directory]()
        offset = Directory(self.header).next
        while offset and offset not in pages and len(pages) < _MAX_PAGE_COUNT:
            file.seek(offset)
            page = pages[offset] = Directory(self.header)
            page.load(file)
            offset = page.next
        return list(pages.values())

    def decode(self) -> tuple[tuple[int, int], Metadata, list[ImageStrip]]:
        """Return the size (width, height), the metadata and the pixels of the main image."""
        page, metadata = self.directory, self._read_metadata()
        bit_depths = set(page.get(_BITS_PER_SAMPLE, ()))
        color_channel_count = _COLOR_CHANNEL_COUNTS.get(page.get(_PHOTOMETRIC, -1), 0)
        is_plain_unsigned = (
            color_channel_count
            and page.get(_COMPRESSION) not in _JPEG_COMPRESSIONS
            and set(page.get(_SAMPLE_FORMAT, (1,))) == {1}
        )
        # Pillow truncates 16-bit color to 8 bits, and supports few alpha layouts for non-RGB images.
        if (
            is_plain_unsigned
            and self.channel_count > 1
            and (bit_depths == {16} or (bit_depths == {8} and self.channel_count > color_channel_count != 3))
        ):
            orientation = page.get(_ORIENTATION, 1)
            metadata = metadata._replace(orientation=orientation if orientation in range(1, 9) else 1)
            return self.size, metadata, [self._decode_strip()]
        data = self.data
        if not self.is_first_directory:  # Pillow opens the first directory, so make the header point to the main one.
            offset_size = len(self.header) // 2
            data = (
                data[:offset_size]
                + struct.pack(self.byte_order + "IQ"[offset_size // 8], page.offset)
                + data[2 * offset_size :]
            )
        image = TiffImageFile(io.BufferedReader(io.BytesIO(data)))
        image.load()  # Loading also applies the orientation.
        return image.size, metadata, [ImageStrip(image)]

    def _read_metadata(self) -> Metadata:
        page, xmp = self.directory, self.directory.get(_XMP)
        units_per_inch = {_INCH: 1, _CENTIMETER: 2.54}.get(page.get(_RESOLUTION_UNIT, _INCH), 0)
        return Metadata(
            icc_profile=page.get(_ICC_PROFILE),
            resolution=convert_dpi_to_resolution(
                units_per_inch * float(page.get(_X_RESOLUTION, 0)), units_per_inch * float(page.get(_Y_RESOLUTION, 0))
            ),
            exif=self._read_exif(),
            xmp=xmp.encode() if isinstance(xmp, str) else xmp[0] if isinstance(xmp, tuple) else xmp,
        )

    def _read_exif(self) -> bytes | None:
        """Return an EXIF block of the descriptive tags, without the layout tags that share their directory."""
        source, exif = Image.Exif(), Image.Exif()
        source.bigtiff, source.endian = len(self.header) == 16, self.byte_order
        with suppress(Exception):  # Damaged metadata does not make the image unreadable.
            source.load_from_fp(io.BytesIO(self.data), self.directory.offset)
            exif.update({tag: source[tag] for tag in _DESCRIPTIVE_TAGS if tag in source})
            exif.update({tag: source.get_ifd(tag) for tag in _EXIF_DIRECTORIES if tag in source})
            return exif.tobytes().removeprefix(b"Exif\0\0") if exif else None
        return None

    def _decode_strip(self) -> ImageStrip:
        photometric = self.directory[_PHOTOMETRIC]
        extra_sample_type = self.directory.get(_EXTRA_SAMPLES, (_STRAIGHT_ALPHA,))[0]
        color_channel_count = _COLOR_CHANNEL_COUNTS[photometric]
        has_alpha = self.channel_count > color_channel_count and extra_sample_type != _UNSPECIFIED_SAMPLE
        samples = np.dstack(list(self._decode_planes()))[..., : color_channel_count + has_alpha]
        max_value = np.iinfo(samples.dtype).max
        if has_alpha and extra_sample_type == _PREMULTIPLIED:
            alpha = np.maximum(samples[..., color_channel_count], 1, dtype=np.uint32)
            for channel in np.moveaxis(samples, 2, 0)[:color_channel_count]:
                channel[:] = np.minimum((channel * np.uint32(max_value) + alpha // 2) // alpha, max_value)
        if photometric == _WHITE_IS_ZERO:
            samples[..., 0] = max_value - samples[..., 0]
        high_bytes = (samples >> 8 if max_value > 255 else samples).astype(np.uint8)
        if photometric == _CMYK:
            cmyk_image = Image.frombytes("CMYK", self.size, high_bytes[..., :4].tobytes())
            return ImageStrip(cmyk_image, alpha=Image.fromarray(high_bytes[..., 4]) if has_alpha else None)
        byte_arrays = [high_bytes, samples.astype(np.uint8)] if max_value > 255 else [high_bytes]
        image, *low_bytes = (Image.fromarray(array if array.shape[2] > 1 else array[..., 0]) for array in byte_arrays)
        return ImageStrip(image, low_bytes=next(iter(low_bytes), None))

    def _decode_planes(self) -> Iterator[AnyArray]:
        """Yield each plane's samples (height, width, n), decoded by Pillow as a grayscale image of n * width."""
        page, (width, height) = self.directory, self.size
        plane_count = self.channel_count if page.get(_PLANAR) == _SEPARATE_PLANES else 1
        samples_per_plane, is_tiled = self.channel_count // plane_count, _TILE_OFFSETS in page
        for plane in range(plane_count):
            fields = {
                _WIDTH: [width * samples_per_plane],
                _HEIGHT: [height],
                _BITS_PER_SAMPLE: page[_BITS_PER_SAMPLE][:1],
                _PHOTOMETRIC: [_GRAY],
            }
            fields |= {tag: [page[tag]] for tag in (_COMPRESSION, _ROWS_PER_STRIP, _TILE_HEIGHT) if tag in page}
            fields |= {_TILE_WIDTH: [page[_TILE_WIDTH] * samples_per_plane]} if is_tiled else {}
            for tag in (_TILE_OFFSETS, _TILE_BYTE_COUNTS) if is_tiled else (_STRIP_OFFSETS, _STRIP_BYTE_COUNTS):
                segment_count = len(page[tag]) // plane_count
                fields[tag] = page[tag][plane * segment_count : (plane + 1) * segment_count]
            gray = np.asarray(TiffImageFile(io.BytesIO(self._append_directory(fields))))
            samples = gray.astype(gray.dtype.newbyteorder("=")).reshape(height, width, samples_per_plane)
            if page.get(_PREDICTOR) == _HORIZONTAL_DIFFERENCING:  # The prediction restarts in each tile.
                tile_width = page.get(_TILE_WIDTH, width)
                for left in range(0, width, tile_width):
                    tile_columns = samples[:, left : left + tile_width]
                    np.cumsum(tile_columns, axis=1, dtype=samples.dtype, out=tile_columns)
            yield samples

    def _append_directory(self, fields: dict[int, list[int]]) -> bytes:
        """Return a copy of the file whose only directory is an appended one with `fields`, all of type LONG."""
        directory_offset = len(self.data) + len(self.data) % 2
        # A directory is a 2-byte entry count, 12 bytes per entry and a 4-byte offset of the next directory.
        arrays_offset = directory_offset + 2 + 12 * len(fields) + 4
        entries, arrays = b"", b""
        for tag, values in sorted(fields.items()):
            value_or_offset = values[0] if len(values) == 1 else arrays_offset + len(arrays)
            entries += struct.pack(self.byte_order + "HHII", tag, _FIELD_TYPE_LONG, len(values), value_or_offset)
            arrays += struct.pack(f"{self.byte_order}{len(values)}I", *values)
        header = self.data[:2] + struct.pack(self.byte_order + "HI", _CLASSIC_VERSION, directory_offset)
        entry_count = struct.pack(self.byte_order + "H", len(fields))
        return b"".join(
            [header, memoryview(self.data)[8:], bytes(len(self.data) % 2), entry_count, entries, bytes(4), arrays]
        )
