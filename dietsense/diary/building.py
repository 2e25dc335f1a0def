"""From a study's folder to its diary, in one call."""

from dietsense.audio.model import AudioModel
from dietsense.diary.assembling import Diary, assemble
from dietsense.diary.observing import observe
from dietsense.diary.settings import DiarySettings
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.vision.model import VisionModel


def build_diary(
    study: PathLike,
    settings: DiarySettings | None = None,
    *,
    audio_model: AudioModel | None = None,
    vision_model: VisionModel | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Diary:
    """Meals per participant. Photos use the bundled model by default; recordings need `audio_model`."""
    seen = observe(study, settings, audio_model=audio_model, vision_model=vision_model, runtime=runtime)
    return assemble(seen, settings)
