"""`compress`, `quantize` and `animate`, which accept the fields of `Options` as arguments."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import update_wrapper
from typing import Any, Concatenate
from warnings import warn

import numpy as np
from PIL import Image

from imgquant.errors import ImgquantError
from imgquant.formats.reading import convert_array_to_pillow, convert_to_rgba_image
from imgquant.image.metadata import Metadata
from imgquant.options import Options
from imgquant.parameters import DEFAULT_FPS
from imgquant.pipeline.compress import compress_bytes, compress_frames
from imgquant.pipeline.encode import quantize_image
from imgquant.runtime.arrays import AnyArray

from .call_options import CallOptions, check_option_names
from .figures import Figure, render_figure
from .inputs import FileInput, PathInput, read_file_input
from .pillow_images import encode_uncompressed, get_color_metadata, has_multiple_frames, is_unloaded
from .results import Compressed, IndexedImage
lazy from .frames import FrameInput, FrameSpool, read_frames


def _expand_options[**Fields, Source, Result](
    options_type: Callable[Fields, Options],
) -> Callable[[Callable[[Source, Options], Result]], Callable[Concatenate[Source, Fields], Result]]:
    """Turn `f(source, options)` into `f(source, k=..., effort=..., ...)`, for type checkers and for `help`."""

    def decorate(function: Callable[[Source, Options], Result]) -> Callable[Concatenate[Source, Fields], Result]:
        original_signature = inspect.signature(function)
        source, _ = original_signature.parameters.values()
        signature = original_signature.replace(
            parameters=[source, *inspect.signature(options_type).parameters.values()]
        )

        def wrapper(*args: Any, **kwargs: Any) -> Result:
            check_option_names(kwargs.keys() - {source.name})
            try:
                arguments = signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise ImgquantError(f"{error}; call {function.__name__}({source.name}, k, name=value, ...)") from None
            return function(arguments.pop(source.name), CallOptions(**arguments))

        update_wrapper(wrapper, function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        vars(wrapper)["__signature__"] = signature
        return wrapper

    return decorate


@_expand_options(CallOptions)
def quantize(image: Image.Image | AnyArray, options: Options) -> IndexedImage:
    """Reduce a Pillow image or a uint8 array to at most k colors.

    Arrays are (height, width) or (height, width, 1 to 4). The options are the fields of `Options`.
    """
    if not isinstance(image, Image.Image):
        if np.ndim(image) == 0:
            raise ImgquantError(
                f"quantize takes a Pillow image or a uint8 array, not {type(image).__name__}; for a file, use compress"
            )
        return IndexedImage.from_encoder_output(
            quantize_image(convert_to_rgba_image(image, options.max_pixels), options), Metadata(), options
        )
    if is_unloaded(image) and has_multiple_frames(image):
        warn("quantize uses only the first of this image's frames; use compress to keep all frames", stacklevel=3)
    rgba_image = convert_to_rgba_image(image, options.max_pixels)
    return IndexedImage.from_encoder_output(quantize_image(rgba_image, options), get_color_metadata(image), options)


@_expand_options(CallOptions)
def compress(data: FileInput | Image.Image | AnyArray | Figure, options: Options) -> Compressed:
    """Compress an image; return the encoded file and a report.

    `data` is a path, bytes, a binary file, a Pillow image, a matplotlib Figure, or a uint8 array as for `quantize`.
    The options are the fields of `Options`. Raises ImgquantError on invalid input or an unreachable target.
    """
    if isinstance(data, Image.Image):
        return _compress_image(data, options)
    if isinstance(data, Figure):
        return _compress_uncompressed(render_figure(data), options)
    if getattr(data, "ndim", 1) != 1:  # A one-dimensional buffer contains a file.
        return _compress_image(convert_array_to_pillow(data, options.max_pixels), options)
    content, name = read_file_input(data)
    return Compressed(*compress_bytes(content, options, name=name))


def animate(
    frames: Iterable[FrameInput] | PathInput | FrameSpool,
    fps: float = DEFAULT_FPS,
    *,
    durations: float | Iterable[float] | None = None,
    **options: Any,
) -> Compressed:
    """Make an animation, by default a GIF, from uint8 arrays, Pillow images or paths; return the file and a report.

    `frames` is any iterable, a directory or a FrameSpool. `durations`, in seconds, replaces `fps`: one value for all
    frames, or one for each. The other options are the fields of `Options`.
    """
    check_option_names(options)
    validated_options = CallOptions(**options)
    return Compressed(*compress_frames(read_frames(frames, fps, durations, validated_options), validated_options))


def _compress_image(image: Image.Image, options: Options) -> Compressed:
    name = str(getattr(image, "filename", ""))
    # Pillow keeps only the current frame in memory, so the other frames must be read from the file.
    file = image.fp if is_unloaded(image) else None
    if has_multiple_frames(image):
        if file is None:
            raise ImgquantError(
                "the Pillow image has several frames and one is loaded; "
                "pass its path or bytes to compress all frames, or image.copy() for the loaded frame"
            )
        file.seek(0)
        return Compressed(*compress_bytes(read_file_input(file)[0], options, name=name))
    return _compress_uncompressed(encode_uncompressed(image, options.max_pixels), options, name)


def _compress_uncompressed(content: bytes, options: Options, name: str = "") -> Compressed:
    """`content` stands for an in-memory image, so it is never kept or skipped and has no input size."""
    options = replace(options, format=options.format or "png")
    data, report = compress_bytes(content, options, name=name)
    if report.status == "kept":
        lossless_options = Options(
            lossless=True, effort=options.effort, metadata=options.metadata, max_pixels=options.max_pixels
        )
        data = compress_bytes(data, lossless_options).data
    return Compressed(data, report._replace(status="compressed", input_bytes=None, output_bytes=len(data)))
