"""The grams of a food of which only a photo is known, from no camera in particular.

`python -m benchmarks.usual` measures the constants, and scores them in folds that did not choose them.
"""

import math
from dataclasses import dataclass

from dietsense.nutrition.portions.intervals import ErrorSpread

#: Stands in for a missing usual portion, where a known total must be divided among foods.
TYPICAL_GRAMS = 100.0
#: How far the truth lies from a plate's usual grams and energy, and from its energy when the grams are known.
GRAMS_SPREAD = ErrorSpread(0.49, 0.64)
KCAL_SPREAD = ErrorSpread(0.32, 1.2)
DENSITY_SPREAD = ErrorSpread(0.45, 0.7)

USUAL_NOTE = (
    "`usual` portions are FNDDS's, adjusted to how large the helping looks. On restaurant meals, their energy is off "
    "by a third on average. Weigh dishes, or use `nutrition calibrate`, for better."
)


@dataclass(frozen=True)
class UsualRule:
    """A weighted geometric mean of FNDDS's usual portion and the food's share of a usual plate.

    The portion has the weight `portion_weight`. The plate holds `plate_grams` × exp(`growth` × helping).
    No food gets more than `most_portions` usual portions.
    """

    plate_grams: float = 380.0
    growth: float = 0.48
    portion_weight: float = 0.25
    most_portions: float = 4.0

    def grams(self, usual: float, share: float | None, helping: float | None) -> float:
        """Return the grams of a food whose usual portion weighs `usual` grams.

        `share` is its part of the photo's food, and `helping` is as in `PhotoAnalysis`. If either is None, the food
        gets the usual portion itself.
        """
        if share is None or helping is None:
            return usual
        grams_by_area = share * self.plate_grams * math.exp(self.growth * helping)
        mean_grams = usual**self.portion_weight * grams_by_area ** (1 - self.portion_weight)
        return min(mean_grams, self.most_portions * usual)


USUAL = UsualRule()
