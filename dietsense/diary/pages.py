"""A large diary's report is several pages, so that each opens at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from dietsense.diary.days import Day
from dietsense.diary.participants import Participant
from dietsense.reports.report import MOST_PICTURES


@dataclass(frozen=True)
class Part:
    """Some days of a participant. The one that `is_last` also shows what there is to review."""

    person: Participant
    days: dict[date, Day] = field(default_factory=dict)

    @property
    def is_last(self) -> bool:
        return not self.days or next(reversed(self.person.days)) in self.days


@dataclass(frozen=True)
class Page:
    number: int
    parts: list[Part] = field(default_factory=list)

    @property
    def file(self) -> str:
        return f"report-{self.number}.html"


def paginate(participants: Sequence[Participant]) -> list[Page]:
    """A page holds whole days, and at most `MOST_PICTURES` photos and meals without one, unless a day has more."""
    pages, filled = [Page(1)], 0
    for person in participants:
        sizes = {when: sum(len(own.meal.photos) or 1 for own in day.meals) for when, day in person.days.items()}
        if filled and filled + sum(sizes.values()) > MOST_PICTURES:
            pages, filled = [*pages, Page(len(pages) + 1)], 0
        pages[-1].parts.append(Part(person))
        for when, size in sizes.items():
            if filled and filled + size > MOST_PICTURES:
                pages, filled = [*pages, Page(len(pages) + 1, [Part(person)])], 0
            pages[-1].parts[-1].days[when] = person.days[when]
            filled += size
    return pages
