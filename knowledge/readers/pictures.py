"""Opening a scan or a photo, with Pillow, which comes with the extra `ocr`."""

import io

from PIL import Image, ImageOps, UnidentifiedImageError

from flows.files.text import UnreadableFile
from knowledge.readers import ocr
from knowledge.readers.extracted import Parsed

MAX_PIXELS = 120_000_000
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")
"""Pillow would hand some others to outside programs."""

Image.MAX_IMAGE_PIXELS = None  # `_open` has the limit


def parse(content: bytes, encoding: str) -> Parsed:
    picture = _open(content, 1)
    numbers = list(range(1, getattr(picture, "n_frames", 1) + 1)) if picture.format == "TIFF" else [1]
    return Parsed(pages=[(number if numbers[1:] else None, "") for number in numbers], scans=numbers)


def picture_of(content: bytes, number: int) -> Image.Image:
    picture = ImageOps.exif_transpose(_open(content, number))
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda value: value / 256).convert("L")
    picture = picture.convert("RGBA")
    picture.thumbnail((2 * ocr.SIDE_PIXELS, 2 * ocr.SIDE_PIXELS))
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def _open(content: bytes, number: int) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError:
        raise UnreadableFile(f"it is damaged, or is not a picture in one of {', '.join(_FORMATS)}") from None
    picture.seek(number - 1)
    if picture.width * picture.height > MAX_PIXELS:
        raise UnreadableFile(f"it has more than {MAX_PIXELS:,} pixels; make it smaller")
    return picture
