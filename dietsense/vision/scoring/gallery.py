"""The paper's Figure 2 (photo, truth, heat map, mask), for the best cases and the worst."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from PIL import Image

from dietsense.reports.figures import jpeg
from dietsense.reports.report import Picture, Section
from dietsense.vision.masks.heat import in_colour

_PANEL = 240
_CASES = 4


@dataclass(frozen=True)
class Case:
    """A test photo and its name."""

    name: str
    photo: Image.Image


class Gallery:
    """Keeps only the extremes, so that its memory does not grow with the test split."""

    def __init__(self, per_target: bool) -> None:
        self.per_target = per_target
        self.kept: defaultdict[str, list[tuple[float, Picture]]] = defaultdict(list)

    def offer(self, target: str, iou: float, case: Case, maps: tuple[np.ndarray, ...], judged_present: bool) -> None:
        """Keep a picture of the `case` if its `iou` for the `target` is among the best or the worst so far.

        `maps` are the truth, the heat map and the mask. The caption says so if the target was not `judged_present`.
        """
        kept = self.kept[target if self.per_target else "all foods"]
        if len(kept) == 2 * _CASES and kept[_CASES][0] <= iou <= kept[_CASES - 1][0]:
            return
        panels = [case.photo]
        for values, colours in zip(maps, ("gray", "inferno", "gray"), strict=True):
            panels.append(in_colour(values, colours))
        strip = Image.new("RGB", (4 * (_PANEL + 4), _PANEL), "white")
        for place, panel in enumerate(panels):
            strip.paste(panel.resize((_PANEL, _PANEL)), (place * (_PANEL + 4), 0))
        caption = f"{case.name}, {target}: IoU {iou:.2f}{'' if judged_present else ', judged absent'}"
        kept.append((iou, Picture(jpeg(strip, strip.width), caption)))
        kept.sort(key=lambda scored: -scored[0])
        del kept[_CASES : max(_CASES, len(kept) - _CASES)]

    def sections(self) -> list[Section]:
        """Return the report's sections of best and of worst cases."""
        sections = []
        for target, kept in self.kept.items():
            pictures = [picture for _, picture in kept]
            middle = (len(pictures) + 1) // 2
            for title, shown in (("Best", pictures[:middle]), ("Worst", pictures[middle:][::-1])):
                if shown:
                    sections.append(
                        Section(f"{title} cases: {target}", "Photo, truth, heat map and mask.", pictures=shown)
                    )
        return sections
