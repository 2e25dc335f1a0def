"""The scores that were published on the EAT corpus, and when they belong beside ours.

The paper is Amiriparian et al., "Audio-based Eating Analysis and Tracking Utilising Deep Spectrum Features".
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import Labels
from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.pooling import CODEBOOKS, Pooling

#: The paper's scores by protocol, network, layer and colour map: its Table II, and its Table III's column `test`.
_PAPER = {
    ("loso", "alexnet", "fc6", "viridis"): {"food": 0.770, "likability": 0.591, "difficulty": 0.317},
    ("loso", "alexnet", "fc7", "viridis"): {"food": 0.742, "likability": 0.590, "difficulty": 0.309},
    ("loso", "alexnet", "fc8", "viridis"): {"food": 0.721, "likability": 0.581, "difficulty": 0.301},
    ("loso", "vgg16", "fc6", "viridis"): {"food": 0.731, "likability": 0.586, "difficulty": 0.316},
    ("loso", "vgg16", "fc7", "viridis"): {"food": 0.738, "likability": 0.580, "difficulty": 0.310},
    ("loso", "vgg16", "fc8", "viridis"): {"food": 0.720, "likability": 0.577, "difficulty": 0.300},
    ("loso", "alexnet", "fc6", "magma"): {"food": 0.758, "likability": 0.587, "difficulty": 0.315},
    ("loso", "alexnet", "fc7", "magma"): {"food": 0.760, "likability": 0.585, "difficulty": 0.311},
    ("loso", "alexnet", "fc8", "magma"): {"food": 0.733, "likability": 0.570, "difficulty": 0.300},
    ("loso", "vgg16", "fc6", "magma"): {"food": 0.751, "likability": 0.584, "difficulty": 0.312},
    ("loso", "vgg16", "fc7", "magma"): {"food": 0.749, "likability": 0.581, "difficulty": 0.303},
    ("loso", "vgg16", "fc8", "magma"): {"food": 0.736, "likability": 0.570, "difficulty": 0.301},
    ("test", "alexnet", "fc6", "viridis"): {"food": 0.799, "likability": 0.561, "difficulty": 0.509},
}
#: The challenge's baseline, from the paper's Table III.
_CHALLENGE = {
    "loso": {"food": 0.643, "likability": 0.665, "difficulty": 0.470},
    "test": {"food": 0.672, "likability": 0.542, "difficulty": 0.506},
}
#: The partition that each protocol scores: its name, clips and speakers.
_PARTITIONS = {
    "loso": ("training", eat.TRAIN_CLIPS, eat.TRAIN_SPEAKERS),
    "test": ("test", eat.TEST_CLIPS, eat.TEST_SPEAKERS),
}
_PAPER_POOLING = Pooling("random", *CODEBOOKS["random"])


@dataclass(frozen=True)
class Published:
    """The `scores` of the `paper` and of the `challenge`, as far as they apply, and `notes` for their reader."""

    scores: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def metrics(self) -> dict[str, dict[str, float]]:
        """Return what a target's metrics gain, which is nothing without scores."""
        return {"published_on_eat": self.scores} if self.scores else {}


def published_on_eat(
    protocol: str,
    labels: Labels,
    speakers: np.ndarray,
    target: LabelColumn,
    features: Sequence[FeatureSettings | None],
    poolings: Sequence[Pooling],
) -> Published:
    """Return the published scores that belong beside a score of the `protocol`, which is `loso` or `test`.

    There are some only on EAT: the `labels` must have its seven foods, and the partition its numbers of clips and of
    `speakers`. That array has each clip's speaker, or '' if unknown. The `target` must be one of the challenge's tasks,
    under the challenge's metric.

    The paper's score is that of the network, layer and colour map of the `features`, where None stands for another
    tool's. A note says if the plots or the `poolings` differ from the paper's.
    """
    task = eat.task_of(target.name)
    if task is None or not eat.task_columns(labels):
        return Published()
    if difference := _difference_from_eat(protocol, labels, speakers):
        return Published(notes=[f"This corpus has EAT's layout but {difference}. So no published score is shown."])
    if target.is_quantity != (task == "difficulty"):
        return Published()
    challenge = {"challenge": _CHALLENGE[protocol][task]}
    settings, *fused = features
    if settings is None or fused:
        return Published(challenge)
    paper = _PAPER.get((protocol, settings.net, str(settings.layer), str(settings.cmap)))
    if paper is None:
        return Published(challenge)
    return Published({"paper": paper[task], **challenge}, _departures(settings, poolings[0]))


def _difference_from_eat(protocol: str, labels: Labels, speakers: np.ndarray) -> str | None:
    partition, clips, speaker_count = _PARTITIONS[protocol]
    named = set(speakers.tolist()) - {""}  # the test partition's speakers may be withheld
    if len(speakers) != clips:
        return f"{len(speakers)} {partition} clips, not EAT's {clips}"
    if named and len(named) != speaker_count:
        return f"{len(named)} {partition} speakers, not EAT's {speaker_count}"
    if not eat.has_its_foods(labels):
        return "other classes than EAT's seven"
    return None


def _departures(settings: FeatureSettings, pooling: Pooling) -> list[str]:
    paper = FeatureSettings(settings.net)
    notes = []
    if {"window", "hop", "bands", "mel"} & set(settings.differences(paper)):
        notes.append(
            f"The paper's scores are for other plots: {paper.window} s every {paper.hop} s, with {paper.bands} bands "
            f"on the {paper.mel} scale."
        )
    if pooling != _PAPER_POOLING:
        notes.append(f"The paper's scores are for its own pooling: a {_PAPER_POOLING}.")
    return notes
