"""The files of an `hf:` model: its configuration and its weights, and never any code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dietsense.errors import UsageError, WeightsError
from dietsense.networks.retrying import failure, status, with_retries
from dietsense.networks.weights import Weights, WeightsSource, file_hash, from_hub
from dietsense.storage.files import PathLike, settings_hash
from dietsense.storage.formats import read_json

_CONFIG = "config.json"
_EXTRACTOR_FILES = ("preprocessor_config.json", "processor_config.json")
#: In order of preference. An index lists the files among which large weights are divided.
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_REMEDY = "Save or download the model again."


@dataclass(frozen=True)
class Configuration:
    """What the JSON files of the model `net` say: of the `model` itself, and of its feature `extractor`."""

    net: str
    model: dict[str, Any]
    extractor: dict[str, Any]

    @classmethod
    def read(cls, net: str, folder: Path) -> "Configuration":
        """Return that of `net` in `folder`. A model that needs its own code, or takes no sound, is refused."""
        model = _without_code_choices(read_json(folder / _CONFIG, dict[str, Any], _REMEDY))
        extractor = _extractor_settings(folder)
        if "auto_map" in model or "auto_map" in extractor:
            raise UsageError(
                f"{net} needs code from its repository, which dietsense never runs. "
                "If you trust it, load it yourself in an own encoder, from Python."
            )
        if not isinstance(extractor.get("sampling_rate"), int):
            raise UsageError(
                f"{net} is no audio encoder: it is a '{model.get('model_type', 'unknown')}' model, "
                f"with no sampling rate in a {_EXTRACTOR_FILES[0]}."
            )
        if model.get("quantization_config"):
            raise UsageError(
                f"{net} is quantised, which needs other libraries. Choose the model that it was made from."
            )
        return cls(net, model, extractor)


def with_full_path(net: str) -> str:
    """Return the name `net` with an absolute path if it names a folder, so that it holds in any working folder."""
    place = net.removeprefix("hf:")
    if not place:
        raise UsageError("--net hf: needs a model, as in hf:OWNER/NAME or hf:FOLDER.")
    folder = Path(place).expanduser()
    return f"hf:{folder.resolve()}" if folder.is_dir() else net


def folder_name(net: str) -> str:
    """Return the name `net` in a form that any system takes for a folder's."""
    place = net.removeprefix("hf:")
    if _REPOSITORY.fullmatch(place):
        return "hf-" + place.replace("/", "_")
    last_part = re.split(r"[/\\]", place)[-1]
    harmless = re.sub(r"[^\w.-]", "_", last_part)[:40]
    return f"hf-{harmless}-{settings_hash(place)[:6]}"


def find_model(net: str, local: PathLike | None, expect: str | None, vet: Callable[[Configuration], None]) -> Weights:
    """Return the folder of the model `net`, with one hash of its configuration and its weights.

    `local` is the user's `--weights`, and `expect` the hash that a stored model pins. `vet` may refuse the model by its
    configuration, before its weights are downloaded.
    """
    place = net.removeprefix("hf:")
    folder = _given_copy(net, local, expect)
    if not folder:
        folder = _from_repository(net, vet) if _REPOSITORY.fullmatch(place) else Path(place)
    if not (folder / _CONFIG).is_file():
        advice = "If the model has moved, pass it as --weights FOLDER" if expect else "save_pretrained writes one"
        raise WeightsError(f"There is no {_CONFIG} in {folder}. {advice}.")
    digest = _digest(net, folder)
    if expect and digest != expect:
        raise WeightsError(
            f"The model was made with other weights or another configuration of {net} "
            f"(hash {expect[:12]}…, not {digest[:12]}…). Pass the ones it was trained with as --weights FOLDER."
        )
    return Weights(folder, digest)


def weight_files(folder: Path) -> list[Path]:
    """Return the files that hold the weights of the model in `folder`. Those that an index lists may be missing."""
    for file in (folder / name for name in _WEIGHT_FILES):
        if file.is_file() and file.suffix == ".json":
            return [
                folder / Path(part).name for part in sorted(set(read_json(file, _Index, _REMEDY).weight_map.values()))
            ]
        if file.is_file():
            return [file]
    return []


@dataclass(frozen=True)
class _Index:
    weight_map: dict[str, str]


def _has_weights(folder: Path) -> bool:
    files = weight_files(folder)
    return bool(files) and all(file.is_file() for file in files)


def _digest(net: str, folder: Path) -> str:
    configuration = Configuration.read(net, folder)
    if not _has_weights(folder):
        raise WeightsError(f"{net} lacks its weights: {_WEIGHT_FILES[0]}, {_WEIGHT_FILES[2]}, or one of their parts.")
    return settings_hash([configuration.model, configuration.extractor, list(map(file_hash, weight_files(folder)))])


def _given_copy(net: str, local: PathLike | None, expect: str | None) -> Path | None:
    """The model's folder, if `local` is or holds one of that name. A pinned model is also known by its hash."""
    if not local:
        return None
    name = re.split(r"[/\\]", net.removeprefix("hf:"))[-1]
    local = Path(local).absolute()
    if (local / name / _CONFIG).is_file():
        return local / name
    if not (local / _CONFIG).is_file():
        return None
    if not expect and local.name != name:
        raise UsageError(f"--weights {local} is not a copy of {net} by its name. To use it, pass --net hf:FOLDER.")
    return local


def _extractor_settings(folder: Path) -> dict[str, Any]:
    alone, in_processor = (folder / name for name in _EXTRACTOR_FILES)
    if alone.is_file():
        return read_json(alone, dict[str, Any], _REMEDY)
    if in_processor.is_file():
        processor = read_json(in_processor, dict[str, Any], _REMEDY)
        for part in (processor.get("feature_extractor"), processor.get("audio_processor")):
            if isinstance(part, dict):
                return part
    return {}


def _without_code_choices(settings: dict[str, Any]) -> dict[str, Any]:
    """A configuration may name a repository of kernels as its `attn_implementation`, which transformers would run."""
    kept = {}
    for name, value in settings.items():
        if not name.startswith("_") and "implementation" not in name:
            kept[name] = _without_code_choices(value) if isinstance(value, dict) else value
    return kept


def _from_repository(net: str, vet: Callable[[Configuration], None]) -> Path:
    """The model's folder in Hugging Face's cache. All its files are of one commit, and a whole one needs no network."""
    config = _download(net, _CONFIG, None)
    if not config:
        raise WeightsError(
            f"There is no folder {net.removeprefix('hf:')}, and Hugging Face has no model of transformers by that name "
            "that you may read. A private or gated one needs `hf auth login`."
        )
    folder = config.parent
    commit = folder.name
    if not _extractor_settings(folder):
        _download_first(net, _EXTRACTOR_FILES, commit)
    if not _has_weights(folder):
        vet(Configuration.read(net, folder))
        _download_first(net, _WEIGHT_FILES, commit)
        for file in weight_files(folder):
            _download(net, file.name, commit)
    return folder


def _download_first(net: str, names: tuple[str, ...], commit: str) -> None:
    for name in names:
        if _download(net, name, commit):
            return


def _download(net: str, name: str, commit: str | None) -> Path | None:
    """None if the hub denies that there is such a file."""
    source = WeightsSource(net.removeprefix("hf:"), commit, file=name)
    try:
        return with_retries(lambda: from_hub(source), f"{name} of {net}")
    except Exception as error:
        if status(error) in (401, 403, 404):
            return None
        raise WeightsError(
            f"Could not download {name} of {net} ({failure(error)}). Try again later, or fetch the repository "
            "elsewhere and pass it, under its own name, as --weights FOLDER."
        ) from error
