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
    """A picture of up to three foods on a plate, and its mask."""
    photo = Image.new("RGB", (_SIDE, _SIDE), tuple(random.integers(70, 150, 3).tolist()))
    mask = Image.new("L", photo.size)
    paint, mark = ImageDraw.Draw(photo), ImageDraw.Draw(mask)
    paint.circle((_SIDE / 2, _SIDE / 2), 0.49 * _SIDE, (205, 214, 222))
    paint.circle((_SIDE / 2, _SIDE / 2), 0.44 * _SIDE, (226, 234, 240))
    turn, around = random.uniform(0, 2 * np.pi), np.linspace(0, 2 * np.pi, 28)
    for place, food in enumerate(foods):
        number, colour, pieces, (long, short) = FOODS[food]
        centre = 0.5 + 0.5j + 0.22 * (len(foods) > 1) * np.exp(1j * (turn + 2 * np.pi * place / len(foods)))
        for _ in range(pieces):
            at = centre + max(0, 0.19 - long) * np.sqrt(random.uniform()) * np.exp(2j * np.pi * random.uniform())
            shape = (long * np.cos(around) + 1j * short * np.sin(around)) * np.exp(2j * np.pi * random.uniform())
            shade = np.array(colour) * random.uniform(0.85, 1.07)
            for size, light in ((1, 0.78), (0.85, 1), (0.45, 1.08)):
                points = [(point.real, point.imag) for point in (at + size * shape) * _SIDE]
                paint.polygon(points, tuple((shade * light).clip(0, 255).astype(int).tolist()))
                mark.polygon(points, number)
    grain = random.normal(0, 5, (_SIDE, _SIDE, 1))
    blurred = np.asarray(photo.filter(ImageFilter.GaussianBlur(0.7)))
    return Image.fromarray((blurred + grain).clip(0, 255).astype(np.uint8)), mask


def write_foodseg(root: Path, *, train: int = 48, test: int = 12, seed: int = 0) -> Path:
    random = np.random.default_rng(seed)
    (root / "ImageSets").mkdir(parents=True, exist_ok=True)
    lines = ["0\tbackground", *(f"{number}\t{name}" for name, (number, *_) in FOODS.items())]
    (root / "category_id.txt").write_text("\n".join(lines), "utf-8")
    for split, numbers in (("train", range(train)), ("test", range(train, train + test))):
        for number in numbers:
            others = random.permutation(list(FOODS)).tolist()[: random.integers(1, 3)]
            foods = dict.fromkeys([list(FOODS)[number % len(FOODS)], *others])
            for image, folder, suffix in zip(
                plate(list(foods), random), ("img_dir", "ann_dir"), ("jpg", "png"), strict=True
            ):
                (root / "Images" / folder / split).mkdir(parents=True, exist_ok=True)
                image.save(root / "Images" / folder / split / f"{number:08}.{suffix}")
        (root / "ImageSets" / f"{split}.txt").write_text("".join(f"{number:08}.jpg\n" for number in numbers), "utf-8")
    return root
