"""Save a photo's mask, overlay and heat maps among the results of a prediction."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dietsense.reports.figures import jpeg
from dietsense.reports.report import Picture
from dietsense.storage.files import safe_stems
from dietsense.vision.masks.heat import heat_image, heat_overlay
from dietsense.vision.masks.outlines import Food, Outline
from dietsense.vision.masks.overlays import mask_image, overlay

_JPEG_LONGEST = 65_000
_FOOD_FIELDS = ("name", "id", "probability", "share", "alternatives")


@dataclass(frozen=True)
class SavedPhoto:
    """A photo's foods, and small pictures for the report.

    `files` has the paths of its mask and its overlay within the results and, if there are any, of its heat maps.
    """

    name: str
    foods: list[Food]
    files: dict[str, object]
    picture: Picture
    heat_pictures: list[Picture]

    def record(self) -> dict[str, object]:
        """Return the photo's entry in the metrics."""
        foods = [{field: getattr(food, field) for field in _FOOD_FIELDS} for food in self.foods]
        return {"foods": foods, **self.files}

    def rows(self) -> list[list[Any]]:
        """Return the photo's rows of `predictions.csv`. Without foods, it has one row with its name alone."""
        if not self.foods:
            return [[self.name, None, None, None, None]]
        return [
            [self.name, food.name, food.id, round(food.probability, 4), round(food.share, 4)] for food in self.foods
        ]


@dataclass(frozen=True)
class PhotoSaver:
    """Writes into `folder`. `stems` has each photo's file name there, and `thumbnail_side` is for the report."""

    folder: Path
    stems: Mapping[str, str]
    thumbnail_side: int

    def save(
        self, name: str, photo: Image.Image, outline: Outline, heat_maps: Mapping[str, np.ndarray] | None
    ) -> SavedPhoto:
        """Save the `outline` of the `photo` called `name`, and any `heat_maps`, which are by food."""
        stem = self.stems[name]
        suffix = "jpg" if max(photo.size) <= _JPEG_LONGEST else "png"
        overlaid = overlay(photo, outline)
        files: dict[str, object] = {
            "mask": self._write(f"masks/{stem}.png", mask_image(outline.mask), compress_type=zlib.Z_RLE),
            "overlay": self._write(f"overlays/{stem}.{suffix}", overlaid, quality=90),
        }
        heat_pictures = []
        if heat_maps is not None:
            food_stems = safe_stems(list(heat_maps))
            files["heat_maps"] = {
                food: self._write(f"heat_maps/{stem}/{food_stems[food]}.png", heat_image(heat, photo.size))
                for food, heat in heat_maps.items()
            }
            heat_pictures = [self._heat_picture(name, photo, outline, food, heat) for food, heat in heat_maps.items()]
        caption = ", ".join(f"{food.name} {food.probability:.2f}" for food in outline.foods) or outline.absence
        picture = Picture(jpeg(overlaid, self.thumbnail_side), f"{name}: {caption}")
        return SavedPhoto(name, outline.foods, files, picture, heat_pictures)

    def _write(self, path: str, image: Image.Image, **options: int) -> str:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        image.save(self.folder / path, None, **options)
        return path

    def _heat_picture(self, name: str, photo: Image.Image, outline: Outline, food: str, heat: np.ndarray) -> Picture:
        caption = f"{name}: {food} {outline.probabilities[food]:.2f}"
        if food not in outline.heat:
            caption += ", judged absent"
        return Picture(jpeg(heat_overlay(photo, heat, self.thumbnail_side), self.thumbnail_side), caption)
