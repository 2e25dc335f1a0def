"""What to learn from a corpus, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dietsense.audio.corpus.targets import TASKS
from dietsense.audio.pooling import Pooling
from dietsense.errors import UsageError
from dietsense.storage.files import PathLike


@dataclass(frozen=True)
class Design:
    """What to learn, and how. Anything left out is taken from the corpus and the features.

    `labels` is a label table to use in place of the corpus's. `targets` names the columns to predict, and `group` the
    column of speakers. `task` is `classification` or `regression`. `pooling` says how a clip's frames become one
    vector. With `normalize="speaker"`, vectors are standardised within each speaker. `c` fixes the SVM's C, which is
    otherwise chosen on inner folds. `seed` sets every random draw.
    """

    labels: PathLike | None = None
    targets: Sequence[str] = ()
    group: str | None = None
    task: str | None = None
    pooling: Pooling = field(default_factory=Pooling)
    normalize: str | None = None
    c: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", (self.targets,) if isinstance(self.targets, str) else tuple(self.targets))
        if self.task not in (None, *TASKS):
            raise UsageError(f"--task must be {' or '.join(TASKS)}, not '{self.task}'.")
        if self.normalize not in (None, "speaker"):
            raise UsageError(f"--normalize takes 'speaker', not '{self.normalize}'.")
        if self.c is not None and not 0 < self.c <= 100:
            raise UsageError("--c must be above 0 and at most 100.")
