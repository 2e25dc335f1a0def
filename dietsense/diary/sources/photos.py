"""Find the foods in a study's photos. Results are cached, so a photo that was analysed before loads no network."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from PIL import Image

import dietsense
from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.meals.plates import Comparison, TimedPhoto
from dietsense.diary.memory.looks import packed_look
from dietsense.diary.observations import Models, Observations, pair_key
from dietsense.diary.sources.photo_copies import find_copies, miniature, shared_photos
from dietsense.diary.sources.photo_layout import count_dishes, is_collage
from dietsense.diary.sources.photo_matching import Patches, compare_patches
from dietsense.nutrition.portions.photo import PhotoAnalysis, reject_other_cameras
from dietsense.nutrition.prediction import PhotoAnalyser
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.engines import stamp, stamped_engines
from dietsense.storage.store import Arrays, Store
from dietsense.vision.encoders.encoding import encode_photos, engines_of
from dietsense.vision.masks.outlines import cover
from dietsense.vision.masks.overlays import mask_image, tinted
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import MASK_SIDE, outline_photos

_Cached = TypeVar("_Cached")
#: Raise this when what is cached changes, so that earlier entries are not read.
_CACHE_LAYOUT = 6


@dataclass(frozen=True)
class _PhotoResult:
    """`picture` is the overlay at the mask's size. It is empty if there is no food, or pictures are not wanted.

    `look` is empty if the model has no vector for a whole photo.
    """

    analysis: PhotoAnalysis
    mask: bytes
    picture: bytes
    miniature: bytes
    look: bytes


def can_compare(vision_model: VisionModel) -> bool:
    """Return whether the features of `vision_model` are those by which two photos of a plate are lined up."""
    return vision_model.settings.encoder.net == "dinov2"


@dataclass(frozen=True)
class PhotoSource:
    """Analyses and compares photos. `models` identifies the cache, and `with_pictures` says to draw overlays."""

    vision_model: VisionModel
    analyser: PhotoAnalyser
    models: Models
    with_pictures: bool
    runtime: Runtime

    @cached_property
    def _store(self) -> Store:
        models = [self.models.vision, self.models.portions, self.runtime.precision]
        return Store.cached(
            "sights",
            {
                "models": models,
                "pictures": self.with_pictures,
                "version": dietsense.__version__,
                "layout": _CACHE_LAYOUT,
            },
        )

    def analyse(self, observations: Observations, files: Mapping[str, Path]) -> tuple[Observations, FileBatch]:
        """Analyse the photos in `files` (paths by name).

        Returns a copy of `observations` with their analyses, masks, overlays and looks, and with a doubt for each
        photo that two participants have. Also returns the batch of these files.
        """
        batch = hash_files(files, open_image, self.runtime)
        results = {}
        for key in set(batch.keys.values()):
            if cached := self._cached(key, _PhotoResult):
                results[key] = cached
        if new_names := [name for name, key in batch.keys.items() if key not in results]:
            new_batch, new_results = self._run_networks(batch.only(new_names))
            results.update(new_results)
            batch = replace(batch.failing(new_batch.failed), encoded=new_batch.encoded)
        analyses = reject_other_cameras({name: results[key].analysis for name, key in batch.keys.items()})
        keys = dict.fromkeys(batch.keys.values())
        copies = find_copies({key: results[key].miniature for key in keys})
        photos = {batch.keys[name]: analysis for name, analysis in analyses.items()}
        for key, same_as in copies.items():
            photos[key] = replace(photos[key], same_as=same_as)
        side = thumbnail_side(len(files))
        with_photos = replace(
            observations,
            photos=photos,
            findings=list(observations.findings),
            engines=observations.engines | stamped_engines([self._store], keys),
            masks={key: results[key].mask for key in keys},
            overlays={key: _shrunk(results[key].picture, side) for key in keys if results[key].picture},
            looks={key: results[key].look for key in keys if results[key].look},
        )
        with_photos.findings.extend(shared_photos(with_photos, batch.keys))
        return with_photos, batch

    def _run_networks(self, batch: FileBatch) -> tuple[FileBatch, dict[str, _PhotoResult]]:
        """Each result goes by its photo's hash, and is cached as soon as it is there."""
        batch, outlines = outline_photos(self.vision_model, batch, self.runtime, MASK_SIDE)
        results = {}
        for name, photo, class_maps, outline in outlines:
            key = batch.keys[name]
            mask = io.BytesIO()
            mask_image(outline.mask).save(mask, "PNG")
            picture = jpeg(tinted(photo, outline), MASK_SIDE) if self.with_pictures and outline.foods else b""
            analysis = self.analyser.analysis(class_maps, outline)
            analysis = replace(analysis, is_collage=is_collage(photo), dishes=count_dishes(outline.mask))
            look = b""
            if self.vision_model.settings.naming and class_maps.scene:
                look = packed_look(class_maps.scene.regions.context[0].numpy())
            results[key] = _PhotoResult(
                analysis=analysis, mask=mask.getvalue(), picture=picture, miniature=miniature(photo), look=look
            )
            engines = engines_of(self.vision_model.encoders, [key], self.runtime)
            self._store.put(key, {**_packed(results[key]), **stamp(engines)})
        return batch, results

    def compare(self, observations: Observations, batch: FileBatch) -> None:
        """Find the plates among the photos of `batch` once, and add each comparison this takes to `observations`."""
        encoder = self.vision_model.settings.encoder
        if not can_compare(self.vision_model):
            return

        @lru_cache(16)
        def patches(name: str) -> Patches:
            key = batch.keys[name]
            feature_store = encoder.store(self.runtime)
            encoded = feature_store.find(key)
            if not encoded:
                encode_photos(batch.only([name]), self.vision_model.encoders, self.runtime)
                encoded = feature_store.get(key)
            tokens = encoded["bag"][1:].astype(np.float32)  # the first token is the whole photo's
            foods = observations.photos[key].foods
            mask = np.asarray(Image.open(io.BytesIO(observations.masks[key])))
            return Patches(
                tokens=tokens / np.linalg.norm(tokens, axis=1, keepdims=True),
                names=[food.name for food in foods],
                cover=cover(mask, foods, round(len(tokens) ** 0.5)),
            )

        def compare_photos(earlier: TimedPhoto, later: TimedPhoto) -> Comparison:
            key = earlier.key[:32] + later.key[:32]
            comparison = self._cached(key, Comparison)
            if not comparison:
                comparison = compare_patches(patches(earlier.file), patches(later.file))
                self._store.put(key, _packed(comparison))
            observations.comparisons[pair_key(earlier.key, later.key)] = comparison
            return comparison

        assembler = Assembler(observations)
        for name in self.runtime.track("Pairing photos", observations.participants, len(observations.participants)):
            assembler.plates(name, compare_photos)

    def _cached(self, key: str, kind: type[_Cached]) -> _Cached | None:
        arrays = self._store.find(key)
        return msgspec.msgpack.decode(arrays["packed"].data, type=kind) if arrays else None


def _packed(value: _PhotoResult | Comparison) -> Arrays:
    return {"packed": np.frombuffer(msgspec.msgpack.encode(value), np.uint8)}


def _shrunk(picture: bytes, side: int) -> bytes:
    return picture if side >= MASK_SIDE else jpeg(Image.open(io.BytesIO(picture)), side)
