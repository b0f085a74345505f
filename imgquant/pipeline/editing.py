"""Applies the editing options to an input. Every later stage sees only the edited image."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial

from imgquant.encoder.config import EncoderConfig
from imgquant.encoder.preprocess import resize_image
from imgquant.errors import ImgquantError
from imgquant.formats import limits
from imgquant.formats.metadata.png_hints import drop_sample_hints
from imgquant.formats.png.optimizer import encode_samples
from imgquant.formats.reading import InputImage, iter_frames, read_image, read_samples
from imgquant.image.animation import Frame, Rect
from imgquant.image.packed import MIN_OPAQUE
from imgquant.image.rect import get_xywh
from imgquant.image.rgba import RgbaImage
from imgquant.options import Options
from imgquant.parsing import convert_to_fraction, parse_canvas_size, parse_color, parse_crop
from imgquant.preprocess import editing
from imgquant.preprocess.color_conversion import convert_to_srgb, get_srgb_converter
from imgquant.preprocess.frames import map_frame_pixels
from imgquant.preprocess.resize import fit_size_to_bounds, resize_animation
from imgquant.runtime.arrays import UInt32Array

type _FrameFilter = Callable[[Iterator[Frame]], Iterator[Frame]]

_BLACK_AND_WHITE = 0xFF000000, 0xFFFFFFFF  # These have the same values in every RGB color space.


def apply_edits(
    original: InputImage, options: Options, config: EncoderConfig, content_size: tuple[int, int] | None = None
) -> InputImage:
    """Return `original` itself if no edit changes it, or else an input of the format "edited".

    No stage can then reuse the original's bytes. `content_size` replaces the result of `get_content_size`.
    """
    source = _trim(original, options)
    if options.crop is not None:
        source = _crop(source, _get_crop_rect(original, options.crop), config)
    if options.pad is not None:
        source = _pad(source, content_size or get_content_size(original, options), options.pad, config)
    if options.background is not None:
        source = _flatten(source, parse_color(options.background), config)
    if config.is_nine_patch and not original.animation and source is not original:
        raise ImgquantError("editing would corrupt this nine-patch's border; remove --crop, --pad and --background")
    source = _retime(source, options)  # It commutes with the pixel edits, so speed and hold share one step.
    if source.animation and options.loop not in (None, source.animation.play_count):
        source = source._replace(animation=source.animation._replace(play_count=int(options.loop)))
    return original if source is original else source._replace(format="edited")


def get_content_size(original: InputImage, options: Options) -> tuple[int, int]:
    """Return the size of the image inside the padding: cropped, then fitted to `resize` and to `pad`."""
    assert options.pad is not None
    size = original.image.pixels.shape[::-1]
    if options.crop is not None:
        size = get_xywh(_get_crop_rect(original, options.crop))[2:]
    max_width, max_height = (
        min(side, bound or side)
        for side, bound in zip(parse_canvas_size(options.pad), options.resize_bounds or (None, None), strict=True)
    )
    return fit_size_to_bounds(size, max_width, max_height)


def _filter_frames(source: InputImage, image: RgbaImage, frame_filter: _FrameFilter) -> InputImage:
    """Return `source` with the first canvas `image` and, if it is an animation, with its frames filtered."""
    if not (animation := source.animation):
        return source._replace(image=image)
    return source._replace(
        image=image._replace(discarded=source.image.discarded),
        animation=animation._replace(
            size=image.pixels.shape[::-1], iter_frames=lambda: frame_filter(animation.iter_frames())
        ),
    )


def _trim(source: InputImage, options: Options) -> InputImage:
    if options.interval is None or source.format == "video":  # The video decoder has applied the interval.
        return source
    if not (animation := source.animation):
        raise ImgquantError("the input is a still image, with a duration of 0 s; remove --start and --end")
    assert animation.duration is not None
    start, end = options.interval
    editing.check_interval(start, end, animation.duration)
    duration = min(end or animation.duration, animation.duration) - start
    if duration == animation.duration:
        return source
    frame_count = max(1, round(animation.frame_count * duration / animation.duration))
    source = source._replace(animation=animation._replace(duration=duration, frame_count=frame_count))
    trim = partial(editing.trim_frames, start=start, end=end)
    return _filter_frames(source, source.image._replace(pixels=next(trim(animation.iter_frames())).pixels), trim)


def _get_crop_rect(source: InputImage, crop: str) -> Rect:
    (left, top, width, height), (input_height, input_width) = parse_crop(crop), source.image.pixels.shape
    if left + width > input_width or top + height > input_height:
        raise ImgquantError(
            f"crop={width}x{height}+{left}+{top} is outside the input, which is {input_width}x{input_height}; "
            "lower the size or the offset"
        )
    return slice(top, top + height), slice(left, left + width)


def _crop(source: InputImage, rect: Rect, config: EncoderConfig) -> InputImage:
    pixels, _, discarded = source.image
    if pixels[rect].shape == pixels.shape:
        return source
    has_extra_samples = discarded.depth_reduction_sse or (config.keep_transparent_rgb and discarded.has_any)
    if has_extra_samples and not (source.animation or discarded.unsupported_samples):
        # `pixels` has neither 16-bit samples nor RGB under alpha 0. The lossless encoder reads them from `data`.
        samples, metadata = read_samples(source)
        data = encode_samples(samples[rect].copy(), drop_sample_hints(metadata), "fast")
        return read_image(data, config.max_pixels)
    return _filter_frames(
        source, _replace_pixels(source, config, pixels[rect].copy()), partial(editing.crop_frames, rect=rect)
    )


def _pad(source: InputImage, content_size: tuple[int, int], pad: str, config: EncoderConfig) -> InputImage:
    canvas_size = parse_canvas_size(pad)
    if canvas_size == content_size == source.image.pixels.shape[::-1]:
        return source
    limits.check_pixel_limit(canvas_size, config.max_pixels)
    if animation := source.animation:
        limits.check_canvas_size(canvas_size, config.max_pixels)
        limits.check_total_pixels(canvas_size, animation.frame_count, config.max_pixels)
        source = source._replace(animation=resize_animation(animation, content_size))
    must_keep_transparent_rgb = config.keep_transparent_rgb and config.has_explicit_transparent_rgb_policy
    if must_keep_transparent_rgb and source.image.discarded.has_transparent_rgb_content:
        raise ImgquantError("pad cannot keep the RGB data in pixels with alpha 0; pass --hidden-color drop")
    resized = resize_image(_replace_pixels(source, config, source.image.pixels), content_size)
    padded = resized._replace(pixels=editing.pad_pixels(resized.pixels, canvas_size))
    return _filter_frames(source, padded, partial(editing.pad_frames, canvas_size=canvas_size))


def _flatten(source: InputImage, background: int, config: EncoderConfig) -> InputImage:
    # A scan makes a second run a no-op. Only a file that can be kept needs that.
    if source.format not in ("video", "frames") and all(
        frame.pixels[frame.dirty_rect].min(initial=MIN_OPAQUE) >= MIN_OPAQUE for frame in iter_frames(source)
    ):
        return source
    image = _replace_pixels(source, config, source.image.pixels)
    # `background` is an sRGB color.
    if background not in _BLACK_AND_WHITE and (convert := get_srgb_converter(image.metadata)):
        source = _filter_frames(source, image := convert_to_srgb(image), partial(_map_pixels, transform=convert))
    flatten = partial(editing.flatten_pixels, background=background)
    return _filter_frames(source, image._replace(pixels=flatten(image.pixels)), partial(_map_pixels, transform=flatten))


def _map_pixels(frames: Iterator[Frame], transform: Callable[[UInt32Array], UInt32Array]) -> Iterator[Frame]:
    return (mapped for _, mapped in map_frame_pixels(frames, transform))


def _replace_pixels(source: InputImage, config: EncoderConfig, pixels: UInt32Array) -> RgbaImage:
    """Return an image of 8-bit `pixels` with the metadata of `source` that stays valid."""
    discarded = source.image.discarded
    if config.lossless and (discarded.depth_reduction_sse or discarded.unsupported_samples):
        sample_kind = discarded.unsupported_samples or "16-bit samples"
        raise ImgquantError(f"this edit cannot keep {sample_kind}; remove --lossless")
    return RgbaImage(pixels, drop_sample_hints(source.image.metadata))


def _retime(source: InputImage, options: Options) -> InputImage:
    speed, hold = convert_to_fraction(options.speed or 1), convert_to_fraction(options.hold or 0)
    if not (animation := source.animation) or (speed == 1 and hold == 0):
        return source
    if animation.duration is not None:
        limits.check_duration(duration := animation.duration / speed + hold)
        source = source._replace(animation=animation._replace(duration=duration))

    def retime(frames: Iterator[Frame]) -> Iterator[Frame]:
        elapsed = Fraction(0)
        for frame in editing.retime_frames(frames, speed, hold):
            limits.check_duration(elapsed := elapsed + frame.duration)  # A video's duration is not known in advance.
            yield frame

    return _filter_frames(source, source.image, retime)
