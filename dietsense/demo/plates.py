"""Drawn plates of food, and a data set of them in FoodSeg103's layout."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

#: Each food's FoodSeg103 id, its colour, and its pieces: how many, and their half-axes as a share of the side.
FOODS = {
    "steak": (46, (112, 58, 38), 1, (0.20, 0.15)),
    "bread": (58, (222, 176, 108), 2, (0.14, 0.10)),
    "rice": (66, (238, 228, 196), 900, (0.012, 0.005)),
    "tomato": (73, (214, 48, 36), 9, (0.055, 0.055)),
    "carrot": (84, (240, 130, 30), 16, (0.085, 0.018)),
    "broccoli": (87, (52, 122, 48), 160, (0.022, 0.020)),
}
_SIDE = 384


def plate(foods: Sequence[str], random: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """Draw up to three `foods` on a plate, placed by `random`. Returns the picture and its mask of FoodSeg103 ids."""
    photo = Image.new("RGB", (_SIDE, _SIDE), tuple(random.integers(70, 150, 3).tolist()))
    mask = Image.new("L", photo.size)
    on_photo = ImageDraw.Draw(photo)
    on_mask = ImageDraw.Draw(mask)
    on_photo.circle((_SIDE / 2, _SIDE / 2), 0.49 * _SIDE, (205, 214, 222))
    on_photo.circle((_SIDE / 2, _SIDE / 2), 0.44 * _SIDE, (226, 234, 240))
    first_angle = random.uniform(0, 2 * np.pi)
    distance = 0.22 if len(foods) > 1 else 0.0
    for index, food in enumerate(foods):
        centre = 0.5 + 0.5j + distance * np.exp(1j * (first_angle + 2 * np.pi * index / len(foods)))
        _draw_food(food, centre, on_photo, on_mask, random)
    grain = random.normal(0, 5, (_SIDE, _SIDE, 1))
    blurred = np.asarray(photo.filter(ImageFilter.GaussianBlur(0.7)))
    return Image.fromarray((blurred + grain).clip(0, 255).astype(np.uint8)), mask


def _draw_food(
    food: str, centre: complex, on_photo: ImageDraw.ImageDraw, on_mask: ImageDraw.ImageDraw, random: np.random.Generator
) -> None:
    """Scatter a food's pieces, as shaded ellipses, around `centre`. A point is x + yj, as shares of the side."""
    class_id, colour, pieces, (long, short) = FOODS[food]
    angles = np.linspace(0, 2 * np.pi, 28)
    ellipse = long * np.cos(angles) + 1j * short * np.sin(angles)
    for _ in range(pieces):
        distance = max(0, 0.19 - long) * np.sqrt(random.uniform())
        position = centre + distance * np.exp(2j * np.pi * random.uniform())
        shape = ellipse * np.exp(2j * np.pi * random.uniform())
        shade = np.array(colour) * random.uniform(0.85, 1.07)
        for size, light in ((1, 0.78), (0.85, 1), (0.45, 1.08)):
            points = [(point.real, point.imag) for point in (position + size * shape) * _SIDE]
            on_photo.polygon(points, tuple((shade * light).clip(0, 255).astype(int).tolist()))
            on_mask.polygon(points, class_id)


def write_foodseg(root: Path, *, train: int = 48, test: int = 12, seed: int = 0) -> Path:
    """Write `train` and `test` plates with their masks in the folder `root`, and return it. `seed` decides them."""
    random = np.random.default_rng(seed)
    (root / "ImageSets").mkdir(parents=True, exist_ok=True)
    lines = ["0\tbackground", *(f"{class_id}\t{name}" for name, (class_id, *_) in FOODS.items())]
    (root / "category_id.txt").write_text("\n".join(lines), "utf-8")
    for split, numbers in (("train", range(train)), ("test", range(train, train + test))):
        for number in numbers:
            main_food = list(FOODS)[number % len(FOODS)]
            side_foods = random.permutation(list(FOODS)).tolist()[: random.integers(1, 3)]
            photo, mask = plate(list(dict.fromkeys([main_food, *side_foods])), random)
            for image, folder, suffix in ((photo, "img_dir", "jpg"), (mask, "ann_dir", "png")):
                (root / "Images" / folder / split).mkdir(parents=True, exist_ok=True)
                image.save(root / "Images" / folder / split / f"{number:08}.{suffix}")
        (root / "ImageSets" / f"{split}.txt").write_text("".join(f"{number:08}.jpg\n" for number in numbers), "utf-8")
    return root
