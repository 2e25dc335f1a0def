"""Look at a study's photos. What was found is cached, so a photo that was seen before loads no network."""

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
from dietsense.diary.meals.plates import Comparison, TimedPhoto
from dietsense.diary.observations import Models, Observations, pair_key
from dietsense.diary.participants import Assembler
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
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import MASK_SIDE, outline_photos

_Kept = TypeVar("_Kept")


@dataclass(frozen=True)
class _Found:
    """`picture` is the overlay at the mask's size. It is empty if there is no food, or pictures are not wanted."""

    analysis: PhotoAnalysis
    mask: bytes
    picture: bytes


@dataclass(frozen=True)
class PhotoSource:
    vision_model: VisionModel
    analyser: PhotoAnalyser
    models: Models
    with_pictures: bool
    runtime: Runtime

    @cached_property
    def _store(self) -> Store:
        models = [self.models.vision, self.models.portions, self.runtime.precision]
        return Store.cached(
            "sights", {"models": models, "pictures": self.with_pictures, "version": dietsense.__version__}
        )

    def look(self, seen: Observations, files: Mapping[str, Path]) -> tuple[Observations, FileBatch]:
        """The observations with these photos' sights, masks and overlays."""
        photos = hash_files(files, open_image, self.runtime)
        found = {key: own for key in set(photos.keys.values()) if (own := self._cached(key, _Found))}
        if new := [name for name, key in photos.keys.items() if key not in found]:
            done, outlines = outline_photos(self.vision_model, photos.only(new), self.runtime, MASK_SIDE)
            for name, photo, reading, outline in outlines:
                mask_image(outline.mask).save(mask := io.BytesIO(), "PNG")
                picture = jpeg(overlay(photo, outline), MASK_SIDE) if self.with_pictures and outline.foods else b""
                found[done.keys[name]] = own = _Found(
                    self.analyser.analysis(reading, outline), mask.getvalue(), picture
                )
                engines = engines_of(self.vision_model.encoders, [done.keys[name]], self.runtime)
                self._store.put(done.keys[name], {**_packed(own), **stamp(engines)})
            photos = replace(photos.failing(done.failed), encoded=done.encoded)
        analyses = reject_other_cameras({name: found[key].analysis for name, key in photos.keys.items()})
        keys, side = dict.fromkeys(photos.keys.values()), thumbnail_side(len(files))
        return replace(
            seen,
            photos={photos.keys[name]: analysis for name, analysis in analyses.items()},
            engines=seen.engines | stamped_engines([self._store], keys),
            masks={key: found[key].mask for key in keys},
            overlays={key: _shrunk(found[key].picture, side) for key in keys if found[key].picture},
        ), photos

    def compare(self, seen: Observations, photos: FileBatch) -> None:
        """Find the plates once, and add each comparison that this takes to the observations."""
        if (encoder := self.vision_model.settings.encoder).net != "dinov2":
            return

        @lru_cache(16)
        def patches(name: str) -> Patches:
            key, store = photos.keys[name], encoder.store(self.runtime)
            if not (encoded := store.find(key)):
                encode_photos(photos.only([name]), self.vision_model.encoders, self.runtime)
            tokens, foods = (encoded or store.get(key))["bag"][1:].astype(np.float32), seen.photos[key].foods
            mask = np.asarray(Image.open(io.BytesIO(seen.masks[key])))
            directions = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
            return Patches(directions, [food.name for food in foods], cover(mask, foods, round(len(tokens) ** 0.5)))

        def compared(earlier: TimedPhoto, later: TimedPhoto) -> Comparison:
            key = earlier.key[:32] + later.key[:32]
            if not (found := self._cached(key, Comparison)):
                found = compare_patches(patches(earlier.file), patches(later.file))
                self._store.put(key, _packed(found))
            seen.comparisons[pair_key(earlier.key, later.key)] = found
            return found

        assembler = Assembler(seen)
        for name in self.runtime.track("Pairing photos", seen.participants, len(seen.participants)):
            assembler.plates(name, compared)

    def _cached(self, key: str, kind: type[_Kept]) -> _Kept | None:
        arrays = self._store.find(key)
        return msgspec.msgpack.decode(arrays["packed"].data, type=kind) if arrays else None


def _packed(value: _Found | Comparison) -> Arrays:
    return {"packed": np.frombuffer(msgspec.msgpack.encode(value), np.uint8)}


def _shrunk(picture: bytes, side: int) -> bytes:
    return picture if side >= MASK_SIDE else jpeg(Image.open(io.BytesIO(picture)), side)
