"""EXIF and XMP. Cameras and editors often break the standards, which must not cost the photo."""

import re
import struct
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin

HEADER = b"Exif\0\0"
ORIENTATION = ExifTags.Base.Orientation
TEXT_TAGS = [ExifTags.Base[name] for name in ("Make", "Model", "DateTime", "Artist", "Copyright")]
DIRECTORIES = [ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo]
MALFORMED = (SyntaxError, TypeError, ValueError, AttributeError, OSError, struct.error)


def read_upright(image: Image.Image) -> tuple[int, bytes | None]:
    """An image's orientation, and its EXIF as it should be once the image has been turned.

    Only the orientation's bytes change, since makers' notes may point into the rest.
    """
    orientation = 1
    with suppress(*MALFORMED):
        orientation = int(image.getexif().get(ORIENTATION, 1))
    raw = (image.info.get("exif") or b"").removeprefix(HEADER)
    order = "<" if raw.startswith(b"II") else ">"
    for kind, code in ((3, "H"), (4, "I")) if 2 <= orientation <= 8 else ():
        old, new = (
            struct.pack(f"{order}HHI{code}", ORIENTATION, kind, 1, v) for v in (orientation, 1)
        )
        raw = raw.replace(old, new, 1)
    return orientation, HEADER + raw if raw else None


def upright_xmp(packet: bytes | str | None) -> bytes:
    """XMP as it should be once the image has been turned, since it can repeat the orientation."""
    raw = packet.encode() if isinstance(packet, str) else bytes(packet or b"")
    return re.sub(rb"""(tiff:Orientation(=["']|>))[2-8]""", rb"\g<1>1", raw.rstrip(b"\0"))


def portable(source: Any) -> dict[int, Any]:
    """The camera, exposure and GPS records of EXIF bytes or a TIFF file, fit to be written anew."""
    exif, records = Image.Exif(), {}
    with suppress(*MALFORMED):
        exif.load(source) if isinstance(source, bytes) else exif.load_from_fp(source)
        records = _writable(
            {tag: exif[tag] for tag in TEXT_TAGS if isinstance(exif.get(tag), str | bytes)}
        )
        for tag in DIRECTORIES:
            if values := _writable(exif.get_ifd(tag), tag):
                records[tag] = values
    return records


def encoded(records: dict[int, Any]) -> bytes | None:
    exif = Image.Exif()
    exif.update(records)
    return exif.tobytes() if records else None


def directory(values: dict[int, Any], group: int | None, order: str, offset: int) -> bytes:
    """A TIFF directory that is to stand at `offset` in a file of this byte order."""
    entries = TiffImagePlugin.ImageFileDirectory_v2(
        prefix=b"II" if order == "<" else b"MM", group=group
    )
    entries.update(values)
    return entries.tobytes(offset)


def _writable(values: dict[int, Any], group: int | None = None) -> dict[int, Any]:
    """Less mistyped values, and a pointer that would be stale in another file."""
    kept: dict[int, Any] = {}
    for tag, value in values.items():
        # Pillow reads text as Latin-1 but writes it as ASCII. Bytes pass as they are.
        text = isinstance(value, str) and not value.isascii()
        with suppress(*MALFORMED):
            entry = {tag: value.encode("latin-1") if text else value}
            directory(entry, group, "<", 8)
            kept |= entry
    kept.pop(ExifTags.IFD.Interop, None)
    return kept
