"""Pretrained weights: a pinned source, a local file, and no network once they are on disk."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dietsense.errors import WeightsError
from dietsense.networks.retrying import failure, with_retries
from dietsense.storage.files import FileState, atomic, content_hash, file_state, settings_hash
from dietsense.storage.store import Store

if TYPE_CHECKING:
    import torch

_LARGE_BYTES = 50_000_000


@dataclass(frozen=True)
class WeightsSource:
    """A Hugging Face repository (or a plain URL), with the commit and the hash that it is pinned to."""

    location: str
    revision: str | None = None
    sha256: str | None = None  # torchvision publishes only the first eight digits
    file: str = "model.safetensors"
    #: It runs beside another network, so a lone `--weights` file is its own only by its name or its hash.
    second: bool = False
    #: A vision model needs this very network, whereas sound has a choice of them.
    for_photos: bool = False
    #: It reads the names of foods, so sound cannot choose it either.
    for_names: bool = False

    @property
    def for_sound(self) -> bool:
        """Whether it is among the networks that `--net` chooses from."""
        return not self.for_photos and not self.for_names

    @property
    def is_url(self) -> bool:
        """Whether its `location` is a plain URL."""
        return "://" in self.location

    @property
    def published(self) -> Path:
        """The name that the file has when a browser downloads it."""
        return Path(self.location.rsplit("/", 1)[1] if self.is_url else self.file)

    @property
    def address(self) -> str:
        """Where a browser finds the file."""
        if self.is_url:
            return self.location
        return f"https://huggingface.co/{self.location}/resolve/{self.revision or 'main'}/{self.file}"


SOURCES = {
    "alexnet": WeightsSource("https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", sha256="7be5be79"),
    "vgg16": WeightsSource(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "resnet34": WeightsSource(
        "timm/resnet34.tv_in1k",
        "1b7b21cca82ff974d341713f777bf740c2db38c4",
        "0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235",
        for_photos=True,
    ),
    "dinov2": WeightsSource(
        "timm/vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        for_photos=True,
    ),
    "siglip2": WeightsSource(
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        second=True,
        for_photos=True,
    ),
    "siglip2-large": WeightsSource(
        "google/siglip2-large-patch16-256",
        "787800c8990e6f058423089178e718139608408c",
        "fa34f822f016dbb167d8d0e3a8af99b5e199aa28573360d4295252b9ec418e2a",
        second=True,
        for_photos=True,
    ),
    "siglip2-tokenizer": WeightsSource(
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        "tokenizer.json",
        second=True,
        for_photos=True,
    ),
    "minilm": WeightsSource(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        second=True,
        for_names=True,
    ),
    "minilm-tokenizer": WeightsSource(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        "tokenizer.json",
        second=True,
        for_names=True,
    ),
    "whisper-tiny": WeightsSource(
        "openai/whisper-tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "whisper-base": WeightsSource(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    "whisper-small": WeightsSource(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
}


@dataclass(frozen=True)
class Weights:
    """A weights file on disk. Its hash is part of every stored feature's and model's identity."""

    path: Path
    sha256: str

    def tensors(self, prefix: str = "") -> "dict[str, torch.Tensor]":
        """Return the part of the state dict under `prefix`, without that prefix.

        A PyTorch file is read by the loader that takes tensors alone.
        """
        import safetensors.torch
        import torch

        try:
            if self.path.suffix.lower() == ".safetensors":
                state = safetensors.torch.load_file(self.path)  # mapped, so only what is used is read
            else:
                state = dict(torch.load(self.path, map_location="cpu", weights_only=True))
            return {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}
        except Exception as error:
            raise WeightsError(f"{self.path} is not a safetensors or PyTorch state dict.") from error


def fetch(net: str, local: Path | None, *, source: WeightsSource | None = None, expect: str | None = None) -> Weights:
    """Return the weights of `net`: from `local` if they are there, else from disk or by download.

    `local` is a file, or a folder that holds `<net>.safetensors`, `<net>.pth` or the published file under any name.
    `source` says where to download a network that is not in `SOURCES`. `expect` is the hash of the weights that a
    model was trained with.
    """
    source = source or SOURCES[net]
    own_file = _local_file(net, source, Path(local)) if local else None
    path = own_file or _download(net, source, local)
    digest = file_hash(path)
    if not own_file and source.sha256 and not digest.startswith(source.sha256):
        raise WeightsError(f"{path.resolve()} is damaged: delete it, and it is downloaded again.")
    if expect and digest != expect:
        raise WeightsError(
            f"The model was made with other {net} weights (SHA-256 {expect[:12]}…, not {digest[:12]}…). "
            "Pass the ones it was trained with as --weights FILE."
        )
    return Weights(path, digest)


def file_hash(path: Path) -> str:
    """Return the SHA-256 of the weights file at `path`. It is read again only once it has changed."""
    return _hash(path, file_state(path))


@lru_cache(maxsize=32)
def _hash(path: Path, state: FileState) -> str:
    """A large file's hash takes up to a second, so the cache keeps it for as long as nothing has touched the file."""
    if state.size < _LARGE_BYTES:
        return content_hash(path)
    store = Store.cached("hashes", {})
    key = settings_hash([str(path.resolve()), state])
    known = store.remembered(key, lambda: {"sha256": np.frombuffer(bytes.fromhex(content_hash(path)), np.uint8)})
    return known["sha256"].tobytes().hex()


