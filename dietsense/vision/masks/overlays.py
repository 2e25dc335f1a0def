"""Outlines as pictures: an indexed mask, and the photo with tinted foods and a legend."""

import colorsys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from dietsense.vision.masks.drawing import DRAWN_SIDE, resampled
from dietsense.vision.masks.outlines import Outline

# Far apart from each other and, for the first few, from the browns and greens of food.
COLOURS = (
    (0, 114, 255),
    (255, 0, 170),
    (0, 220, 220),
    (255, 214, 0),
    (150, 70, 255),
    (255, 90, 0),
    (60, 230, 60),
    (255, 170, 200),
    (0, 70, 130),
    (150, 0, 40),
    (170, 210, 255),
    (90, 90, 90),
)
_TINT = 0.35
_FADE = 0.55
_STRIP_PIXELS = 500_000  # whole copies of a large photo would cost more than the tinting


def mask_image(mask: np.ndarray) -> Image.Image:
    """Return a `mask` of class ids as an indexed image with a fixed colour per id. Ids past 255 make it 16-bit grey."""
    if mask.max() > 255:
        return Image.fromarray(mask.astype(np.uint16))
    image = Image.fromarray(mask.astype(np.uint8, copy=False))
    hues = (colorsys.hsv_to_rgb(number * 0.618 % 1, 0.6 + 0.2 * (number % 3), 255) for number in range(1, 256))
    image.putpalette([0, 0, 0, *(round(channel) for colour in hues for channel in colour)])
    return image


def overlay(photo: Image.Image, outline: Outline) -> Image.Image:
    """Return the `photo` at the size of the `outline`'s mask, with each food tinted and edged, and a legend on it."""
    picture = tinted(photo, outline)
    _draw_legend(picture, outline)
    return picture


def tinted(photo: Image.Image, outline: Outline) -> Image.Image:
    """Return the `photo` at the size of the `outline`'s mask, with each food tinted and edged in its `COLOURS`."""
    size = outline.mask.shape[::-1]
    layers = _tint_layers(outline)
    width, height = layers[0].size
    picture = photo.resize(size)
    step = max(1, _STRIP_PIXELS // size[0])
    for top in range(0, size[1], step):
        strip = picture.crop((0, top, size[0], min(top + step, size[1])))
        box = (0, top * height / size[1], width, (top + strip.height) * height / size[1])
        colours, tint, fade = (layer.resize(strip.size, Image.Resampling.NEAREST, box) for layer in layers)
        if tint.getbbox():
            # Food fades toward grey first: blue on yellow would match no colour of the legend.
            strip.paste(strip.convert("L").convert("RGB"), mask=fade)
            strip.paste(colours, mask=tint)
            picture.paste(strip, (0, top))
    return picture


def _tint_layers(outline: Outline) -> tuple[Image.Image, Image.Image, Image.Image]:
    """The foods' colours, how opaque those are, and how far the photo fades to grey. All may be reduced."""
    size = outline.mask.shape[::-1]
    scale = min(1, DRAWN_SIDE / (size[0] * size[1]) ** 0.5)
    width, height = (max(1, round(scale * side)) for side in size)
    places = np.zeros(int(outline.mask.max()) + 1, np.uint8)
    for place, food in enumerate(outline.foods[:255], start=1):
        places[food.id] = place
    regions = Image.fromarray(places[resampled(outline.mask, (width, height))])
    alpha = regions.point([0] + [round(255 * _TINT)] * 255)
    faded = regions.point([0] + [round(255 * _FADE)] * 255)
    line = max(1, round(max(width, height) / 280))
    for shift in ((line, 0), (-line, 0), (0, line), (0, -line)):
        moved = regions.crop((shift[0], shift[1], width + shift[0], height + shift[1]))
        alpha.paste(255, mask=ImageChops.difference(regions, moved).point([0] + [255] * 255))
    alpha = ImageChops.darker(alpha, regions.point([0] + [255] * 255))
    regions.putpalette([0, 0, 0, *(channel for place in range(255) for channel in COLOURS[place % len(COLOURS)])])
    return regions.convert("RGB"), alpha, faded


def _draw_legend(picture: Image.Image, outline: Outline) -> None:
    """In the corner that has the least food."""
    lines = [f"{food.name[:32]} {food.share:.0%}" for food in outline.foods] or [f"{outline.absence} found"]
    size = max(9, round(min((picture.width * picture.height) ** 0.5 / 32, picture.height / (1.4 * len(lines) + 1))))
    font = _font(size)
    row = round(1.3 * size)
    pad = size // 2
    width = round(max(map(font.getlength, lines))) + row + 2 * pad
    height = row * len(lines) + pad
    corners = [(x, y) for y in (0, max(0, picture.height - height)) for x in (0, max(0, picture.width - width))]
    left, top = min(
        corners,
        key=lambda corner: np.count_nonzero(
            outline.mask[corner[1] : corner[1] + height, corner[0] : corner[0] + width]
        ),
    )
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.rectangle((left, top, left + width, top + height), fill=(255, 255, 255, 215))
    for place, text in enumerate(lines):
        x = left + pad
        y = top + pad // 2 + place * row + row // 2
        if outline.foods:
            draw.rectangle((x, y - 0.4 * size, x + 0.8 * size, y + 0.4 * size), fill=COLOURS[place % len(COLOURS)])
        draw.text((x + row, y), text, fill="black", font=font, anchor="lm")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's own font. Importing its font manager would take as long as encoding a photo."""
    spec = find_spec("matplotlib")
    return ImageFont.truetype(Path(str(spec and spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
