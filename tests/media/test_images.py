"""Images, in a form that every provider takes."""

import io
import random
from pathlib import Path

import pytest
from PIL import Image

from reactcli import ReactError
from reactcli.media.loading import load
from tests.support.command import run
from tests.support.documents import MINIMAL, picture


def test_a_photo_is_scaled_down_and_upright():
    photo, exif = Image.new("RGB", (6000, 4000), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 3000, 4000))
    exif[0x0112] = 6  # the camera was turned, so the left side is the top
    photo.save("a.jpg", exif=exif)
    sent = Image.open(io.BytesIO(load(Path("a.jpg").read_bytes(), "a.jpg").read()))
    assert sent.size == (1333, 2000) and sent.getpixel((1200, 100))[0] > 200 and not sent.getexif()


def test_where_a_photo_was_taken_is_not_sent():
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (1.0, 2.0, 3.0)}
    assert not Image.open(
        io.BytesIO(load(picture("a.jpg", exif=exif).read_bytes(), "a.jpg").read())
    ).getexif()


def test_a_wrong_checksum_matters_only_where_the_picture_needs_the_chunk():
    whole = picture("a.png").read_bytes()
    assert load(whole[:33] + b"\0\0\0\3iCCPabc1234" + whole[33:], "a.png").read() == whole
    with pytest.raises(ReactError, match="damaged"):
        load(whole[:29] + b"1234" + whole[33:], "a.png")


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        *[(name, "RGB", "white") for name in ("a.webp", "a.gif", "a.bmp", "a.tiff", "a.avif")],
        ("a.jpg", "CMYK", (0, 0, 0, 0)),
        ("a.png", "I;16", 65000),
    ],
)
def test_other_images_become_png_or_jpeg(name, mode, colour):
    sent = Image.open(io.BytesIO(load(picture(name, mode=mode, colour=colour).read_bytes(), name).read()))
    assert sent.format in ("PNG", "JPEG") and sent.mode == "RGB" and min(sent.getpixel((1, 1))) > 245


def test_a_heavy_image_is_made_light():
    Image.frombytes("RGB", (1500, 1500), random.Random(1).randbytes(1500 * 1500 * 3)).save("a.png")
    assert load(Path("a.png").read_bytes(), "a.png").size < 3_700_000


def sent_image(path):
    return Image.open(io.BytesIO(load(path.read_bytes(), path.name).read()))


def test_black_ink_on_a_transparent_ground_is_flattened_onto_white():
    sent = sent_image(MINIMAL / "transparent.png")
    assert sent.mode == "RGB" and sent.convert("L").getextrema() == (0, 255)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "LA"), ("a.png", "P"), ("a.webp", "RGBA"), ("a.gif", "RGBA"), ("a.tiff", "RGBA")],
)
@pytest.mark.parametrize(("ink", "ground"), [("black", 255), ("white", 0)])
def test_ink_stays_visible_in_every_format_with_transparency(name, mode, ink, ground):
    image = Image.new("RGBA", (40, 40), (0, 0, 0, 0))
    image.paste(ink, (10, 10, 30, 30))
    image.convert(mode).save(name, lossless=True)
    sent = sent_image(Path(name))
    assert not sent.has_transparency_data
    assert [sent.convert("L").getpixel(at) for at in [(0, 0), (20, 20)]] == [ground, 255 - ground]


@pytest.mark.parametrize(("name", "parts"), [("a.tiff", "pages"), ("a.gif", "frames")])
def test_the_model_is_told_of_the_pages_that_it_does_not_get(model, name, parts):
    others = [Image.new("RGB", (40, 30), colour) for colour in ("blue", "green")]
    run("ask", "Read", "-f", picture(name, save_all=True, append_images=others))
    assert f"the first of 3 {parts}. The others are left out" in model.last
