"""One target's scores and its part of a report."""

from typing import Any

import numpy as np

from dietsense.audio.corpus.targets import LabelColumn
from dietsense.evaluation.intervals import bootstrap
from dietsense.evaluation.metrics import confusion_matrix, ratio
from dietsense.reports.figures import confusion_figure, scatter_figure
from dietsense.reports.report import Picture, Section
from dietsense.tables.writing import OutputTable


def score_target(target: LabelColumn, predicted: np.ndarray, speakers: np.ndarray | None, seed: int) -> dict[str, Any]:
    """The pooled score with its interval (over speakers, or over clips if there are none), and the details."""
    known = np.flatnonzero(target.known)
    groups = known if speakers is None else speakers[known]
    scores: dict[str, Any] = {
        "task": "regression" if target.is_quantity else "classification",
        target.metric: target.score(predicted, known),
        "intervals": {target.metric: bootstrap(lambda drawn: target.score(predicted, known[drawn]), groups, seed=seed)},
        "clips": len(known),
    }
    if not target.is_quantity:
        classes, codes = np.unique([target.values[known], predicted[known]], return_inverse=True)
        confusion = confusion_matrix(codes[0], codes[1], len(classes))
        scores["accuracy"] = np.trace(confusion) / len(known)
        scores["class_recall"] = dict(
            zip(classes.tolist(), ratio(np.diag(confusion), confusion.sum(axis=1)), strict=True)
        )
        scores["confusion"] = confusion
    if speakers is not None:
        scores["speakers"] = {
            name: {"clips": len(own := known[groups == name]), target.metric: target.score(predicted, own)}
            for name in np.unique(groups).tolist()
        }
    return scores


def target_section(target: LabelColumn, predicted: np.ndarray, scores: dict[str, Any]) -> Section:
    """The confusion matrix or scatter plot, the scores per speaker and, after LOSO, at each C."""
    metric = target.metric
    if target.is_quantity:
        picture = Picture(scatter_figure(target.values[target.known], predicted[target.known]), "One point per clip.")
    else:
        picture = Picture(confusion_figure(scores["confusion"], list(scores["class_recall"])), "Clips.")
    tables, text = [], ""
    if speakers := scores.get("speakers"):
        chosen = ["C"] if "by_c" in scores else []
        rows = [[name, own["clips"], own[metric], *(f"{own['c']:g}" for _ in chosen)] for name, own in speakers.items()]
        tables.append(OutputTable(["speaker", "clips", metric.upper(), *chosen], rows))
    if "by_c" in scores:
        tables.append(OutputTable(["fixed C", metric.upper()], list(scores["by_c"].items())))
        text = (
            "The best score at a fixed C is the one to compare with the paper. It is optimistic, because it "
            "picks C on the scored clips."
        )
        if target.is_quantity:
            text += " It can still be the lower one, as its predictions are not rescaled to the target's spread."
    return Section(target.name, text, tables, [picture])


def summary(targets: dict[str, dict[str, Any]]) -> OutputTable:
    """A row per target, with the published scores on EAT if any target has them."""
    columns = ["target", "metric", "score", "95% interval", "clips"]
    at_fixed_c = any("by_c" in scores for scores in targets.values())
    sources = ["paper", "challenge"] if any(scores.get("published_on_eat") for scores in targets.values()) else []
    rows = []
    for name, scores in targets.items():
        metric = "ccc" if "ccc" in scores else "uar"
        rows.append([name, metric.upper(), scores[metric], scores["intervals"][metric], scores["clips"]])
        rows[-1] += [max(scores["by_c"].values())] if at_fixed_c else []
        rows[-1] += [scores.get("published_on_eat", {}).get(source) for source in sources]
    columns += ["at best fixed C"] if at_fixed_c else []
    return OutputTable(columns + [f"{source} on EAT" for source in sources], rows)
