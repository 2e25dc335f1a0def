"""The arrays with which the default menu's foods are looked for in a photo as a whole."""

from collections.abc import Sequence

import numpy as np

from dietsense.foods.catalogue import FoodKind, default_menu
from dietsense.foods.keys import food_key
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.names.prompts import mean_vectors, prompt_vectors
from dietsense.vision.encoders.names.scene_prompts import COUNTS, EDIBLE, ONE_PIECE, PACKAGES, UNCOUNTED
from dietsense.vision.targets import Target

#: The logits that a kind of food loses as the name of a whole photo: a bowl of sour cream is likelier to be yogurt.
_HANDICAPS = {FoodKind.TOPPING: 5.0, FoodKind.DISH: 2.0}
#: A diary shows food as it is eaten. These look like a pear or an apple when whole, but are cut up first.
_CUT_FIRST = ("mango", "guava")


def whole_photo_arrays(classes: Sequence[Target], encoder: EncoderId, runtime: Runtime) -> Arrays:
    """Return the arrays of a `Glancer`, for a model whose `classes` are those of the default menu.

    The `encoder` reads any sentence that is not shipped, where the `runtime` says.
    """
    places = {food_class.key: place for place, food_class in enumerate(classes)}
    handicaps = [_HANDICAPS.get(default_menu()[food_class.key].kind, 0) for food_class in classes]
    arrays: dict[str, np.ndarray] = {
        "whole.handicaps": np.array(handicaps, np.float32),
        "whole.cut_first": np.array([places[food_key(food)] for food in _CUT_FIRST], np.int64),
        "whole.edible": prompt_vectors(EDIBLE, encoder, runtime),
        "whole.counts": mean_vectors(COUNTS, encoder, runtime),
        "whole.uncounted": mean_vectors(UNCOUNTED, encoder, runtime),
    }
    for name, sentences in (("packages", PACKAGES), ("pieces", ONE_PIECE)):
        pairs = [(places[food_key(food)], text) for food, texts in sentences.items() for text in texts]
        arrays[f"whole.{name}"] = prompt_vectors([text for _, text in pairs], encoder, runtime)
        arrays[f"whole.{name}.classes"] = np.array([place for place, _ in pairs], np.int64)
    return arrays
