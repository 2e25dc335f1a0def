"""What a sweep compares: feature sets, their fusions, and codebooks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dietsense.audio.assignments import usable_assignments
from dietsense.audio.encoders.settings import LAYERS, PAPER_CMAPS, PAPER_NETS, FeatureSettings
from dietsense.audio.pooling import Pooling
from dietsense.audio.training.validation import check_fusion
from dietsense.errors import UsageError

DEFAULT_NETS = ("alexnet", "vgg16", "whisper-base")


@dataclass(frozen=True)
class Sweep:
    """The rows to compare. Anything left out takes its default.

    `nets` are the networks' names, or encoders of your own. `layers` are those of the paper's networks and of `hf:`
    models, and `cmaps` are the colour maps of the image networks.

    `precision` is every network's, with one exception: if the sweep has one of the paper's networks, `int8` applies to
    those alone. Each codebook size in `words` is crossed with each number of `assignments`.

    Each of `fusions` joins feature set names with `+`, or layers, which are then fused for every network and colour
    map. Their `fusion` is one of `features` (the default) or of `decisions`. Given alone, it fuses all layers.

    With `test`, each target's best row is also trained on all training clips, and scored on the test partition.
    """

    nets: Sequence[Any] = ()
    layers: Sequence[str] = ()
    cmaps: Sequence[str] = ()
    words: Sequence[int] = ()
    fusions: Sequence[str] = ()
    precision: str = "auto"
    assignments: Sequence[int] = ()
    fusion: str | None = None
    test: bool = False

    def __post_init__(self) -> None:
        if self.fusion is not None:
            check_fusion(self.fusion)

    def settings(self) -> list[FeatureSettings]:
        """Return the settings of every feature set in the sweep."""
        nets = self.nets or DEFAULT_NETS
        has_paper_net = any(net in PAPER_NETS for net in nets)
        for layer in self.layers:
            if not any(str(layer) in self._layers_of(net) for net in nets):
                raise UsageError(
                    f"--layer {layer} fits no network of this sweep. "
                    f"vgg16 and alexnet have {', '.join(LAYERS)}, and an hf: model has numbers."
                )
        if self.cmaps and not any(FeatureSettings(net).takes_plots for net in nets):
            raise UsageError("--cmap applies only to image networks.")
        settings = []
        for net in nets:
            cmaps: Sequence[str | None] = [None]
            if FeatureSettings(net).takes_plots:
                cmaps = self.cmaps or PAPER_CMAPS
            usual_layers: Sequence[str | None] = LAYERS if net in PAPER_NETS else [None]
            layers = self._layers_of(net) or usual_layers
            is_meant_for_others = self.precision == "int8" and has_paper_net and net not in PAPER_NETS
            precision = "auto" if is_meant_for_others else self.precision
            settings += [FeatureSettings(net, layer, cmap, precision=precision) for cmap in cmaps for layer in layers]
        return list(dict.fromkeys(settings))

    def _layers_of(self, net: str) -> list[str]:
        """Those of the sweep's layers that `net` has."""
        layers = list(map(str, self.layers))
        if FeatureSettings(net).family == "hf":
            return [layer for layer in layers if layer.isdecimal()]
        return [layer for layer in layers if layer in LAYERS and net in PAPER_NETS]

    def poolings(self, usual: Pooling) -> list[Pooling]:
        """Return the `usual` pooling with every size and number of assignments in the sweep."""
        sizes: Sequence[int | None] = self.words or [usual.words]
        assignments: Sequence[int | None] = self.assignments or [usual.assignments]
        crossed = (replace(usual, words=words, assignments=nearest) for words in sizes for nearest in assignments)
        return list(dict.fromkeys(map(_as_it_runs, crossed)))

    def combinations(self) -> list[tuple[str, ...]]:
        """Return the names of the feature sets in each row: first every set alone, then the fused ones."""
        settings = self.settings()
        names = [options.name for options in settings]
        by_pass: defaultdict[FeatureSettings, dict[str, str]] = defaultdict(dict)
        for options in settings:
            by_pass[replace(options, layer=None)][str(options.layer)] = options.name
        layered = [by_layer for by_layer in by_pass.values() if len(by_layer) > 1]
        fused = []
        if self.fusion and not self.fusions:
            fused = [tuple(by_layer.values()) for by_layer in layered]
            if not fused:
                raise UsageError("--fusion needs two layers or more, or --fuse A+B.")
        for fusion in self.fusions:
            fused += _fused_sets(fusion, names, layered)
        return list(dict.fromkeys([*((name,) for name in names), *fused]))


def _as_it_runs(pooling: Pooling) -> Pooling:
    """A row is labelled with the assignments that its number of words allows."""
    if not (pooling.words and pooling.assignments):
        return pooling
    return replace(pooling, assignments=usable_assignments(pooling.assignments, pooling.words))


def _fused_sets(fusion: str, names: list[str], layered: list[dict[str, str]]) -> list[tuple[str, ...]]:
    """The rows that one `--fuse` means. `layered` has the sets' names by layer, for each network and colour map."""
    parts = tuple(dict.fromkeys(part.strip() for part in fusion.split("+")))
    with_layers = [by_layer for by_layer in layered if by_layer.keys() >= set(parts)]
    unknown = [part for part in parts if part not in names]
    if unknown and not with_layers:
        raise UsageError(f"--fuse names '{unknown[0]}', which is not in this sweep: {', '.join(names)}.")
    if len(parts) < 2:
        raise UsageError(f"--fuse needs two different feature sets or more, as in A+B, not '{fusion}'.")
    return [tuple(by_layer[part] for part in parts) for by_layer in with_layers] or [parts]
