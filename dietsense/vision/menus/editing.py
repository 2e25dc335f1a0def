"""Add foods to a model's, or keep only some of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dietsense.foods.catalogue import MenuEntry
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.prompts import prompt, prompt_vectors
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
        """A food that the model knows keeps its mask value. A new one takes its own, or else the next.

        Without an encoder of `names`, the foods only get their places.
        """
        classes, targets = list(self.classes), list(self.targets)
        places = {own.key: place for place, own in enumerate(classes)}
        groups, reported = (
            {own.key for own in targets} - places.keys(),
            {key for own in targets for key in own.member_keys},
        )
        entries = [entry for entry in entries if entry.key not in groups]
        ids = itertools.count(1 + max(own.id for own in (*classes, *targets, *filter(None, [self.unknown]))))
        for entry in entries:
            if entry.key not in places:
                places[entry.key] = len(classes)
                classes.append(Target(entry.name, entry.id or next(ids), (entry.name,)))
            if (own := classes[places[entry.key]]).key not in reported:
                targets.append(own)
        menu = Menu.of(self.arrays).grown(len(classes))
        if names:
            vectors = prompt_vectors([prompt(entry.text) for entry in entries], names, runtime)
            learnt = np.pad(self.arrays["head.learnt"], (0, len(classes)))
            for entry, vector in zip(entries, vectors, strict=True):
                menu.name(places[entry.key], entry, vector, learnt[places[entry.key]])
        return replace(self, classes=classes, targets=targets, arrays={**self.arrays, **menu.arrays()})

    def only(self, entries: Sequence[MenuEntry]) -> "ModelFoods":
        """With these of its foods as the whole menu."""
        keys = {entry.key for entry in entries}
        return self.limited_to([own for own in self.targets if own.key in keys or own.member_keys <= keys], OFF_MENU)

    def limited_to(self, targets: Sequence[Target], others: float) -> "ModelFoods":
        """With only these of its targets, and the weight `others` for every other class."""
        kept = Grouping.of(self.classes, targets).owners < len(targets)
        menu = Menu.of(self.arrays).only(kept, others, self.arrays["head.learnt"])
        return replace(self, targets=list(targets), arrays={**self.arrays, **menu.arrays()})
