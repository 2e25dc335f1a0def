"""A diary's participants as the corrections make them. Each is assembled when first needed, and again after a step."""

from dataclasses import dataclass
from pathlib import Path

from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.assembly.participant import Participant
from dietsense.diary.corrections import Step, orphan_reason
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.review_queue import QueueEntry, queue_entry, read_queue, steps_digest
from dietsense.errors import InputError


@dataclass
class _Assembled:
    """One participant. `entries` are for the steps of `digest`."""

    digest: str
    entries: dict[str, QueueEntry]
    participant: Participant | None = None


@dataclass
class _StepSummary:
    """What follows from one participant's `steps` alone, so that a save does not go through everyone else's."""

    steps: list[Step]
    digest: str
    problems: list[str] | None = None


class ParticipantCache:
    """Follows the steps that `assembler` has. It starts from the queue that was saved in the folder `diary`."""

    def __init__(self, assembler: Assembler, observations: Observations, diary: Path) -> None:
        self._assembler = assembler
        self._observations = observations
        self._summaries: dict[str, _StepSummary] = {}
        self._assembled: dict[str, _Assembled] = {}
        saved_queue = read_queue(diary)
        for name in observations.participants:
            digest, entries = saved_queue.get(name, ("", []))
            self._assembled[name] = _Assembled(digest=digest, entries={saved.id: saved for saved in entries})

    def __contains__(self, name: str) -> bool:
        return name in self._assembled

    def is_current(self, name: str) -> bool:
        """Return whether the entries that are kept for the participant `name` were made with their present steps."""
        return self._assembled[name].digest == self._summary(name).digest

    def entries(self, name: str) -> list[QueueEntry]:
        """Return the queue's entries for the meals of the participant `name`, in order of time."""
        if not self.is_current(name):
            self._assemble(name)
        return list(self._assembled[name].entries.values())

    def participant(self, name: str) -> Participant:
        """Return the participant `name` with their present steps applied."""
        if name not in self._assembled:
            raise InputError(f"The diary has no participant '{name}'.")
        participant = self._assembled[name].participant
        if participant and self.is_current(name):
            return participant
        return self._assemble(name)

    def problems(self, name: str) -> list[str]:
        """Return a reason for each step of the participant `name` that no longer fits the study."""
        summary = self._summary(name)
        if summary.problems is None:
            summary.problems = self._find_problems(name, summary.steps)
        return summary.problems

    def _find_problems(self, name: str, steps: list[Step]) -> list[str]:
        if name not in self._assembled:
            return [orphan_reason(step, None) for step in steps]
        is_assembled = self._assembled[name].participant and self.is_current(name)
        if not is_assembled and not self._names_lost_file(name, steps):
            return []  # assembling every participant to learn this would keep a large study from opening at once
        return [orphan_reason(step, lost) for step, lost in self.participant(name).decisions.orphaned_steps]

    def _names_lost_file(self, name: str, steps: list[Step]) -> bool:
        keys = {self._observations.keys.get(file.name, "") for file in self._assembler.files[name]}
        keys.update(words.key for words in self._assembler.words(name))
        return any(step.lost(keys) for step in steps)

    def _summary(self, name: str) -> _StepSummary:
        steps = self._assembler.steps.get(name, [])
        # The comparison is quick, because steps that were read before are still the same objects.
        if name not in self._summaries or self._summaries[name].steps != steps:
            self._summaries[name] = _StepSummary(steps=list(steps), digest=steps_digest([step.id for step in steps]))
        return self._summaries[name]

    def _assemble(self, name: str) -> Participant:
        """Only the meals that the assembler has made again get new entries."""
        earlier = self._assembled[name]
        steps_are_same = self.is_current(name)
        participant = self._assembler.participant(name)
        # A meal that has only been given another number keeps its `serve`.
        unchanged = {intake.serve for intake in earlier.participant.all_meals} if earlier.participant else set()
        entries: dict[str, QueueEntry] = {}
        for intake in participant.all_meals:
            meal_id = intake.meal.id
            if (steps_are_same or intake.serve in unchanged) and meal_id in earlier.entries:
                entries[meal_id] = earlier.entries[meal_id]
            else:
                entries[meal_id] = queue_entry(intake, self._observations.settings.day_shift)
        self._assembled[name] = _Assembled(self._summary(name).digest, entries, participant)
        return participant
