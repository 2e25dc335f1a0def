"""What one training run is asked to learn."""

from dataclasses import dataclass
from functools import cached_property

from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.vision.data.truth import NEGATIVE, POSITIVE
from dietsense.vision.targets import Grouping, Target
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.recipes import Recipe


@dataclass(frozen=True)
class Job:
    """The method learns `classes`; the model reports `targets`. `named` says whether the user chose those."""

    data: str
    classes: list[Target]
    targets: list[Target]
    named: bool
    recipe: Recipe

    @cached_property
    def grouping(self) -> Grouping:
        """Which target each class belongs to."""
        return Grouping.of(self.classes, self.targets)

    def check(self, examples: Examples) -> list[str]:
        """Return notes on the targets that the `examples` cannot teach, for lack of photos with or without them.

        This raises `InputError` instead if the user named the targets, or if none can be learnt.
        """
        problems = {
            target.name: f"is in {'every' if (labels == POSITIVE).any() else 'no'} training photo"
            for target, labels in zip(self.targets, examples.truth(self.grouping.members).T, strict=True)
            if not {POSITIVE, NEGATIVE} <= set(labels.tolist())
        }
        described = listing(f"'{name}' {problem}" for name, problem in problems.items())
        if problems and (self.named or len(problems) == len(self.targets)):
            raise InputError(f"A food is learnt from photos with it and without it, but {described}.")
        return [f"Cannot be learnt: {described}."] if problems else []
