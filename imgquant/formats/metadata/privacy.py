"""Detection of PNG text keywords that may reveal an image's location, capture time or device."""

import re

# ImageMagick and ExifTool store whole EXIF, XMP and IPTC blocks as text, and copy their fields to keys
# such as `aux:SerialNumber`, with the conventional namespace prefix.
_METADATA_BLOCKS = rb"xml:com\.adobe\.xmp|raw profile type|exif"
_NAMESPACES = (
    rb"xmp\w*|iptc\w*|aux|photoshop|tiff|dc|dcterms|crs|crd|lr|pdf|plus|rdf|st(evt|ref|area|dim)|mwg-\w+|mp(ri|reg)?"
    rb"|drone-\w+|camera|g(camera|pano|image|depth|focus|creations)|hdrgm|apple[\w-]*|microsoft\w*|digikam|darktable"
    rb"|acdsee[\w-]*|mediapro|expressionmedia|gimp|dng|8bim|gps"
)
# These field names are private after any namespace prefix, and the substrings anywhere in a keyword.
_PREFIXED_FIELDS = rb"location|(?<!opa)(?<!velo)city|country|province|address|altitude|serial|owner"
_SUBSTRINGS = rb"gps|latitude|longitude|serial ?_?n(o|um)"
_PRIVATE_KEY_PATTERN = rb"%b|(%b):|[\w-]+:.*(%b)|.*(%b)" % (
    _METADATA_BLOCKS,
    _NAMESPACES,
    _PREFIXED_FIELDS,
    _SUBSTRINGS,
)


def is_private_key(keyword: bytes) -> bool:
    return re.match(_PRIVATE_KEY_PATTERN, keyword.lower()) is not None
