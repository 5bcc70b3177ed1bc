"""An image in a form that every provider takes: PNG or JPEG, upright, and not too large."""

import io
import warnings
import zlib

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from reactcli.core.attachment import Attachment, MediaType
from reactcli.core.errors import UsageError, Warn

MAX_PIXELS = 120_000_000
LONGEST_SIDE = 2000  # Claude's limit, once a request has more than 20 images
MOST_BYTES = 3_700_000  # which is 5 MB in base64, Bedrock's limit
_PIXELS_IN_A_TOKEN = 750
_NEARLY_WHITE = 240
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def load_image(data: bytes, name: str, kind: str, warn: Warn) -> Attachment:
    warnings.filterwarnings("ignore", module="PIL")  # about size, which is checked here, and about metadata
    too_many = UsageError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    if kind == "PNG":
        data = _without_damaged_extras(data)
    try:
        with Image.open(io.BytesIO(data), formats=[kind]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_many
            left_out = ""
            if kind != "JPEG" and getattr(image, "is_animated", False):
                warn(f"{name} has several frames or pages. The model gets the first.")
                parts = "pages" if kind == "TIFF" else "frames"
                left_out = (
                    f", the first of {getattr(image, 'n_frames', 0):,} {parts}. The others are left out"
                )
            elif _can_go_as_it_is(image, data):
                image.load()  # which fails if it is cut short
                return _attachment(data, name, "image/png" if kind == "PNG" else "image/jpeg", image)
            if max(image.size) > max(4 * min(image.size), 2 * LONGEST_SIDE):
                warn(f"{name} is so long that, scaled down, its text may be unreadable. Send it in parts.")
            image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG is then read at a fraction of its size
            attachment = from_pillow(image, name)
            return attachment.changed(about=attachment.about + left_out)
    except Image.DecompressionBombError:
        raise too_many from None
    except UsageError:
        raise
    except UnidentifiedImageError:
        raise UsageError(f"{name} is a damaged {kind} image: its header cannot be read.") from None
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise UsageError(f"{name} is a damaged {kind} image: {str(error).rstrip('.')}.") from None


def _without_damaged_extras(png: bytes) -> bytes:
    """Viewers pass over an optional chunk, such as a colour profile, with a wrong checksum. Pillow stops."""
    kept, start = bytearray(png[:8]), 8
    while (name := png[start + 4 : start + 8]).isalpha() and name != b"IDAT":
        end = start + int.from_bytes(png[start : start + 4]) + 12
        is_sound = zlib.crc32(png[start + 4 : end - 4]) == int.from_bytes(png[end - 4 : end])
        if is_sound or name[:1].isupper():
            kept += png[start:end]
        start = end
    return bytes(kept) + png[start:]


def _can_go_as_it_is(image: Image.Image, data: bytes) -> bool:
    is_small = max(image.size) <= LONGEST_SIDE and len(data) <= MOST_BYTES
    if not (is_small and image.format in ("PNG", "JPEG") and image.mode in _PLAIN_MODES):
        return False
    if _is_see_through(image):
        return False
    exif = image.getexif()
    return exif.get(ExifTags.Base.Orientation) in (None, 1) and ExifTags.IFD.GPSInfo not in exif


def from_pillow(original: Image.Image, name: str) -> Attachment:
    image = ImageOps.exif_transpose(original)  # a copy
    if image.mode.startswith("I"):  # 16 bits, of which a plain conversion would keep the lower 8
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if image.mode == "RGBA":
        image = _flattened(image)
    if original.format not in ("JPEG", "MPO") and len(data := _written(image, "PNG")) <= MOST_BYTES:
        return _attachment(data, name, "image/png", image)
    return _attachment(_written(image, "JPEG"), name, "image/jpeg", image)


def _is_see_through(image: Image.Image) -> bool:
    return image.has_transparency_data and any(image.convert("RGBA").getchannel("A").histogram()[:255])


def _flattened(image: Image.Image) -> Image.Image:
    """Some servers drop the alpha channel, and black ink on a transparent ground is then all black."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    has_ink = image.getchannel("A").getbbox() is not None
    if has_ink and not any(on_white.convert("L").histogram()[:_NEARLY_WHITE]):  # white ink would vanish
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
    return on_white


def _written(image: Image.Image, form: str) -> bytes:
    image.save(stream := io.BytesIO(), form, quality=85)
    return stream.getvalue()


def _attachment(data: bytes, name: str, media_type: MediaType, image: Image.Image) -> Attachment:
    tokens = 100 + image.width * image.height // _PIXELS_IN_A_TOKEN
    return Attachment.of(data, name, media_type, f"an image, {image.width}x{image.height}", tokens=tokens)
