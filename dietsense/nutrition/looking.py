"""From a photo's outline to what it says about amounts. Predictions, scores and the diary all go through here."""

import numpy as np

from dietsense.nutrition.model import PortionModel
from dietsense.nutrition.sights import Sight
from dietsense.runtime import Runtime
from dietsense.vision.encoders.prompts import HELPINGS, prompt_vectors
from dietsense.vision.masks.outlines import Outline, Reading
from dietsense.vision.model import VisionModel


class Looker:
    def __init__(self, eyes: VisionModel, portions: PortionModel | None, runtime: Runtime) -> None:
        if portions:
            portions.check_fits(eyes)
        self.portions, self.larger = portions, None
        if naming := eyes.settings.naming:
            vectors = prompt_vectors(HELPINGS, naming.encoder, runtime)
            self.larger = 100 * (vectors[::2] - vectors[1::2]).mean(axis=0)

    def sight(self, reading: Reading, outline: Outline) -> Sight:
        if self.larger is None or not reading.scene:
            return Sight(outline.foods)
        helping = round(float(np.dot(reading.scene.regions.context[0].numpy(), self.larger)), 3)
        estimate = self.portions.estimator.estimate(reading.scene, outline) if self.portions else None
        return Sight(outline.foods, helping, estimate)
