"""Search recordings for eating: with the bundled detector, with a user's model, or with both."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy

from dietsense.audio.decoding import open_audio
from dietsense.audio.encoders.encoders import prepare_networks
from dietsense.audio.model import AudioModel, background_classes
from dietsense.audio.recordings.detector import Detector
from dietsense.audio.recordings.episodes import Episode, Evidence, find_episodes, runs
from dietsense.audio.recordings.loudness import FLAWS, Flaw
from dietsense.audio.recordings.scanning import scan_with_model
from dietsense.audio.recordings.scans import Scan, Scanner, fill, read_scan, scan_store
from dietsense.errors import UsageError
from dietsense.networks.backends import prepare
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.engines import Engines, stamped_engines
from dietsense.storage.files import listing
from dietsense.storage.store import Store

#: The log odds of a familiar sound fall by this much per unit of log novelty score.
_EDGE = 25
#: The detector moves them by this much at most.
_MOST_SAY = 5
#: With this share of its sound known, a model can judge a recording's microphone. Below the second, it knows nothing.
_KNOWN_SHARE, _LEAST_SHARE = 0.25, 0.05
#: A shorter stretch without a signal hides no meal. Recorders that mute the pauses in a sound leave many.
_LEAST_DEAD_SECONDS = 20


@dataclass(frozen=True)
class Finding:
    """What one recording holds. `eating` is the probability at each step of the `scan`.

    `flaw` says why its microphone cannot be judged, if it cannot: then a lack of episodes means nothing.
    `all_unknown` marks one whose sound is unlike anything that a user's model was trained on.
    """

    scan: Scan
    eating: np.ndarray
    episodes: list[Episode]
    flaw: Flaw | None
    all_unknown: bool

    @property
    def dead_stretches(self) -> list[tuple[float, float]]:
        """The start and end, in seconds, of each long stretch without a signal, unless the whole recording is one."""
        if self.flaw == "dead":
            return []
        step = self.scan.step
        spans = ((first * step, min(last * step, self.scan.seconds)) for first, last in runs(self.scan.loudness.dead))
        return [(start, end) for start, end in spans if end - start >= _LEAST_DEAD_SECONDS]

    def curve(self, steps: int) -> np.ndarray:
        """Return the mean probability of eating in each run of so many `steps`."""
        starts = np.arange(0, len(self.eating), steps)
        return np.add.reduceat(self.eating, starts) / np.diff(starts, append=len(self.eating))


@dataclass(frozen=True)
class EatingSearch:
    """`background` has the classes of `model` that are not eating."""

    detector: Detector | None
    model: AudioModel | None
    background: list[str]

    @classmethod
    def using(cls, model: AudioModel | None, background: Sequence[str] = ()) -> "EatingSearch":
        """Return the search with the user's `model` or, without one, with the bundled detector.

        It checks the call, and loads no network. `background` adds to the classes that the model has stored as not
        eating.
        """
        if not model:
            if background:
                raise UsageError("--background names classes of your own model, and no audio model is given.")
            return cls(Detector.load(), None, [])
        if model.ready:
            raise UsageError("This model learnt from ready features, so it cannot listen to recordings.")
        if not model.classes:
            raise UsageError(f"A timeline needs a model of classes; this one predicts the quantity '{model.target}'.")
        named = background_classes(model.classes, background)
        detector = Detector.load() if model.asks_detector or not model.reach else None
        return cls(detector, model, background_classes(model.classes, [*model.background, *named]))

    @property
    def only_names(self) -> bool:
        """Whether the model takes any sound for one of its classes, so it may only name what the detector hears."""
        return bool(self.model and not self.model.reach)

    def fingerprint(self) -> str:
        """Return the fingerprint of the model, or else of the detector."""
        used = self.model or self.detector
        assert used
        return used.fingerprint()

    def notes(self) -> list[str]:
        """Return warnings about what the model will take for eating."""
        if not self.model or self.only_names or self.background:
            return []
        return [
            "The model has no background class, so any sound like its training clips counts as eating. "
            "Name one with --background."
        ]

    def run(
        self, files: Mapping[str, Path], runtime: Runtime, *, beside_others: bool = False
    ) -> tuple[FileBatch, Iterator[tuple[str, Finding]]]:
        """Scan those of the `files`, given by name, that were not scanned before, on the `runtime`.

        `beside_others` says that a lone `--weights` file may be meant for a network that the caller runs.
        Returns the batch of files, and the findings by file name, which are read one at a time.
        """
        jobs: list[tuple[Store, Scanner, Runtime]] = []
        if self.model:
            model = self.model.pinned_on(runtime)
            prepare_networks(model.features_on(runtime), runtime)
            jobs.append((scan_store(model.fingerprint(), runtime), partial(scan_with_model, model), runtime))
        if self.detector:
            detector_runtime = self.detector.beside_others(runtime) if beside_others or self.model else runtime
            prepare(self.detector.network(detector_runtime), detector_runtime, detector_runtime.precision)
            store = scan_store(self.detector.fingerprint(), detector_runtime)
            jobs.append((store, self.detector.scan, detector_runtime))
        batch = hash_files(files, open_audio, runtime)
        encoded = 0
        for store, scanner, job_runtime in jobs:
            batch = fill(store, scanner, replace(batch, encoded=0), job_runtime)
            encoded = max(encoded, batch.encoded)

        def findings() -> Iterator[tuple[str, Finding]]:
            for name, key in batch.keys.items():
                scans = [read_scan(store, key) for store, _, _ in jobs]
                yield name, self._finding(*scans)

        return replace(batch, encoded=encoded), findings()

    def engines(self, keys: Collection[str], runtime: Runtime) -> Engines:
        """Return the back ends that scanned the recordings with the content hashes `keys` on this `runtime`."""
        model = self.model and self.model.pinned_on(runtime)
        stores = [scan_store(used.fingerprint(), runtime) for used in (model, self.detector) if used]
        return stamped_engines(stores, keys)

    def _finding(self, scan: Scan, detected: Scan | None = None) -> Finding:
        """`scan` is the model's, or else the detector's. `detected` is the detector's beside a model's."""
        audible = scan.loudness.audible
        flaw = scan.loudness.flaw
        if not self.model:
            eating = scan.scores[:, 0]
            evidence = Evidence(
                eating=eating,
                detected=eating,
                audible=audible,
                foods=scan.scores[:, :0],
                names=[],
                step=scan.step,
                seconds=scan.seconds,
            )
            return Finding(scan, eating, find_episodes(evidence), flaw, all_unknown=False)
        if self.only_names:
            evidence = weigh(scan, self.model.classes, self.background, detected)
            evidence = replace(evidence, eating=evidence.detected)
            return Finding(scan, evidence.eating, find_episodes(evidence), flaw, all_unknown=False)
        evidence = weigh(scan, self.model.classes, self.background, None if flaw else detected)
        episodes = find_episodes(evidence)
        known_share = np.mean(scan.scores[audible, -1] < 1) if audible.any() else 1
        return Finding(
            scan=scan,
            eating=evidence.eating,
            episodes=episodes,
            flaw=flaw if flaw == "dead" or known_share < _KNOWN_SHARE else None,
            all_unknown=bool(known_share < _LEAST_SHARE) and not episodes,
        )


def weigh(scan: Scan, classes: Sequence[str], background: Sequence[str], detected: Scan | None) -> Evidence:
    """Return the evidence, at each step, of whether there is eating and of what.

    `scan` is by a model of these `classes`, of which `background` are not eating. `detected` is the detector's scan.

    A sound is eating if it is of a kind that the model knows, and more like its best food than its background.
    Near the edge of what the model knows, the detector tips the scale.
    """
    probabilities, novelty_score = scan.scores[:, :-1], scan.scores[:, -1]
    is_food = np.array([name not in background for name in classes])
    log_odds = -_EDGE * np.log(np.maximum(novelty_score, 1e-3))
    detector_eating = np.zeros(len(novelty_score))
    foods = probabilities[:, is_food] * scipy.special.expit(log_odds)[:, None]
    if detected:
        steps = ((np.arange(len(log_odds)) + 0.5) * scan.step / detected.step).astype(int)
        detector_eating = detected.scores[:, 0].take(steps, mode="clip")
        log_odds = log_odds + scipy.special.logit(detector_eating).clip(-_MOST_SAY, _MOST_SAY)
    # The best food against the background. The sum of many unlikely foods must not outvote it.
    best_food = probabilities[:, is_food].max(axis=1)
    eating = (
        scipy.special.expit(log_odds) * best_food / np.maximum(best_food + probabilities[:, ~is_food].sum(axis=1), 1e-9)
    )
    names = [name for name in classes if name not in background]
    return Evidence(
        eating=eating,
        detected=detector_eating,
        audible=scan.loudness.audible,
        foods=foods,
        names=names,
        step=scan.step,
        seconds=scan.seconds,
    )


def flaw_notes(flaws: Mapping[str, str]) -> list[str]:
    """Return one note per kind of flaw. `flaws` maps each flawed recording's name to its flaw."""
    notes = []
    for kind, cause in FLAWS.items():
        if names := [name for name, flaw in flaws.items() if flaw == kind]:
            advice = "" if kind == "dead" else " Eating there may be missed: train a model on that microphone."
            notes.append(f"Cannot judge ({len(names)}): {listing(names, 5)}; cause: {cause}.{advice}")
    return notes
