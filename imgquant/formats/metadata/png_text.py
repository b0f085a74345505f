"""Reading and writing the PNG text chunks tEXt, zTXt and iTXt."""

lazy import zlib

from imgquant.errors import ImgquantError
from imgquant.image.metadata import Chunk

TEXT_CHUNK_TYPES = (b"tEXt", b"zTXt", b"iTXt")
XMP_KEYWORD = b"XML:com.adobe.xmp"
RAW_EXIF_KEYWORDS = (b"Raw profile type exif", b"Raw profile type APP1")
_RAW_PROFILE_LINE_BYTES = 36
_MAX_INFLATED_BYTES = 64 << 20


def get_keyword(chunk: Chunk) -> bytes:
    return bytes(chunk.data[:80]).partition(b"\0")[0]


def get_text(chunk: Chunk) -> bytes:
    fields = bytes(chunk.data).partition(b"\0")[2]
    if chunk.type == b"tEXt":
        return fields
    if chunk.type == b"zTXt":
        return inflate_stream(fields[1:])
    text = fields[2:].split(b"\0", 2)[-1]
    return inflate_stream(text) if fields[:1] == b"\1" else text


def inflate_stream(stream: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        inflated = inflater.decompress(stream, _MAX_INFLATED_BYTES)
    except zlib.error:
        return b""  # Viewers ignore a corrupt ancillary chunk and display the image.
    if inflater.unconsumed_tail:
        raise ImgquantError(
            f"a color profile or text is over {_MAX_INFLATED_BYTES >> 20} MB when decompressed; remove that chunk first"
        )
    return inflated


def make_text_chunk(keyword: bytes, text: bytes) -> Chunk:
    """Return an iTXt chunk if `text` is valid non-ASCII UTF-8, and otherwise a tEXt chunk, which is Latin-1."""
    text = text.replace(b"\0", b"")
    if text.isascii() or text.decode(errors="ignore").encode() != text:
        return Chunk(b"tEXt", keyword + b"\0" + text)
    return Chunk(b"iTXt", keyword + bytes(5) + text)


def replace_text(chunk: Chunk, text: bytes) -> Chunk:
    """Return `chunk` with `text`, and with the same type, compression and language fields."""
    keyword, _, fields = bytes(chunk.data).partition(b"\0")
    if chunk.type == b"iTXt":
        *language_fields, _ = fields[2:].split(b"\0", 2)
        text = fields[:2] + b"\0".join([*language_fields, zlib.compress(text) if fields[:1] == b"\1" else text])
    elif chunk.type == b"zTXt":
        text = b"\0" + zlib.compress(text)
    return Chunk(chunk.type, keyword + b"\0" + text)


def decode_raw_profile(text: bytes) -> bytes:
    """Decode ImageMagick's raw profile (a name, a length, then hexadecimal). Return b"" if `text` is malformed."""
    try:
        return bytes.fromhex(b"".join(text.split()[2:]))
    except ValueError:
        return b""


def encode_raw_profile(name: bytes, profile: bytes) -> bytes:
    return b"\n%b\n%8d\n%b\n" % (name, len(profile), profile.hex("\n", -_RAW_PROFILE_LINE_BYTES).encode())
