"""Add foods to a model's, or keep only some of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dietsense.foods.catalogue import MenuEntry
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.names.prompts import prompt, prompt_vectors
from dietsense.vision.menus.menu import OFF_MENU, Menu
from dietsense.vision.targets import Grouping, Target


@dataclass(frozen=True)
class ModelFoods:
    """The fields of a model that say which foods it has."""

    classes: list[Target]
    targets: list[Target]
    unknown: Target | None
    arrays: Arrays

    def with_entries(self, entries: Sequence[MenuEntry], names: EncoderId | None, runtime: Runtime) -> "ModelFoods":
        """Return these foods and the `entries`, whose names the encoder `names` reads where the `runtime` says.

        A food that the model knows keeps its mask value. A new one takes its entry's, or else the next. Without an
        encoder, the foods only get their places.
        """
        classes = list(self.classes)
        targets = list(self.targets)
        places = {food_class.key: place for place, food_class in enumerate(classes)}
        groups = {target.key for target in targets} - places.keys()
        reported = {key for target in targets for key in target.member_keys}
        entries = [entry for entry in entries if entry.key not in groups]
        last_id = max(food.id for food in (*classes, *targets, self.unknown) if food)
        ids = itertools.count(last_id + 1)
        for entry in entries:
            if entry.key not in places:
                places[entry.key] = len(classes)
                classes.append(Target(entry.name, entry.id or next(ids), (entry.name,)))
            food_class = classes[places[entry.key]]
            if food_class.key not in reported:
                targets.append(food_class)
        menu = Menu.of(self.arrays).grown(len(classes))
        if names:
            vectors = prompt_vectors([prompt(entry.text) for entry in entries], names, runtime)
            learnt = np.pad(self.arrays["head.learnt"], (0, len(classes)))
            for entry, vector in zip(entries, vectors, strict=True):
                menu.name(places[entry.key], entry, vector, learnt[places[entry.key]])
        return replace(self, classes=classes, targets=targets, arrays={**self.arrays, **menu.arrays()})

    def only(self, entries: Sequence[MenuEntry]) -> "ModelFoods":
        """Return the foods with only these `entries` on the menu."""
        keys = {entry.key for entry in entries}
        kept = [target for target in self.targets if target.key in keys or target.member_keys <= keys]
        return self.limited_to(kept, OFF_MENU)

    def limited_to(self, targets: Sequence[Target], others: float) -> "ModelFoods":
        """Return the foods with only these `targets`, and the weight `others` for every other class."""
        kept = Grouping.of(self.classes, targets).owners < len(targets)
        menu = Menu.of(self.arrays).only(kept, others, self.arrays["head.learnt"])
        return replace(self, targets=list(targets), arrays={**self.arrays, **menu.arrays()})
