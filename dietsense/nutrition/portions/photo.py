"""What one photo says about amounts. It is stored, so it holds nothing of a composition table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dietsense.nutrition.composition.table import MACROS
from dietsense.nutrition.portions.intervals import Amount
from dietsense.vision.masks.outlines import Food

#: What can be weighed, and what a portion model can learn.
TARGETS = ("grams", *MACROS)
#: A portion model is not applied under this likeness. So that share of its own set-up's photos gets usual portions.
LEAST_LIKENESS = 0.06

_TYPICAL, _FEW, _LEAST_COMPANY = 0.5, 0.05, 5


@dataclass(frozen=True)
class Estimate:
    """A portion model's `totals` for the targets that it learnt, and each food's `parts` of them, by its name.

    `likeness` is the share of the model's own photos that are less like the rest than this one is.
    """

    totals: dict[str, Amount]
    parts: dict[str, dict[str, float]]
    likeness: float


@dataclass(frozen=True)
class PhotoAnalysis:
    """`helping` says how large the helping looks, in logits: 0 is a restaurant's plate, and -3 a snack.

    There is an `estimate` only if a portion model has learnt from photos like this one.
    """

    foods: list[Food]
    helping: float | None = None
    estimate: Estimate | None = None


def reject_other_cameras(analyses: Mapping[str, PhotoAnalysis]) -> dict[str, PhotoAnalysis]:
    """Judge each photo, given by its name, together with the rest of its folder.

    Where most photos were refused and next to none is typical of the portion model, the folder is another camera's.
    Its photos that only just passed then lose their estimates.
    """
    folders: dict[str, list[float]] = {}
    for name, analysis in analyses.items():
        folders.setdefault(name.rpartition("/")[0], []).append(analysis.estimate.likeness if analysis.estimate else 0)
    foreign = {
        folder
        for folder, own in folders.items()
        if len(own) >= _LEAST_COMPANY
        and own.count(0) > len(own) / 2
        and sum(each >= _TYPICAL for each in own) < _FEW * len(own)
    }
    return {
        name: replace(own, estimate=None)
        if name.rpartition("/")[0] in foreign and own.estimate and own.estimate.likeness < _TYPICAL
        else own
        for name, own in analyses.items()
    }