def _local_file(net: str, source: WeightsSource, local: Path) -> Path | None:
    """The user's file for `net`, if `local` is or holds one. Most are published under one name, so hashes tell."""
    if local.is_file():
        if local.stem == net or _is_published(local, source):
            return local
        is_a_seconds = any(
            other.second and (local.stem == name or _is_published(local, other)) for name, other in SOURCES.items()
        )
        return None if source.second or is_a_seconds else local
    for suffix in (".safetensors", ".pth", ".json"):
        file = local / f"{net}{suffix}"
        if file.is_file():
            return file
    for pattern in (f"*{source.published.suffix}", f"*/{source.published}"):  # the second is a repository's copy
        for file in sorted(local.glob(pattern)):
            if file.is_file() and _is_published(file, source):
                return file
    return None


def _is_published(file: Path, source: WeightsSource) -> bool:
    return source.sha256 is not None and file_hash(file).startswith(source.sha256)


def _download(net: str, source: WeightsSource, local: Path | None) -> Path:
    """The file from an earlier download, or a new one. `local` is what the user gave, which lacks it."""
    download = _from_url if source.is_url else from_hub
    try:
        return with_retries(lambda: download(source), f"the {net} weights")
    except Exception as error:
        message = f"Could not download the {net} weights ({failure(error)}). "
        if local:
            message += f"They are not in {local} either. "
        message += (
            f"Try again later, or fetch {source.address} elsewhere and pass it as --weights FILE. "
            f"For several networks, pass a folder that holds it as {net}{source.published.suffix}."
        )
        if source.for_sound:
            others = [name for name, other in SOURCES.items() if other.for_sound and name != net]
            message += f" Where a command has --net, it can also take {', '.join(others)}."
        raise WeightsError(message) from error


def _patience() -> float:
    """Seconds to wait for an answer: the longer of the user's `HF_HUB_*_TIMEOUT` settings, which are 10 by default."""
    from huggingface_hub import constants

    return max(constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT)


def from_hub(source: WeightsSource) -> Path:
    """Return the file of this `source` in Hugging Face's cache, which downloads it if it is not there."""
    import huggingface_hub

    name = source.file
    cached = huggingface_hub.try_to_load_from_cache(source.location, name, revision=source.revision)
    if isinstance(cached, str):
        return Path(cached)
    # The download retries for minutes; this one request fails within seconds when there is no network.
    url = huggingface_hub.hf_hub_url(source.location, name, revision=source.revision)
    huggingface_hub.get_hf_file_metadata(url, timeout=_patience())
    return Path(huggingface_hub.hf_hub_download(source.location, name, revision=source.revision))


def _from_url(source: WeightsSource) -> Path:
    """Into PyTorch's own cache, where torchvision may have put the file already."""
    import pooch
    import torch

    path = Path(torch.hub.get_dir()) / "checkpoints" / source.published
    if not path.is_file():
        with atomic(path) as scratch:
            pooch.HTTPDownloader(timeout=_patience(), chunk_size=1 << 20)(source.location, scratch, None)
            if not content_hash(scratch).startswith(source.sha256 or ""):
                raise WeightsError("the file has another hash")
    return path
