"""Converting images to a form that every provider accepts."""

import io
import random
from pathlib import Path

import pytest
from PIL import Image

from reactcli import ReactError
from reactcli.media.loader import load_attachment
from tests.support.command import run
from tests.support.documents import MINIMAL, make_image


def test_a_photo_is_scaled_down_and_upright():
    photo = Image.new("RGB", (6000, 4000), "blue")
    exif = Image.Exif()
    photo.paste("red", (0, 0, 3000, 4000))
    exif[0x0112] = 6  # the camera was rotated, so the left side is the top
    photo.save("a.jpg", exif=exif)
    sent = Image.open(io.BytesIO(load_attachment(Path("a.jpg").read_bytes(), "a.jpg").read()))
    assert sent.size == (1333, 2000) and sent.getpixel((1200, 100))[0] > 200 and not sent.getexif()


def test_the_gps_position_of_a_photo_is_removed():
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (1.0, 2.0, 3.0)}
    assert not Image.open(
        io.BytesIO(load_attachment(make_image("a.jpg", exif=exif).read_bytes(), "a.jpg").read())
    ).getexif()


def test_a_wrong_png_checksum_is_an_error_only_in_a_required_chunk():
    png = make_image("a.png").read_bytes()
    assert load_attachment(png[:33] + b"\0\0\0\3iCCPabc1234" + png[33:], "a.png").read() == png
    with pytest.raises(ReactError, match="damaged"):
        load_attachment(png[:29] + b"1234" + png[33:], "a.png")


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        *[(name, "RGB", "white") for name in ("a.webp", "a.gif", "a.bmp", "a.tiff", "a.avif")],
        ("a.jpg", "CMYK", (0, 0, 0, 0)),
        ("a.png", "I;16", 65000),
    ],
)
def test_other_images_become_png_or_jpeg(name, mode, colour):
    sent = Image.open(
        io.BytesIO(load_attachment(make_image(name, mode=mode, colour=colour).read_bytes(), name).read())
    )
    assert sent.format in ("PNG", "JPEG") and sent.mode == "RGB" and min(sent.getpixel((1, 1))) > 245


def test_a_large_image_is_compressed_below_the_byte_limit():
    Image.frombytes("RGB", (1500, 1500), random.Random(1).randbytes(1500 * 1500 * 3)).save("a.png")
    assert load_attachment(Path("a.png").read_bytes(), "a.png").size < 3_700_000


def load_sent_image(path):
    return Image.open(io.BytesIO(load_attachment(path.read_bytes(), path.name).read()))


def test_black_content_on_a_transparent_background_is_flattened_onto_white():
    sent = load_sent_image(MINIMAL / "transparent.png")
    assert sent.mode == "RGB" and sent.convert("L").getextrema() == (0, 255)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "LA"), ("a.png", "P"), ("a.webp", "RGBA"), ("a.gif", "RGBA"), ("a.tiff", "RGBA")],
)
@pytest.mark.parametrize(("foreground", "background"), [("black", 255), ("white", 0)])
def test_content_stays_visible_in_every_format_with_transparency(name, mode, foreground, background):
    image = Image.new("RGBA", (40, 40), (0, 0, 0, 0))
    image.paste(foreground, (10, 10, 30, 30))
    image.convert(mode).save(name, lossless=True)
    sent = load_sent_image(Path(name))
    assert not sent.has_transparency_data
    assert [sent.convert("L").getpixel(point) for point in [(0, 0), (20, 20)]] == [
        background,
        255 - background,
    ]


@pytest.mark.parametrize(("name", "unit"), [("a.tiff", "pages"), ("a.gif", "frames")])
def test_the_model_is_told_that_later_frames_are_left_out(model, name, unit):
    others = [Image.new("RGB", (40, 30), colour) for colour in ("blue", "green")]
    run("ask", "Read", "-f", make_image(name, save_all=True, append_images=others))
    assert f"the first of 3 {unit}. The others are left out" in model.last
