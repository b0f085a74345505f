"""An ICC profile for Adobe RGB (1998), which cameras declare in EXIF without embedding a profile."""

import struct

_D50 = (0.9642, 1.0, 0.8249)
# The primaries as XYZ, adapted to D50.
_COLORANTS = {
    b"rXYZ": (0.60974, 0.31111, 0.01947),
    b"gXYZ": (0.20528, 0.62567, 0.06087),
    b"bXYZ": (0.14919, 0.06322, 0.74457),
}
_GAMMA = 563  # u8Fixed8, so 563/256


def build_adobe_rgb_profile() -> bytes:
    name = b"Compatible with Adobe RGB (1998)\0"
    elements = {
        b"desc": b"desc" + struct.pack(">4xI", len(name)) + name + bytes(78),
        b"cprt": b"text" + bytes(4) + b"CC0\0",
        **{tag: b"XYZ " + bytes(4) + _pack_s15_fixed16(xyz) for tag, xyz in {b"wtpt": _D50, **_COLORANTS}.items()},
        **dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), b"curv" + struct.pack(">4xIH", 1, _GAMMA)),
    }
    data_offset, tag_table, tag_data = 132 + 12 * len(elements), b"", b""
    for tag, element in elements.items():
        tag_table += tag + struct.pack(">II", data_offset + len(tag_data), len(element))
        tag_data += element + bytes(-len(element) % 4)
    header = struct.pack(
        ">I4xI12s6H4s28x", data_offset + len(tag_data), 0x02100000, b"mntrRGB XYZ ", 2000, 1, 1, 0, 0, 0, b"acsp"
    )
    return (header + _pack_s15_fixed16(_D50)).ljust(128, b"\0") + len(elements).to_bytes(4) + tag_table + tag_data


def _pack_s15_fixed16(values: tuple[float, ...]) -> bytes:
    return struct.pack(">3i", *(round(value * 65536) for value in values))
