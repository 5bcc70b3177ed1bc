"""Converts an image to a form that every provider accepts: PNG or JPEG, upright, and not too large."""

import io
import warnings
import zlib

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from reactcli.core.attachment import Attachment, MediaType
from reactcli.core.errors import UsageError, Warn

MAX_PIXELS = 120_000_000
MAX_SIDE_PIXELS = 2000  # Claude's limit for a request with more than 20 images
MAX_IMAGE_BYTES = 3_700_000  # 5 MB in base64, which is Bedrock's limit
_PIXELS_PER_TOKEN = 750
_NEARLY_WHITE = 240
_SUPPORTED_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def load_image(data: bytes, name: str, file_type: str, warn: Warn) -> Attachment:
    """Return an image as an attachment, converted if necessary. Raises UsageError for a bad image."""
    # Pillow warns about metadata, and about the image size, which is checked below.
    warnings.filterwarnings("ignore", module="PIL")
    too_large_error = UsageError(
        f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    )
    if file_type == "PNG":
        data = _drop_corrupt_optional_chunks(data)
    try:
        with Image.open(io.BytesIO(data), formats=[file_type]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large_error
            frames_note = ""
            if file_type != "JPEG" and getattr(image, "is_animated", False):
                warn(f"{name} has several frames or pages. The model gets the first.")
                unit = "pages" if file_type == "TIFF" else "frames"
                frame_count = getattr(image, "n_frames", 0)
                frames_note = f", the first of {frame_count:,} {unit}. The others are left out"
            elif _can_send_unchanged(image, data):
                image.load()  # raises if the file is truncated
                media_type: MediaType = "image/png" if file_type == "PNG" else "image/jpeg"
                return _build_attachment(data, name, media_type, image)
            if max(image.size) > max(4 * min(image.size), 2 * MAX_SIDE_PIXELS):
                warn(f"{name} is so long that, scaled down, its text may be unreadable. Send it in parts.")
            image.draft(None, (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))  # decodes a large JPEG at a reduced size
            attachment = convert_pillow_image(image, name)
            return attachment.copy_with(about=attachment.about + frames_note)
    except Image.DecompressionBombError:
        raise too_large_error from None
    except UsageError:
        raise
    except UnidentifiedImageError:
        raise UsageError(f"{name} is a damaged {file_type} image: its header cannot be read.") from None
    except Exception as error:  # Pillow's decoders raise many error types
        raise UsageError(f"{name} is a damaged {file_type} image: {str(error).rstrip('.')}.") from None


def _drop_corrupt_optional_chunks(png: bytes) -> bytes:
    """Return a PNG without any optional chunk, such as a colour profile, that has a wrong checksum.

    Image viewers skip such a chunk, but Pillow raises an error.
    """
    kept = bytearray(png[:8])
    start = 8
    while True:
        chunk_type = png[start + 4 : start + 8]
        if not chunk_type.isalpha() or chunk_type == b"IDAT":
            break
        end = start + int.from_bytes(png[start : start + 4]) + 12
        has_valid_checksum = zlib.crc32(png[start + 4 : end - 4]) == int.from_bytes(png[end - 4 : end])
        is_required = chunk_type[:1].isupper()
        if has_valid_checksum or is_required:
            kept += png[start:end]
        start = end
    return bytes(kept) + png[start:]


def _can_send_unchanged(image: Image.Image, data: bytes) -> bool:
    is_small = max(image.size) <= MAX_SIDE_PIXELS and len(data) <= MAX_IMAGE_BYTES
    if not (is_small and image.format in ("PNG", "JPEG") and image.mode in _SUPPORTED_MODES):
        return False
    if _has_transparent_pixels(image):
        return False
    exif = image.getexif()
    return exif.get(ExifTags.Base.Orientation) in (None, 1) and ExifTags.IFD.GPSInfo not in exif


def convert_pillow_image(original: Image.Image, name: str) -> Attachment:
    """Return a Pillow image as an attachment that is upright, opaque and within the size limits."""
    image = ImageOps.exif_transpose(original)  # returns a copy
    if image.mode.startswith("I"):  # a plain conversion would keep only the lower 8 of the 16 bits
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    if image.mode == "RGBA":
        image = _flatten_transparency(image)
    if original.format not in ("JPEG", "MPO"):
        png = _encode(image, "PNG")
        if len(png) <= MAX_IMAGE_BYTES:
            return _build_attachment(png, name, "image/png", image)
    return _build_attachment(_encode(image, "JPEG"), name, "image/jpeg", image)


def _has_transparent_pixels(image: Image.Image) -> bool:
    return image.has_transparency_data and any(image.convert("RGBA").getchannel("A").histogram()[:255])


def _flatten_transparency(image: Image.Image) -> Image.Image:
    """Return the image on a white background, or on a black one if its content is white.

    Some servers drop the alpha channel, which turns black text on a transparent background entirely black.
    """
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    has_content = image.getchannel("A").getbbox() is not None
    if has_content and not any(on_white.convert("L").histogram()[:_NEARLY_WHITE]):
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
    return on_white


def _encode(image: Image.Image, image_format: str) -> bytes:
    stream = io.BytesIO()
    image.save(stream, image_format, quality=85)
    return stream.getvalue()


def _build_attachment(data: bytes, name: str, media_type: MediaType, image: Image.Image) -> Attachment:
    tokens = 100 + image.width * image.height // _PIXELS_PER_TOKEN
    return Attachment.from_bytes(
        data, name, media_type, f"an image, {image.width}x{image.height}", tokens=tokens
    )
