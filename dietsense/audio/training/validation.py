"""Score feature sets by leaving one speaker out."""

from typing import TYPE_CHECKING, Any

from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.design import Design
from dietsense.audio.features.opening import FeatureSources
from dietsense.audio.scoring import score_target, summary, target_section
from dietsense.audio.training.experiment import Experiment, prepare
from dietsense.errors import UsageError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.tables.writing import OutputTable

if TYPE_CHECKING:
    from dietsense.audio.training.cross_validation import Predictions

FUSIONS = ("features", "decisions")
NORMALIZED_NOTE = (
    "Features were standardised within each speaker. That uses the held-out speaker's unlabelled audio, "
    "so these scores do not hold for a single clip from a new speaker."
)


def loso(
    features: FeatureSources = "features",
    design: Design | None = None,
    *,
    fusion: str = "features",
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Return leave-one-speaker-out scores and predictions on the training partition.

    `features` is a feature set, its folder or a feature table. Several are fused: their `fusion` is one of `features`,
    which one SVM learns from, or of `decisions`, with an SVM for each. `design` says what to learn, and the `runtime`
    where the folds run.
    """
    check_fusion(fusion)
    experiment = prepare(features, design or Design(), needs_speakers=True)
    assert experiment.speakers is not None
    if fusion == "decisions" and len(experiment.features) < 2:
        raise UsageError("--fusion decisions needs two feature sets or more.")
    from dietsense.audio.training.fusion import validate

    ((predictions, notices),) = validate([experiment], fusion, runtime)
    targets = {}
    sections = []
    rows = []
    for target, predicted in zip(experiment.targets, predictions, strict=True):
        published = experiment.published(target, "loso", experiment.speakers)
        targets[target.name] = _scores(experiment, target, predicted) | published.metrics()
        notices += published.notes
        sections.append(target_section(target, predicted.final, targets[target.name]))
        clips = zip(experiment.clips, experiment.speakers, target.values, predicted.final, target.known, strict=True)
        rows += [[clip, speaker, target.name, truth, guess] for clip, speaker, truth, guess, known in clips if known]
    speakers = len(set(experiment.speakers))
    how = "C was fixed" if experiment.design.c else "C was chosen on inner folds"
    poolings = "; ".join(map(str, experiment.poolings))
    method = f"{speakers} speakers; pooling: {poolings}. {how}; intervals resample speakers."
    notes = [method, *caveats(experiment), *notices]
    if experiment.labels.test:
        notes.append(f"The {len(experiment.labels.test)} clips of the test partition were not used.")
    return Results(
        f"Leave one speaker out: {fused_name(experiment, fusion)}",
        {"targets": targets, "speakers": speakers, "normalize": experiment.design.normalize},
        summary(targets),
        settings=experiment.describe() | {"fusion": fusion},
        engines=experiment.engines(),
        tables={"predictions.csv": OutputTable(["file", "speaker", "target", "truth", "prediction"], rows)},
        sections=sections,
        notes=notes,
        left_out=experiment.left_out,
    )


def check_fusion(fusion: str) -> None:
    """Raise `UsageError` unless `fusion` is one of `FUSIONS`."""
    if fusion not in FUSIONS:
        raise UsageError(f"--fusion must be {' or '.join(FUSIONS)}, not '{fusion}'.")


def fused_name(experiment: Experiment, fusion: str) -> str:
    """Return the names of the `experiment`'s feature sets, with a mark if their `fusion` is one of decisions."""
    return f"{experiment.name} (decisions)" if fusion == "decisions" else experiment.name


def caveats(experiment: Experiment) -> list[str]:
    """Return the notes that a reader of the `experiment`'s scores needs."""
    return [NORMALIZED_NOTE, *experiment.notes] if experiment.design.normalize else experiment.notes


def _scores(experiment: Experiment, target: LabelColumn, predicted: "Predictions") -> dict[str, Any]:
    scores = score_target(target, predicted.final, experiment.speakers, experiment.design.seed)
    if predicted.weights:
        return scores | {"weights": predicted.mean_weights()}
    scores["by_c"] = {f"{c:g}": target.score(values, target.known) for c, values in predicted.by_c.items()}
    for speaker, speaker_scores in scores["speakers"].items():
        speaker_scores["c"] = predicted.chosen[speaker]
    return scores
