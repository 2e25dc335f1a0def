import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from dietsense.errors import BadFileError
from dietsense.vision.photos import load_photo, open_image

RAMP = np.linspace(30, 220, 96).astype(np.uint8)
PIXELS = np.stack([np.tile(RAMP, (64, 1)), np.tile(RAMP[:64, None], 96), np.full((64, 96), 90, np.uint8)], axis=2)
PHOTO = Image.fromarray(PIXELS)


def error(path, expected=PIXELS):
    return np.abs(np.asarray(load_photo(Path(path)), int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "P"),
        ("a.png", "RGBA"),
        ("a.webp", "RGB"),
        ("a.heic", "RGB"),
        ("a.avif", "RGB"),
    ],
)
def test_formats_and_modes(name, mode):
    (PHOTO.quantize() if mode == "P" else PHOTO.convert(mode)).save(name, quality=95)
    assert error(name) < 3


@pytest.mark.parametrize("grey", [PIXELS[..., 0], PIXELS[..., 0].astype(np.uint16) * 257])
def test_grey_in_8_and_16_bits(grey):
    Image.fromarray(grey).save("a.png")
    assert error("a.png", PIXELS[..., :1]) == 0


def test_transparency_is_white():
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save("a.png")
    assert error("a.png", 255) == 0


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied_once_and_metadata_is_dropped(suffix, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(PIXELS, turns)).save(f"a.{suffix}", exif=exif.tobytes(), quality=95)
    assert error(f"a.{suffix}") < 3
    assert not load_photo(Path(f"a.{suffix}")).getexif()


@pytest.mark.parametrize("suffix", ["jpg", "png", "heic"])
def test_cut_files_are_refused(suffix):
    path = Path(f"a.{suffix}")
    PHOTO.save(path)
    whole = path.read_bytes()
    for length in (0, 20, len(whole) * 2 // 3):
        path.write_bytes(whole[:length])
        with pytest.raises(BadFileError):
            load_photo(path)


def test_importing_leaves_pillows_pixel_limit_alone():
    script = """
from PIL import Image
before = Image.MAX_IMAGE_PIXELS
import dietsense.vision.photos
print(Image.MAX_IMAGE_PIXELS == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


def test_200_megapixels_open_under_pillows_default_limit_and_more_do_not(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 89_478_485)
    Image.new("1", (20_000, 10_000)).save("limit.png")
    Image.new("1", (20_000, 10_001)).save("over.png")
    with open_image(Path("limit.png")) as image:
        assert image.size == (20_000, 10_000)
    with pytest.raises(BadFileError, match="200 megapixels"):
        load_photo(Path("over.png"))
